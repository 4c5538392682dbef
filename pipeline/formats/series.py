"""Files that give series after series, each of one site and one variable, as a row per site and time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from .cells import Fault, numbered, widened
from .limits import check_name
from .table import LINE, Table

# Before the name of a further column of the points, such as their qualifiers.
NOTE = "note "
_POINTS = {"series": pl.Int64, "time": pl.String, "value": pl.String, f"{NOTE}cd": pl.String}


@dataclass(frozen=True)
class Series:
    """`id` tells apart two of one device and name, such as by two methods. `zone` is for times that state none."""

    device: str | None
    name: str
    id: str | None = None
    unit: str | None = None
    description: str | None = None
    processing: str | None = None
    zone: str | None = None
    missing: float | None = None

    def __post_init__(self) -> None:
        for name in (self.device, self.name, self.id, self.unit, self.zone):
            check_name(name or "")


# A time, a value and its qualifiers.
Point = tuple[str | None, str | None, str | None]


def number_in(text: object) -> float | None:
    try:
        return float(str(text))
    except ValueError:
        return None


def table_of_points(found: Iterable[tuple[Series, Iterable[Point]]], format: str, sid: str) -> Table:
    """For a document. Its points are numbered as lines, and the qualifiers of `name` are in `name_cd`."""
    numbers, rows = dict[Series, int](), list[tuple[int | str | None, ...]]()
    for series, points in found:
        number = numbers.setdefault(series, len(numbers))
        rows += [(number, *point) for point in points]
    frame = pl.DataFrame(rows, schema=_POINTS, orient="row").with_columns((pl.int_range(pl.len()) + 1).alias(LINE))
    return table_of_series(list(numbers), frame, format, sid)


def table_of_series(
    series: Sequence[Series], points: pl.DataFrame, format: str, sid: str, faults: Sequence[Fault] = ()
) -> Table:
    """`points` has a line, the index of its `series`, a `time`, a `value` and any notes."""
    table, names = Table(pl.DataFrame(), time=("time",), format=format), _names(series)
    units: dict[str, set[str]] = defaultdict(set)
    for name, each in zip(names, series, strict=True):
        units[name] |= {each.unit} if each.unit else set()
        table.descriptions |= {name: each.description} if each.description else {}
        table.processing |= {name: each.processing} if each.processing else {}
    table.units = {name: min(stated) for name, stated in units.items() if len(stated) == 1}
    zones = list(dict.fromkeys(each.zone for each in series))
    about = pl.DataFrame(
        [
            (s.device, name, s.missing, s.zone or "", s.unit if len(units[name]) > 1 else None)
            for name, s in zip(names, series, strict=True)
        ],
        {"device": pl.String, "name": pl.String, "missing": pl.Float64, "zone": pl.String, f"{NOTE}unit": pl.String},
        orient="row",
    )
    frame, lines = widened(_long(points.hstack(about[points["series"]])))
    clock = frame["time"].struct.unnest()
    frame = frame.with_columns(clock["time"])
    if len(zones) > 1:
        frame = frame.with_columns(clock["zone"].replace("", None))
    elif zones and zones[0]:
        table.zone = zones[0]
    table.meta = {"local_zone": zones[0]} if zones and zones[0] and not zones[0].isalpha() else {}
    table.sid = sid if any(each.device for each in series) else None
    table.cells = numbered(frame.rename({"device": sid}) if table.sid else frame.drop("device"), lines, faults)
    return table


def _names(series: Sequence[Series]) -> list[str]:
    ids = defaultdict(set)
    for each in series:
        ids[each.device, each.name].add(each.id)
    names = [f"{s.name}_{s.id}" if s.id and len(ids[s.device, s.name]) > 1 else s.name for s in series]
    return [f"{name}_value" if name in ("time", "device", "zone", "station", "site_no") else name for name in names]


def _long(points: pl.DataFrame) -> pl.DataFrame:
    """A row for each value, and one for each note on it."""
    value, keys = (
        pl.col("value"),
        [pl.col(LINE).alias("line"), pl.col("device"), pl.struct("time", "zone").alias("time")],
    )
    is_missing = (value.str.strip_chars().cast(pl.Float64, strict=False) == pl.col("missing")).fill_null(False)
    parts = [points.select(*keys, "name", value=pl.when(~is_missing).then(value))]
    for note in (column for column in points.columns if column.startswith(NOTE)):
        name = pl.col("name") + f"_{note.removeprefix(NOTE)}"
        # Once a column has a note, each of its values gets one, so that the two stay in one row.
        noted = points.filter(pl.col(note).count().over("name") > 0)
        parts.append(noted.select(*keys, name=name, value=note))
    return pl.concat(parts).sort("line", maintain_order=True)
