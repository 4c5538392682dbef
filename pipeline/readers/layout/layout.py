"""What the head of a text file says: the layout of its rows, and what it tells of itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...formats.times.origins import COUNT
from ...formats.times.zones import zone_in_header
from ...model.errors import UnreadableError
from ..headers import bare_unit, distinct, is_unit, label
from ..numbers import is_number, unit_after
from ..time_columns import TimeColumns, speaks_of_time
from .alignment import Spans
from .fields import trimmed
from .titles import is_note

Pairs = tuple[tuple[str, Any], ...]

_PROCESSING = {"smp", "avg", "tot", "min", "max", "std", "wvc", "tmx", "tmn", "smm", "med", "mean", "sum", "average"}
_PROCESSING |= {"sd", "stdev", "stddev"}
_TIME_PATTERN = re.compile(r"(?i)[(\[]?(?:[ymdhs]{1,4}[-/.: T]?){2,}.*|ts|rn")
# What a title or a row without its time says of time, and a name never does.
PROSE = re.compile(
    r"(?i)\btime ?series\b|\b(?:not (?:yet )?(?:set|valid|sync\w*|available)|no (?:gps )?(?:time|date|fix))\b"
    r"|\b(?:invalid|unknown|bad) (?:time|date)|\b(?:time|date)\w* (?:invalid|unknown|error|unset|lost)\b"
)
_FIELD_FORMAT = re.compile(r"\d*[sndSND]|[-=_:]{2,}")
_HOBO_EVENT = re.compile(r"(?i)coupler|host conn|stopped|started|end of file|button|batt\w* (good|bad)|(good|bad) batt")


@dataclass(frozen=True)
class Layout:
    """All that is needed to read the rows. Files with equal layouts are parsed together."""

    separator: str
    headers: tuple[str, ...]
    # A row has from `least` to `most` fields. Those beyond the headers must be empty.
    least: int
    most: int
    time: TimeColumns | None
    format: str = "delimited text"
    zone: str | None = None
    agency: str | None = None
    units: Pairs = ()
    processing: Pairs = ()
    descriptions: Pairs = ()
    missing: Pairs = ()
    cell_units: Pairs = ()
    short_names: Pairs = ()
    spans: Spans = ()

    @property
    def time_at(self) -> int:
        """The index of the first time column."""
        return self.headers.index(self.time.headers[0]) if self.time else 0


@dataclass(frozen=True)
class Head:
    """The lines above the data, and the first sound row."""

    layout: Layout
    lines: tuple[str, ...]
    sample: str | None
    meta: dict[str, Any] = field(default_factory=dict)
    # The index of the line of names.
    names_at: int = 0
    # These lines and the row right after them settle the layout, whatever follows.
    is_evident: bool = False
    # Why a person must say whether these are the names.
    doubt: UnreadableError | None = None

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def after(self, first: "Head") -> "Head":
        """A head further down in a file keeps what the first one said and it doesn't."""
        layout, old = self.layout, first.layout
        units = tuple((dict(old.units) | dict(layout.units)).items())
        zoned = layout if layout.zone else old
        layout = replace(layout, zone=zoned.zone, agency=zoned.agency, units=units)
        return replace(self, layout=layout, meta=first.meta | self.meta)


def is_toa5(line: str) -> bool:
    """Whether this is the first of the four lines that head a Campbell logger's table."""
    return line.startswith(('"TOA5"', "TOA5"))


def is_unit_row(cells: Sequence[str]) -> bool:
    if list(cells[:2]) == ["TS", "RN"]:
        return True
    said = [cell for cell in cells if cell and cell != "1" and not _is_about_time(cell)]
    n_units = sum(map(is_unit, said))
    return 2 * n_units >= len(said) and n_units > 0 and sum(map(is_number, said)) <= len(said) // 10


def is_unit_of_time(cell: str) -> bool:
    """What ERDDAP and its like write under the time's name. It shows a row of units, however strange the others."""
    return cell == "UTC" or COUNT.fullmatch(cell) is not None


def _may_be_unit(cell: str) -> bool:
    """A power of ten is the unit of a salinity or a mixing ratio."""
    return not is_number(cell) or re.fullmatch(r"10*|1\.0|1(?:\.0*)?[eE][-+]?\d+|0?\.0*1", cell) is not None


def _is_about_time(cell: str) -> bool:
    return len(cell) < 60 and not is_unit(cell) and bool(_TIME_PATTERN.fullmatch(cell) or speaks_of_time(cell))


def role_of_row(cells: Sequence[str], time_at: Sequence[int]) -> str | None:
    """What a row between the names and the data tells of each column. None if it may be a damaged data row."""
    said = [cell for at, cell in enumerate(cells) if cell and at not in time_at]
    in_time = [cells[at] for at in time_at if at < len(cells) and cells[at]]
    if any(cell[0].isdigit() and not _FIELD_FORMAT.fullmatch(cell) for cell in in_time) and "Unit" not in cells[:2]:
        return None
    if any(map(PROSE.search, in_time)):
        return None
    if list(cells[:2]) == ["TS", "RN"]:
        return "units"
    if said and all(map(_FIELD_FORMAT.fullmatch, said)):
        return "formats"
    if said and 2 * sum(cell.lower() in _PROCESSING for cell in said) > len(said):
        return "processing"
    if is_unit_row(said) or (in_time and all(map(is_unit_of_time, in_time)) and all(map(_may_be_unit, said))):
        return "units"
    if any(is_number(cell) and not (cell == "1" and in_time) for cell in said):
        return None
    if any(speaks_of_time(cell) and not _TIME_PATTERN.fullmatch(cell) for cell in in_time) and is_note(cells):
        return None
    if all(_is_about_time(cell) or is_unit(cell) or zone_in_header(cell) or "unit" in cell.lower() for cell in in_time):
        return "units" if any(map(is_unit, said)) or not said or in_time else "descriptions"
    return None


def laid_out(
    separator: str, names: Sequence[str], n_fields: int, time: TimeColumns | None, rows: dict[str, list[str]]
) -> Layout:
    """From the row of names, the rows that go with it by their role, and the length of the first data row."""
    headers = distinct(names)
    required = len(trimmed(list(names)))
    while required > 2 and _may_be_left_off(names[required - 1], names[required - 2]):
        required -= 1

    def by_header(role: str) -> Pairs:
        cells = rows.get(role, [])
        pairs = zip(headers, cells if len(cells) <= max(n_fields, len(names)) else [], strict=False)
        return tuple((header, cell) for header, cell in pairs if cell)

    is_aligned = separator.startswith(" ")
    units = by_header("units") if not is_aligned or len(rows.get("units", ())) == len(names) else ()
    return Layout(
        separator,
        headers,
        required,
        max(n_fields, len(names)),
        time,
        "aligned text" if is_aligned else "delimited text",
        units=tuple((header, unit) for header, cell in units if (unit := bare_unit(cell))),
        processing=by_header("processing"),
        descriptions=by_header("descriptions"),
        short_names=tuple((header, short) for header, short in by_header("short names") if short != header),
    )


def _may_be_left_off(name: str, before: str) -> bool:
    """Whether a last column is one that makers write on a few rows only: an event, a serial number, a margin note."""
    is_event = label(name).serial and _HOBO_EVENT.match(name)
    return bool(is_event) or not name or name.lower() == "serial number" or (name.endswith(":") and not before)


def with_units_of(layout: Layout, row: Sequence[str]) -> Layout:
    """Adds the units that the first row shows after its numbers."""
    timed = layout.time.headers if layout.time else ()
    cells = {header: cell for header, cell in zip(layout.headers, row, strict=False) if header not in timed}
    after = {header: unit for header, cell in cells.items() if (unit := unit_after(cell))}
    return replace(layout, units=tuple((dict(layout.units) | after).items()), cell_units=tuple(after.items()))
