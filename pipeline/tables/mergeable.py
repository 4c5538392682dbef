"""Which live objects compaction could merge now. These, and no others, count as small."""

from datetime import datetime
from itertools import count

import polars as pl

from ..ledger import Snapshot
from ..model.time import ALWAYS, hour_of

# Objects merge only within a table, a UTC day and, where they are stored per device, a device.
_PARTITION = ("table", "sid", "_day")
# Merged rows are in memory all at once, so their size before compression is bounded too.
_MAX_RAW_BYTES = 2**30


def small_objects(snapshot: Snapshot, now: datetime, hours: range = ALWAYS) -> pl.DataFrame:
    """The records of the small objects in the days of these hours. Those of one `_merge` would become one object.

    `_crowded` says that their partition has more files than `compaction.max_files`.
    """
    options = snapshot.settings.compaction
    days = range(hours.start // 24 * 24, -(-hours.stop // 24) * 24)
    # Deliveries point into packs of kept bytes by offset, so those stay as they are.
    live = snapshot.table("objects", days).filter("live", pl.col("table") != "bytes")
    live = live.with_columns(_day=pl.col("hour") // 24)
    is_quiet = (pl.col("changed_ts").max() <= now - options.quiet).over(_PARTITION)
    candidates = live.with_columns(_crowded=pl.len().over(_PARTITION) > options.max_files).filter(
        pl.col("_crowded") | (is_quiet & (pl.col("_day") < hour_of(now) // 24)), pl.len().over(_PARTITION) > 1
    )
    candidates = candidates.sort(*_PARTITION, "hour", "commit", "key")
    merges = candidates.with_columns(_merge=pl.Series(_merges(candidates, options.target_size), dtype=pl.Int64))
    return merges.filter(pl.len().over("_merge") > 1).drop("_day")


def _merges(candidates: pl.DataFrame, target: int) -> list[int]:
    """Neighbours go together for as long as they fit."""
    numbers, merges = count(), list[int]()
    current, size, raw_size = None, 0, 0
    for *partition, own_size, own_raw_size in candidates.select(*_PARTITION, "size_bytes", "raw_bytes").iter_rows():
        size, raw_size = size + own_size, raw_size + own_raw_size
        if partition != current or size > target or raw_size > _MAX_RAW_BYTES:
            current, size, raw_size, number = partition, own_size, own_raw_size, next(numbers)
        merges.append(number)
    return merges
