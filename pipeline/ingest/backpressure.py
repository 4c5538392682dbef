"""Backpressure: how full staging is, how much of it a batch may take, and what becomes of the overflow.

The queue is the files that wait in the inbox. No policy touches them there, so whatever is left can be taken later.
"""

import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import accumulate, takewhile

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..settings.objectives import Amount, Staging
from ..store.inbox import glob_pattern
from ..tables.overflow import Backlog, outstanding
from .listing import Inventory, Listed, listing, taken_files, waiting
from .receipts import Taken, Unfinished

# Under a rate limit a batch holds what this many seconds allow.
_BURST = 2


def backlog(dataset: Dataset, inventory: Inventory | None = None) -> Backlog:
    """What waits in the inbox, or in a listing of it, under the settings file. It opens no file and writes nothing."""
    snapshot = dataset.head()
    files = waiting(snapshot, (inventory or listing(dataset.inbox, dataset.settings)).files)
    n_bytes, room = sum(new_bytes(snapshot, files)), dataset.settings.staging.room
    return Backlog(len(files), n_bytes, room.of(len(files), n_bytes) / room.n if room else 0.0)


def new_bytes(snapshot: Snapshot, files: Sequence[Listed]) -> list[int]:
    """How much each file would deliver, as far as its size tells."""
    taken = taken_files(snapshot, files)
    offsets = (taken.get(listed.key, Taken()).offset or 0 for listed in files)
    return [f.entry.size - (at if at < f.entry.size else 0) for f, at in zip(files, offsets, strict=True)]


class Gate:
    """Lets the files of one run into staging. With the default settings it lets everything through at once."""

    def __init__(self) -> None:
        self._files: set[tuple[str, str]] = set()
        self._n_bytes, self._opened = 0, time.monotonic()

    def drop(self, snapshot: Snapshot, change: Change, queue: list[Listed], seen: datetime) -> list[Listed]:
        """Puts the overflow on record as dropped, if that is the policy, and gives it."""
        staging = snapshot.settings.staging
        if staging.room is None or not staging.overflow.startswith("drop"):
            return []
        # What a person has readmitted stays, and so does a file that is partly taken.
        staying = _aside(snapshot, "readmitted").keys()
        partly = {key for key, taken in taken_files(snapshot, queue).items() if taken.size == Unfinished.PARTLY_TAKEN}
        queue = [listed for listed in queue if listed.key not in staying and listed.key not in partly]
        queue = queue[::-1] if staging.overflow == "drop_oldest" else queue
        dropped = queue[len(_fitting(snapshot, queue, staging.room)) :]
        _record(change, dropped, "dropped", staging, seen)
        return dropped

    def admit(self, snapshot: Snapshot, queue: list[Listed], seen: datetime) -> tuple[list[Listed], datetime]:
        """The first files, as many as one batch may hold, and when they were first seen."""
        staging = snapshot.settings.staging
        if room := self._room_left(staging) if staging.overflow == "spill" else staging.room:
            queue = _fitting(snapshot, queue, room)
        if rate := staging.per_second:
            queue = _fitting(snapshot, queue, rate._replace(n=rate.n * _BURST))
        since = _aside(snapshot, "spilled")
        if not since or not queue:
            return queue, seen
        first = since.get(queue[0].key, seen)
        return list(takewhile(lambda listed: since.get(listed.key, seen) == first, queue)), first

    def spill(
        self, snapshot: Snapshot, change: Change, batch: dict[tuple[str, str], int], rest: list[Listed], seen: datetime
    ) -> list[Listed]:
        """If this batch uses up the run's capacity and the policy says so, leaves the rest to later runs, on record."""
        staging = snapshot.settings.staging
        if staging.overflow != "spill" or staging.room is None:
            return []
        if staging.room.of(len(self._files | batch.keys()), self._n_bytes + sum(batch.values())) < staging.room.n:
            return []
        spilled = _aside(snapshot, "spilled")
        _record(change, [listed for listed in rest if listed.key not in spilled], "spilled", staging, seen)
        return rest

    def passed(self, batch: dict[tuple[str, str], int]) -> None:
        """Counts a committed batch: the bytes that each file delivered."""
        self._files.update(batch)
        self._n_bytes += sum(batch.values())

    def pace(self, staging: Staging) -> None:
        """Waits, by the real clock, until the rate limit allows more."""
        if rate := staging.per_second:
            due = self._opened + rate.of(len(self._files), self._n_bytes) / rate.n
            time.sleep(max(0, due - time.monotonic()))

    def _room_left(self, staging: Staging) -> Amount | None:
        room = staging.room
        return room and room._replace(n=room.n - room.of(len(self._files), self._n_bytes))


def readmit(dataset: Dataset, glob: str | None, by: str, reason: str) -> list[str]:
    """Lets dropped files in again, whatever the capacity, and gives their paths. The next run takes them."""

    def decide(snapshot: Snapshot, change: Change) -> list[str]:
        dropped = outstanding(snapshot).filter(pl.col("status") == "dropped")
        if glob:
            pattern = glob_pattern(glob)
            paths = [
                p for p in dropped["path"] if p == glob or pattern.fullmatch(p) or pattern.fullmatch(p.split("/")[-1])
            ]
            if not paths:
                raise UsageError(f"No dropped file matches `{glob}`. The `overflow` table lists them.")
            dropped = dropped.filter(pl.col("path").is_in(paths))
        change.add("overflow", dropped.with_columns(status=pl.lit("readmitted"), by=pl.lit(by), reason=pl.lit(reason)))
        return dropped["path"].sort().to_list()

    return dataset.transact("readmit", decide, by, reason)


def _aside(snapshot: Snapshot, status: str) -> dict[tuple[str, str], datetime]:
    """The files that wait with this status, and when each was seen."""
    files = outstanding(snapshot).filter(status=status)
    return {(path, table): seen for path, table, seen in files["path", "table", "seen_ts"].iter_rows()}


def _fitting(snapshot: Snapshot, files: list[Listed], room: Amount) -> list[Listed]:
    """The first files that fit. One always does, or a large file would never get in."""
    n = bisect_right(list(accumulate(new_bytes(snapshot, files))), room.n) if room.is_bytes else int(room.n)
    return files[: max(1, n)]


def _record(change: Change, files: Iterable[Listed], status: str, staging: Staging, seen: datetime) -> None:
    shared = {"status": status, "policy": staging.overflow, "seen_ts": seen}
    rows = [{"path": f.key[0], "table": f.key[1], "size": f.entry.size, "mtime_ns": f.entry.mtime_ns} for f in files]
    change.add("overflow", [row | shared for row in rows])
