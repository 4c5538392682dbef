"""Compaction: merging small objects, which changes no answer."""

from dataclasses import dataclass

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..rules.fold import RANK, in_order
from ..tables import objects
from ..tables.catalog import DERIVED, RAW_KINDS
from ..tables.raw import as_stored
from ..tables.storage.small_objects import n_live, small_objects
from ..tables.storage.writer import Packer

# A commit that is long in the making has much to lose in a race.
_OBJECTS_PER_COMMIT = 2000
_BYTES_PER_COMMIT = 2**28


@dataclass
class Compacted:
    """`n_merged` objects became `n_written`. `n_waiting` more could be merged once their day is quiet."""

    n_merged: int = 0
    n_written: int = 0
    bytes_merged: int = 0
    bytes_written: int = 0
    n_waiting: int = 0
    commit: int = 0


def compact(dataset: Dataset, *, force: bool = False) -> Compacted:
    """Merges until no object is small. With `force`, it doesn't wait for a day to be quiet."""
    outcome, merging = Compacted(), pl.DataFrame()

    def decide(snapshot: Snapshot, change: Change) -> pl.DataFrame:
        nonlocal merging
        small = small_objects(snapshot, change.now, memory=dataset.working_memory, waiting=not force)
        merging, packer = _first_batch(small), Packer(snapshot, change)
        if small.height:
            dataset.progress("Merging objects", outcome.n_merged, outcome.n_merged + small.height)
        for parts in merging.partition_by("_merge"):
            _merge(snapshot, packer, parts)
        written = dict(change.records()).get("objects", merging)
        packer.retire(merging)
        return written

    def still_holds(decided_from: Snapshot, head: Snapshot) -> bool:
        since = head.log("objects", merging["hour"].unique(), after=decided_from.number)
        return head.settings_record == decided_from.settings_record and since.join(merging, "key", "semi").is_empty()

    while (written := dataset.transact("compact", decide, still_holds=still_holds)).height:
        outcome.n_merged += merging.height
        outcome.n_written += written.height
        outcome.bytes_merged += int(merging["size_bytes"].sum())
        outcome.bytes_written += int(written["size_bytes"].sum())
        if written.height >= merging.height:
            break
    head = dataset.head()
    outcome.n_waiting = small_objects(head, dataset.clock(), memory=dataset.working_memory, waiting=False).height
    outcome.commit = head.number
    dataset.ledger.checkpoint()
    return outcome


def why_due(dataset: Dataset) -> str | None:
    """Why compaction shouldn't wait for its schedule, if it shouldn't."""
    snapshot = dataset.head()
    small, limit = (
        small_objects(snapshot, dataset.clock(), memory=dataset.working_memory),
        snapshot.settings.slo.small_file_rate,
    )
    if small["_crowded"].any():
        return f"a partition has more than {snapshot.settings.compaction.max_files:,} files"
    if small.height and limit is not None and (rate := small.height / n_live(snapshot)) > limit:
        return f"{rate:.1%} of the objects are small"
    return None


def _first_batch(small: pl.DataFrame) -> pl.DataFrame:
    size_before = pl.col("size_bytes").cum_sum() - pl.col("size_bytes")
    starts = small.filter(size_before < _BYTES_PER_COMMIT).head(_OBJECTS_PER_COMMIT)
    return small.join(starts, "_merge", "semi", maintain_order="left")


def _merge(snapshot: Snapshot, packer: Packer, parts: pl.DataFrame) -> None:
    table = parts["table"][0]
    rows = objects.load(snapshot, table, parts, whole=True)
    rows = as_stored(in_order(rows, RANK)) if table in RAW_KINDS else in_order(rows, DERIVED[table].key)
    # Merging is no change, so the day stays as quiet as it was.
    changed = parts.select(pl.col("changed_ts").max()).item()
    packer.put_each(table, [rows], lambda _: sorted(parts["key"]), changed=changed)
