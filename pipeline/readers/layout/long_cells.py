"""Rows that run over several lines, since a quoted cell has line ends in it."""

from collections.abc import Iterator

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


def leaves_open(line: pl.Expr, separator: str) -> pl.Expr:
    return line.str.contains(f"^{_opening(separator)}$")


def long_rows(lines: pl.Series, separator: str, parts: pl.Series | None = None) -> Iterator[tuple[int, int | None]]:
    """The indexes of the first and last line of each such row. It has no last line if the text ends within the cell.

    A line that was cut short leaves a quote open too. It starts no row if what follows is no valid CSV, or if the
    cell would swallow other rows. No row runs from one of the `parts` into the next.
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
    owners = [0] * len(texts) if parts is None else parts.to_list()
    for first in starts:
        if first <= taken:
            continue
        last, stop = first + 1, min(len(texts), first + LINES_IN_A_ROW)
        while last < stop and goes_on[last] and owners[last] == owners[first]:
            last += 1
        if last == len(texts) or owners[last] != owners[first]:
            if not _hides_a_row("\n".join(texts[first:last]) + '"', separator):
                yield first, None
        elif ends[last] and not _hides_a_row("\n".join(texts[first : last + 1]), separator):
            yield first, (taken := last)


def _hides_a_row(row: str, separator: str) -> bool:
    """Whether a line within a cell has as many fields as the row, and a time or a number where that has its first."""
    cells = split(row, separator)
    at, shape = next(((at, shape) for at, cell in enumerate(cells) if (shape := shape_of(cell))), (0, None))
    inner = (split(line, separator) for cell in cells for line in cell.split("\n")[1:])
    return shape is not None and any(len(each) >= len(cells) and shape_of(each[at]) == shape for each in inner)


def flattened(lines: pl.Series, separator: str) -> tuple[pl.Series, int | None]:
    """The lines, with each long row of readings wholly on its first one and the others blank, so that no index moves.

    Also where a row starts that the text ends in.
    """
    flat, open_at = dict[int, str](), None
    for first, last in long_rows(lines, separator):
        if last is None:
            open_at = first if open_at is None else open_at
        elif any(map(shape_of, split(row := " ".join(lines[first : last + 1]), separator))):
            flat |= dict(enumerate([row, *[""] * (last - first)], first))
    return lines.clone().scatter(list(flat), list(flat.values())) if flat else lines, open_at
