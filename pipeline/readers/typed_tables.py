"""Tables that people type, such as a list of stations. They need no time, and are found by their columns' names."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

import polars as pl

from ..formats.detection import format_of
from ..formats.encodings import encoding_of, is_binary, plain, refuse_beyond_limits
from ..formats.piece import Piece
from ..formats.table import Table
from ..formats.times.abbreviations import meaning_of
from ..formats.times.zones import is_abbreviation, zone_in_header
from ..formats.workbook import grids, serial_shift
from ..model.errors import UnreadableError
from ..model.time import EPOCH, parse_zone
from ..settings import Source
from .file import File
from .headers import bare_unit, is_unit
from .layout.fields import DELIMITERS, split, trimmed
from .layout.head_lines import separators_of
from .layout.layout import is_unit_row
from .layout.long_cells import long_rows
from .layout.splitter import is_remark, lines_in
from .numbers import Markers, markers, read_numbers
from .time.wall_clock import read_times
from .time_columns import TimeColumns, shape_of

_ROWS_ABOVE_THE_NAMES = 100


@dataclass(frozen=True)
class TypedTable:
    """Cells without quotes and padding. A row may have fewer or more of them than there are headers."""

    headers: list[str]
    # By the number of their first line.
    rows: dict[int, list[str]]
    # From a row of units, by the column's index.
    units: dict[int, str]
    likely_decimal: str | None = None
    serial_shift: int = 0


def typed_table(data: bytes, is_name: Callable[[str], bool]) -> TypedTable | None:
    """From text or a workbook: the rows under the one that has the most known names. None if there is only blank."""
    if format_of(data) == "xlsx":
        texts = [grid.write_csv(include_header=False).encode() for grid in grids(data).values()]
        ways, shift = [(lines_in(text), ",") for text in texts], serial_shift(data)
    elif is_binary(data):
        raise UnreadableError("this is neither text nor a workbook.", "Save it as CSV.")
    else:
        text = plain(data, encoding_of(data, None))
        refuse_beyond_limits(text, 1, text.count(b"\n"))
        lines, shift = lines_in(text), 0
        separators = separators_of(lines.head(1).to_list(), Source(path=""))
        ways = [(lines, separator) for separator in separators if separator in (*DELIMITERS, ":")]
    if not any(lines.str.contains(r"\S").any() for lines, _ in ways):
        return None
    scores = [
        (sum(map(is_name, cells)), len(trimmed(cells)), -way, -line)
        for way, (lines, separator) in enumerate(ways)
        for line, _, cells in islice(_rows(lines, separator), _ROWS_ABOVE_THE_NAMES)
    ]
    n_names, _, way, top = max(scores, default=(0, 0, 0, 0))
    if not n_names:
        raise UnreadableError("no row names its columns.", "Put their names above the table.", "columns")
    return _under(-top, *ways[-way], shift)


def _rows(lines: pl.Series, separator: str) -> Iterator[tuple[int, str, list[str]]]:
    """The number, the text and the cells of each row that isn't blank."""
    texts, ends, at = lines.to_list(), dict(long_rows(lines, separator)), 0
    while at < len(texts):
        last = ends.get(at) or at
        if any(cells := split(text := "\n".join(texts[at : last + 1]), separator)):
            yield at + 1, text, cells
        at = last + 1


def _under(top: int, lines: pl.Series, separator: str, shift: int) -> TypedTable:
    (_, _, headers), *below = (row for row in _rows(lines, separator) if row[0] >= top)
    units = {}
    if below and is_unit_row(cells := below[0][2]) and not any(map(shape_of, cells)) and not _is_named(cells):
        units = {at: unit for at, cell in enumerate(below.pop(0)[2]) if (unit := bare_unit(cell))}
    remarks = pl.Series([text for _, text, _ in below], dtype=pl.String).to_frame("text").select(is_remark(pl.first()))
    rows = {}
    for (line, text, cells), may_be_remark in zip(below, remarks.to_series(), strict=True):
        if cells == headers or (may_be_remark and sum(map(bool, cells)) == 1):
            continue
        if any(re.fullmatch(r'"[^"]*', cell) and cell in text and f'"{cell}' not in text for cell in cells):
            raise UnreadableError(f"line {line}: a quote is opened and never closed.", "Close it, or remove it.")
        rows[line] = cells
    return TypedTable(headers, rows, units, "," if separator == ";" else None, shift)


def _is_named(cells: Sequence[str]) -> bool:
    """A row of units has nothing under the first column, or else a unit or the word for one."""
    return bool(cells[0]) and not is_unit(cells[0]) and not cells[0].lower().startswith(("unit", "text"))


def _as_file(cells: Mapping[str, Sequence[str | None]], lines: Sequence[int]) -> tuple[Table, File]:
    frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    frame = frame.with_columns(_line=pl.Series(lines, dtype=pl.Int64), _piece=pl.lit(0, pl.UInt32))
    return Table(frame, decimal=None), File(0, Piece("", b""), Source(path=""))


def _raise_refusal(file: File) -> None:
    if why := file.refusal:
        raise UnreadableError(why.cause.lstrip(",: "), why.remedy, why.setting, why.choices)


def numbers_in(
    cells: Mapping[str, Sequence[str | None]], lines: Sequence[int], decimal: str | None, likely_decimal: str | None
) -> dict[str, list[float | str | None]]:
    """Each column's numbers, however they are spelled. A cell that is none stays text, and no number is a marker."""
    table, file = _as_file(cells, lines)
    table.decimal, table.likely_decimal = decimal, likely_decimal
    words = Markers(markers(table, [], file.source).words, frozenset())
    read = read_numbers(table, dict.fromkeys(cells, words), {0: file})
    _raise_refusal(file)
    return {
        name: numbers.to_list() if texts is None else [t or n for n, t in zip(numbers, texts, strict=True)]
        for name, (numbers, texts) in read.items()
    }


def times_in(cells: Sequence[tuple[int, str, str]], timezone: str | None, shift: int = 0) -> Iterator[datetime | str]:
    """For each line, header and text: its time, without a zone if none is known, or the text if it is no time.

    All the cells together settle whether the day or the month comes first.
    """
    if not cells:
        return
    table, file = _as_file({"date": [text for *_, text in cells]}, [line for line, *_ in cells])
    table.serial_shift, file.source = shift, Source(path="", timezone=timezone)
    times = read_times(table, TimeColumns((("stamp", "date"),)), {0: file})
    if file.doubts or (file.refusal and not file.refusal.setting):
        raise UnreadableError(
            "its times could be read in several ways.", "Write them with an offset, like 2026-03-01T09:00-06:00."
        )
    _raise_refusal(file)
    for (line, header, text), (wall, stated) in zip(cells, times.select("_wall", "_zone").iter_rows(), strict=True):
        if wall is None:
            yield text
            continue
        zone = stated or _zone_of(header, timezone)
        time = (EPOCH + timedelta(microseconds=wall // 1000)).replace(tzinfo=parse_zone(zone) if zone else None)
        if time.utcoffset() != time.replace(fold=1).utcoffset():
            raise UnreadableError(
                f'line {line}: the clocks of {zone} skip or repeat "{text}".', "Write the time with its offset."
            )
        yield time


def _zone_of(header: str, timezone: str | None) -> str | None:
    zone = zone_in_header(header)
    if zone and is_abbreviation(zone):
        meaning = meaning_of(zone, timezone)
        zone = None if meaning.is_open or meaning.is_doubtful else meaning.zone
    return zone or timezone
