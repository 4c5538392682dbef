"""Delimited text as a table. Unlike a logger's file it needs no time or device, and a ragged line is an error."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from ..formats.encodings import Utf8Stream
from ..model.errors import UnreadableError
from .dialect import SPACES, Dialect
from .header import MISSING
from .table import FileTable, open_text

_FLOAT = r"^[+-]?(0|[1-9][0-9]{0,14}|[0-9]+M[0-9]*|M[0-9]+|[0-9]+M?[0-9]*[eE][+-]?[0-9]+|(?i)inf(inity)?)$"
# Narrowest first, with floats by their decimal mark. A leading zero marks a code, and a float would round a long run
# of digits: both stay text.
_PATTERNS = {
    "int": r"^[+-]?(0|[1-9][0-9]*)$",
    ".": _FLOAT.replace("M", r"\."),
    ",": _FLOAT.replace("M", ","),
    "bool": r"^(?i)(true|false)$",
}
_DTYPES = {"int": pl.Int64(), ".": pl.Float64(), ",": pl.Float64(), "bool": pl.Boolean(), "empty": pl.Null()}
# Here the mark may as well group thousands.
_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass
class _Column:
    """The kinds that all its values so far fit, and the decimal marks that they have proved."""

    kinds: list[str]
    is_empty: bool = True
    marks: set[str] = field(default_factory=set)

    def see(self, cells: pl.Series) -> None:
        if self.kinds and len(values := cells.to_frame().select(_value(cells.name)).to_series().drop_nulls()):
            self.is_empty, self.kinds = False, [kind for kind in self.kinds if _fits(values, kind)]
            if not self.marks and "int" not in self.kinds:
                plain = values.filter(~values.str.contains(_AMBIGUOUS))
                self.marks = {mark for mark in ".," if mark in self.kinds and plain.str.contains(f"[{mark}]").any()}
        # With no number beside it, NA may be Namibia.
        elif self.is_empty and (cells == "NA").any():
            self.kinds = [kind for kind in self.kinds if kind != "empty"]

    def kind(self, marks: set[str]) -> str | None:
        """`marks` are those of the file. Where they leave open what `1.200` is, it stays text."""
        if self.is_empty:
            return "empty" if "empty" in self.kinds else None
        if {".", ","} <= set(self.kinds):
            return self.kinds[0]
        return next((kind for kind in self.kinds if kind not in {".", ","} or {kind} in (self.marks, marks)), None)


def delimited_table(path: Path, dialect: Dialect, memory: int, *, typed: bool = True) -> FileTable:
    """A column is a number or a boolean only if every cell is one, or is missing. Any other keeps its text."""
    possible = [kind for kind in _DTYPES if typed and kind != dialect.separator]
    columns, n_rows = {key: _Column(possible) for key in dialect.keys}, 0
    for cells in _cells(path, dialect, memory):
        n_rows += cells.height
        for key, column in columns.items():
            column.see(cells[key])
    # Semicolons come from countries where a point groups thousands.
    marks = {mark for each in columns.values() for mark in each.marks} or (set() if dialect.separator == ";" else {"."})
    kinds = {name: column.kind(marks) for name, column in zip(dialect.heading.names, columns.values(), strict=True)}
    parsed = [_parsed(key, kind).alias(name) for key, (name, kind) in zip(columns, kinds.items(), strict=True)]
    schema = pl.Schema({name: _DTYPES[kind] if kind else pl.String() for name, kind in kinds.items()})
    return FileTable(schema, n_rows, lambda: (cells.select(parsed) for cells in _cells(path, dialect, memory)))


def _value(key: str) -> pl.Expr:
    text = pl.col(key).str.strip_chars()
    return pl.when(~text.is_in(MISSING)).then(text)


def _fits(values: pl.Series, kind: str) -> bool:
    if kind == "empty" or not all(part.str.contains(_PATTERNS[kind]).all() for part in (values.head(8), values)):
        return False
    return kind != "int" or not values.cast(pl.Int64, strict=False).has_nulls()


def _parsed(key: str, kind: str | None) -> pl.Expr:
    match kind:
        case None:
            return pl.col(key)
        case "empty":
            return pl.repeat(None, pl.len())
        case "bool":
            return _value(key).str.to_lowercase() == "true"
        case ",":
            return _value(key).str.replace(",", ".", literal=True).cast(pl.Float64)
    return _value(key).cast(_DTYPES[kind])


def _cells(path: Path, dialect: Dialect, memory: int) -> Iterator[pl.DataFrame]:
    if not dialect.keys:
        return
    block_size, skip = min(max(memory // 128, 2**20), 8 * 2**20), int(dialect.heading.has_header)
    with open_text(path) as text:
        for _ in range(dialect.heading.n_titles):
            next(line for line in text if line.strip("\r\n"))
        for cells in (_lines if dialect.separator in (None, SPACES) else _separated)(text, dialect, block_size):
            yield cells[skip:]
            skip = max(0, skip - cells.height)


def _separated(text: TextIO, dialect: Dialect, block_size: int) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.csv as arrow

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip():
            return "skip"
        ragged.append(row)
        return "error"

    try:
        for batch in arrow.open_csv(
            # Reading titles has taken more than them from the buffer.
            Utf8Stream(text) if dialect.heading.n_titles else text.buffer,
            # Only without threads does an error name its row.
            arrow.ReadOptions(use_threads=False, block_size=block_size, column_names=dialect.keys),
            arrow.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.is_quoted and '"',
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(dialect.keys, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ):
            yield pl.DataFrame(batch)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise _ragged(
            f"row {ragged[0].number + dialect.heading.n_titles}, `{ragged[0].text[:200]}`,", dialect
        ) from None


def _lines(text: TextIO, dialect: Dialect, block_size: int) -> Iterator[pl.DataFrame]:
    while block := text.readlines(block_size):
        lines = pl.Series(dialect.keys[0], block).str.strip_chars_end("\r\n")
        if dialect.separator is None:
            yield (lines.filter(lines != "") if dialect.heading.has_header else lines).to_frame()
            continue
        lines = lines.filter(lines.str.contains(r"\S"))
        words = lines.str.extract_all(r"\S+")
        if len(ragged := lines.filter(words.list.len() != len(dialect.keys))):
            raise _ragged(f"the row `{ragged[0][:200]}`", dialect)
        yield pl.DataFrame({key: words.list.get(int(key)) for key in dialect.keys})


def _ragged(place: str, dialect: Dialect) -> UnreadableError:
    return UnreadableError(
        f"{place} doesn't have as many cells as the first, which has {len(dialect.keys)}. Mend the file; "
        "or, if a logger wrote it, `sensorlake inspect FILE --rows` prints it as plain CSV."
    )
