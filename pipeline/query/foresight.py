"""The published numbers that will move once what has been recorded is computed. It computes only those, in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from ..derive.rehearsed import Rehearsed, Sequel
from ..ledger import Snapshot
from ..model.time import HOUR, within
from ..rules.periods import each_hour, periods, published
from ..rules.roster import clip
from ..tables import staleness
from ..tables.catalog import DERIVED
from .diff import compared, netted
from .scope import Scope

AGGREGATES = ("hourly", "daily", "network_hourly", "network_daily")
# What fits in a glimpse: so many of a device's readings, in a day at least and 16 at most.
_GLIMPSED_READINGS, _GLIMPSED_HOURS = 20_000, (24, 16 * 24)


@dataclass
class Glimpse:
    """A quick look ahead, and whether it has left something out."""

    is_partial: bool = False


_GLIMPSE = ContextVar[Glimpse | None]("glimpse", default=None)


@contextmanager
def glimpsing() -> Iterator[Glimpse]:
    """Meanwhile, only the first days are foreseen of what reaches far."""
    token = _GLIMPSE.set(glimpse := Glimpse())
    try:
        yield glimpse
    finally:
        _GLIMPSE.reset(token)


def foreseen(before: Snapshot, after: Snapshot, scope: Scope, max_rows: int) -> pl.DataFrame:
    """The rows of `diff`, with a `table`, that the commits after `before` bring. What was stale then isn't theirs."""
    touched = _glimpsed(after, _touched(after, before.number))
    sids = pl.concat(spans["sid"] for table, spans in touched.items() if "sid" in DERIVED[table].key).unique().sort()
    own = scope if sids.has_nulls() else replace(scope, sids=tuple(sids))
    was, will_be = Rehearsed(before, max_rows), Rehearsed(after, max_rows)
    causes = {table: _by_period(after, table, touched[table]) for table in AGGREGATES}
    moves: dict[str, list[pl.DataFrame]] = {table: [] for table in AGGREGATES}
    # Unless the roster changes too, the network's means move only where a device's do.
    follows = not any(after.was_written(name, before.number) for name in ("events", "roster"))
    for hours in _batches(after, own, pl.concat(each["hour"] for each in causes.values()), max_rows):
        # Days first: what is refined for them serves their hours too.
        for table in ("daily", "hourly"):
            theirs, network = (causes[name].filter(within(hours)) for name in (table, f"network_{table}"))
            moved = [compared(was, will_be, table, theirs, own)] if theirs.height else []
            moves[table] += moved
            channels = list(after.settings.channels)
            if follows and moved:
                network = network.filter(pl.col("hour").is_in(moved[0]["_hour"].implode()))
                channels = moved[0]["channel"].unique().to_list()
            if network.height:
                joint = Sequel(was, will_be, list(own.sids), channels) if own.sids else will_be
                rows = compared(was, joint, f"network_{table}", network, scope)
                moves[f"network_{table}"].append(rows.filter(pl.col("channel").is_in(channels)))
    return pl.concat(netted(moves[name], name, scope).select(pl.lit(name).alias("table"), pl.all()) for name in moves)


def _touched(after: Snapshot, since: int) -> dict[str, pl.DataFrame]:
    """By table, each device's hours whose inputs may have changed, and why."""
    found: dict[str, pl.DataFrame] = {}
    for table in map(DERIVED.__getitem__, ("refined", *AGGREGATES)):
        above = found.get(table.source)
        spans = clip(staleness.touches(after, table, since, above), after.closed).unique()
        found[table.name] = each_hour(spans, "at").select("sid", "commit", "cause", hour="at").unique()
    return found


def _glimpsed(snapshot: Snapshot, touched: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """In a glimpse, what doesn't fit is cut to half of what does, since the whole will be asked for next."""
    if (glimpse := _GLIMPSE.get()) is None:
        return touched
    hours = pl.concat(each["hour"] for each in touched.values()).unique().sort()
    fewest, most = _GLIMPSED_HOURS
    n_fitting = min(max(_GLIMPSED_READINGS * snapshot.settings.cadence // HOUR, fewest), most)
    if len(hours) <= n_fitting:
        return touched
    glimpse.is_partial = True
    return {table: each.filter(pl.col("hour") < hours[n_fitting // 2]) for table, each in touched.items()}


def _by_period(snapshot: Snapshot, table: str, touched: pl.DataFrame) -> pl.DataFrame:
    """`hour`, `sid` and `cause` of the published periods that hold these hours."""
    if touched.is_empty():
        return touched
    first, last = touched.select(pl.col("hour").min(), last=pl.col("hour").max()).row(0)
    each = published(snapshot.settings, DERIVED[table].grain, range(first, last + 1), snapshot.closed)
    hits = each_hour(each.select("hour", "hour_end"), "at").join(touched.rename({"hour": "at"}), "at")
    # As in `diff`, `neighbour` stands for what reaches a number from outside its own device.
    rest = hits.select("hour", sid=pl.lit(None, pl.String), cause=pl.lit("neighbour"))
    return pl.concat([hits.select(rest.columns), rest]).unique()


def _batches(snapshot: Snapshot, scope: Scope, hours: pl.Series, max_rows: int) -> Iterator[range]:
    """Spans that hold these hours, in whole days if one fits with the scope's readings and all devices' hourly rows."""
    if not len(hours := hours.unique().sort()):
        return
    weight = pl.col("n_records") * (pl.col("sid").is_in(scope.sids) if scope.sids else 1)
    readings = snapshot.table("readings", range(hours[0], hours[-1] + 1))
    sizes = readings.group_by("hour").agg(n=(weight + len(snapshot.settings.channels)).sum()).sort("hour")
    batch = pl.col("n").cum_sum() // max(1, max_rows // 2)
    cuts = sizes.filter(batch != batch.shift())["hour"]
    if len(cuts) and not (cuts.diff() < 24).any():
        days = periods(snapshot.settings, "day", range(hours[0], hours[-1] + 1))["hour"]
        cuts = days.gather(days.search_sorted(cuts, "right") - 1)
    edges = sorted({hours[0], *cuts, hours[-1] + 1})
    yield from (range(*pair) for pair in pairwise(edges))
