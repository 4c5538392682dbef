"""Reading long ranges of readings a batch at a time."""

from collections.abc import Iterator

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError
from ..query.catalog import query
from ..query.devices import unknown_devices
from ..query.scope import Scope
from ..query.stretches import cut

_CELLS_PER_BATCH = 4_000_000


def batches(snapshot: Snapshot, table: str, scope: Scope) -> Iterator[pl.DataFrame]:
    """The rows of `raw` or `refined`, in batches that follow each other in time."""
    return (query(snapshot, table, part) for part in parts(snapshot, scope))


def parts(snapshot: Snapshot, scope: Scope) -> Iterator[Scope]:
    """The scope cut by time, so that the readings of each part fit in memory."""
    readings = scope.narrow(snapshot.table("readings", scope.hours), None)
    return iter(cut(scope, readings, _CELLS_PER_BATCH // len(scope.channels_of(snapshot))))


def require_devices(snapshot: Snapshot, scope: Scope) -> None:
    """Refuses a sid that has neither a reading nor a state."""
    if unknown := unknown_devices(snapshot, scope.sids):
        raise UsageError(unknown[0])
