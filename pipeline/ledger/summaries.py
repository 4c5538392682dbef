"""Summaries: what a question about all of history needs of each shard, in one file, so that it reads no old shard.

A summary is a cache like any other. What the file lacks, or has from other rows or on another basis, is computed.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..model.ids import sha256
from ..model.time import overlap
from ..model.version import VERSION
from .records import EVERYTHING, INT, RECORDS
from .snapshot import Snapshot

# Reading so many shards costs no more than a summary does.
FEW_SHARDS = 2


@dataclass(frozen=True)
class Summary:
    """`of` sums up the rows of `tables`, which are sharded alike, in a range of hours or numbers within one shard.

    `basis` must give all else that the result depends on. If `of` is changed within a version, change the name.
    """

    name: str
    tables: tuple[str, ...]
    of: Callable[[Snapshot, range], pl.DataFrame]
    basis: Callable[[Snapshot], Any] = lambda snapshot: None

    def __call__(self, snapshot: Snapshot, where: range = EVERYTHING) -> pl.DataFrame:
        """The summaries of the shards in this range, one after the other."""
        return snapshot.remember(("summary", self.name, where), lambda: self._numbered(snapshot, where).drop("_shard"))

    def stamp(self, snapshot: Snapshot) -> str | None:
        """Changes whenever the file is to be written again. There is none while it would be empty."""
        versions = self._versions(snapshot)
        return _digest(self._basis(snapshot), versions) if versions else None

    def write(self, snapshot: Snapshot) -> None:
        """For a snapshot that is at its checkpoint."""
        versions, width = self._versions(snapshot), RECORDS[self.tables[0]].width
        rows = self._numbered(snapshot, range(min(versions) * width, (max(versions) + 1) * width))
        snapshot.history.files.write_summary(
            snapshot.history.checkpoint, self.name, self._basis(snapshot), versions, rows
        )

    def is_true(self, snapshot: Snapshot) -> bool:
        """Whether what is used of the file is what the shards give."""
        shards, rows = self._stored(snapshot, set(self._versions(snapshot)))
        fresh = (self._computed(snapshot, shard, EVERYTHING) for shard in shards)
        return sum(map(_fingerprint, fresh)) == sum(map(_fingerprint, rows))

    def _numbered(self, snapshot: Snapshot, where: range) -> pl.DataFrame:
        width = RECORDS[self.tables[0]].width
        spans = {span for table in self.tables for span in snapshot.spans(table, where)}
        stored, rows = self._stored(snapshot, {span.start // width for span in spans if len(span) == width})
        lacking = {span.start // width for span in spans} - stored
        rows += [self._computed(snapshot, shard, where) for shard in sorted(lacking)]
        return pl.concat(rows or [self._computed(snapshot, 0, range(0))]).sort("_shard", maintain_order=True)

    def _computed(self, snapshot: Snapshot, shard: int, where: range) -> pl.DataFrame:
        rows = self.of(snapshot, overlap(where, RECORDS[self.tables[0]].span(shard)))
        return rows.with_columns(_shard=pl.lit(shard, INT))

    def _stored(self, snapshot: Snapshot, shards: set[int]) -> tuple[set[int], list[pl.DataFrame]]:
        """Which of these shards the file has as they are in the snapshot, and their rows."""
        history = snapshot.history
        shards = shards.difference(*(snapshot.recent_shards(table) for table in self.tables))
        wanted = {at: last for at, last in self._versions(snapshot).items() if at in shards and last <= snapshot.number}
        found = history.files.read_summary(history.checkpoint, self.name, self._basis(snapshot)) if wanted else None
        if found is None:
            return set(), []
        current = {shard for shard, last in found[0].items() if wanted.get(shard) == last}
        return current, [found[1].filter(pl.col("_shard").is_in(list(current)))]

    def _versions(self, snapshot: Snapshot) -> dict[int, int]:
        """The last commit that added to each shard of the checkpoint, but for the newest, which each run changes."""
        each = [snapshot.history.checkpoint.shards.get(table, {}) for table in self.tables]
        return {at: max(shards.get(at, 0) for shards in each) for at in sorted(set[int]().union(*each))[:-1]}

    def _basis(self, snapshot: Snapshot) -> str:
        return _digest(VERSION, self.basis(snapshot))


def _digest(*facts: Any) -> str:
    return sha256(json.dumps(facts, default=str).encode())[:16]


def _fingerprint(rows: pl.DataFrame) -> int:
    return int((rows.hash_rows() // 2**32).sum())
