"""Where a table begins among the first rows of a file or a sheet, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..formats.cells import unique_names

Row = Sequence[str]
SAMPLE_ROWS = 100
MISSING = ["", "NaN", "NAN", "nan", "NA", "N/A", "n/a", "null", "NULL"]
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+")
_TIME = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:]\d[\d\sT:.+Z-]*")


@dataclass(frozen=True)
class Heading:
    """After `n_titles` rows comes the header, or without one the first row of data."""

    n_titles: int
    names: list[str]
    has_header: bool = True


def heading_of(rows: Sequence[Row]) -> Heading:
    """Rows are taken for titles only if a header with numbers below it follows them."""
    rows = [[cell.strip() for cell in row] for row in rows]
    start = next((at for at, row in enumerate(rows) if not _is_title(row)), 0)
    if start and not (all(rows[start][1:-1]) and _heads_numbers(rows[start], rows[start + 1 :])):
        start = 0
    first, *below = rows[start:]
    if _is_data(first) and not _heads_numbers(first, below):
        return Heading(start, unique_names([""] * len(first)), has_header=False)
    return Heading(start, unique_names(first, "_"))


def _is_title(row: Row) -> bool:
    return not any(row[1:]) or row[0].startswith("#")


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether one of its cells is a word above nothing but numbers or times."""
    for position, cell in enumerate(row):
        column = [each[position] for each in below if len(each) == len(row) and each[position] not in MISSING]
        if cell not in MISSING and not _is_value(cell) and column and all(map(_is_value, column)):
            return True
    return False


def _is_data(row: Row) -> bool:
    """Years and dates may head columns, but not the first one. pandas calls nameless columns 0, 1, 2."""
    if len(row) > 1 and list(row) == [str(position) for position in range(len(row))]:
        return False
    return any(map(_is_value, row[:1])) or any(map(_FRACTION.fullmatch, row))


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _TIME.fullmatch(cell))
