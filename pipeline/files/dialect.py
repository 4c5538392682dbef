"""How a file of delimited text is spelled."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..formats.writers import SEPARATORS
from ..model.errors import UnreadableError
from .header import SAMPLE_ROWS, Heading, heading_of
from .table import open_text

SPACES = " "
_DECIMAL_COMMA = re.compile(r"\s*[+-]?\d+,\d+\s*")


@dataclass(frozen=True)
class Dialect:
    """Without a `separator`, each line is one cell. The heading's titles are counted in lines that aren't empty."""

    separator: str | None
    heading: Heading
    is_quoted: bool = False

    @property
    def keys(self) -> list[str]:
        """What the columns are called while they are parsed, since polars takes some names for patterns."""
        return [str(position) for position in range(len(self.heading.names))]

    @property
    def options(self) -> dict[str, Any]:
        """What makes polars write it."""
        options = {"separator": self.separator or "\t", "include_header": self.heading.has_header}
        return options if self.is_quoted else options | {"quote_style": "never", "null_value": ""}


def sniff(path: Path, format: str) -> Dialect:
    with open_text(path) as text:
        lines = list(islice((line for line in text if line.strip("\r\n")), SAMPLE_ROWS))
    if not lines:
        return Dialect(None, Heading(0, []))
    if "\0" in lines[0]:
        raise UnreadableError("this is not text. Give it the suffix of its real format.")
    if (separator := _separator(lines, format)) is None:
        return _unseparated(lines)
    is_quoted = _is_quoted(path, separator)
    rows = _split(lines, separator, csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE)
    heading = heading_of(rows)
    if any("\n" in cell or "\r" in cell for row in rows[: heading.n_titles] for cell in row):
        raise UnreadableError("a title above the header runs over several lines. Remove it.")
    return Dialect(separator, heading, is_quoted)


def _separator(lines: list[str], format: str) -> str | None:
    """The format's own comes first, unless it cuts numbers in two. A txt file may be prose, so all lines must agree."""
    tables = {}
    for separator in dict.fromkeys((SEPARATORS[format], ",", ";", "\t", "|")):
        rows = _split(lines, separator)
        if len((rows := rows[heading_of(rows).n_titles :])[0]) > 1:
            tables[separator] = rows
    even = [separator for separator, rows in tables.items() if len(set(map(len, rows))) == 1]
    numeric = [each for each in even if any(_DECIMAL_COMMA.fullmatch(cell) for row in tables[each] for cell in row)]
    return next(iter(numeric + even + ([] if format == "txt" else [*tables, SEPARATORS[format]])), None)


def _unseparated(lines: list[str]) -> Dialect:
    """One column; columns with numbers, set apart by spaces; or else plain lines."""
    first, *below = rows = [line.split() for line in lines]
    if first and all(len(row) == len(first) for row in below):
        if len(first) == 1:
            return Dialect(None, heading_of(rows))
        if below and any(re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+", cell) for cell in below[0]):
            return Dialect(SPACES, heading_of(rows))
    return Dialect(None, Heading(0, ["text"], has_header=False))


def _is_quoted(path: Path, separator: str) -> bool:
    """Whether quotes enclose cells. The fast parser lets one that is never closed swallow the rest of the file."""
    with open_text(path) as text:
        n_quotes = sum(chunk.count('"') for chunk in iter(lambda: text.read(2**20), ""))
    if not n_quotes:
        return False
    with open_text(path) as text:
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
