"""Delimited text as a table. Unlike a logger's file it needs no time or device, and a ragged line is an error."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from ...model.errors import UnreadableError
from ..checksums import chunks_of
from .table import Table, open_bytes

SEPARATORS = {"csv": ",", "tsv": "\t", "psv": "|", "txt": "\t"}
_MISSING = ["", "NaN", "NAN", "nan", "NA", "N/A", "n/a", "null", "NULL"]
# Narrowest first. A leading zero marks a code, and a float would round a long run of digits: both stay text.
_PATTERNS: dict[pl.DataType, str] = {
    pl.Int64(): r"^[+-]?(0|[1-9][0-9]*)$",
    pl.Float64(): r"^[+-]?(0|[1-9][0-9]{0,14}|((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)|[0-9]+\.?[0-9]*[eE][+-]?[0-9]+|(?i)inf)$",
    pl.Boolean(): r"^(?i)(true|false)$",
}
_SAMPLE_LINES = 100
_SPACES = " "


@dataclass(frozen=True)
class _Dialect:
    """Without a `separator`, each line is one cell."""

    encoding: str
    separator: str | None
    names: list[str]
    has_header: bool = True


def delimited_table(path: Path, format: str, memory: int, *, typed: bool = True) -> Table:
    """A column is a number or a boolean only if every cell is one, or is missing. Any other keeps its text."""
    dialect = _sniff(path, format)
    fitting = {name: list(_PATTERNS) if typed else [] for name in dialect.names}
    n_rows, filled = 0, set()
    for cells in _cells(path, dialect, memory):
        n_rows += cells.height
        for name in [name for name, dtypes in fitting.items() if dtypes]:
            if len(values := cells.select(_value(name)).to_series().drop_nulls()):
                fitting[name] = [dtype for dtype in fitting[name] if _fits(values, dtype)]
                filled.add(name)
    schema = pl.Schema({name: each[0] if each and name in filled else pl.String() for name, each in fitting.items()})
    parsed = [_parsed(name, dtype) for name, dtype in schema.items() if dtype != pl.String]
    return Table(schema, n_rows, lambda: (cells.with_columns(parsed) for cells in _cells(path, dialect, memory)))


def _value(name: str) -> pl.Expr:
    text = pl.selectors.by_name(name).as_expr().str.strip_chars()
    return pl.when(~text.is_in(_MISSING)).then(text)


def _fits(values: pl.Series, dtype: pl.DataType) -> bool:
    if not all(part.str.contains(_PATTERNS[dtype]).all() for part in (values.head(8), values)):
        return False
    return dtype != pl.Int64 or not values.cast(dtype, strict=False).has_nulls()


def _parsed(name: str, dtype: pl.DataType) -> pl.Expr:
    return _value(name).str.to_lowercase() == "true" if dtype == pl.Boolean else _value(name).cast(dtype)


def _sniff(path: Path, format: str) -> _Dialect:
    encoding = _encoding(path)
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as text:
        lines = list(islice((line for line in text if line.strip("\r\n")), _SAMPLE_LINES))
    if not lines:
        return _Dialect(encoding, None, [])
    if "\0" in lines[0]:
        raise UnreadableError("this is not text. Give it the suffix of its real format.")
    for separator in (SEPARATORS[format], ",", ";", "\t", "|"):
        header, *rows = _split(lines, separator)
        if len(header) > 1 and (format != "txt" or all(len(row) == len(header) for row in rows)):
            return _Dialect(encoding, separator, _distinct(header))
    if format != "txt":
        return _Dialect(encoding, SEPARATORS[format], _distinct(_split(lines, SEPARATORS[format])[0]))
    if len(widths := {len(line.split()) for line in lines}) == 1 and (len(lines) > 1 or widths == {1}):
        return _Dialect(encoding, None if widths == {1} else _SPACES, _distinct(lines[0].split()))
    return _Dialect(encoding, None, ["text"], has_header=False)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator))
    except csv.Error:
        # A cell beyond the csv module's limit; the header is enough.
        return [lines[0].rstrip("\r\n").split(separator)]


def _encoding(path: Path) -> str:
    with open_bytes(path) as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
    for encoding in ("utf-8-sig", "cp1252"):
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            with open_bytes(path) as file:
                for chunk in chunks_of(file):
                    decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            continue
        return encoding
    return "latin-1"


def _distinct(header: list[str]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names.append(name)
    return names


def _cells(path: Path, dialect: _Dialect, memory: int) -> Iterator[pl.DataFrame]:
    if not dialect.names:
        return iter([])
    block_size = min(max(memory // 128, 2**20), 8 * 2**20)
    return (_line_cells if dialect.separator in (None, _SPACES) else _separated_cells)(path, dialect, block_size)


def _separated_cells(path: Path, dialect: _Dialect, block_size: int) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.csv as arrow

    encoding, skip = "utf8" if dialect.encoding == "utf-8-sig" else dialect.encoding, 1
    with open_bytes(path) as file:
        try:
            for batch in arrow.open_csv(
                file,
                # Only without threads does an error name its row.
                arrow.ReadOptions(False, block_size=block_size, column_names=dialect.names, encoding=encoding),
                arrow.ParseOptions(dialect.separator, newlines_in_values=True),
                arrow.ConvertOptions(
                    column_types=dict.fromkeys(dialect.names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            ):
                yield pl.DataFrame(batch)[skip:]
                skip = max(0, skip - batch.num_rows)
        except pa.ArrowInvalid as error:
            raise UnreadableError(
                f"{str(error).removeprefix('CSV parse error: ')[:300]}\nEvery row needs as many cells as the header. "
                "Mend the file; or, if a logger wrote it, `sensorlake inspect FILE --rows` prints it as plain CSV."
            ) from None


def _line_cells(path: Path, dialect: _Dialect, block_size: int) -> Iterator[pl.DataFrame]:
    skip = int(dialect.has_header)
    with io.TextIOWrapper(open_bytes(path), dialect.encoding) as text:
        while block := text.readlines(block_size):
            lines = pl.Series(dialect.names[0], block).str.strip_suffix("\n")
            lines, skip = (lines.filter(lines != "") if dialect.has_header else lines)[skip:], 0
            if dialect.separator is None:
                yield lines.to_frame()
                continue
            words = lines.str.extract_all(r"\S+")
            if len(ragged := lines.filter(words.list.len() != len(dialect.names))):
                raise UnreadableError(f"`{ragged[0][:200]}` doesn't have {len(dialect.names)} cells. Mend that line.")
            yield pl.DataFrame({name: words.list.get(at) for at, name in enumerate(dialect.names)})
