"""Cutting one file into parts of so many rows."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TypedDict

import polars as pl

from ...model.errors import UsageError, nearest
from ...stages.dataset import working_memory
from .delimited import SEPARATORS
from .reading import FORMATS, format_of, tables_in
from .table import Table
from .trees import naming, output_to
from .writing import write


class Split(TypedDict):
    """How many parts were written, with how many rows in all, and where."""

    parts: int
    rows: int
    paths: list[str]


def split(path: Path, folder: Path, max_rows: int, format: str | None, memory_budget: int) -> Split:
    given, format = format_of(path), (format or format_of(path)).lower().lstrip(".")
    _vet(path, given, format, max_rows)
    with naming(path), output_to(folder) as output:
        # From text to text, every cell stays as it was spelled.
        is_typed = not {given, format} <= SEPARATORS.keys()
        table, *others = tables_in(path, given, working_memory(memory_budget), typed=is_typed).values()
        if others:
            raise UsageError(f"{path} has several sheets. `files ingest --normalize` gives each a file to split.")
        width = max(3, len(str(-(-table.n_rows // max_rows))))
        for part, pieces in groupby(_pieces(table, max_rows), key=lambda piece: piece[0]):
            name = f"{path.stem}_part_{part + 1:0{width}d}.{format}"
            write(output.file(name), format, table.schema, (rows for _, rows in pieces))
    # Parts left by an earlier, finer split of the same file would repeat its rows.
    for old in folder.iterdir():
        if re.fullmatch(rf"{re.escape(path.stem)}_part_\d{{3,}}\.{format}", old.name) and old.name not in output.paths:
            old.unlink()
    return {"parts": len(output.paths), "rows": table.n_rows, "paths": [str(folder / name) for name in output.paths]}


def _vet(path: Path, given: str, format: str, max_rows: int) -> None:
    if not path.is_file():
        raise UsageError(f"{path}: no such file. Name the one file to split.")
    if given not in FORMATS:
        raise UsageError(f"{path}: its suffix names no format that can be split. These can: {', '.join(FORMATS)}.")
    if format not in FORMATS:
        raise UsageError(f"`{format}` is no format that can be written. {nearest(format, FORMATS)}")
    if max_rows < 1:
        raise UsageError(f"--max-rows must be 1 or more, not {max_rows}.")


def _pieces(table: Table, max_rows: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows in pieces that each lie in one part, with that part's index."""
    n_done = 0
    for rows in table.batches():
        while rows.height:
            piece, rows = rows[: (room := max_rows - n_done % max_rows)], rows[room:]
            yield n_done // max_rows, piece
            n_done += piece.height
