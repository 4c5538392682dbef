"""What ingest hands to the readers, and what it gets back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import polars as pl

from ..model.time import TIME
from ..settings import Channel, Source

_INT, _TEXT = pl.Int64(), pl.String()
REJECTED = pl.Schema({"_piece": _INT, "_line": _INT, "code": _INT, "reason": _TEXT, "text": _TEXT, "ts": TIME})
UNREADABLE = pl.Schema({"_piece": _INT, "_line": _INT, "sid": _TEXT, "ts": TIME, "channel": _TEXT, "text": _TEXT})


@dataclass(frozen=True)
class Request:
    """How to read. A row is rejected if its time, or with `stamp_end` the instant before it, is out of bounds."""

    source: Source
    channels: Mapping[str, Channel]
    time_unit: Literal["us", "ns"] = "us"
    stamp_end: bool = False
    stamp_start: bool = False
    start: datetime | None = None
    end: datetime | None = None
    latest: datetime | None = None
    # Overrides even a zone that the file states.
    timezone: str | None = None
    # Serial number, from, to and sid, from the device states.
    serials: Sequence[tuple[str, datetime, datetime, str]] = ()
    memory_budget: int = 2 * 2**30


@dataclass
class Report:
    """On one piece. With an `error`, or if it is `foreign` to the source's `table`, the piece gives no rows."""

    error: str | None = None
    foreign: bool = False
    # How many of the file's first bytes a later part needs, or None if the file can't be read in parts.
    head: int | None = None
    # The number of the piece's last complete line.
    last_line: int = 0
    # What a later part needs to know beyond the head.
    memo: str | None = None
    # The lines of earlier parts that only this one shows to be rows, or the start of one.
    retaken: list[int] = field(default_factory=list)
    unmapped: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    # The unit that the file states, by channel.
    units: dict[str, str] = field(default_factory=dict)
    # By channel, each unit that some row states for itself. `units` holds for the other rows.
    row_units: dict[str, list[str]] = field(default_factory=dict)
    # What the file says of itself, such as `table`, `serial` and `stamp`, and the `doubts` that a person must look
    # into. It is kept with the delivery, as JSON.
    meta: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Reading:
    """The pieces, read. Each data line is in `rows` or in `rejected`, whatever other pieces came with it.

    `rows` has `_piece` (the index of the piece), `_line`, `sid`, `ts` and a column per channel, in the file's unit,
    with no NaN, infinity or negative zero. Where rows state their own units, those are in the channel's `unit_column`.
    """

    reports: list[Report]
    rows: pl.DataFrame
    rejected: pl.DataFrame
    unreadable: pl.DataFrame
