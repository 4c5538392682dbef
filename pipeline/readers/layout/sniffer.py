"""Finding the table in a text: the first row that has a time and values, and the names above it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from ...formats import limits
from ...model.errors import UnreadableError
from ...settings import Source
from ..headers import distinct, matching
from ..numbers import is_number, is_value, unit_after
from ..time_columns import TimeColumns, find_time, is_time_name, shape_of, speaks_of_time
from .alignment import spans_of
from .column_lists import listed_head
from .fields import DELIMITERS, SPACE, SPACE_BUT_TIME, split, trimmed
from .head_lines import Names, names_at, rows_below, separators_of
from .layout import Head, is_toa5, is_unit_of_time, is_unit_row, laid_out, with_units_of
from .long_cells import flattened
from .makers import with_preamble
from .names import true_names
from .refusals import head_without_rows
from .titles import doubt_of, is_note, outdoes

# How far above a row its names may lie, counted in rows that could be names.
_N_CANDIDATES = 6
_N_ROWS_OF_TEXT = 30
# No name of a time starts like this.
_TITLE = re.compile(r"(?i)(?:station|site|location|logger|device|serial|project|title|plot|file)\b")
# A time of day with the next field right after it, which is more than its decimals.
_DELIMITED = re.compile(r"\d:\d\d[\d:.]*[,;|](?:[^\d\s]|\d+[,;|.])")
_GLANCE = 20
_LINES_OF_A_HEAD = 6


class Sniffer:
    """Sniffs once per kind of file: a head that was seen before, above a row of the same shape, is known."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._known: dict[bytes, tuple[Head, list[int], set[tuple[object, ...]]]] = {}

    def head_of(self, text: bytes) -> Head | None:
        """None for a text that has no rows yet."""
        for start, (head, timed, shapes) in self._known.items():
            if text.startswith(start):
                row = text[len(start) : text.find(b"\n", len(start)) % (len(text) + 1)].decode()
                if _shape(row, head, timed) in shapes:
                    return replace(head, sample=row)
        lines = first_lines(text, _GLANCE)
        found = find_head(lines, self._source)
        if not (found and found.is_evident) and len(more := first_lines(text, limits.PREAMBLE_LINES)) > len(lines):
            lines, found = more, find_head(more, self._source)
        if found and found.doubt:
            raise found.doubt
        found = found or head_without_rows(lines, self._source)
        if found and found.is_evident and found.sample:
            self._learn(found, found.sample)
        return found

    def _learn(self, head: Head, row: str) -> None:
        headers, chosen = head.layout.headers, head.layout.time.headers if head.layout.time else ()
        timed = [at for at, header in enumerate(headers) if header in chosen or speaks_of_time(header)]
        start = head.text.encode()
        if start not in self._known or self._known[start][0].layout != head.layout:
            self._known[start] = (head, timed, set())
        self._known[start][2].add(_shape(row, head, timed))
        if len(self._known) > 16:
            del self._known[next(iter(self._known))]


_DIGITS = str.maketrans("0123456789", "1111111111")


def _shape(row: str, head: Head, timed: Sequence[int]) -> tuple[object, ...]:
    cells = split(row, head.layout.separator)
    has_value = any(is_value(cell) for at, cell in enumerate(cells[: head.layout.least]) if at not in timed)
    times = [cell.translate(_DIGITS) for at, cell in enumerate(cells) if at in timed or ":" in cell]
    headers, units = head.layout.headers, map(unit_after, cells)
    return len(cells), len(trimmed(cells)) <= len(headers), not cells or not cells[-1], has_value, *units, *times


def first_lines(text: bytes, n_lines: int) -> list[str]:
    """Without splitting the rest. Long lines soon reach the limit of a preamble, but a head of them must fit."""
    lines, at = list[str](), 0
    while at < len(text) and len(lines) < n_lines and (at < limits.PREAMBLE_BYTES or len(lines) < _LINES_OF_A_HEAD):
        end = text.find(b"\n", at) % (len(text) + 1)
        lines.append(text[at:end].decode())
        at = end + 1
    return lines


def find_head(lines: Sequence[str], source: Source) -> Head | None:
    """The head of the first table of readings. A table of dated notes counts only if no better one follows."""
    separators, flat = separators_of(lines, source), lines
    for separator in separators if any(line.count('"') % 2 for line in lines) else ():
        if separator in DELIMITERS:
            flat = flattened(pl.Series(flat, dtype=pl.String), separator)[0].to_list()
    head = _first_head(flat, separators, source)
    return head and replace(head, lines=tuple(lines[: len(head.lines)]))


def _first_head(lines: Sequence[str], separators: Sequence[str], source: Source) -> Head | None:
    if source.columns:
        return _described(lines, separators, source)
    if listed := listed_head(lines, source):
        return listed
    above: dict[str, list[Names]] = {separator: [] for separator in separators}
    of_text: list[Head] = []
    for at, line in enumerate(lines):
        if at < source.skip or not line.strip():
            continue
        rows = {s: _cells(line, s, at) for s in separators if s[0] in line or (s == SPACE and "\t" in line)}
        if re.search(r"\d", line) and not re.match(r"#\s|//", line):
            for head, has_values in _heads(lines, at, rows, above, source):
                if has_values:
                    return replace(head, is_evident=False) if of_text else head
                of_text.append(replace(head, is_evident=False))
                break
            if len(of_text) > _N_ROWS_OF_TEXT:
                break
        for separator in separators if '"' in line else rows:
            if names := names_at(lines, at, separator):
                others = [other for other in above[separator] if other.cells != names.cells]
                others.sort(key=lambda other: other.is_like_a_row)
                above[separator] = [names, *others[: _N_CANDIDATES - 1]]
    return next((head for head in of_text if head.layout.time and head.layout.time.is_named), None)


def _cells(line: str, separator: str, at: int) -> list[str]:
    if separator in DELIMITERS and line.count(separator) >= limits.COLUMNS:
        raise UnreadableError(
            f"line {at + 1}: it has more than the limit of {limits.COLUMNS:,} columns. "
            "Split the table, or `exclude` the file."
        )
    return split(line, separator)[: limits.COLUMNS]


def _heads(
    lines: Sequence[str], at: int, rows: dict[str, list[str]], above: dict[str, list[Names]], source: Source
) -> Iterator[tuple[Head, bool]]:
    """The ways to read a line as the first row, best first, and whether it then has values."""
    delimited = () if source.time else rows.keys() & DELIMITERS
    notes = {n for separator in delimited for n in _notes_among(above[separator], rows[separator])}
    ways = [
        ((rank, order, *_likeness(names, lines, separator)), separator, names)
        for order, (separator, cells) in enumerate(rows.items())
        for names in above[separator]
        if names.at not in notes
        and (separator in DELIMITERS or source.separator or not _DELIMITED.search(lines[at]))
        and (rank := _rank(names, cells, separator, source)) is not None
        and not (separator == SPACE and _has_one_name_for_two(names, lines[names.at], cells, lines[at]))
    ]
    for _, separator, names in sorted(ways, key=lambda way: way[0]):
        cells = rows[separator]
        if _is_numbered_by_r(names.cells, cells, source):
            names = replace(names, cells=["", *names.cells])
        row = dict(zip(distinct(names.cells), cells, strict=False))
        time = find_time(row, source)
        if time and not time.is_named and any(map(is_number, names.cells)):
            # These are no names, but a row that has lost its time.
            continue
        if time and not time.is_named and _TITLE.match(time.headers[0]):
            continue
        if time and (time.is_named or _goes_on(lines[at + 1 : at + 4], separator, row, source)):
            named = zip(row.items(), names.cells, strict=False)
            values = [cell for (header, cell), name in named if header not in time.headers and (name or cell)]
            if values:
                head = _head(lines, at, separator, names, time)
                if time.is_named and not source.time and separator in DELIMITERS:
                    head = replace(head, doubt=_doubt(lines, at, head, names, above[separator]))
                yield head, any(is_value(v) or unit_after(v) for v in values)


def _doubt(lines: Sequence[str], at: int, head: Head, names: Names, above: Sequence[Names]) -> UnreadableError | None:
    """Whether the names may be a title. Their rivals are as wide as the rows, and lie under the head or name a time."""
    layout = head.layout
    if layout.format != "delimited text" or layout.units or layout.short_names or not layout.time:
        return None
    rows = [split(line, layout.separator) for line in lines[at : at + 3] if line.strip()]
    rivals = [
        (other.at, other.cells)
        for other in above
        if _fits(other, rows[0]) and (other.at >= len(head.lines) or (other.at < names.at and other.is_timed))
    ]
    return doubt_of(trimmed(names.cells), names.at, layout.time.headers, min(len(trimmed(row)) for row in rows), rivals)


def _is_numbered_by_r(names: list[str], cells: list[str], source: Source) -> bool:
    """R numbers its rows, and gives that column no name. A row with a field too many has its time in place."""
    if len(cells) != len(names) + 1 or cells[0] != "1" or not cells[-1]:
        return False
    in_place, shifted = (find_time(dict(zip(distinct(names), cells[n:], strict=False)), source) for n in (0, 1))
    return bool(shifted and shifted.is_named) or not (in_place and in_place.is_named)


def _likeness(names: Names, lines: Sequence[str], separator: str) -> tuple[int, int]:
    """Least for the nearest row that looks like names. Of rows that all look like units, the top one is the names."""
    cells = names.cells
    if names.at and is_toa5(lines[names.at - 1]):
        return 0, 0
    if 2 * trimmed(cells).count("") > len(cells) or len(trimmed(cells)) < 2:
        return 3, -names.at
    above = split(lines[names.at - 1], separator) if names.at else []
    is_under_time = len(above) == len(cells) and any(
        is_unit_of_time(cell) and is_time_name(name) for name, cell in zip(above, cells, strict=True)
    )
    return (2, names.at) if is_under_time or is_unit_row(cells) else (1, -names.at)


def _rank(names: Names, cells: list[str], separator: str, source: Source) -> int | None:
    is_timed = all(matching(name, names.cells) for name in source.time) if source.time else names.is_timed
    if _fits(names, cells):
        return int(names.is_like_a_row and not source.time) if is_timed else 2
    return 3 if is_timed and separator in {*DELIMITERS, SPACE, SPACE_BUT_TIME} else None


def _notes_among(candidates: Sequence[Names], cells: list[str]) -> Iterator[int]:
    """The lines that read as notes, while another that fits the row reads as names."""
    for names in candidates:
        rivals = (each for each in candidates if _fits(each, cells) and (each.at > names.at or each.is_timed))
        if is_note(names.cells) and any(outdoes(each.cells, names.cells) for each in rivals):
            yield names.at


def _fits(names: Names, cells: list[str]) -> bool:
    return len(trimmed(cells)) <= len(names.cells) and len(trimmed(names.cells)) <= len(cells)


def _has_one_name_for_two(names: Names, line: str, cells: list[str], row: str) -> bool:
    """Whether a date and its time of day stand under one name. Beside a blank cell, the count of fields would fit."""
    for at, (date, clock) in enumerate(pairwise(cells[: len(names.cells)]), 1):
        if shape_of(date) == "date" and shape_of(clock) == "clock" and not speaks_of_time(names.cells[at]):
            spans = spans_of(line, names.cells)
            return bool(spans) and spans[at][0] >= row.find(clock) + len(clock)
    return False


def _goes_on(after: Sequence[str], separator: str, row: dict[str, str], source: Source) -> bool:
    """Without a header that speaks of time, a date is a row's only if the next line has one in the same place."""
    following = [dict(zip(row, split(line, separator), strict=False)) for line in after if line.strip()]
    return not following or find_time(following[0], source) == find_time(row, source)


def _head(lines: Sequence[str], at: int, separator: str, names: Names, time: TimeColumns) -> Head:
    time_at = list(map(distinct(names.cells).index, time.headers))
    rows, end = rows_below(lines, names.at + 1, at, separator, time_at, has_labels=not names.cells[0])
    top, cells = true_names(lines, separator, names, time_at, rows)
    headers, row = distinct(cells), split(lines[at], separator)
    time = replace(time, roles=tuple((role, headers[n]) for (role, _), n in zip(time.roles, time_at, strict=True)))
    layout = laid_out(separator, cells, len(row) if len(trimmed(row)) <= len(cells) else 0, time, rows)
    layout, meta = with_preamble(layout, lines[:top], lines[at])
    if separator not in DELIMITERS:
        layout = replace(layout, spans=spans_of(lines[names.at], names.cells))
    layout = with_units_of(layout, row)
    is_evident = end == at and time.is_named and layout.least <= len(row) <= layout.most
    return Head(layout, tuple(lines[:end]), lines[at], meta, names.at, is_evident)


def _described(lines: Sequence[str], separators: Sequence[str], source: Source) -> Head | None:
    """The head of a file whose columns the settings name. Its rows are as long as most of the first ones."""
    found: list[tuple[int, str, int, TimeColumns]] = []
    for at, line in enumerate(lines):
        for separator in (found[0][1],) if found else sorted(separators, key=lambda s: s == SPACE):
            cells = _cells(line, separator, at) if at >= source.skip else []
            names = [*source.columns, *[""] * (len(cells) - len(source.columns))]
            if len(cells) >= len(names) and (time := find_time(dict(zip(distinct(names), cells, strict=True)), source)):
                found.append((at, separator, len(cells), time))
                break
        if len(found) == 5:
            break
    if not found:
        return None
    ((n_fields, _),) = Counter(way[2] for way in found).most_common(1)
    at, separator, _, time = next(way for way in found if way[2] == n_fields)
    end = found[0][0]
    while (
        end > source.skip and len(cells := split(lines[end - 1], separator)) == n_fields and any(map(is_number, cells))
    ):
        end -= 1
    names = [*source.columns, *(f"column_{n}" for n in range(len(source.columns) + 1, n_fields + 1))]
    layout, meta = with_preamble(laid_out(separator, names, n_fields, time, {}), lines[:end], lines[at])
    return Head(layout, tuple(lines[:end]), lines[at], meta)
