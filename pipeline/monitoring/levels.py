"""Measuring the service levels, from the ledger alone."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from ..ledger import Snapshot, marks
from ..model.flags import Audit
from ..model.time import EPOCH, HOUR
from ..query.lag import lag
from ..query.masking import NO_MASK
from ..query.scope import Scope
from ..tables.overflow import outstanding
from ..tables.storage.small_objects import n_live, small_objects
from ..tables.windows import still_rejected

OBJECTIVES = ("p99_latency", "error_rate", "utilisation", "small_file_rate", "lag")
_OUTSIDE = int(Audit.BEFORE_START | Audit.AFTER_END)


@dataclass(frozen=True)
class Levels:
    """Times are in seconds, and rates per second. A level that nothing was there to measure is None."""

    window_seconds: float
    # The deliveries of the window were all history, which is measured but held to no objective.
    history_only: bool
    n_deliveries: int
    n_lines: int
    n_malformed: int
    ingest_rate: float
    line_rate: float
    p99_latency: float | None
    error_rate: float | None
    arrival_rate: float
    service_rate: float | None
    utilisation: float | None
    predicted_wait: float | None
    measured_wait: float | None
    small_file_rate: float | None
    n_crowded: int
    lag: float | None
    n_behind: int
    n_spilled: int
    n_dropped: int


def measure(snapshot: Snapshot, now: datetime) -> Levels:
    return snapshot.remember(("levels", now), lambda: _measure(snapshot, now))


def missed(snapshot: Snapshot, levels: Levels) -> list[str]:
    """The objectives, by their names in the settings, that these levels miss."""
    slo, is_held = snapshot.settings.slo, not levels.history_only
    verdicts = {
        "p99_latency": is_held and slo.p99_latency and (levels.p99_latency or 0) > slo.p99_latency.total_seconds(),
        # One line among few can't show a rate as small as the objective, unless that allows none.
        "error_rate": is_held
        and slo.error_rate is not None
        and levels.n_malformed > max(slo.error_rate * levels.n_lines, slo.error_rate > 0),
        "utilisation": is_held and slo.utilisation and (levels.utilisation or 0) >= slo.utilisation,
        "small_file_rate": slo.small_file_rate is not None and (levels.small_file_rate or 0) > slo.small_file_rate,
        "lag": levels.n_behind,
    }
    return [name for name in OBJECTIVES if verdicts[name]]


def lag_levels(snapshot: Snapshot, now: datetime, excused: Collection[str | None] = ()) -> dict[str, Any]:
    lags = lag(snapshot, Scope(now, NO_MASK)).filter(~pl.col("sid").is_in(list(excused)))
    return lags.select(lag=pl.col("lag_seconds").max(), n_behind=pl.col("behind").sum()).row(0, named=True)


def episode(snapshot: Snapshot, now: datetime, objective: str) -> object:
    """What a miss began with: the first delivery at fault after a whole window without one, or the last compaction."""
    slo = snapshot.settings.slo
    if objective == "small_file_rate":
        each = (snapshot.log("commits", span).filter(kind="compact") for span in reversed(snapshot.spans("commits")))
        return next((rows["commit"].max() for rows in each if rows.height), None)
    rows = _deliveries(snapshot, EPOCH, now).filter(~pl.col("is_history")).sort("commit")
    if objective == "utilisation":
        hours = rows.with_columns(hour=pl.col("seen_ts").dt.truncate("1h")).partition_by("hour")
        most = (slo.utilisation or 0) * HOUR.total_seconds()
        busy = [each for each in hours if each.height >= most * (_service_rate(snapshot, each) or math.inf)]
        rows = pl.concat(busy) if busy else rows.clear()
    elif objective == "p99_latency" and slo.p99_latency:
        rows = rows.filter(pl.col("latency") > slo.p99_latency.total_seconds())
    else:
        rows = rows.filter(pl.col("n_rejected") > 0)
    return rows.filter((pl.col("ts").diff() > slo.window).fill_null(True))["commit"].max()


def _measure(snapshot: Snapshot, now: datetime) -> Levels:
    window = snapshot.settings.slo.window
    recent = _deliveries(snapshot, now - window, now)
    live = recent.filter(~pl.col("is_history"))
    rows = live if live.height else recent
    aside, small = outstanding(snapshot), small_objects(snapshot, now)
    # Arrivals come in bursts, so a rate is taken over an hour at least.
    age = now - snapshot.commit(1).ts if snapshot.number else window
    seconds = min(window, max(age, HOUR)).total_seconds()
    n_arrived = rows.height + aside.filter(pl.col("seen_ts") > now - window).height
    n_lines, n_malformed = _lines(snapshot, rows)
    n_objects = n_live(snapshot)
    return Levels(
        window_seconds=window.total_seconds(),
        history_only=bool(recent.height and not live.height),
        n_deliveries=rows.height,
        n_lines=n_lines,
        n_malformed=n_malformed,
        ingest_rate=rows.height / seconds,
        line_rate=n_lines / seconds,
        p99_latency=rows["latency"].sort()[math.ceil(0.99 * rows.height) - 1] if rows.height else None,
        error_rate=n_malformed / n_lines if n_lines else None,
        **_queue(n_arrived / seconds, _service_rate(snapshot, rows)),
        measured_wait=rows.select(pl.col("wait").mean()).item(),
        small_file_rate=small.height / n_objects if n_objects else None,
        n_crowded=int(small["_crowded"].sum()),
        **lag_levels(snapshot, now),
        n_spilled=int((aside["status"] == "spilled").sum()),
        n_dropped=int((aside["status"] == "dropped").sum()),
    )


def _deliveries(snapshot: Snapshot, start: datetime, now: datetime) -> pl.DataFrame:
    """The deliveries first committed since `start`, as they were then, with `wait`, `latency` and `is_history`."""
    since = snapshot.commit_at(start)
    commits = snapshot.log("commits", after=since).filter(pl.col("ts") <= now).select("commit", "ts")
    last = snapshot.as_of(since).mark(marks.DELIVERY)
    rows = snapshot.log("deliveries", after=since).filter(pl.col("delivery") > last)
    rows = rows.sort("commit").unique("delivery", keep="first").join(commits, "commit")
    # The first import lasts until a window closes.
    opening = snapshot.log("marks").filter(name=marks.CLOSED.name)["commit"].min() or snapshot.number + 1
    is_history = (pl.col("commit") < pl.lit(opening)) | (pl.col("t1") < pl.col("seen_ts") - (now - start))
    return rows.with_columns(
        wait=_seconds("seen_ts", "received_ts"),
        latency=_seconds("seen_ts", "ts"),
        busy=_seconds("received_ts", "ts"),
        is_history=is_history.fill_null(False),
    )


def _seconds(start: str, end: str) -> pl.Expr:
    return (pl.col(end) - pl.col(start)).dt.total_microseconds().clip(0) / 1e6


def _lines(snapshot: Snapshot, deliveries: pl.DataFrame) -> tuple[int, int]:
    """How many lines these hold today, and how many are malformed. One outside `start` and `end` is not."""
    standing = snapshot.table("deliveries", deliveries["delivery"]).filter(pl.col("status") == "ingested")
    faulty = standing.filter(pl.col("n_rejected") > 0)
    if faulty.is_empty():
        return int(standing["n_rows"].sum()), 0
    rejected = snapshot.log("rejected", after=deliveries.select(pl.col("commit").min()).item() - 1)
    rejected = rejected.join(faulty, "delivery", "semi").filter(pl.col("code") & ~_OUTSIDE > 0)
    return int(standing["n_rows"].sum()), still_rejected(snapshot, rejected).height


def _service_rate(snapshot: Snapshot, deliveries: pl.DataFrame) -> float | None:
    """Deliveries per second of work, but no more than the rate limit allows."""
    busy = float(deliveries.unique("commit")["busy"].sum())
    rates = [deliveries.height / busy] if busy else []
    if deliveries.height and (limit := snapshot.settings.staging.per_second):
        cost = limit.of(deliveries.height, int(deliveries["size"].sum()))
        rates += [limit.n * deliveries.height / cost] if cost else []
    return min(rates, default=None)


def _queue(arrival: float, service: float | None) -> dict[str, Any]:
    """An M/M/1 queue. Its wait has a mean only while work arrives more slowly than it is done."""
    ratio = arrival / service if service else None
    wait = arrival / service / (service - arrival) if service and arrival < service else None
    return {"arrival_rate": arrival, "service_rate": service, "utilisation": ratio, "predicted_wait": wait}
