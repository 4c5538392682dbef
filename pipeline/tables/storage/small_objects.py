"""Which live objects compaction could merge now. These, and no others, count as small."""

from datetime import datetime

import polars as pl

from ...ledger import Snapshot
from ...ledger.summaries import Summary
from ...model.time import EPOCH, hour_of
from ..clock import SKEW

# Objects merge only within a table, a UTC day and, where they are stored per device, a device.
_PARTITION = ("_day", "table", "_device")
# What a row takes in memory beyond its `raw_bytes`: the handles of its texts, and its place in a sort.
_UNCOUNTED_BYTES = 48
_DEFAULT_MEMORY = 3 * 2**29


def small_objects(
    snapshot: Snapshot, now: datetime, memory: int = _DEFAULT_MEMORY, *, waiting: bool = True
) -> pl.DataFrame:
    """The records of the small objects. Those of one `_merge` would become one object.

    `_crowded` says that their partition has more files than `compaction.max_files`. A merge must fit the working
    `memory`. Without `waiting`, a day needn't be quiet.
    """
    settings, options, live = snapshot.settings, snapshot.settings.compaction, ACCOMPANIED(snapshot)
    # A time in the future is that of a wrong clock.
    changed = pl.col("changed_ts").filter(pl.col("changed_ts") <= now + SKEW)
    is_quiet = (changed.max().fill_null(EPOCH) <= now - options.quiet).over(_PARTITION)
    is_due = pl.col("_crowded") | (is_quiet & (pl.col("_day") < hour_of(now) // 24)) | (not waiting)
    candidates = (
        live.with_columns(_crowded=pl.len().over(_PARTITION) > options.max_files)
        .filter(is_due)
        .sort(*_PARTITION, "sid", "hour", "commit", "key")
    )
    # The rows are in memory as read, as sorted and as encoded.
    merges = pl.Series(_merges(candidates, settings.object_size, memory // 3), dtype=pl.Int64)
    return candidates.with_columns(_merge=merges).filter(pl.len().over("_merge") > 1).drop("_day", "_device")


def n_live(snapshot: Snapshot) -> int:
    return int(LIVE(snapshot)["live"].sum())


def _accompanied(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The live objects that are not alone in their partition."""
    # Deliveries point into packs of kept bytes by offset, so those stay as they are.
    live = snapshot.table("objects", hours).filter("live", pl.col("table") != "bytes")
    device = pl.when(snapshot.settings.layout == "per_device").then("sid")
    return live.with_columns(_day=pl.col("hour") // 24, _device=device).filter(pl.len().over(_PARTITION) > 1)


def _merges(candidates: pl.DataFrame, max_size: int, max_raw_size: int) -> list[int]:
    """Neighbours go together for as long as they fit."""
    merges, current, number, size, raw_size = [], None, 0, 0, 0
    in_memory = pl.col("raw_bytes") + _UNCOUNTED_BYTES * pl.col("n_records")
    for *partition, own_size, own_raw_size in candidates.select(*_PARTITION, "size_bytes", in_memory).iter_rows():
        size, raw_size = size + own_size, raw_size + own_raw_size
        if partition != current or size > max_size or raw_size > max_raw_size:
            current, number, size, raw_size = partition, number + 1, own_size, own_raw_size
        merges.append(number)
    return merges


ACCOMPANIED = Summary("accompanied", ("objects",), _accompanied, lambda snapshot: snapshot.settings.layout)
LIVE = Summary("live", ("objects",), lambda snapshot, hours: snapshot.table("objects", hours).select(pl.sum("live")))
