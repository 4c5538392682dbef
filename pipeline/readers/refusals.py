"""Why a text has no rows: it may be too young to have any, or be no table that can be read."""

import re
from collections.abc import Sequence
from itertools import islice

from ..model.errors import UnreadableError
from ..settings import Source
from . import limits
from .fields import DELIMITERS, SPACE_BUT_TIME, split, trimmed
from .headers import distinct, header_for
from .heading import is_toa5, names_at, rows_below, separators_of
from .layout import Head, laid_out
from .numbers import is_number
from .time_columns import speaks_of_time

_SETTLE = "for this source in sensorlake.yaml, then run again"


def head_without_rows(lines: Sequence[str], source: Source) -> Head | None:
    """No line has a time and values. That is no error in a head that is still being written."""
    said = [(at, line) for at, line in enumerate(lines) if at >= source.skip and line.strip(' \t,;"`')]
    if said and re.match(r"\s*<[!?a-zA-Z]", said[0][1]):
        raise UnreadableError("this is HTML or XML, and no table. Export the readings as CSV, or `exclude` the file.")
    if said and is_toa5(said[0][1]) and len(said) <= 4:
        return None
    separators = [separator for separator in separators_of(lines, source) if separator != SPACE_BUT_TIME]
    names = [
        n
        for s in separators
        for at, line in said[:200]
        if s[0] in line
        and (n := names_at(lines, at, s))
        and n.is_timed
        and (s in DELIMITERS or not re.search("[,;:]", line))
    ]
    for found in names[:1] if not source.columns else ():
        separator = next(s for s in separators if names_at(lines, found.at, s) == found)
        time_at = [n for n, cell in enumerate(found.cells) if speaks_of_time(cell)]
        _, end = rows_below(lines, found.at + 1, len(lines), separator, time_at)
        rows = [(at, cells) for at, line in said if at >= end and any(map(is_number, cells := split(line, separator)))]
        if whole := [(at, cells) for at, cells in rows if len(cells) >= len(trimmed(found.cells))]:
            raise _no_time(found.cells, *whole[0], source)
        if said[-1][0] == end and said[-1][1].lstrip('"')[:1].isdigit():
            return Head(laid_out(separator, found.cells, 0, None, {}), tuple(lines[:end]), None, {}, found.at)
    for at, line in said:
        cells = max((split(line, separator) for separator in separators), key=lambda cells: sum(map(is_number, cells)))
        if not line.startswith("#") and _is_row(cells):
            upper = next(
                (n for s in separators if at and (n := names_at(lines, at - 1, s)) and len(n.cells) == len(cells)), None
            )
            if upper:
                raise _no_time(upper.cells, at, cells, source)
            if at == said[-1][0] or not names:
                raise _no_header(at, source)
    if len(lines) >= limits.PREAMBLE_LINES or (
        len(said) > 1 and not any(re.search(r'[#:;=\t"]|,\S', l) for _, l in said)
    ):
        raise UnreadableError(
            f"there is no table of readings in its first {min(len(lines), limits.PREAMBLE_LINES):,} lines. "
            "Export the readings as CSV, or `exclude` the file."
        )
    return None


def _is_row(cells: Sequence[str]) -> bool:
    return (
        len(cells) > 1
        and (is_number(cells[-1]) or is_number(cells[0]) or 2 * sum(map(is_number, cells)) >= len(cells))
        and not cells[0].endswith(":")
        and (any(c[:1].isdigit() for c in cells[:-1]))
    )


def _no_time(names: Sequence[str], at: int, cells: Sequence[str], source: Source) -> UnreadableError:
    row = dict(zip(distinct(names), cells, strict=False))
    return no_time(row, source, f"line {at + 1}: ")


def no_time(row: dict[str, str], source: Source, place: str = "") -> UnreadableError:
    """Says why a row of cells by header has no time."""
    timed = [header_for("time", name, tuple(row)) for name in source.time] or list(filter(speaks_of_time, row))
    if not timed:
        shown = ", ".join(islice(row, 12))
        return UnreadableError(
            f"{place}no column holds a time (there are: {shown}). Set `time` {_SETTLE}; or `exclude` the file."
        )
    example = " ".join(row[header] for header in timed[:6])[:80]
    return UnreadableError(
        f'{place}"{example}" in {", ".join(f"`{header}`" for header in timed[:6])} is no date and time that can be read. '
        f"Set `time` and `time_format`, or `year` if that is lacking, {_SETTLE}."
    )


def _no_header(at: int, source: Source) -> UnreadableError:
    if source.columns:
        return UnreadableError(
            f"line {at + 1}: no row has a time and all the `columns`. Mend `columns` and `time` {_SETTLE}."
        )
    return UnreadableError(
        f"line {at + 1}: there is no header above the data. Name the `columns`, and the `time` among them, {_SETTLE}."
    )
