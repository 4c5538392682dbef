"""A commit in the making."""

import json
import secrets
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any

import polars as pl

from ..model.time import EPOCH, TICK, micros
from .records import RECORDS


class Change:
    """The records of one attempt. Objects are written as it goes, under its id, and count only once it commits."""

    def __init__(
        self, kind: str, now: datetime, not_before: datetime, by: str | None = None, reason: str | None = None
    ) -> None:
        self.kind, self.now, self.by, self.reason = kind, now, by, reason
        self.attempt = f"{micros(max(now, not_before)):014x}{secrets.token_hex(5)}"
        self._records: dict[str, list[pl.DataFrame]] = {}
        self._marks: dict[str, Any] = {}
        self._serials = count()

    def __bool__(self) -> bool:
        return bool(self._records or self._marks)

    def add(self, table: str, rows: pl.DataFrame | list[dict[str, Any]]) -> None:
        if len(rows):
            self._records.setdefault(table, []).append(RECORDS[table].conform(rows))

    def next_serial(self) -> int:
        """A number that no other object of this attempt has."""
        return next(self._serials)

    def mark(self, name: str, value: Any) -> None:
        self._marks[name] = value

    def records(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for table, frames in self._records.items():
            yield table, pl.concat(frames)
        if self._marks:
            marks = [{"name": name, "value": json.dumps(value)} for name, value in self._marks.items()]
            yield "marks", RECORDS["marks"].conform(marks)


def begun(attempt: str) -> datetime:
    """When an attempt began, by the lake's clock."""
    return EPOCH + int(attempt[:14], 16) * TICK
