"""The ledger's records of what was taken from the inbox: one for each file, and one for each delivery."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Literal, Self

import polars as pl

from ..model.ids import sha256


class Unfinished(IntEnum):
    """Sizes on record that no file has, so that it counts as waiting although it hasn't changed."""

    PARTLY_TAKEN = -1
    UNOPENED = -2


@dataclass
class Taken:
    """How far an inbox file has been taken, and what is needed to read on from there."""

    path: str = ""
    table: str = ""
    size: int | None = None
    mtime_ns: int | None = None
    offset: int | None = None
    prefix_sha256: str | None = None
    head: int | None = None
    lines: int | None = None
    memo: str | None = None
    # The delivery of its unfinished last line.
    provisional: int | None = None
    # If it was refused: under which settings, and as which delivery.
    tried: str | None = None
    quarantined: int | None = None
    # Taking it has killed a process, so it is tried apart whenever it waits again.
    deadly: bool | None = None
    commit: int = 0


@dataclass
class Extent:
    """A piece's data lines: their counts, devices (as JSON), times and windows."""

    n_rows: int = 0
    n_rejected: int = 0
    n_unreadable: int = 0
    sids: str = "[]"
    t0: datetime | None = None
    t1: datetime | None = None
    hour: int | None = None
    hour_end: int | None = None


@dataclass(kw_only=True)
class Delivery(Extent):
    """The new bytes of one file, where they are kept, and what reading them gave. Lists and mappings are JSON."""

    delivery: int
    path: str
    sha256: str
    received_ts: datetime
    seen_ts: datetime
    modified_ts: datetime
    offset: int
    size: int
    head: int
    first_line: int
    memo: str | None
    # The commit of the settings that it is read under, and the number of its source there.
    settings: int
    source: int
    timezone: str | None = None
    # How often it has been read.
    read: int = 0
    status: Literal["ingested", "quarantined", "retracted", "superseded"] = "ingested"
    error: str | None = None
    idemp_key: str = ""
    unmapped: str = "[]"
    missing: str = "[]"
    meta: str = "{}"
    n_new: int = 0
    n_revised: int = 0
    n_duplicate: int = 0
    pack: str = ""
    pack_offset: int = 0
    pack_length: int = 0
    by: str | None = None
    reason: str | None = None

    @classmethod
    def each(cls, rows: pl.DataFrame) -> list[Self]:
        return [cls(**row) for row in rows.select(list(cls.__dataclass_fields__)).iter_rows(named=True)]

    @property
    def content_key(self) -> str:
        """What a retraction bans. Two devices may well send the same bytes, where the path names the device."""
        return sha256(f"{self.sids}||{self.sha256}".encode())


def count_roles(deliveries: list[Delivery], counts: pl.DataFrame) -> None:
    """Gives each delivery its counts, from rows of `_delivery`, `n_new`, `n_revised` and `n_duplicate`."""
    by_number = {row[0]: row[1:] for row in counts.select("_delivery", "n_new", "n_revised", "n_duplicate").rows()}
    for each in deliveries:
        if each.delivery in by_number:
            each.n_new, each.n_revised, each.n_duplicate = by_number[each.delivery]
