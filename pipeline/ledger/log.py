"""Finding a ledger's head, and appending to it."""

from contextlib import suppress

import polars as pl

from ..model.errors import ConflictError, DamagedError, StoreError, TakenError
from ..model.time import Clock, is_real, iso
from ..model.version import VERSION
from ..settings import DatasetSettings
from ..store import Store
from .change import Change, begun
from .checkpoint import Checkpoint, Checkpoints
from .commit import Commit, commit_key, last_listed
from .history import History, split
from .marks import SWEPT
from .records import RECORDS
from .snapshot import Snapshot
from .tracing import trace_ids

_CHECKPOINT_EVERY = 32


class Ledger:
    """The commits of one dataset."""

    def __init__(self, store: Store, dataset_id: str, unstored: DatasetSettings) -> None:
        self.store, self.prefix = store, f"_ledger/{dataset_id}"
        self._unstored = unstored
        self._known: Snapshot | None = None

    def head(self) -> Snapshot:
        """The latest state. It is found by probing, since a listing grows with the lake and may lag."""
        self._known = self._advanced(self._known) if self._known else self._open()
        return self._known

    def before_first(self) -> Snapshot:
        """The empty state, which takes no reading."""
        return Snapshot(History(self.store, self.prefix, Checkpoint()), (), None, self._unstored)

    def require_whole(self) -> None:
        """Raises `DamagedError` if any stored commit lies beyond a missing one."""
        self._reach(self.head(), last_listed(self.store, self.prefix))

    def commit(self, parent: Snapshot, change: Change, clock: Clock) -> Snapshot:
        """Appends the change directly after `parent`, or raises `ConflictError`."""
        horizon = parent.mark(SWEPT)
        if horizon and begun(change.attempt) < horizon and not change.is_set_back:
            raise ConflictError("This attempt began before the last sweep of orphans, so its objects may be gone.")
        now = max(clock(), change.now)
        ts = now if change.is_set_back else max(now, parent.ts)
        header = {
            "event_id": change.attempt,
            "parent": parent.head.hash if parent.head else None,
            "ts": iso(ts),
            "kind": change.kind,
            "by": change.by,
            "reason": change.reason,
            "producer": f"sensorlake {VERSION}",
            "clock_set": not is_real(clock),
            **({"clock": iso(now)} if now < ts else {}),
            **trace_ids(),
        }
        commit = Commit(parent.number + 1, header, frames=dict(change.records()))
        self._claim(commit_key(self.prefix, commit.number), commit.seal(self.store, self.prefix))
        self._known = parent.then(commit)
        # Only a checkpoint shows that the last commit has gone missing, and no rerun brings back a person's word.
        if len(self._known.tail) >= _CHECKPOINT_EVERY or change.by:
            self.checkpoint()
        return self._known

    def checkpoint(self) -> None:
        """Brings the caches up to the last known commit. Failing to do so loses nothing."""
        snapshot = self._known
        if snapshot is None or snapshot.head is None or not (snapshot.tail or snapshot.history.rebuilt):
            return
        old = snapshot.history
        shards = {table: dict(each) for table, each in old.checkpoint.shards.items()}
        changed: dict[tuple[str, int], pl.DataFrame] = {key: old.shards[key] for key in old.rebuilt}
        for table in RECORDS.keys() & set().union(*(commit.tables for commit in snapshot.tail)):
            for shard, rows in split(table, old.rows(table, snapshot.tail)).items():
                whole = pl.concat([old.shard(table, shard), rows]) if shard in shards.get(table, {}) else rows
                changed[table, shard] = (
                    RECORDS[table].standing(whole) if RECORDS[table].head_only else whole
                ).rechunk()
                shards.setdefault(table, {})[shard] = rows["commit"][-1]
        origin = old.checkpoint.origin or snapshot.commit(1).hash
        new = History(self.store, self.prefix, Checkpoint(snapshot.number, snapshot.head.hash, origin, shards))
        new.shards = changed
        with suppress(StoreError):
            for (table, shard), rows in changed.items():
                new.files.write_shard(new.checkpoint, table, shard, rows)
            new.files.write_root(new.checkpoint)
            self._known = Snapshot(new, (), snapshot.head, self._unstored)

    def drop_checkpoints(self) -> None:
        """Deletes the caches, the root first, and forgets what was read from them."""
        for entry in sorted(
            self.store.entries(f"{self.prefix}/checkpoints"), key=lambda e: not e.key.endswith("/root")
        ):
            self.store.delete(entry.key)
        self._known = None

    def _claim(self, key: str, data: bytes) -> None:
        try:
            self.store.create(key, data)
        except StoreError as error:
            # Any reply but success is doubtful: even "exists" may be about our own, retried write.
            found = self.store.find(key)
            if found == data:
                return
            if found is not None or isinstance(error, TakenError):
                raise ConflictError("Another writer committed first.") from error
            raise

    def _open(self) -> Snapshot:
        """A hole in the ledger looks like its end, and a commit written there would fork it. So look beyond."""
        checkpoint = Checkpoints(self.store, self.prefix).read_root()
        if checkpoint:
            history = History(self.store, self.prefix, checkpoint)
            head = history.find(checkpoint.number)
            if head and head.hash == checkpoint.hash:
                snapshot = self._advanced(Snapshot(history, (), head, self._unstored))
                return self._reach(snapshot, snapshot.number + 2) if history.find(snapshot.number + 2) else snapshot
        snapshot = self._advanced(self.before_first())
        return self._reach(snapshot, max(last_listed(self.store, self.prefix), checkpoint.number if checkpoint else 0))

    def _reach(self, snapshot: Snapshot, number: int) -> Snapshot:
        """The head, which is known to lie at this number or later."""
        if snapshot.number < number and (snapshot := self._advanced(snapshot)).number < number:
            place, caches = commit_key(self.prefix, snapshot.number + 1), f"{self.prefix}/checkpoints"
            raise DamagedError(
                f"{self.store.uri(place)} is missing from the ledger. Restore it from a backup, or run "
                f"`sensorlake repair`. If you went back to a backup on purpose, delete {self.store.uri(caches)}."
            )
        return snapshot

    def _advanced(self, snapshot: Snapshot) -> Snapshot:
        commits, last = [], snapshot.head
        while commit := snapshot.history.find((last.number if last else 0) + 1):
            if commit.header["parent"] != (last.hash if last else None):
                place = self.store.uri(commit_key(self.prefix, commit.number))
                raise DamagedError(f"{place} doesn't follow the commit before it. Restore the ledger from a backup.")
            commits.append(last := commit)
        return Snapshot(snapshot.history, (*snapshot.tail, *commits), last, self._unstored) if commits else snapshot
