"""What the columns of a table hold, judged by their cells alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from ..formats import limits
from ..formats.table import Table
from ..model.errors import UnreadableError
from ..model.units import certain_conversion
from .file import File
from .headers import distinct, is_index, is_unnamed, label
from .mapping.channels import Long, as_made, processing_of
from .mapping.row_units import split_units, units_beside, units_in_column
from .mapping.words import codes_in, is_about_a_limit, is_compass
from .numbers import markers, read_numbers, read_text
from .time.wall_clock import as_text
from .time_columns import is_time_name, shape_of

Kind = Literal["number", "text", "time"]
_N_WORDS = 20


@dataclass(frozen=True)
class Column:
    """`from: header` reads just this column. `name` has no unit or serial number, and is its key in the rows."""

    header: str
    name: str
    unit: str | None
    type: Kind
    processing: str | None = None
    description: str | None = None
    serial: str | None = None
    # It counts rows or seconds, and measures nothing.
    is_index: bool = False
    n_unreadable: int = 0
    # The commonest words among its numbers, such as `<0.5` and `T`, and what its legend says that some numbers mean.
    words: tuple[str, ...] = ()
    codes: dict[str, str] = field(default_factory=dict, hash=False)
    # Its text is points of the compass, which a channel of `kind: direction` reads.
    is_compass: bool = False
    # Each unit that its rows state. The values that are shown are all in its `unit`.
    row_units: tuple[str, ...] = ()


def typed_columns(
    table: Table, file: File, sid: str | None, units: Mapping[str, pl.Series]
) -> list[tuple[Column, pl.Series]]:
    """Each column with its values, but for those that hold another's units. `units` are a long table's."""
    cells, source, files = table.cells, file.source, {file.number: file}
    headers = [header for header in table.headers if not is_unnamed(header) or as_text(cells[header]).count()]
    maybe = {h: markers(table, [h], source) for h in headers if h != sid and not cells[h].dtype.is_temporal()}
    bare = {header: split_units(cells[header], table.cell_units.get(header), None) for header in maybe}
    stated = {**units, **{header: after for header, (_, after) in bare.items() if after is not None}}
    for owner, header, beside in units_beside(table, list(maybe), None, files):
        stated[owner] = stated[owner].fill_null(beside) if owner in stated else beside
        headers = [other for other in headers if other != header]
    numbers = read_numbers(replace(table, cells=cells.with_columns(c for c, _ in bare.values())), maybe, files)
    found = []
    for header, name in _short_names(table, headers, sid).items():
        values, unreadable = numbers.get(header, (None, None))
        described = table.descriptions.get(header)
        column = Column(header, name, None, "number", processing_of(table, header), described, label(header).serial)
        if header == sid:
            column, values = replace(column, type="text"), as_text(cells[header])
        elif values is None or _is_mostly_text(values, unreadable) or _counts_time(header, values):
            values = read_text(cells[header], markers(table, [header], source, is_text=True))
            column = replace(column, type="time" if _is_time(header, values) else "text", is_compass=is_compass(values))
        else:
            column, values = _of_numbers(column, values, stated.get(header), table, file)
            if unreadable is not None:
                counts = unreadable.drop_nulls().alias("word").value_counts()
                words = counts.sort("count", "word", descending=[True, False])["word"].head(_N_WORDS)
                column = replace(column, n_unreadable=unreadable.count(), words=tuple(words))
        found.append((replace(column, codes=codes_in(described)), values.alias(name)))
    return found


def _is_mostly_text(values: pl.Series, unreadable: pl.Series | None) -> bool:
    """A word such as `<0.5` counts as a number."""
    if unreadable is None:
        return False
    n_limits = int(is_about_a_limit(unreadable, has_numbers=values.count() > 0).sum())
    return unreadable.count() - n_limits > values.count() + n_limits


def _of_numbers(
    column: Column, values: pl.Series, stated: pl.Series | None, table: Table, file: File
) -> tuple[Column, pl.Series]:
    """With its unit, and with the rows that state another converted to it."""
    header = column.header
    said = pl.Series() if stated is None else stated.filter(values.is_not_null() | (not values.count()))
    own = said.drop_nulls().unique(maintain_order=True).to_list()
    unit = table.units.get(header) or label(header).unit or next(iter(own), None)
    unit = unit and as_made(unit, table, header)
    for other in own:
        assert stated is not None and unit is not None
        try:
            factor, offset = certain_conversion(as_made(other, table, header), unit)
        except ValueError as error:
            file.doubt(f"Some rows of `{header}` are in another unit than the first. {error}")
            continue
        if (factor, offset) != (1, 0):
            values = (values * factor + offset).round_sig_figs(12).zip_with(stated.eq_missing(other), values)
            file.report.warnings.append(f"the rows of `{header}` in {other} are shown in {unit}")
    return replace(column, unit=unit, is_index=is_index(header), row_units=tuple(own)), values


def _short_names(table: Table, headers: list[str], sid: str | None) -> dict[str, str]:
    """Headers without unit and serial number, where that leaves them distinct."""
    whole = {h for h in headers if h == sid or (h in table.units and label(h).is_guess)}
    short = {header: header if header in whole else label(header).name for header in headers}
    counts = Counter(["ts", *short.values(), *(header for header in headers if header != short[header])])
    return {h: name if counts[name] == 1 else "ts #2" if h == "ts" else h for h, name in short.items()}


def _counts_time(header: str, numbers: pl.Series) -> bool:
    return is_time_name(header) and numbers.count() > 0 and bool((numbers > 10**8).all())


def _is_time(header: str, texts: pl.Series) -> bool:
    shape = shape_of(str(texts.drop_nulls().first()))
    return shape in {"stamp", "date", "clock"} or (shape == "long number" and is_time_name(header))


def widened(
    table: Table, times: pl.Series, long: Long, sid: str | None, file: File
) -> tuple[Table, pl.Series, dict[str, pl.Series]]:
    """A long table with a column per variable, its times, and its rows' units. Of two values, the later stands."""
    cells, key, units = table.cells, ["ts", "sid"], {}
    others = [header for header in table.headers if header not in (sid, long.variable)]
    beside = (
        found for owner, _, found in units_beside(table, others, None, {file.number: file}) if owner == long.value
    )
    rows = cells.select(
        "_line",
        ts=times,
        sid=cells[sid] if sid else pl.lit(""),
        variable=as_text(cells[long.variable]),
        value=cells[long.value],
        unit=units_in_column(cells[long.unit]) if long.unit else next(beside, pl.lit(None, pl.String)),
    ).drop_nulls("variable")
    variables = rows["variable"].unique(maintain_order=True).to_list()
    if len(variables) > limits.COLUMNS:
        raise UnreadableError(f"it has more than the limit of {limits.COLUMNS:,} variables. Split the table.")
    names = dict(zip(variables, distinct([sid or "", *variables])[1:], strict=True))
    wide = rows.group_by(key, maintain_order=True).agg(pl.col("_line").first())
    columns = [wide["_line"], *([wide["sid"].alias(sid)] if sid else [])]
    latest = rows.unique([*key, "variable"], keep="last", maintain_order=True).partition_by("variable", as_dict=True)
    for variable, name in names.items():
        placed = wide.join(latest[variable,], on=key, how="left", maintain_order="left", nulls_equal=True)
        columns.append(placed["value"].alias(name))
        units[name] = placed["unit"]
    cells = pl.DataFrame(columns).with_columns(_piece=pl.lit(0, pl.UInt32))
    cell_units = dict.fromkeys(names.values(), first) if (first := table.cell_units.get(long.value)) else {}
    return replace(table, cells=cells, cell_units=cell_units), wide["ts"], units
