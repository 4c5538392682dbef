"""Cutting one file into parts of so many rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import IO, Any, TypedDict

from ...formats.writers import SEPARATORS, write, write_records
from ...ledger.dataset import working_memory
from ...model.errors import UsageError, nearest
from ...settings.project import DEFAULT_BUDGET
from ..delimited import delimited_table
from ..dialect import sniff
from ..inputs import FORMATS, format_of, tables_in
from ..records import RECORD_FORMATS, values_in
from ..trees import Place, bytes_in, local, naming, output_to

# How many rows there are, batches of them, and what writes some of those to a file.
_Rows = tuple[int, Iterable[Any], Callable[[IO[bytes], Iterable[Any]], None]]


class Split(TypedDict):
    """How many parts were written, with how many rows in all, and where."""

    parts: int
    rows: int
    paths: list[str]


def split(
    file: Place, folder: Place, *, max_rows: int, format: str | None = None, memory_budget: int | str = DEFAULT_BUDGET
) -> Split:
    """Writes `<stem>_part_001.<format>` and so on, by default in the file's own format."""
    path, folder, memory = local(file), local(folder), working_memory(bytes_in(memory_budget))
    given, format = format_of(path), (format or format_of(path)).lower().lstrip(".")
    _vet(path, given, format, max_rows)
    with naming(path), output_to(folder) as output:
        n_rows, batches, write_part = _rows(path, given, format, memory)
        width = max(3, len(str(-(-n_rows // max_rows))))
        for part, pieces in groupby(_pieces(batches, max_rows), key=lambda piece: piece[0]):
            with open(output.file(f"{path.stem}_part_{part + 1:0{width}d}.{format}"), "wb") as target:
                write_part(target, (rows for _, rows in pieces))
    # Parts left by an earlier, finer split of the same file would repeat its rows.
    for old in folder.iterdir():
        if re.fullmatch(rf"{re.escape(path.stem)}_part_\d{{3,}}\.{format}", old.name) and old.name not in output.paths:
            old.unlink()
    return {"parts": len(output.paths), "rows": n_rows, "paths": [str(folder / name) for name in output.paths]}


def _rows(path: Path, given: str, format: str, memory: int) -> _Rows:
    """From text to text, and from records to records of the same kind, nothing is given a type that might change it."""
    if {given, format} <= set(RECORD_FORMATS) and (given == "msgpack") == (format == "msgpack"):
        n_rows = sum(map(len, values_in(path, given, memory)))
        return n_rows, values_in(path, given, memory), lambda part, batches: write_records(part, format, batches)
    if {given, format} <= SEPARATORS.keys():
        table = delimited_table(path, dialect := sniff(path, given), memory, typed=False)
        options = dialect.options if given == format else {}
    else:
        options = {}
        table, *others = tables_in(path, given, memory).values()
        if others:
            raise UsageError(f"{path} has several sheets. `files ingest --normalize` gives each a file to split.")
    return table.n_rows, table.batches(), lambda part, batches: write(part, format, table.schema, batches, **options)


def _vet(path: Path, given: str, format: str, max_rows: int) -> None:
    if not path.is_file():
        raise UsageError(f"{path}: no such file. Name the one file to split.")
    if given not in FORMATS:
        raise UsageError(f"{path}: its suffix names no format that can be split. These can: {', '.join(FORMATS)}.")
    if format not in FORMATS:
        raise UsageError(f"`{format}` is no format that can be written. {nearest(format, FORMATS)}")
    if not isinstance(max_rows, int) or max_rows < 1:
        raise UsageError(f"--max-rows must be a whole number from 1 up, not {max_rows!r}.")


def _pieces(batches: Iterable[Any], max_rows: int) -> Iterator[tuple[int, Any]]:
    """The rows in pieces that each lie in one part, with that part's index."""
    n_done = 0
    for rows in batches:
        while len(rows):
            piece, rows = rows[: (room := max_rows - n_done % max_rows)], rows[room:]
            yield n_done // max_rows, piece
            n_done += len(piece)
