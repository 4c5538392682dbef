"""Delimited text as a table. Unlike a logger's file it needs no time or device, and a ragged line is an error."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ..checksums import chunks_of
from .table import Table, open_bytes

SEPARATORS = {"csv": ",", "tsv": "\t", "psv": "|", "txt": "\t"}
_MISSING = ["", "NaN", "NAN", "nan", "NA", "N/A", "n/a", "null", "NULL"]
# Narrowest first. A leading zero marks a code, and a float would round a long run of digits: both stay text.
_PATTERNS: dict[pl.DataType, str] = {
    pl.Int64(): r"^[+-]?(0|[1-9][0-9]*)$",
    pl.Float64(): r"^[+-]?(0|[1-9][0-9]{0,14}|[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+\.?[0-9]*[eE][+-]?[0-9]+|(?i)inf)$",
    pl.Boolean(): r"^(?i)(true|false)$",
}
# A number whose mark can't be one that groups thousands.
_DECIMAL = re.compile(r"[+-]?[0-9]+([.,])(?:[0-9]{1,2}|[0-9]{4,})")
_SAMPLE_LINES = 100
_SPACES = " "


@dataclass(frozen=True)
class _Dialect:
    """Without a `separator`, each line is one cell."""

    encoding: str
    separator: str | None
    names: list[str]
    has_header: bool = True
    is_quoted: bool = False
    has_decimal_comma: bool = False

    @property
    def keys(self) -> list[str]:
        """What the columns are called while they are parsed, since polars takes some names for patterns."""
        return [str(position) for position in range(len(self.names))]


def delimited_table(path: Path, format: str, memory: int, *, typed: bool = True) -> Table:
    """A column is a number or a boolean only if every cell is one, or is missing. Any other keeps its text."""
    dialect = _sniff(path, format)
    fitting = {key: list(_PATTERNS) if typed else [] for key in dialect.keys}
    n_rows, filled = 0, set()
    for cells in _cells(path, dialect, memory):
        n_rows += cells.height
        for key in [key for key, dtypes in fitting.items() if dtypes]:
            if len(values := cells.select(_value(key, dialect)).to_series().drop_nulls()):
                fitting[key] = [dtype for dtype in fitting[key] if _fits(values, dtype)]
                filled.add(key)
    dtypes = {key: each[0] if each and key in filled else pl.String() for key, each in fitting.items()}
    names = dict(zip(dialect.keys, dialect.names, strict=True))
    parsed = [_parsed(key, dtype, dialect).alias(names[key]) for key, dtype in dtypes.items()]
    schema = pl.Schema({names[key]: dtype for key, dtype in dtypes.items()})
    return Table(schema, n_rows, lambda: (cells.select(parsed) for cells in _cells(path, dialect, memory)))


def _value(key: str, dialect: _Dialect) -> pl.Expr:
    text = pl.col(key).str.strip_chars()
    if dialect.has_decimal_comma:
        # The swap also keeps `1.200`, which there means 1200, from passing for a number.
        text = text.str.replace_many([",", "."], [".", ","])
    return pl.when(~text.is_in(_MISSING)).then(text)


def _fits(values: pl.Series, dtype: pl.DataType) -> bool:
    if not all(part.str.contains(_PATTERNS[dtype]).all() for part in (values.head(8), values)):
        return False
    return dtype != pl.Int64 or not values.cast(dtype, strict=False).has_nulls()


def _parsed(key: str, dtype: pl.DataType, dialect: _Dialect) -> pl.Expr:
    if dtype == pl.Boolean:
        return _value(key, dialect).str.to_lowercase() == "true"
    return pl.col(key) if dtype == pl.String else _value(key, dialect).cast(dtype)


def _sniff(path: Path, format: str) -> _Dialect:
    encoding = _encoding(path)
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as text:
        lines = list(islice((line for line in text if line.strip("\r\n")), _SAMPLE_LINES))
    if not lines:
        return _Dialect(encoding, None, [])
    if "\0" in lines[0]:
        raise UnreadableError("this is not text. Give it the suffix of its real format.")
    if (separator := _separator(lines, format)) is None:
        return _unseparated(lines, encoding)
    is_quoted = _is_quoted(path, encoding, separator)
    header, *rows = _split(lines, separator, csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE)
    marks = {match[1] for row in rows for cell in row if (match := _DECIMAL.fullmatch(cell.strip()))}
    has_comma = marks == {","} and separator != ","
    return _Dialect(encoding, separator, _distinct(header), is_quoted=is_quoted, has_decimal_comma=has_comma)


def _separator(lines: list[str], format: str) -> str | None:
    """The format's own comes first. A txt file may be prose, so all its lines have to agree."""
    for separator in (SEPARATORS[format], ",", ";", "\t", "|"):
        header, *rows = _split(lines, separator)
        if len(header) > 1 and (format != "txt" or all(len(row) == len(header) for row in rows)):
            return separator
    return None if format == "txt" else SEPARATORS[format]


def _unseparated(lines: list[str], encoding: str) -> _Dialect:
    """One column with a header; columns with numbers, set apart by spaces; or else plain lines."""
    header, *rows = (line.split() for line in lines)
    if header and all(len(row) == len(header) for row in rows):
        if len(header) == 1:
            return _Dialect(encoding, None, header)
        if rows and any(re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+", cell) for cell in rows[0]):
            return _Dialect(encoding, _SPACES, _distinct(header))
    return _Dialect(encoding, None, ["text"], has_header=False)


def _is_quoted(path: Path, encoding: str, separator: str) -> bool:
    """Whether quotes enclose cells. The fast parser lets one that is never closed swallow the rest of the file."""
    with open_bytes(path) as file:
        n_quotes = sum(chunk.count(b'"') for chunk in chunks_of(file))
    if not n_quotes:
        return False
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as text:
        rows, line = csv.reader(text, delimiter=separator, strict=True), 1
        try:
            for _ in rows:
                line = rows.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error) and n_quotes % 2 == 0:
                return True
            if separator == "\t":
                # Tab-separated text often knows no quoting.
                return False
            raise UnreadableError(f"in line {line}, a quote is not closed where its cell ends. Mend it.") from None
    return True


def _split(lines: list[str], separator: str, quoting: Any = csv.QUOTE_MINIMAL) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, quoting=quoting))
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
                arrow.ReadOptions(
                    use_threads=False, block_size=block_size, column_names=dialect.keys, encoding=encoding
                ),
                arrow.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.is_quoted and '"',
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
                ),
                arrow.ConvertOptions(
                    column_types=dict.fromkeys(dialect.keys, pa.string()), null_values=[""], strings_can_be_null=True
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
            lines = pl.Series(dialect.keys[0], block).str.strip_suffix("\n")
            lines, skip = (lines.filter(lines != "") if dialect.has_header else lines)[skip:], 0
            if dialect.separator is None:
                yield lines.to_frame()
                continue
            words = lines.str.extract_all(r"\S+")
            if len(ragged := lines.filter(words.list.len() != len(dialect.names))):
                raise UnreadableError(f"`{ragged[0][:200]}` doesn't have {len(dialect.names)} cells. Mend that line.")
            yield pl.DataFrame({key: words.list.get(int(key)) for key in dialect.keys})
