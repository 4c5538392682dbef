"""A table in a file, read a batch at a time."""

import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
from polars.io.plugins import register_io_source


@dataclass(frozen=True)
class Table:
    """Its types hold for every row: they were found by reading the whole file, not a sample."""

    schema: pl.Schema
    n_rows: int
    batches: Callable[[], Iterator[pl.DataFrame]]

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Table":
        return cls(rows.schema, rows.height, lambda: iter([rows]))

    def scan(self) -> pl.LazyFrame:
        def source(columns: list[str] | None, where: pl.Expr | None, *_: int | None) -> Iterator[pl.DataFrame]:
            for rows in self.batches():
                yield (rows if where is None else rows.filter(where))[columns or rows.columns]

        return register_io_source(source, schema=self.schema)


def open_bytes(path: Path) -> BinaryIO:
    """A file's content, unpacked if it is gzipped."""
    with open(path, "rb") as file:
        is_gzipped = file.read(3) == b"\x1f\x8b\x08"
    return cast(BinaryIO, gzip.open(path)) if is_gzipped else open(path, "rb")
