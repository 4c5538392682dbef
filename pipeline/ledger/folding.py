"""Folding the commits since a checkpoint into its shards."""

import polars as pl

from .checkpoint import Checkpoint
from .history import History, split
from .ranges import fingerprint, fitting, shard_at
from .records import RECORDS
from .snapshot import Snapshot


def folded(snapshot: Snapshot) -> History:
    """Writes the shards that change, one at a time, and gives the history at the snapshot. Its root is not written."""
    assert snapshot.head
    old, was = snapshot.history, snapshot.history.checkpoint
    shards = {table: dict(each) for table, each in was.shards.items()}
    ranges = {table: dict(each) for table, each in was.ranges.items()}
    origin = was.origin or snapshot.commit(1).hash
    new = History(
        old.store, old.prefix, Checkpoint(snapshot.number, snapshot.head.hash, origin, shards, ranges, was.summaries)
    )
    written = set[tuple[str, int]]()
    for table in RECORDS.keys() & set().union(*(commit.tables for commit in snapshot.tail)):
        for shard, rows in split(table, old.rows(table, snapshot.tail), was):
            whole = pl.concat([old.shard(table, shard), rows]) if shard in was.shards.get(table, {}) else rows
            _write(new, was, table, shard, whole, rows["commit"][-1])
            written.add((table, shard))
    for table, shard in old.rebuilt.keys() - written:
        _write(new, was, table, shard, old.rebuilt[table, shard], was.shards[table][shard])
    return new


def _write(new: History, was: Checkpoint, table: str, shard: int, rows: pl.DataFrame, last: int) -> None:
    records, checkpoint = RECORDS[table], new.checkpoint
    rows = (records.standing(rows) if records.head_only else rows).rechunk()
    first, stop = was.bounds(table, shard) if records.ranged and table in was.shards else ("", None)
    # From the last range to the first, so that no file leads to one that is yet to be written.
    for begins, part in reversed(list(fitting(first, rows, records.ranged[0])) if records.ranged else [("", rows)]):
        at = shard_at(begins) if records.ranged else shard
        new.files.write_shard(checkpoint, table, at, part, stop)
        new.remember(table, at, part)
        checkpoint.shards.setdefault(table, {})[at], stop = last, begins
        if records.ranged:
            checkpoint.ranges.setdefault(table, {})[begins] = fingerprint(part.select(records.ranged).iter_rows())
