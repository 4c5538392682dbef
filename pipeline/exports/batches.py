"""Reading long ranges of readings a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError
from ..model.time import time_of
from ..query.catalog import query
from ..query.devices import unknown_devices
from ..query.scope import Scope
from ..tables import objects
from ..tables.catalog import DERIVED, columns_of

_CELLS_PER_BATCH = 4_000_000


def batches(snapshot: Snapshot, table: str, scope: Scope) -> Iterator[pl.DataFrame]:
    """The rows of `raw` or `refined`, in batches that follow each other in time."""
    return (query(snapshot, table, part) for part in parts(snapshot, scope))


def parts(snapshot: Snapshot, scope: Scope) -> Iterator[Scope]:
    """The scope cut by time, so that the readings of each part fit in memory."""
    readings = scope.narrow(snapshot.table("readings", scope.hours), None)
    return _cut(scope, readings, len(scope.channels_of(snapshot)))


def stretches(snapshot: Snapshot, table: str, scope: Scope) -> list[Scope]:
    """The scope cut by time, so that each part of this table fits in memory. The ledger's tables stay whole."""
    stored = "raw" if table == "versions" else table
    if stored != "raw" and stored not in DERIVED:
        return [scope]
    # Cutting where objects begin saves reading a day's object once for each of its hours.
    live = objects.live(snapshot, stored, scope.hours, scope.sids or None)
    columns = columns_of("refined" if stored == "raw" else stored, snapshot.settings)
    return list(_cut(scope, live, len(columns)))


def _cut(scope: Scope, counts: pl.DataFrame, n_columns: int) -> Iterator[Scope]:
    sizes = counts.group_by("hour").agg(pl.col("n_records").sum()).sort("hour")
    batch = pl.col("n_records").cum_sum() * n_columns // _CELLS_PER_BATCH
    cuts = [time_of(hour) for hour in sizes.filter(batch != batch.shift())["hour"]]
    inner = [cut for cut in cuts if (not scope.start or scope.start < cut) and (not scope.end or cut < scope.end)]
    for start, end in pairwise([scope.start, *inner, scope.end]):
        yield replace(scope, start=start, end=end)


def require_devices(snapshot: Snapshot, scope: Scope) -> None:
    """Refuses a sid that has neither a reading nor a state."""
    if unknown := unknown_devices(snapshot, scope.sids):
        raise UsageError(unknown[0])
