"""One thing that a person should know."""

import hashlib
import json
from dataclasses import KW_ONLY, dataclass
from datetime import datetime

from ..model.commands import command

# Each kind of finding, worst first, and what holds while there is none of it.
KINDS = {
    "failed": "The last run ended well.",
    "settings": "The settings can follow those that the lake was built with.",
    "source": "Every source's folder can be listed.",
    "damaged": "The lake can be read.",
    "lost": "Nothing that was stored has been lost.",
    "clock": "The ledger is not ahead of the clock.",
    "quarantined": "No file is in quarantine.",
    "pending": "No late data waits for a decision.",
    "approval": "No approval is outdated.",
    "gap": "No device is silent.",
    "stopped": "No channel has stopped while its device goes on.",
    "failing": "No stretch that failed its checks for hours waits for a review.",
    "cadence": "Every device reports at its cadence.",
    "idle": "Every check has judged readings.",
    "blank": "Every computed channel has values.",
    "unrated": "Every reading lies within its rating.",
    "visit": "Every field visit has a reading to go by.",
    "suspect": "No stretch that was suspect for hours waits for a review.",
    "unchecked": "The dataset has checks.",
    "awaiting": "No delivery is awaited.",
    "conflict": "No file gives a device different values for one time.",
    "future": "No reading was stamped long after it arrived.",
    "unit": "`source_unit` hides no change of unit.",
    "doubt": "No file was read on a guess.",
    "orphan": "Every record names a channel and a device that exist.",
    "columns": "Every channel has a column, and every column a channel.",
    "rejected": "No line was rejected.",
    "unreadable": "No cell was unreadable.",
    "serial": "The serial numbers in the files are on record.",
    "calibration": "No calibration has expired.",
    "drift": "No device has departed from its usual level.",
    "release": "No release is outdated.",
    "spilled": "No file waits because staging was full.",
    "dropped": "No file was dropped because staging was full.",
    "p99_latency": "Files are committed soon after they are first seen.",
    "error_rate": "Few lines are malformed.",
    "utilisation": "Files are taken faster than they arrive.",
    "small_file_rate": "Compaction keeps up.",
    "lag": "Every expected device has a fresh reading.",
    "empty": "The dataset has been run.",
    "ingesting": "No ingest is unfinished.",
    "stale": "Nothing waits to be recomputed.",
}


@dataclass(frozen=True)
class Finding:
    """`command` deals with it, or shows more. An `alarm` makes `status --check` fail, unless it is `acknowledged`.

    The `id` stays the same while the trouble lasts or grows, and is another if it comes back. `sid`, `channel`, `start`
    and `end` say where to look, as far as it is about one place.
    """

    kind: str
    text: str
    command: str | None = None
    alarm: bool = False
    id: str = ""
    sid: str | None = None
    _: KW_ONLY
    channel: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    # Who acknowledged it, and why.
    acknowledged: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or self.kind)


def gist(finding: Finding) -> str:
    """The first sentence of its text, without the full stop."""
    return finding.text.split(". ")[0].removesuffix(".")


def finding_id(kind: str, *subject: object) -> str:
    return f"{kind}-{hashlib.sha256(json.dumps(subject, default=str).encode()).hexdigest()[:8]}"


def only(sids: list[str]) -> str | None:
    return sids[0] if len(sids) == 1 else None


def to_acknowledge(
    dataset: str,
    kind: str,
    subject: object,
    text: str,
    sid: str | None = None,
    *,
    channel: str | None = None,
    start: datetime | None = None,
) -> Finding:
    """An alarm that only a person can judge. Its text says how to mend it, and when to accept it instead."""
    name = finding_id(kind, subject)
    return Finding(
        kind, text, command("acknowledge", dataset, name, signed=True), True, name, sid, channel=channel, start=start
    )
