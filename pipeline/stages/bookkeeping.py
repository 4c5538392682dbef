"""The records that follow whenever the fold changes: window versions, the roster and amendments."""

import polars as pl

from ..ledger import Change, Snapshot
from ..model.time import hour_of, within
from ..rules.fold import ROLE, Role
from ..tables.raw import stored_channels

WINDOW = ("_hour", "sid")


def cause_by_role() -> pl.Expr:
    """A group's cause, from the roles of the rows that entered the fold."""
    parts = [
        pl.when(ROLE.eq(role).any()).then(pl.lit(word))
        for role, word in ((Role.NEW, "backlog"), (Role.REVISION, "revision"))
    ]
    return pl.concat_str(parts, separator="+", ignore_nulls=True)


def record_readings(
    snapshot: Snapshot, change: Change, effective: pl.DataFrame, touched: pl.DataFrame, *, adds: bool = False
) -> None:
    """`touched` has `_hour`, `sid`, `first`, `last` and `cause`; `effective` has all rows that these now hold.

    If it only `adds` rows, those are enough.
    """
    if touched.is_empty():
        return
    has_value = pl.any_horizontal(pl.col(stored_channels(effective)).is_not_null())
    held = effective.group_by(WINDOW).agg(
        n_records=(ROLE == Role.NEW).sum(), newest=pl.col("ts").filter(has_value).max()
    )
    if adds:
        before = snapshot.table("readings", touched["_hour"].unique()).rename({"hour": "_hour"}).select(held.columns)
        both = pl.concat([before, held.cast(before.schema)])
        held = both.group_by(WINDOW).agg(pl.col("n_records").sum(), pl.col("newest").max())
    readings = touched.join(held, on=WINDOW, how="left").rename({"_hour": "hour"}).sort("hour", "sid")
    readings = readings.with_columns(
        pl.col("n_records").fill_null(0), cause=pl.when(within(snapshot.closed)).then("cause").otherwise(pl.lit("new"))
    )
    change.add("readings", readings)
    _record_roster(snapshot, change, readings)
    if not snapshot.mark("stored"):
        change.mark("stored", True)


def _record_roster(snapshot: Snapshot, change: Change, readings: pl.DataFrame) -> None:
    first = snapshot.table("roster").select("sid", first_hour="hour")
    joined = readings.join(first, on="sid", how="left")
    lost = joined.filter(pl.col("newest").is_null(), pl.col("hour") == pl.col("first_hour"))
    earlier = joined.drop_nulls("newest").filter(
        pl.col("first_hour").is_null() | (pl.col("hour") < pl.col("first_hour"))
    )
    change.add("roster", earlier.group_by("sid").agg(pl.col("hour", "cause").sort_by("hour").first()).sort("sid"))
    if lost.height:
        left = snapshot.preview(change).table("readings").drop_nulls("newest").group_by("sid").agg(pl.col("hour").min())
        change.add("roster", lost.select("sid", "cause").join(left, on="sid", how="left"))


def record_amendments(snapshot: Snapshot, change: Change, groups: pl.DataFrame) -> None:
    """Numbers and records new amendments: `hour`, `delivery`, `n_new`, `n_revised` and `status`."""
    if groups.height:
        last = snapshot.preview(change).mark("amendment", 0)
        numbers = pl.int_range(last + 1, last + 1 + groups.height)
        change.add(
            "amendments",
            groups.sort("delivery", "hour").with_columns(amendment=numbers, arrival_hour=hour_of(change.now)),
        )
        change.mark("amendment", last + groups.height)
