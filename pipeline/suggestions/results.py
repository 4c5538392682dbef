"""What `suggest` gives back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True)
class SuggestedCheck:
    """`options` go under the channel's `checks` as `name`. The counts are of the readings that were studied.

    `status` says what writing does: adds a `new` check, has one `updated` that it wrote before, finds it the `same`,
    or has `kept` the one of this name that a person set.
    """

    name: str
    options: dict[str, Any]
    why: str
    n_readings: int
    n_stretches: int
    status: Literal["new", "updated", "same", "kept"]


@dataclass(frozen=True)
class SuggestedChannel:
    """`n_flagged` counts what the checks flag together, but for those that are `kept`."""

    channel: str
    checks: list[SuggestedCheck]
    notes: list[str]
    n_readings: int = 0
    n_flagged: int = 0


@dataclass(frozen=True)
class Suggestions:
    """What `suggest` found in `n_rows` rows from `first` to `last`: all in scope, or a sample of `n_stored`."""

    dataset: str
    first: datetime
    last: datetime
    n_devices: int
    n_rows: int
    n_stored: int
    is_sample: bool
    channels: list[SuggestedChannel]
    written: bool = False
