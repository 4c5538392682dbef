"""A checkpoint and the commits after it, read as tables."""

from collections.abc import Sequence

import polars as pl

from ..model.errors import DamagedError, MissingError
from ..store import Store
from .checkpoint import Checkpoint, Checkpoints
from .commit import RESTORE, Commit, commit_key
from .records import INT, RECORDS


class History:
    """Reads lazily and remembers what it has read. Snapshots that start from one checkpoint share one of these."""

    def __init__(self, store: Store, prefix: str, checkpoint: Checkpoint) -> None:
        self.store, self.prefix, self.checkpoint = store, prefix, checkpoint
        self.files = Checkpoints(store, prefix)
        self.shards: dict[tuple[str, int], pl.DataFrame] = {}
        self.rebuilt: set[tuple[str, int]] = set()

    def find(self, number: int) -> Commit | None:
        key = commit_key(self.prefix, number)
        data = self.store.find(key)
        return None if data is None else Commit.decode(data, number, self.store.uri(key))

    def commit(self, number: int) -> Commit:
        if (commit := self.find(number)) is None:
            place = self.store.uri(commit_key(self.prefix, number))
            raise DamagedError(f"{place} is missing from the ledger. {RESTORE}")
        return commit

    def shard(self, table: str, shard: int) -> pl.DataFrame:
        """The rows of one shard, up to the checkpoint."""
        if (table, shard) not in self.shards:
            if (rows := self.files.read_shard(self.checkpoint, table, shard)) is None:
                self._rebuild()
            else:
                self.shards[table, shard] = rows
        return self.shards[table, shard]

    def rows(self, table: str, commits: Sequence[Commit]) -> pl.DataFrame:
        """What these commits added to a table."""
        having = [commit for commit in commits if table in commit.tables]
        if not having:
            return pl.DataFrame(schema=RECORDS[table].schema)
        try:
            frames = [commit.rows(table, self.store) for commit in having]
        except MissingError as error:
            raise DamagedError(f"{error} It is part of the ledger. {RESTORE}") from error
        numbers = pl.Series("commit", [commit.number for commit in having], INT)
        heights = pl.Series([frame.height for frame in frames])
        return pl.concat(frames).with_columns(numbers.repeat_by(heights).explode())

    def _rebuild(self) -> None:
        # One lost shard costs a reading of every commit, so that reading serves for all the others too.
        commits = [self.commit(number) for number in range(1, self.checkpoint.number + 1)]
        for table in self.checkpoint.shards.keys() & RECORDS.keys():
            for shard, rows in split(table, self.rows(table, commits)).items():
                self.shards[table, shard] = rows
                self.rebuilt.add((table, shard))


def split(table: str, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
    """A table's rows by shard."""
    by = RECORDS[table].shard
    if by is None or rows.is_empty():
        return {0: rows} if rows.height else {}
    parts = rows.with_columns(_shard=pl.col(by[0]) // by[1]).partition_by("_shard", as_dict=True, include_key=False)
    return {int(shard): part for (shard,), part in parts.items()}
