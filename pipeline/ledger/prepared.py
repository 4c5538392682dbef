"""Changes that one process prepares and another commits. Their objects are stored, and count for nothing yet."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from . import Change, Snapshot
from .commit import parquet_bytes


@dataclass
class PreparedChange:
    """The records and marks of a change that was decided from the commit `base`."""

    base: int
    records: dict[str, pl.DataFrame]
    marks: dict[str, Any]

    @classmethod
    def of(cls, snapshot: Snapshot, change: Change) -> Self:
        records = dict(change.records())
        marks = records.pop("marks").rows() if "marks" in records else []
        return cls(snapshot.number, records, {name: json.loads(value) for name, value in marks})

    def put_in(self, change: Change) -> None:
        for table, rows in self.records.items():
            change.add(table, rows)
        for name, value in self.marks.items():
            change.mark(name, value)

    def is_current(self, head: Snapshot) -> bool:
        """Whether the settings are those that it was made under, and nothing that it read or wrote may be deleted."""
        base = head.as_of(self.base)
        return base.settings_record == head.settings_record and all(
            base.mark(name) == head.mark(name) for name in ("expired", "swept")
        )


def encode(changes: list[PreparedChange]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(
            "index", json.dumps([(prepared.base, list(prepared.records), prepared.marks) for prepared in changes])
        )
        for number, prepared in enumerate(changes):
            for table, rows in prepared.records.items():
                archive.writestr(f"{number}/{table}", parquet_bytes(rows))
    return buffer.getvalue()


def decode(data: bytes) -> list[PreparedChange]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [
            PreparedChange(base, {table: pl.read_parquet(archive.read(f"{number}/{table}")) for table in tables}, marks)
            for number, (base, tables, marks) in enumerate(json.loads(archive.read("index")))
        ]
