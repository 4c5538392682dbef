"""From a sheet of cells to rows: a sid, what the clock showed, and a value per channel."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from ...formats import limits
from ...formats.table import FAULT, Table
from ...model.errors import UnreadableError
from ...model.units import spelled
from ...settings import Channel
from ..file import File, Sheet
from ..headers import header_for, is_unnamed
from ..interface import Request
from ..time.wall_clock import as_text, read_times
from .channels import Long, feeds, long_of, processing_of, stated_unit
from .row_units import units_beside, units_in_column
from .sids import columns_by_device, sid_column, sids_of_parts
from .values import Cells, read_values

_OVER_AN_INTERVAL = {"avg", "tot", "mean", "average", "sum", "wvc"}


@dataclass(frozen=True)
class Plan:
    """What a sheet's columns are for."""

    sid: str | None
    long: Long | None
    # By the device that the headers name, or None: the header of each channel.
    feeds: dict[str | None, dict[str, str]]
    unmapped: list[str]

    @property
    def is_useful(self) -> bool:
        return self.long is not None or any(self.feeds.values())


def plan_of(sheet: Sheet, request: Request) -> Plan:
    table, source = sheet.table, request.source
    sid = sid_column(table, source)
    timed = sheet.time.headers if sheet.time else ()
    # A channel may read a time column only by its exact name: `t` or `min` may be either.
    named = {wanted for name, channel in request.channels.items() for wanted in channel.headers or [name]}
    headers = [header for header in table.headers if header not in timed or header in named]
    by_device = {
        device: feeds(request.channels, list(own.values()), _by_short_name(table, own.values()) | own)
        for device, own in columns_by_device(headers, source).items()
    }
    by_device = {device: found for device, found in by_device.items() if found} or {None: {}}
    taken = {*timed, sid, *(header for found in by_device.values() for header in found.values())}
    joined = {header_for("sid", name, table.headers) for name in source.sid.columns} if source.sid else set()
    long = long_of(table, source, [*timed, sid or "", *joined])
    if long and (long.value not in taken or source.long or table.long):
        taken, by_device = {*timed, sid, *long.headers}, {None: {}}
    else:
        long = None
    return Plan(sid, long, by_device, [header for header in table.headers if header not in taken | joined])


def _by_short_name(table: Table, headers: Collection[str]) -> dict[str, str]:
    """Where names are joined from two rows, the lower one will do if no other column has it."""
    counts = Counter(table.short_names.values())
    return {short: header for header, short in table.short_names.items() if counts[short] == 1 and header in headers}


def numeric_headers(sheet: Sheet, request: Request) -> Collection[str]:
    """The columns that are needed as numbers and as nothing else."""
    with suppress(UnreadableError):
        plan, source = plan_of(sheet, request), request.source
        fed = [(request.channels[name], header) for found in plan.feeds.values() for name, header in found.items()]
        as_written = {plan.sid, *(sheet.time.headers if sheet.time else ()), *(h for c, h in fed if c.kind == "text")}
        numeric = {header for channel, header in fed if channel.kind != "text"}
        if not (numeric & as_written or source.where or source.counter or (source.sid and source.sid.columns)):
            return numeric
    return ()


def rows_of(sheet: Sheet, plan: Plan, request: Request) -> pl.DataFrame:
    """With `_row`, each row's place in the sheet, and `_series`, which tells devices and variables apart."""
    cells = sheet.table.cells
    own = _tidy_sids(cells[plan.sid]) if plan.sid else None
    rows = timed_rows(sheet).with_columns(_series=pl.lit("") if own is None else own.fill_null(""))
    _report_unmapped(sheet, plan.unmapped)
    beside = _units_beside(sheet, plan, request)
    if plan.long:
        sids = sids_of_parts(sheet) if own is None else own
        return _long_rows(sheet, plan.long, rows.with_columns(sid=sids), beside.get(plan.long.value), request)
    mapped = []
    for device, found in plan.feeds.items():
        _report(sheet, found, request)
        if device is not None:
            sids = pl.repeat(device or None, cells.height, dtype=pl.String, eager=True)
            rows = rows.with_columns(_series=pl.lit(device))
        else:
            sids = sids_of_parts(sheet) if own is None else own
        mapped.append(rows.with_columns(*_values(sheet, found, beside, request), sid=sids))
    return pl.concat(mapped, how="diagonal") if len(mapped) > 1 else mapped[0]


def _tidy_sids(cells: pl.Series) -> pl.Series:
    """Sids mostly come in long runs and are tidy already, which one cell of each run shows."""
    if cells.dtype == pl.String and (firsts := cells.rle().struct.field("value")).equals(as_text(firsts)):
        return cells
    return as_text(cells)


def timed_rows(sheet: Sheet) -> pl.DataFrame:
    cells = sheet.table.cells
    fault = pl.col(FAULT).cast(pl.String) if FAULT in cells else pl.lit(None, pl.String)
    rows = cells.select("_piece", "_line", fault.alias(FAULT), _row=pl.int_range(pl.len(), dtype=pl.UInt32))
    if sheet.time is None:
        return rows.with_columns(_wall=pl.lit(None, pl.Int64), _zone=pl.lit(None, pl.String))
    return pl.concat([rows, read_times(sheet.table, sheet.time, sheet.files)], how="horizontal")


def _values(sheet: Sheet, found: dict[str, str], beside: Mapping[str, pl.Series], request: Request) -> list[pl.Series]:
    cells = sheet.table.cells
    sources = {name: Cells(cells[header], [header], beside.get(header)) for name, header in found.items()}
    return read_values(sheet.table, sources, request.channels, sheet.files)


def _units_beside(sheet: Sheet, plan: Plan, request: Request) -> dict[str, pl.Series]:
    """By the header of some values, the units that another column gives them. That one is then not unmapped."""
    table, fed, found = sheet.table, dict[str, list[Channel]](), dict[str, pl.Series]()
    if plan.long and plan.long.unit:
        return {plan.long.value: units_in_column(table.cells[plan.long.unit])}
    for name, header in (pair for own in plan.feeds.values() for pair in own.items()):
        fed.setdefault(header, []).append(request.channels[name])
    fed |= {plan.long.value: list(request.channels.values())} if plan.long else {}
    taken = {*(sheet.time.headers if sheet.time else ()), plan.sid, plan.long and plan.long.variable}
    for owner, header, units in units_beside(table, [h for h in table.headers if h not in taken], fed, sheet.files):
        if owner in fed:
            found[owner] = units.fill_null(found[owner]) if owner in found else units
            for piece in table.cells["_piece"].filter(units.is_not_null()).unique():
                report = sheet.files[piece].report
                report.unmapped = [other for other in report.unmapped if other != header]
    return found


def _report_unmapped(sheet: Sheet, headers: Sequence[str]) -> None:
    """A separator at the end of each line makes no column."""
    cells = sheet.table.cells
    filled = {
        h: set(cells["_piece"].filter(as_text(cells[h]).is_not_null()).unique()) for h in headers if is_unnamed(h)
    }
    for number, file in sheet.files.items():
        file.report.unmapped += [header for header in headers if number in filled.get(header, (number,))]


def _report(sheet: Sheet, found: dict[str, str], request: Request) -> None:
    table = sheet.table
    units = {name: stated_unit(table, header, request.channels[name]) for name, header in found.items()}
    spans = [
        name
        for name, header in found.items()
        if (processing_of(table, header) or "").lower() in _OVER_AN_INTERVAL or request.channels[name].kind == "total"
    ]
    for file in sheet.files.values():
        _note(file, units, request)
        if spans and not (request.stamp_end or request.stamp_start):
            file.report.warnings.append(
                f"averages or totals over an interval ({', '.join(spans[:5])}) are read with `stamp: instant`. "
                "Most loggers stamp the interval's end: set `stamp: end`, or `start`, in sensorlake.yaml"
            )


def _note(file: File, units: dict[str, str | None], request: Request) -> None:
    """Notes that these channels are fed, in these units. Its headers may give a channel only one."""
    file.report.missing = [name for name in file.report.missing if name not in units]
    for name, unit in units.items():
        if unit and not request.channels[name].source_unit:
            other = file.report.units.get(name, unit)
            if other != unit and spelled(other) != spelled(unit):
                file.refuse(
                    f"it gives channel `{name}` in both `{other}` and `{unit}`. Split it where the unit changes."
                )
        if unit:
            file.report.units.setdefault(name, unit)


def _long_rows(sheet: Sheet, long: Long, rows: pl.DataFrame, units: pl.Series | None, request: Request) -> pl.DataFrame:
    """Each line stays a row of its own, with one channel filled. The fold puts the rows of one time together."""
    cells = sheet.table.cells
    said = rows.select("_piece", FAULT, variable=as_text(cells[long.variable]))
    seen = said.filter(pl.col(FAULT).is_null()).drop_nulls("variable").unique(maintain_order=True)
    fed: dict[str, dict[int, str]] = {}
    for (piece,), own in seen.group_by("_piece", maintain_order=True):
        for name, variable in _long_feeds(sheet, sheet.files[piece], own["variable"].to_list(), request).items():
            fed.setdefault(name, {})[piece] = variable
    sources = {}
    for name, variables in fed.items():
        is_own = pl.col("variable") == pl.col("_piece").replace_strict(variables, default=None)
        own_cells = said.select(pl.when(is_own).then(cells[long.value]).alias(long.value)).to_series()
        sources[name] = Cells(own_cells, [long.value, *dict.fromkeys(variables.values())], units)
    values = read_values(sheet.table, sources, request.channels, sheet.files)
    return rows.with_columns(*values, _series=pl.col("_series") + "\x1f" + said["variable"].fill_null(""))


def _long_feeds(sheet: Sheet, file: File, variables: Sequence[str], request: Request) -> dict[str, str]:
    """The variable of each channel in one piece."""
    try:
        found = feeds(request.channels, variables)
    except UnreadableError as error:
        file.refuse(error)
        return {}
    _note(file, {name: stated_unit(sheet.table, each, request.channels[name]) for name, each in found.items()}, request)
    file.report.unmapped += [variable for variable in variables if variable not in found.values()][: limits.COLUMNS]
    return found
