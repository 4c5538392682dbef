"""The records that follow whenever the fold changes: window versions, the roster and amendments."""

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..model.runs import by_runs
from ..model.time import TIME, hour_of, within
from ..rules.fold import ROLE, Role
from ..tables.raw import stored_channels

WINDOW = ("_hour", "sid")


def cause_of(has_new: pl.Expr, has_revised: pl.Expr) -> pl.Expr:
    """The cause of a change, from the roles of the rows that entered the fold."""
    parts = [pl.when(has_new).then(pl.lit("backlog")), pl.when(has_revised).then(pl.lit("revision"))]
    return pl.concat_str(parts, separator="+", ignore_nulls=True)


def record_additions(snapshot: Snapshot, change: Change, entering: pl.DataFrame) -> None:
    """The windows gain these rows, which are sorted and follow all that is stored."""
    added = _summary(entering)
    before = snapshot.table("readings", added["_hour"].unique(), sids=set(added["sid"].unique())).select(
        "sid", _hour="hour", n="n_records", was="newest"
    )
    touched = added.join(before, WINDOW, "left").with_columns(
        n_records=pl.col("n_records") + pl.col("n").fill_null(0),
        newest=pl.max_horizontal(pl.col("newest").cast(TIME), "was"),
        cause=cause_of(pl.col("n_records") > 0, pl.col("n_rows") > pl.col("n_records")),
    )
    _record(snapshot, change, touched)


def record_readings(snapshot: Snapshot, change: Change, effective: pl.DataFrame, touched: pl.DataFrame) -> None:
    """`touched` has `_hour`, `sid`, `first`, `last` and `cause`; `effective` has their rows now, sorted."""
    held = _summary(effective).select(*WINDOW, "n_records", "newest")
    _record(snapshot, change, touched.join(held, WINDOW, "left").with_columns(pl.col("n_records").fill_null(0)))


def _summary(rows: pl.DataFrame) -> pl.DataFrame:
    has_value = pl.any_horizontal(pl.col(stored_channels(rows)).is_not_null())
    plain = rows.select(*WINDOW, "ts", is_new=(ROLE == Role.NEW).cast(pl.UInt32), valued=pl.when(has_value).then("ts"))
    times = {"first": pl.col("ts").first(), "last": pl.col("ts").last(), "newest": pl.col("valued").max()}
    return by_runs(plain, WINDOW, n_rows=pl.len(), n_records=pl.col("is_new").sum(), **times)


def _record(snapshot: Snapshot, change: Change, touched: pl.DataFrame) -> None:
    if touched.is_empty():
        return
    cause = pl.when(within(snapshot.closed)).then("cause").otherwise(pl.lit("new"))
    readings = touched.rename({"_hour": "hour"}).sort("hour", "sid").with_columns(cause=cause)
    change.add("readings", readings)
    _record_roster(snapshot, change, readings)
    if not snapshot.mark(marks.STORED):
        change.mark(marks.STORED, True)


def _record_roster(snapshot: Snapshot, change: Change, readings: pl.DataFrame) -> None:
    first = snapshot.table("roster").select("sid", first_hour="hour")
    joined = readings.join(first, on="sid", how="left")
    lost = joined.filter(pl.col("newest").is_null(), pl.col("hour") == pl.col("first_hour"))
    earlier = joined.drop_nulls("newest").filter(
        pl.col("first_hour").is_null() | (pl.col("hour") < pl.col("first_hour"))
    )
    change.add("roster", earlier.group_by("sid").agg(pl.col("hour", "cause").sort_by("hour").first()).sort("sid"))
    if lost.height:
        theirs = snapshot.preview(change).table("readings", sids=set(lost["sid"]))
        left = theirs.drop_nulls("newest").group_by("sid").agg(pl.col("hour").min())
        change.add("roster", lost.select("sid", "cause").join(left, on="sid", how="left"))


def record_amendments(snapshot: Snapshot, change: Change, groups: pl.DataFrame) -> None:
    """Numbers and records new amendments: `hour`, `delivery`, `n_new`, `n_revised` and `status`."""
    if groups.height:
        last = snapshot.preview(change).mark(marks.AMENDMENT)
        numbers = pl.int_range(last + 1, last + 1 + groups.height)
        change.add(
            "amendments",
            groups.sort("delivery", "hour").with_columns(amendment=numbers, arrival_hour=hour_of(change.now)),
        )
        change.mark(marks.AMENDMENT, last + groups.height)
