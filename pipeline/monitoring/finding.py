"""One thing that a person should know."""

import hashlib
import json
from dataclasses import dataclass, field

SIGNED = "--by WHO --reason WHY"


@dataclass(frozen=True)
class Finding:
    """`command` deals with it, or shows more. An `alarm` makes `status --check` fail, unless it is `acknowledged`.

    The `id` stays the same for as long as it is about the same thing.
    """

    kind: str
    text: str
    command: str | None = None
    alarm: bool = False
    id: str = ""
    sid: str | None = None
    # Who acknowledged it, and why.
    acknowledged: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or self.kind)


def finding_id(kind: str, *subject: object) -> str:
    return f"{kind}-{hashlib.sha256(json.dumps(subject, default=str).encode()).hexdigest()[:8]}"


def to_acknowledge(dataset: str, kind: str, subject: object, text: str, sid: str | None = None) -> Finding:
    """An alarm that only a person can judge. Its text says how to mend it, and when to accept it instead."""
    name = finding_id(kind, subject)
    return Finding(kind, text, f"sensorlake acknowledge {dataset} {name} {SIGNED}", True, name, sid)
