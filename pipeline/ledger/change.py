"""A commit in the making."""

import secrets
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import TypeVar

import polars as pl

from ..model.time import EPOCH, TICK, micros
from .marks import Mark
from .records import RECORDS, Rows

_T = TypeVar("_T")
# The steps of one change may write a row of these again. Only the last goes on record.
_LAST_ONLY = ("marks", "files", "deliveries")


class Change:
    """The records of one attempt. Objects are written as it goes, under its id, and count only once it commits."""

    def __init__(
        self, kind: str, now: datetime, not_before: datetime, by: str | None = None, reason: str | None = None
    ) -> None:
        self.kind, self.now, self.by, self.reason = kind, now, by, reason
        self.attempt, self.is_set_back = _attempt(max(now, not_before)), False
        self._records: dict[str, list[pl.DataFrame]] = {}
        self._serials = count()

    def __bool__(self) -> bool:
        return bool(self._records)

    @property
    def n_bytes(self) -> int:
        """About what its records take in memory."""
        return int(sum(rows.estimated_size() for frames in self._records.values() for rows in frames))

    def add(self, table: str, rows: Rows) -> None:
        if len(rows):
            self._records.setdefault(table, []).append(RECORDS[table].conform(rows))

    def set_back_to(self, time: datetime) -> None:
        """Lets this commit, unlike any other, bear an earlier time than the one before it."""
        self.now, self.attempt, self.is_set_back = time, _attempt(time), True

    def next_serial(self) -> int:
        """A number that no other object of this attempt has."""
        return next(self._serials)

    def mark(self, mark: Mark[_T], value: _T) -> None:
        self.add("marks", [{"name": mark.name, "value": mark.spell(value)}])

    def records(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for table, frames in self._records.items():
            rows, records = pl.concat(frames), RECORDS[table]
            # In the order of the shards, so that a repair can write the commit again from them.
            rows = rows.sort(records.ranged[0], maintain_order=True) if records.ranged else rows
            yield table, records.standing(rows) if table in _LAST_ONLY else rows


def _attempt(began: datetime) -> str:
    return f"{micros(began):014x}{secrets.token_hex(5)}"


def begun(attempt: str) -> datetime:
    """When an attempt began, by the lake's clock."""
    return EPOCH + int(attempt[:14], 16) * TICK
