"""Rows that run over several lines, since a quoted cell has line ends in it."""

from collections.abc import Iterator, Sequence

import polars as pl

from ..time_columns import shape_of
from .fields import split

LINES_IN_A_ROW = 1_000
_INSIDE = '(?:[^"]|"")*'


def _whole_cell(separator: str) -> str:
    return f'(?: *"{_INSIDE}" *| *(?:[^" {separator}][^{separator}]*)?)'


def _opening(separator: str) -> str:
    """Whole cells, and then one whose quote stays open."""
    return f'(?:{_whole_cell(separator)}[{separator}])* *"{_INSIDE}'


def long_rows(lines: pl.Series, separator: str) -> Iterator[tuple[int, int | None]]:
    """The indexes of the first and last line of each such row. It has no last line if the text ends within the cell.

    A line that was cut short leaves a quote open too. It starts no row if what follows is no valid CSV, or if the
    cell would swallow other rows.
    """
    quoted = lines.str.contains('"', literal=True).arg_true()
    starts = quoted.filter(lines.gather(quoted).str.contains(f"^{_opening(separator)}$"))
    if starts.is_empty():
        return
    texts, taken = lines.to_list(), -1
    # As a continued line, each is read as if the open quote stood before it.
    again = ('"' + lines).str
    goes_on = again.contains(f"^{_opening(separator)}$").to_list()
    ends = again.contains(f'^"{_INSIDE}" *(?:[{separator}]{_whole_cell(separator)})*$').to_list()
    for first in starts:
        if first <= taken:
            continue
        last, stop = first + 1, min(len(texts), first + LINES_IN_A_ROW)
        while last < stop and goes_on[last]:
            last += 1
        if last == len(texts):
            if not _hides_a_row("\n".join(texts[first:]) + '"', separator):
                yield first, None
        elif ends[last] and not _hides_a_row("\n".join(texts[first : last + 1]), separator):
            yield first, (taken := last)


def _hides_a_row(row: str, separator: str) -> bool:
    """Whether a line within a cell has as many fields as the row, and a time or a number where that has its first."""
    cells = split(row, separator)
    at, shape = next(((at, shape) for at, cell in enumerate(cells) if (shape := shape_of(cell))), (0, None))
    inner = (split(line, separator) for cell in cells for line in cell.split("\n")[1:])
    return shape is not None and any(len(each) >= len(cells) and shape_of(each[at]) == shape for each in inner)


def on_first_lines(lines: Sequence[str], separators: Sequence[str]) -> list[str]:
    """The lines, with each long row of readings wholly on its first one, and the others blank. No index moves."""
    flat = list(lines)
    for separator in separators if any(line.count('"') % 2 for line in lines) else ():
        for first, last in long_rows(pl.Series(flat, dtype=pl.String), separator):
            row = " ".join(flat[first : (last or first) + 1])
            if last and any(shape_of(cell) for cell in split(row, separator)):
                flat[first : last + 1] = [row, *[""] * (last - first)]
    return flat
