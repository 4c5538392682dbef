"""What the columns of a table hold, judged by their cells alone."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from ..model.errors import UnreadableError
from . import limits
from .feeds import Long, processing_of
from .files import File
from .headers import distinct, is_unnamed, label
from .numbers import markers, read_numbers, read_text
from .table import Table
from .time_columns import is_time_name, shape_of
from .times import as_text

Kind = Literal["number", "text", "time"]
_INDEX = re.compile(r"(?i)#|record|rec(?:no)?|index|id|row|no\.?|n|line#?|seq|elapsed.*|seconds|column 1|unnamed.*")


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


def typed_columns(table: Table, file: File, sid: str | None) -> list[tuple[Column, pl.Series]]:
    """Each column with its values. One is of numbers if at least half of what it says is a number."""
    cells, source = table.cells, file.source
    headers = [header for header in table.headers if not is_unnamed(header) or as_text(cells[header]).count()]
    maybe = {h: markers(table, [h], source) for h in headers if h != sid and not cells[h].dtype.is_temporal()}
    numbers, found = read_numbers(table, maybe, {file.number: file}), []
    for header, name in _short_names(table, headers, sid).items():
        values, unreadable = numbers.get(header, (None, None))
        n_unreadable = 0 if unreadable is None else unreadable.count()
        if values is None or n_unreadable > values.count() or _counts_time(header, values):
            values = as_text(cells[header]) if header == sid else _texts(table, header, file)
            is_time = header != sid and _is_time(header, values)
            column = Column(header, name, None, "time" if is_time else "text")
        else:
            unit, is_index = table.units.get(header) or label(header).unit, bool(_INDEX.fullmatch(header))
            column = Column(header, name, unit, "number", is_index=is_index, n_unreadable=n_unreadable)
        told = replace(column, processing=processing_of(table, header), description=table.descriptions.get(header))
        found.append((replace(told, serial=label(header).serial), values.alias(name)))
    return found


def _texts(table: Table, header: str, file: File) -> pl.Series:
    return read_text(table.cells[header], markers(table, [header], file.source, is_text=True))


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


def likely_sid(table: Table, times: pl.Series, long: Long | None) -> str | None:
    """Where times repeat, the column of words or whole numbers that tells the repeats apart."""
    cells = table.cells
    key = pl.DataFrame([times.alias("_line"), *([cells[long.variable]] if long else [])])
    if key.n_unique() > 0.75 * cells.height:
        return None
    found: list[tuple[bool, int, str]] = []
    for header in table.headers:
        if (long and header in long.headers) or cells[header].dtype.is_float():
            continue
        texts = as_text(cells[header].unique())
        is_name = 1 < len(texts) <= cells.height / 2 and not texts.has_nulls()
        is_name = is_name and not texts.str.contains(r"^-?\d*[.,]\d+$").any()
        if is_name and key.with_columns(cells[header]).n_unique() > 0.95 * cells.height:
            found.append((bool(texts.str.contains(r"^\d+$").all()), len(texts), header))
    return min(found, key=lambda each: each[:2])[2] if found else None


def widened(table: Table, times: pl.Series, long: Long, sid: str | None) -> tuple[Table, pl.Series]:
    """A long table with a column per variable, and its times. Of two values for one cell, the later one stands."""
    cells, key = table.cells, ["ts", "sid"]
    rows = cells.select(
        "_line",
        ts=times,
        sid=cells[sid] if sid else pl.lit(""),
        variable=as_text(cells[long.variable]),
        value=cells[long.value],
        unit=as_text(cells[long.unit]) if long.unit else None,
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
    units = {names[variable]: unit for variable, unit in rows.select("variable", "unit").drop_nulls().unique().rows()}
    cells = pl.DataFrame(columns).with_columns(_piece=pl.lit(0, pl.UInt32))
    return replace(table, cells=cells, units=table.units | units), wide["ts"]
