"""The tables about windows: their counts, their amendments, the gaps in them, and which are stale."""

import polars as pl

from ..ledger import Snapshot
from ..model.ids import AMENDMENT, DELIVERY
from ..model.time import TIME, hour_start, overlap
from ..rules import roster
from ..rules.periods import periods
from ..tables import devices, staleness
from ..tables import windows as current
from ..tables.catalog import DERIVED
from .scope import Scope

_WINDOW = hour_start(pl.col("hour")).alias("window")


def windows(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """The closed windows. `n_records`, the amendment counts and the `_now` columns are current; the rest is frozen."""
    hours = overlap(scope.hours, snapshot.closed)
    now = current.counts(snapshot, hours).select(
        "hour",
        "n_records",
        n_rejected_now="n_rejected",
        n_devices_now="n_devices",
        n_absent_now=roster.count_by_hour(current.absences(snapshot, hours), hours),
    )
    made = _amendments(snapshot)
    received = made.group_by("hour").agg(n_amendments=pl.len().cast(pl.Int64))
    delivered = made.group_by(hour="arrival_hour").agg(
        n_backlog_delivered=(pl.col("n_new") + pl.col("n_revised")).sum()
    )
    rows = (
        snapshot.log("windows", hours).join(now, "hour").join(received, "hour", "left").join(delivered, "hour", "left")
    )
    rows = rows.select(
        _WINDOW,
        *("n_original", "n_records", "n_rejected", "n_devices", "n_absent"),
        pl.col("n_amendments", "n_backlog_delivered").fill_null(0),
        *("closed_ts", "pipeline_version", "n_rejected_now", "n_devices_now", "n_absent_now"),
    )
    return scope.narrow(rows, "window").sort("window")


def amendments(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = _amendments(snapshot, scope.hours)
    if scope.sids:
        sids = pl.col("sids").str.json_decode(pl.List(pl.String)).list.eval(pl.element().is_in(scope.sids))
        theirs = snapshot.table("deliveries", rows["delivery"].unique()).filter(sids.list.any())["delivery"]
        rows = rows.filter(pl.col("delivery").is_in(theirs.implode()), sids.list.any().fill_null(True))
    rows = rows.select(
        _WINDOW,
        AMENDMENT.column("amendment"),
        DELIVERY.column("delivery"),
        hour_start(pl.col("arrival_hour")).alias("arrival_window"),
        *("n_new", "n_revised", "status", "decided_by", "reason"),
    )
    return scope.narrow(rows, "window").sort("window", "amendment_id")


def gaps(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """The absences as they stand, and those that were frozen at closing and have been filled since."""
    closed, patience = snapshot.closed, snapshot.settings.expect_delivery
    present, expected = roster.clip(devices.PRESENCE(snapshot), closed), devices.expected(snapshot, closed)
    # A campaign that is over, or a device that is no longer expected, has no gap that goes on.
    goes_on = devices.expected(snapshot, range(closed.stop, closed.stop + 1))["sid"].implode()
    is_open = (pl.col("hour_end") == closed.stop) & pl.col("sid").is_in(goes_on)
    is_awaited = hour_start(pl.col("hour")) + patience > scope.now if patience else pl.lit(False)
    status = (
        pl.when(~is_open).then(pl.lit("ended")).when(is_awaited).then(pl.lit("awaiting")).otherwise(pl.lit("ongoing"))
    )
    standing = roster.subtract(expected, present).with_columns(status=status)
    filled = roster.intersect(current.FROZEN_ABSENCES(snapshot), present)
    rows = pl.concat([standing, filled.with_columns(status=pl.lit("filled"))])
    rows = rows.select("sid", start=hour_start(pl.col("hour")), end=hour_start(pl.col("hour_end")), status="status")
    return scope.narrow(rows, "start", "end").sort("sid", "start")


def stale(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    tables = [pl.DataFrame(schema={"table": pl.String, "window": TIME, "cause": pl.String})]
    for name, rows in staleness.all_stale(snapshot).items():
        if rows.height:
            starts = periods(snapshot.settings, DERIVED[name].grain, range(rows["hour"][0], rows["hour_end"][-1]))
            tables.append(
                rows.join(starts, "hour").select(table=pl.lit(name), window=pl.col("start").cast(TIME), cause="cause")
            )
    return scope.narrow(pl.concat(tables), "window").sort("table", "window")


def _amendments(snapshot: Snapshot, hours: range | None = None) -> pl.DataFrame:
    return snapshot.table("amendments", hours).filter(pl.col("status") != "withdrawn")
