"""Ingest: from the inbox, through staging, into `lake_raw`."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace

from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..ledger.summaries import FEW_SHARDS
from ..model.ids import DELIVERY
from ..store.inbox import Unlisted
from .append import Waiver
from .backpressure import Gate
from .deliveries import Intake, Item, warnings_of
from .listing import Listed, listing, taken_files, waiting
from .revisions.reread import retry_due

_COUNTS = ("n_rows", "n_new", "n_revised", "n_duplicate", "n_rejected", "n_unreadable")


@dataclass
class Ingested:
    """What one ingest took. `quarantined` has the error by delivery id, and `warnings` the paths by message."""

    n_listed: int = 0
    n_deliveries: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    quarantined: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)
    n_dropped: int = 0
    n_spilled: int = 0
    unlisted: Unlisted = field(default_factory=dict)

    @property
    def overflow(self) -> str | None:
        """What a person should hear if staging was full."""
        if self.n_dropped:
            return (
                f"Staging was full, and {self.n_dropped:,} of the files were dropped. They are still in the inbox; "
                "`sensorlake readmit` lets them in."
            )
        if self.n_spilled:
            return (
                f"Staging was full, and {self.n_spilled:,} of the files were spilled. Later runs take them; "
                "no window closes until then."
            )
        return None

    def add(self, item: Item) -> None:
        for warning in warnings_of(item):
            self.warnings.setdefault(warning, []).append(item.cut.entry.key)
        if item.delivery is None:
            return
        if item.delivery.status == "quarantined":
            self.quarantined[DELIVERY.spell(item.delivery.delivery)] = item.delivery.error or ""
        elif item.delivery.status == "ingested":
            self.n_deliveries += 1
            self.counts.update({name: getattr(item.delivery, name) for name in _COUNTS})


@dataclass
class _Batch:
    """What one commit did. `n_left` counts the files that still wait, spilled ones too."""

    items: list[Item]
    vanished: list[Listed]
    n_dropped: int
    n_spilled: int
    n_left: int


def ingest(dataset: Dataset, waiver: Waiver | None = None) -> Ingested:
    """Takes all that is waiting, a commit per batch. Until the last one, the ledger says that no window may close."""
    retry_due(dataset)
    since, outcome = dataset.head().number, _Ingest(dataset, waiver).run()
    if outcome.n_deliveries and len(dataset.head().spans("readings", after=since)) > FEW_SHARDS:
        # Else each batch of each derived table would go through all that has come.
        dataset.ledger.checkpoint()
    return outcome


class _Ingest:
    def __init__(self, dataset: Dataset, waiver: Waiver | None) -> None:
        self._dataset, self._waiver, self._outcome = dataset, waiver, Ingested()
        self._done: set[tuple[str, str]] = set()
        # Files whose unfinished last line is all that remains, with the size and time that they had.
        self._unsettled: dict[str, tuple[int, int]] = {}
        self._has_waited, self._gate = False, Gate()
        self._list(dataset.head())

    def run(self) -> Ingested:
        total = max(1, len(self._todo(self._dataset.head())))
        while True:
            batch = self._dataset.transact("ingest", self._batch)
            self._note(batch)
            self._show(batch, total)
            if batch.n_spilled or not batch.n_left:
                return self._outcome
            # Its bytes would stay in memory all through the next one.
            del batch
            self._gate.pace(self._settings.staging)
            if not self._ready(self._todo(self._dataset.head())):
                self._wait()

    def _list(self, snapshot: Snapshot) -> None:
        self._listed_at, self._seen = snapshot.number, self._dataset.clock()
        found = listing(self._dataset.inbox, snapshot.settings)
        self._files, self._outcome.unlisted = found.files, found.unlisted
        self._settings, self._outcome.n_listed = snapshot.settings, len(self._files)

    def _todo(self, snapshot: Snapshot) -> list[Listed]:
        return [listed for listed in waiting(snapshot, self._files) if listed.key not in self._done]

    def _ready(self, todo: list[Listed]) -> list[Listed]:
        return [f for f in todo if self._has_waited or f.entry.key not in self._unsettled]

    def _batch(self, snapshot: Snapshot, change: Change) -> _Batch:
        unfinished = snapshot.mark(marks.INGESTING)
        if snapshot.settings != self._settings or (
            unfinished and unfinished["listed_at"] >= self._listed_at and unfinished != self._mark()
        ):
            # Another ingest has listed the inbox since we did, and finishing its work takes a listing as new.
            self._list(snapshot)
        todo = self._todo(snapshot)
        dropped = {listed.key for listed in self._gate.drop(snapshot, change, todo, self._seen)}
        todo = [listed for listed in todo if listed.key not in dropped]
        admitted, seen = self._gate.admit(snapshot, self._ready(todo), self._seen)
        intake = Intake(self._dataset, snapshot, change, self._waiver)
        taken = taken_files(snapshot, admitted)
        if self._dataset.is_wary or any(taken[listed.key].deadly for listed in admitted if listed.key in taken):
            admitted = self._vetted(admitted)
        intake.take(admitted, self._unsettled if self._has_waited else {}, seen)

        over = {f.key for f in intake.vanished} | {item.listed.key for item in intake.items if self._is_over(item)}
        left, begun = [listed for listed in todo if listed.key not in over], {item.listed.key for item in intake.items}
        untouched = [f for f in left if f.key not in begun and f.entry.key not in self._unsettled]
        spilled = self._gate.spill(snapshot, change, _delivered(intake.items), untouched, self._seen)
        if change and left and not unfinished:
            change.mark(marks.INGESTING, self._mark())
        elif unfinished and not left:
            change.mark(marks.INGESTING, None)
        is_unlisted = bool(self._outcome.unlisted)
        if is_unlisted != snapshot.mark(marks.UNLISTED) and (change or snapshot.mark(marks.STORED)):
            change.mark(marks.UNLISTED, is_unlisted)
        return _Batch(intake.items, intake.vanished, len(dropped), len(spilled), len(left))

    def _vetted(self, files: list[Listed]) -> list[Listed]:
        """The first files that are safe to take together, or the first alone if it is deadly. Halving finds it."""
        self._dataset.progress("Trying files apart, since a run has died", 0, 1)
        if not files or self._dataset.survives(files):
            return files
        if len(files) > 1:
            return self._vetted(files[: len(files) // 2])
        # A process that dies even without the file says nothing of the file.
        return [replace(files[0], is_deadly=self._dataset.survives([]))]

    def _mark(self) -> marks.Listing:
        return {"listed_at": self._listed_at, "n_files": len(self._files)}

    def _is_over(self, item: Item) -> bool:
        # A file that is still being written after one wait keeps its last line for the next run.
        is_busy = self._unsettled.get(item.cut.entry.key) != (item.cut.entry.size, item.cut.entry.mtime_ns)
        return item.is_done or (self._has_waited and item.cut.waits and (is_busy or item.cut.end == item.cut.start))

    def _note(self, batch: _Batch) -> None:
        self._done.update(listed.key for listed in batch.vanished)
        self._gate.passed(_delivered(batch.items))
        self._outcome.n_dropped += batch.n_dropped
        self._outcome.n_spilled = batch.n_spilled
        for item in batch.items:
            self._outcome.add(item)
            if self._is_over(item):
                self._done.add(item.listed.key)
            elif item.cut.waits and not self._has_waited:
                self._unsettled[item.cut.entry.key] = (item.cut.entry.size, item.cut.entry.mtime_ns)

    def _show(self, batch: _Batch, n_files: int) -> None:
        if batch.items and (last := batch.items[-1].cut).is_slice:
            self._dataset.progress("Ingesting a large file, in MB", last.end // 10**6, last.entry.size // 10**6)
        elif batch.items:
            self._dataset.progress("Ingesting files", max(0, n_files - batch.n_left), n_files)

    def _wait(self) -> None:
        """Lets the files with an unfinished last line settle, by the real clock."""
        settles = {f.entry.key: self._settings.sources[f.source].settle.total_seconds() for f in self._files}
        waits = [
            min(settles[key], mtime / 1e9 + settles[key] - time.time())
            for key, (_, mtime) in self._unsettled.items()
            if key in settles
        ]
        if (longest := max(waits, default=0)) > 0:
            self._dataset.progress("Waiting for an unfinished last line", 0, 1)
            time.sleep(longest)
            self._dataset.progress("Waiting for an unfinished last line", 1, 1)
        # A last line is a delivery only once it has settled, so its latency counts from here.
        self._has_waited, self._seen = True, self._dataset.clock()


def _delivered(items: list[Item]) -> dict[tuple[str, str], int]:
    sizes = Counter[tuple[str, str]]()
    for item in items:
        if item.delivery:
            sizes[item.listed.key] += item.delivery.size
    return sizes
