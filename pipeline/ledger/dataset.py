"""A dataset that is open for work."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import polars as pl

from ..model.errors import ConflictError
from ..model.time import Clock, system_clock
from ..settings import DatasetSettings
from ..store import OverlayStore, Store
from ..store.inbox import Inbox
from . import Change, Ledger, Snapshot
from .summaries import Summary
from .tracing import span

_T = TypeVar("_T")
_LOG = logging.getLogger(__name__)
_ATTEMPTS = 40
# The interpreter with its libraries, before any data.
_OVERHEAD = 400 * 2**20
# What a byte of text costs at the peak of a batch, measured, with what the allocators keep from the batch before.
_MEMORY_PER_BYTE = 22

Progress = Callable[[str, int, int], None]


def working_memory(memory_budget: int, overhead: int = _OVERHEAD) -> int:
    """What a budget leaves for data."""
    return max(memory_budget - overhead, memory_budget // 8)


class Guard(Protocol):
    """Keeps approved numbers still. It has to compute them, which only a higher layer can."""

    def vet(self, snapshot: Snapshot, change: Change, max_rows: int) -> None:
        """Raises if the change is a person's, and would move one."""

    def withhold(self, snapshot: Snapshot, entering: pl.DataFrame, max_rows: int) -> pl.DataFrame:
        """`sid`, `_hour` and `_delivery` of the late rows that would move one of their device's, and its `approval`."""


@dataclass
class Dataset:
    """`settings` are those of the file. Stages work under the snapshot's, once these have been adopted."""

    project: str
    name: str
    settings: DatasetSettings
    store: Store
    inbox: Inbox
    clock: Clock = system_clock
    memory_budget: int = 2 * 2**30
    # Told what is being done, how much of it is done, and of how much.
    progress: Progress = lambda task, done, total: None
    # Fills in what the settings take from reference datasets.
    resolve: Callable[[DatasetSettings], DatasetSettings] = lambda settings: settings
    # Whether taking these listed files leaves a process alive. It is asked only once runs have died, and made it wary.
    survives: Callable[[list[Any]], bool] = lambda files: True
    is_wary: bool = False
    guard: Guard | None = None
    # What the checkpoint keeps for questions about all of history. Only a higher layer can compute them.
    summaries: Sequence[Summary] = ()
    # The settings of the project's other datasets.
    others: Sequence[DatasetSettings] = ()
    ledger: Ledger = field(init=False)

    def __post_init__(self) -> None:
        self.ledger = Ledger(self.store, f"{self.project}/{self.name}", self.settings, self.summaries)

    def head(self) -> Snapshot:
        return self.ledger.head()

    @property
    def working_memory(self) -> int:
        return working_memory(self.memory_budget)

    @property
    def bytes_per_batch(self) -> int:
        return self.working_memory // _MEMORY_PER_BYTE

    @property
    def rows_per_batch(self) -> int:
        return self.working_memory // (400 + 100 * len(self.settings.channels))

    @property
    def rows_per_fold(self) -> int:
        """Folding again holds the rows as they were, as they are now, and the tables that compare them."""
        return self.rows_per_batch // 2

    def transact(
        self,
        kind: str,
        decide: Callable[[Snapshot, Change], _T],
        by: str | None = None,
        reason: str | None = None,
        still_holds: Callable[[Snapshot, Snapshot], bool] = lambda decided_from, head: False,
    ) -> _T:
        """Commits what `decide` puts in the change, if anything. After a lost race it decides again.

        `still_holds` may vouch that nothing the decision rests on differs at the new head, which saves the work.
        """
        with span(kind, dataset=self.name):
            for attempt in range(_ATTEMPTS):
                snapshot = self.head()
                change = Change(kind, self.clock(), snapshot.ts, by, reason)
                result = decide(snapshot, change)
                if change and self.guard:
                    self.guard.vet(snapshot, change, self.rows_per_batch)
                if not change or self._commit(snapshot, change, still_holds):
                    return result
                _LOG.info("Retrying %s in %s: another writer committed first", kind, self.name)
                time.sleep(random.uniform(0, min(0.02 * 2**attempt, 1.0)))
        raise ConflictError(f"{self.name}: other writers kept committing first. Nothing is lost; run again.")

    def _commit(self, snapshot: Snapshot, change: Change, still_holds: Callable[[Snapshot, Snapshot], bool]) -> bool:
        parent = snapshot
        while True:
            try:
                number = self.ledger.commit(parent, change, self.clock).number
                verb = "Rehearsed" if isinstance(self.store, OverlayStore) else "Committed"
                _LOG.info("%s %s in %s as commit %d", verb, change.kind, self.name, number)
                return True
            except ConflictError:
                head = self.head()
                if head.number == parent.number or not still_holds(snapshot, head):
                    return False
                parent = head
