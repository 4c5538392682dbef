"""An open project, as the verbs, the commands and Dagster use it. It is not public: users get `Lake`."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path

from .. import checks, settings
from ..ledger import Snapshot
from ..ledger.dataset import Dataset, Progress, working_memory
from ..model.commands import WHO, WHY
from ..model.errors import SensorlakeError, UsageError, nearest
from ..model.time import Clock, system_clock
from ..query import scope
from ..query.approved import Approved
from ..query.masking import NO_MASK, Mask, mask_of
from ..records.guard import ApprovalGuard
from ..records.settings import adopt
from ..registry.catalog import Catalog
from ..registry.climatology import with_tables
from ..registry.sources import InboxWithReferences
from ..settings import ProjectSettings
from ..settings.lending import borrowers_of, in_lending_order
from ..store import LocalStore, OverlayStore, Store, open_store
from ..tables.summaries import SUMMARIES
from .trial import survives

Time = str | date
Names = str | Iterable[str] | None
AsOf = int | str | datetime | None
# Beyond this many commits by others, their checkpoint is quicker to read than what has been gathered here.
_LONGEST_TAIL = 64


class Project:
    """The settings are read once, on opening. Each call sees the lake as it is then."""

    def __init__(self, directory: Path, clock: Clock, store: Store | None, progress: Progress | None) -> None:
        self.settings = checks.load_settings(directory / settings.FILE_NAME)
        self.home = Path(os.path.abspath(directory))
        self.store = store or open_store(self.settings.lake, self.home, self.settings.acl)
        self.clock, self._progress = clock, progress
        self.catalog = Catalog(self.home, lambda: self.store, clock, self.settings.memory_budget)
        self._open: dict[str, Dataset] = {}
        self._n_sharing = 1

    def reload(self) -> None:
        """Takes up the datasets' settings as the file now has them."""
        self.settings = checks.load_settings(self.home / settings.FILE_NAME)
        self._open = {}

    def share_memory(self, n_tasks: int) -> None:
        """Sizes batches so that this many tasks, side by side in one process, stay within the budget."""
        self._n_sharing, self._open = n_tasks, {}

    def refresh(self) -> None:
        """For a project that stays open: lets go of each ledger that is better read anew."""
        for name, dataset in list(self._open.items()):
            if not _is_worth_keeping(dataset):
                self._open.pop(name, None)

    def dataset(self, name: str) -> Dataset:
        if name not in self.settings.datasets:
            raise UsageError(f"There is no dataset `{name}`. {nearest(name, self.settings.datasets)}")
        if (dataset := self._open.get(name)) is None:
            project, inbox = self.settings, InboxWithReferences(self.home, self.store.uri(""), self.catalog)
            working = working_memory(project.memory_budget)
            budget = project.memory_budget - working + working // self._n_sharing
            dataset = Dataset(
                project.project,
                name,
                project.datasets[name],
                self.store,
                inbox,
                self.clock,
                budget,
                summaries=SUMMARIES,
                others=[each for other, each in project.datasets.items() if other != name],
            )
            dataset.resolve = partial(with_tables, self.catalog)
            dataset.guard = ApprovalGuard(partial(self.borrowers, name))
            dataset.survives = lambda files: survives(self.home, name, self.clock(), project.memory_budget, files)
            self._open[name] = dataset = replace(dataset, progress=self._progress) if self._progress else dataset
        return dataset

    def each(self, name: str | None) -> list[Dataset]:
        """That dataset, or all, each after those that it borrows from."""
        return [self.dataset(each) for each in ([name] if name else in_lending_order(self.settings.datasets))]

    def borrowers(self, name: str) -> list[Dataset]:
        return [self.dataset(each) for each in borrowers_of(self.settings.datasets, name)]

    def signed(self, name: str, by: str, reason: str) -> Dataset:
        """The dataset, with today's settings in force, for something that a person puts on record."""
        require_signature(by, reason)
        dataset = self.dataset(name)
        adopt(dataset)
        return dataset

    @contextmanager
    def rehearsal(self, dataset: Dataset) -> Iterator[Dataset]:
        """The dataset on a store that forgets all that is written to it."""
        with self.forgetful_store() as store:
            yield replace(dataset, store=store)

    @contextmanager
    def forgetful_store(self) -> Iterator[Store]:
        with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
            yield OverlayStore(self.store, LocalStore(Path(scratch)))

    def view(
        self,
        dataset: str,
        as_of: AsOf = None,
        sid: Names = None,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        *,
        by_day: bool = False,
        unmask: bool = False,
        approved: bool = False,
    ) -> tuple[Snapshot, scope.Scope]:
        """The snapshot and the scope of a question. If it is asked `by_day`, a bare date means the local day."""
        snapshot = scope.as_of(self.dataset(dataset).head(), as_of)
        first, last = (
            scope.time_in(snapshot, time, what, by_day=by_day) if time else None
            for time, what in ((start, "--from"), (end, "--to"))
        )
        if first and last and last < first:
            raise UsageError("--to lies before --from. Swap them.")
        now = scope.moment_of(self.dataset(dataset).head(), as_of, snapshot.ts, self.clock())
        asked = scope.Scope(now, self.mask(dataset, unmask), names(sid), names(channel), first, last)
        return Approved(snapshot, asked, self.dataset(dataset).rows_per_batch) if approved else snapshot, asked

    def mask(self, name: str, unmask: bool = False) -> Mask:
        return NO_MASK if unmask else mask_of(self.dataset(name), self.dataset(name).head())


def _is_worth_keeping(dataset: Dataset) -> bool:
    """Not if the lake was restored or made anew meanwhile: a commit on the remembered head would fork the ledger."""
    try:
        head = dataset.head()
        stored = head.history.find(head.number)
    except SensorlakeError:
        return False
    return bool(stored and head.head and stored.hash == head.head.hash and len(head.tail) <= _LONGEST_TAIL)


class Verbs:
    """What each family of verbs starts from."""

    def __init__(
        self,
        directory: str | Path = ".",
        *,
        _clock: Clock = system_clock,
        _store: Store | None = None,
        _progress: Progress | None = None,
    ) -> None:
        self.directory = Path(directory)
        self._project = Project(self.directory, _clock, _store, _progress)

    def __repr__(self) -> str:
        return f"<sensorlake project {self._project.settings.project}: {', '.join(self.datasets)}>"

    @property
    def datasets(self) -> list[str]:
        """The names of the datasets."""
        return list(self._project.settings.datasets)


def project_of(lake: Verbs) -> Project:
    return lake._project


def names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def require_signature(by: str, reason: str) -> None:
    if not by.strip() or not reason.strip():
        raise UsageError("This goes on record, so say who and why: --by and --reason can't be empty.")
    refuse_placeholders(by, reason)


def refuse_placeholders(by: str | None, reason: str | None) -> None:
    """For where a signature may be left out."""
    if {(by or "").strip(), (reason or "").strip()} & {WHO, WHY}:
        raise UsageError(
            f"This goes on record, so put your name in the place of {WHO}, and your reason in that of {WHY}."
        )


def project_in(folder: Path) -> ProjectSettings | None:
    """For what needs no project, but follows the settings of one if it is there."""
    path = folder / settings.FILE_NAME
    return settings.load(path, checks.vet) if path.is_file() else None
