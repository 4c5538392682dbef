"""Finding a ledger's head, and appending to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..model.errors import ConflictError, DamagedError, StoreError, TakenError
from ..model.time import Clock, is_real, iso
from ..model.version import VERSION
from ..settings import DatasetSettings
from ..store import OverlayStore, Store
from .change import Change, begun
from .checkpoint import Checkpoint, Checkpoints
from .commit import Commit, commit_key, last_listed
from .folding import folded
from .history import History
from .marks import SWEPT
from .snapshot import Snapshot
from .summaries import Summary
from .tracing import trace_ids

# The commits since the checkpoint are in memory. It is made anew at so many of them, or of their rows.
_CHECKPOINT_EVERY, _CHECKPOINT_ROWS = 32, 400_000


class Ledger:
    """The commits of one dataset."""

    def __init__(
        self, store: Store, dataset_id: str, unstored: DatasetSettings, summaries: Sequence[Summary] = ()
    ) -> None:
        self.store, self.prefix = store, f"_ledger/{dataset_id}"
        self._unstored, self._summaries = unstored, summaries
        self._known: Snapshot | None = None

    def head(self) -> Snapshot:
        """The latest state. It is found by probing, since a listing grows with the lake and may lag."""
        # A rehearsal has a future of its own, which what others commit meanwhile doesn't follow.
        if self._known and isinstance(self.store, OverlayStore):
            return self._known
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
        n_rows = sum(rows.height for each in self._known.tail for rows in each.frames.values())
        # Only a checkpoint shows that the last commit has gone missing, and no rerun brings back a person's word.
        if len(self._known.tail) >= _CHECKPOINT_EVERY or n_rows >= _CHECKPOINT_ROWS or change.by:
            self._write_caches(())
        return self._known

    def checkpoint(self) -> None:
        """Brings the caches up to the last known commit. Failing to do so loses nothing."""
        self._write_caches(self._summaries)

    def _write_caches(self, summaries: Sequence[Summary]) -> None:
        """Summaries wait for the end of a piece of work, which may change the same shards many times."""
        if (known := self._known) is None or known.head is None:
            return
        with suppress(StoreError):
            is_behind = known.tail or known.history.rebuilt
            snapshot = Snapshot(folded(known), (), known.head, self._unstored) if is_behind else known
            history, stamps = snapshot.history, dict(snapshot.history.checkpoint.summaries)
            for summary in summaries:
                if (stamp := summary.stamp(snapshot)) and stamp != stamps.get(summary.name):
                    summary.write(snapshot)
                    stamps[summary.name] = stamp
            if is_behind or stamps != history.checkpoint.summaries:
                history.checkpoint = replace(history.checkpoint, summaries=stamps)
                history.files.write_root(history.checkpoint)
                self._known = snapshot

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
