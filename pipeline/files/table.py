"""A table in a file, read a batch at a time."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import polars as pl
from polars.io.plugins import register_io_source

from ..formats.encodings import streamed


@dataclass(frozen=True)
class FileTable:
    """Its types hold for every row: they were found by reading the whole file, not a sample."""

    schema: pl.Schema
    n_rows: int
    batches: Callable[[], Iterator[pl.DataFrame]]

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "FileTable":
        return cls(rows.schema, rows.height, lambda: iter([rows]))

    def scan(self) -> pl.LazyFrame:
        def source(columns: list[str] | None, where: pl.Expr | None, *_: int | None) -> Iterator[pl.DataFrame]:
            for rows in self.batches():
                yield (rows if where is None else rows.filter(where))[columns or rows.columns]

        return register_io_source(source, schema=self.schema)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A file's text, unpacked if it is gzipped, with its own line ends. It is decoded as a logger's file would be."""
    with open(path, "rb") as file:
        opener = gzip.open if file.read(3) == b"\x1f\x8b\x08" else open
    with opener(path, "rb") as content:
        yield streamed(content)
