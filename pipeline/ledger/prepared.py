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
class Draft:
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


def encode(drafts: list[Draft]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("index", json.dumps([(draft.base, list(draft.records), draft.marks) for draft in drafts]))
        for number, draft in enumerate(drafts):
            for table, rows in draft.records.items():
                archive.writestr(f"{number}/{table}", parquet_bytes(rows))
    return buffer.getvalue()


def decode(data: bytes) -> list[Draft]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [
            Draft(base, {table: pl.read_parquet(archive.read(f"{number}/{table}")) for table in tables}, marks)
            for number, (base, tables, marks) in enumerate(json.loads(archive.read("index")))
        ]
