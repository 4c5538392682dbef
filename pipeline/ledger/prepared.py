"""Changes that one process prepares and another commits. Their objects are stored, and count for nothing yet."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Self, TypeVar

import polars as pl

from . import Change, Snapshot
from .commit import parquet_bytes
from .marks import EXPIRED, SWEPT, Mark

_T = TypeVar("_T")


@dataclass
class PreparedChange:
    """The records of a change that was decided from the commit `base`."""

    base: int
    records: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, snapshot: Snapshot, change: Change) -> Self:
        return cls(snapshot.number, dict(change.records()))

    def mark(self, mark: Mark[_T]) -> _T:
        """What this change alone says of it."""
        values = self.records["marks"].filter(name=mark.name)["value"] if "marks" in self.records else ()
        return mark.read(next(iter(values), None))

    def put_in(self, change: Change) -> None:
        for table, rows in self.records.items():
            change.add(table, rows)

    def is_current(self, head: Snapshot) -> bool:
        """Whether the settings are those that it was made under, and nothing that it read or wrote may be deleted."""
        base = head.as_of(self.base)
        then, now = ((each.settings_record, each.mark(EXPIRED), each.mark(SWEPT)) for each in (base, head))
        return then == now


def encode(changes: list[PreparedChange]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("index", json.dumps([(prepared.base, list(prepared.records)) for prepared in changes]))
        for number, prepared in enumerate(changes):
            for table, rows in prepared.records.items():
                archive.writestr(f"{number}/{table}", parquet_bytes(rows))
    return buffer.getvalue()


def decode(data: bytes) -> list[PreparedChange]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [
            PreparedChange(base, {table: pl.read_parquet(archive.read(f"{number}/{table}")) for table in tables})
            for number, (base, tables) in enumerate(json.loads(archive.read("index")))
        ]
