"""One series' rows, kept in memory in blocks of time, so that panning and zooming read nothing twice.

A block is known by the objects that it was read from. These never change, so no block is ever out of date.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache, lru_cache

import polars as pl

from ...exports.batches import parts
from ...exports.table import raw_with_units
from ...exports.verdicts import verdict_columns
from ...ledger import Snapshot
from ...model.time import HOUR, time_of
from ...query.catalog import query
from ...query.scope import Scope
from ...tables import objects
from ...tables.optional.filled import MEASURED
from .asking import Question

# A block has about so many readings, in whole days if a day fits, but no more days than are quick to read.
_ROWS, _MOST_DAYS = 50_000, 32
_BYTES = 30 * _ROWS


def batches(asked: Question, table: str) -> Iterator[pl.DataFrame]:
    """The rows of `raw`, `refined` or `filled` that the question is about, in the order of time."""
    (sid, _), gathered = asked.series, list[pl.DataFrame]()

    def together() -> pl.DataFrame:
        return asked.scope.narrow(pl.concat(gathered), "ts").with_columns(sid=pl.lit(sid))

    for rows in _blocks(asked, table):
        if sum(map(len, gathered)) >= asked.dataset.rows_per_batch:
            yield together()
            gathered.clear()
        gathered.append(rows)
    if gathered:
        yield together()


def _blocks(asked: Question, table: str) -> Iterator[pl.DataFrame]:
    snapshot, scope = asked.snapshot, asked.scope
    n_hours = _ROWS * snapshot.settings.cadence // HOUR
    if not n_hours:
        yield from (_read(snapshot, table, part) for part in parts(snapshot, scope))
        return
    n_hours = 24 * min(n_hours // 24, _MOST_DAYS) or n_hours
    first, last = scope.hours.start // n_hours, (scope.hours.stop - 1) // n_hours
    live = objects.live(snapshot, table, range(first * n_hours - 1, (last + 1) * n_hours), scope.sids)
    # A reading that is stamped at the end of its hour lies in that hour's object.
    reached = live.select("key", block=pl.int_ranges(pl.col("hour") // n_hours, pl.col("hour_end") // n_hours + 1))
    each = reached.explode("block").filter(pl.col("block").is_between(first, last)).group_by("block").agg("key")
    slot = _slots(asked.dataset.working_memory // 3 // _BYTES)
    series = snapshot.store.uri(snapshot.dataset_id), snapshot.settings_record.get("commit"), scope.mask
    for block, keys in each.sort("block").iter_rows():
        if not (kept := slot((*series, table, scope.sids, scope.channels, block, *keys))):
            whole = replace(scope, start=time_of(block * n_hours), end=time_of((block + 1) * n_hours))
            kept[:] = [_read(snapshot, table, whole).rechunk()]
        yield kept[0]


@cache
def _slots(n_blocks: int) -> Callable[[Hashable], list[pl.DataFrame]]:
    """A list for each of the keys that were asked for last, empty at first."""
    return lru_cache(n_blocks)(lambda key: [])


def _read(snapshot: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    (channel,) = scope.channels
    if table == "raw":
        rows, units = raw_with_units(snapshot, scope)
        unit = units[channel] if channel in units.columns else pl.lit(None, pl.String)
        return rows.select("ts", channel, _unit=unit.cast(pl.Categorical))
    rows = query(snapshot, table, scope)
    if table == "filled":
        return rows.filter(pl.col("method") != MEASURED).select("ts", "value", "uncertainty")
    return rows.select("ts", channel, *verdict_columns(snapshot.settings, channel).values())
