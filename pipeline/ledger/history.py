"""A checkpoint and the commits after it, read as tables."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl

from ..model.errors import DamagedError, MissingError
from ..store import Store
from .checkpoint import Checkpoint, Checkpoints
from .commit import RESTORE, Commit, commit_key
from .packs import Packs
from .ranges import positions, shard_at
from .records import INT, RECORDS

_REMEMBERED_BYTES = 48 * 2**20


class History:
    """Reads lazily and remembers the shards read last. Snapshots that start from one checkpoint share one of these."""

    def __init__(self, store: Store, prefix: str, checkpoint: Checkpoint) -> None:
        self.store, self.prefix, self.checkpoint = store, prefix, checkpoint
        self.files = Checkpoints(store, prefix)
        # These have no file to be read from again.
        self.rebuilt: dict[tuple[str, int], pl.DataFrame] = {}
        self._shards: dict[tuple[str, int], tuple[pl.DataFrame, int]] = {}
        self._n_bytes, self._lock = 0, Lock()

    def find(self, number: int) -> Commit | None:
        key = commit_key(self.prefix, number)
        data = self.store.find(key)
        return None if data is None else Commit.decode(self.packs.resolved(number, data), number, self.store.uri(key))

    @cached_property
    def packs(self) -> Packs:
        return Packs(self.store, self.prefix)

    def commit(self, number: int) -> Commit:
        if (commit := self.find(number)) is None:
            place = self.store.uri(commit_key(self.prefix, number))
            raise DamagedError(f"{place} is missing from the ledger. {RESTORE}")
        return commit

    def shard(self, table: str, shard: int) -> pl.DataFrame:
        """The rows of one shard, up to the checkpoint."""
        if known := self._shards.get((table, shard)):
            return known[0]
        if (table, shard) not in self.rebuilt:
            if (rows := self.files.read_shard(self.checkpoint, table, shard)) is not None:
                self.remember(table, shard, rows)
                return rows
            self._rebuild()
        return self.rebuilt[table, shard]

    def remember(self, table: str, shard: int, rows: pl.DataFrame) -> None:
        """The oldest make room, so that going through all of history takes no more memory than a part of it."""
        # polars doesn't count the handles of texts.
        size = int(rows.estimated_size()) + 16 * rows.height * rows.dtypes.count(pl.String())
        with self._lock:
            self._n_bytes += size - self._shards.pop((table, shard), (rows, 0))[1]
            while self._n_bytes > _REMEMBERED_BYTES and self._shards:
                self._n_bytes -= self._shards.pop(next(iter(self._shards)))[1]
            self._shards[table, shard] = rows, size

    def rows(self, table: str, commits: Sequence[Commit]) -> pl.DataFrame:
        """What these commits added to a table."""
        having = [commit for commit in commits if table in commit.tables]
        if not having:
            return pl.DataFrame(schema=RECORDS[table].schema)
        try:
            frames = [commit.rows(table, self.store) for commit in having]
        except MissingError as error:
            raise DamagedError(f"{error} It is part of the ledger. {RESTORE}") from error
        numbers = np.repeat([commit.number for commit in having], [frame.height for frame in frames])
        return pl.concat(frames).hstack([pl.Series("commit", numbers, INT)])

    def _rebuild(self) -> None:
        # One lost shard costs a reading of every commit, so that reading serves for all the others too.
        commits = [self.commit(number) for number in range(1, self.checkpoint.number + 1)]
        for table in self.checkpoint.shards.keys() & RECORDS.keys():
            for shard, rows in split(table, self.rows(table, commits), self.checkpoint):
                self.rebuilt[table, shard] = rows


def shard_of(table: str, rows: pl.DataFrame, checkpoint: Checkpoint) -> pl.Series:
    """The shard of each row."""
    records = RECORDS[table]
    if records.ranged:
        firsts = checkpoint.firsts(table)
        return pl.Series(list(map(shard_at, firsts))).gather(positions(firsts, rows[records.ranged[0]]))
    return rows[records.shard[0]] // records.width if records.shard else pl.zeros(rows.height, INT, eager=True)


def split(table: str, rows: pl.DataFrame, checkpoint: Checkpoint) -> Iterator[tuple[int, pl.DataFrame]]:
    """A table's rows by shard."""
    numbered = rows.with_columns(_shard=shard_of(table, rows, checkpoint))
    parts = numbered.partition_by("_shard", as_dict=True, include_key=False)
    return ((int(shard), part) for (shard,), part in parts.items())
