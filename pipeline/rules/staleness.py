"""Which periods of a derived table are out of date, and why.

Whatever changes an input leaves a *touch*: a row of `sid` (empty for all), `hour`, `hour_end`, `commit` and `cause`.
A period is stale if it was touched after the commit that it was computed from.
"""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from ..model.reach import Reach
from ..model.time import HOUR_US, TICK
from .periods import each_hour

TOUCHES = pl.Schema({"sid": pl.String, "hour": pl.Int64, "hour_end": pl.Int64, "commit": pl.Int64, "cause": pl.String})
# What changed, from the position `first` to the position `last`, both included.
CHANGES = pl.Schema({"sid": pl.String, "first": pl.Int64, "last": pl.Int64, "commit": pl.Int64, "cause": pl.String})
CAUSES = (
    "new",
    "backlog",
    "revision",
    "retraction",
    "neighbour",
    "device_state",
    "review",
    "settings",
    "pipeline",
    "repair",
)


def touches(changes: pl.DataFrame, reach: Reach, offsets: Sequence[tuple[str, timedelta]] = ()) -> pl.DataFrame:
    """The hours that changes fall in, under any of their device's clock offsets, and the hours that can see them."""
    if offsets:
        shifts = pl.DataFrame([(sid, offset // TICK) for sid, offset in offsets], ["sid", "by"], orient="row")
        shifted = changes.join(shifts, on="sid").with_columns(pl.col("first", "last") + pl.col("by")).drop("by")
        changes = pl.concat([changes, shifted])

    def hours(before: timedelta, after: timedelta, sid: pl.Expr, cause: pl.Expr) -> pl.DataFrame:
        start, stop = (pl.col("first") - before // TICK) // HOUR_US, (pl.col("last") + after // TICK) // HOUR_US + 1
        return changes.with_columns(sid=sid, hour=start, hour_end=stop, cause=cause).select(TOUCHES.names())

    own = hours(timedelta(0), timedelta(0), pl.col("sid"), pl.col("cause"))
    if reach == Reach():
        return own
    seen_by = pl.lit(None, pl.String) if reach.other_devices else pl.col("sid")
    return pl.concat([own, hours(reach.forward, reach.back, seen_by, pl.lit("neighbour"))])


def stale(touched: pl.DataFrame, periods: pl.DataFrame, derived: pl.DataFrame, with_data: pl.Series) -> pl.DataFrame:
    """`hour`, `hour_end` and `cause` of the stale ones among the periods, and `is_new` if never computed.

    `derived` has the `inputs` of those that were. One that never was is stale only if it has hours `with_data`.
    """
    hours = each_hour(periods.select("hour", "hour_end"), "at").join(derived.select("hour", "inputs"), "hour", "left")
    wanted = hours.filter(pl.col("inputs").is_not_null() | pl.col("at").is_in(with_data.implode()).any().over("hour"))
    latest = touched.group_by("hour", "hour_end", "cause").agg(pl.col("commit").max())
    hits = wanted.join(each_hour(latest, "at").select("at", "commit", "cause"), on="at")
    found = hits.filter(pl.col("commit") > pl.col("inputs").fill_null(0)).group_by("hour", "hour_end")
    return found.agg(cause=joined_causes(), is_new=pl.col("inputs").is_null().all()).sort("hour")


def joined_causes() -> pl.Expr:
    """A group's causes in a fixed order, joined with `+`.

    `neighbour` stands only alone, as every change within a period is also a neighbour of the rest of it. Nothing
    else matters to a period that is new, unless it was a backlog that brought it its first readings.
    """
    has = {cause: pl.col("cause").str.contains(cause, literal=True).any() for cause in CAUSES}
    direct = [pl.when(has[cause]).then(pl.lit(cause)) for cause in CAUSES if cause not in {"new", "neighbour"}]
    joined = pl.concat_str(direct, separator="+", ignore_nulls=True)
    only_new = has["new"] & ~has["backlog"] & ~has["revision"] & ~has["retraction"]
    return pl.when(only_new).then(pl.lit("new")).when(joined != "").then(joined).otherwise(pl.lit("neighbour"))
