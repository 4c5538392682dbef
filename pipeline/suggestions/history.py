"""The refined readings to learn from: all of them, or as fair a sample as time and memory allow."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from ..derive.refined import Batch
from ..ledger import Snapshot
from ..model.errors import UsageError
from ..model.flags import channel_of
from ..model.time import HOUR
from ..query.scope import Scope
from ..rules.fold import in_order
from ..rules.states import attach
from ..tables import objects
from ..tables.catalog import DERIVED
from ..tables.devices import states_of

# Up to so many rows are all studied. Of more, it is these or a share, which keeps it quicker than their import.
_ENOUGH, _ONE_IN = 500_000, 12
# A sample is cut into blocks for the seasons' sake, each long enough to hold a frozen stretch.
_MOST_BLOCKS, _LEAST_CADENCES = 12, 400


@dataclass(frozen=True)
class History:
    """`n_stored` counts the rows of the hours in scope; the batch has those that are studied."""

    batch: Batch
    n_stored: int
    is_sample: bool
    # How much time of all devices fits into memory at once.
    fitting: timedelta


def history_of(snapshot: Snapshot, scope: Scope, channels: list[str], max_rows: int) -> History:
    settings, table = snapshot.settings, DERIVED["refined"]
    sizes = snapshot.table("derivations", scope.hours).filter(pl.col("table") == table.name, pl.col("n_records") > 0)
    hours, n_stored = sizes["hour"].sort().to_numpy(), int(sizes["n_records"].sum())
    n_wanted = min(max_rows, max(_ENOUGH, n_stored // _ONE_IN))
    parts: list[tuple[range, list[str] | None]] = [(scope.hours, None)]
    if n_stored > n_wanted:
        least = min(len(hours), -(-_LEAST_CADENCES * settings.cadence // HOUR))
        n_hours = max(least, len(hours) * n_wanted // n_stored)
        blocks = np.array_split(hours, min(_MOST_BLOCKS, n_hours // least))
        kept = [block[-(n_hours // len(blocks)) :] for block in blocks]
        spans = [range(block[0], block[-1] + 1) for block in kept]
        # A block may overrun what is enough for the sake of its length, but never the memory.
        parts = [(span, _devices(snapshot, span, min(max_rows, 4 * n_wanted) // len(spans))) for span in spans]

    wanted = {*channels, "sid", "ts", "ts_device"}
    columns = [name for name in table.columns(settings) if name in settings.channels or channel_of(name)[0] in wanted]
    read = [objects.read(snapshot, table.name, span, sids, columns).select(columns) for span, sids in parts]
    rows = in_order(scope.narrow(pl.concat(read), "ts"), table.key)
    if rows.is_empty():
        remedy = "Widen --from and --to, or run" if scope.start or scope.end else "Run"
        raise UsageError(f"There are no refined readings to learn from. {remedy} `sensorlake run` first.")
    rows = attach(rows, states_of(snapshot), settings.device_position("ts_device"))
    batch = Batch(snapshot, rows.with_columns(_position=settings.position()).rechunk())
    return History(batch, n_stored, n_stored > n_wanted, HOUR * min(10**6, max_rows * len(hours) // max(1, n_stored)))


def _devices(snapshot: Snapshot, hours: range, max_rows: int) -> list[str] | None:
    """All devices, or as many as fit, taken evenly from their list."""
    sizes = snapshot.table("readings", hours).group_by("sid").agg(pl.col("n_records").sum()).sort("sid")
    one_in = -(-int(sizes["n_records"].sum()) // max_rows)
    return sizes["sid"].gather_every(one_in).to_list() if one_in > 1 else None
