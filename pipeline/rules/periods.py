"""The hours and local days that derived tables are cut into. A period is named by the window in which it starts."""

from datetime import UTC, datetime, time, timedelta
from typing import Literal

import polars as pl

from ..model.time import HOUR_US, micros, parse_zone, time_of
from ..settings import DatasetSettings

Grain = Literal["hour", "day"]
_SCHEMA = pl.Schema({"start": pl.Int64, "end": pl.Int64, "date": pl.Date})


def periods(settings: DatasetSettings, grain: Grain, hours: range) -> pl.DataFrame:
    """The periods over these hours: `hour`, `hour_end`, `start` and `end` in microseconds, and a local `date`."""
    if grain == "hour" or not hours:
        start = pl.int_range(hours.start, hours.stop) * HOUR_US
        found = pl.select(start=start, end=start + HOUR_US).with_columns(date=pl.lit(None, pl.Date))
    else:
        zone = parse_zone(settings.day_timezone)
        first = time_of(hours.start).astimezone(zone).date()
        dates = [first + timedelta(days) for days in range(len(hours) // 24 + 4)]
        edges = [micros(datetime.combine(date, time(), zone).astimezone(UTC)) for date in dates]
        found = pl.DataFrame([edges[:-1], edges[1:], dates[:-1]], schema=_SCHEMA, orient="col")
        found = found.filter(pl.col("start") < pl.min_horizontal("end", hours.stop * HOUR_US))
    return with_hours(found)


def with_hours(found: pl.DataFrame) -> pl.DataFrame:
    return found.with_columns(hour=pl.col("start") // HOUR_US, hour_end=-(-pl.col("end") // HOUR_US))


def published(settings: DatasetSettings, grain: Grain, hours: range, closed: range) -> pl.DataFrame:
    return wholly_closed(settings, periods(settings, grain, hours), closed)


def wholly_closed(settings: DatasetSettings, each: pl.DataFrame, closed: range) -> pl.DataFrame:
    """Those of the periods whose windows, from `start` to `end`, are all closed."""
    first, stop = (pl.col(edge).clip(settings.hours.start, settings.hours.stop) for edge in ("hour", "hour_end"))
    return each.filter(first >= closed.start, stop <= closed.stop, first < stop)


def consecutive(each: pl.DataFrame) -> list[pl.DataFrame]:
    """The periods in runs without a break."""
    run = (pl.col("start") != pl.col("end").shift()).fill_null(True).cum_sum()
    return each.with_columns(_run=run).partition_by("_run", include_key=False)


def each_hour(spans: pl.DataFrame, name: str) -> pl.DataFrame:
    """A row for every hour from each row's `hour` to its `hour_end`."""
    return spans.with_columns(pl.int_ranges("hour", "hour_end").alias(name)).explode(name)
