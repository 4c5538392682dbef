"""The one way by which what a person says gets on record, or is rehearsed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from ..derive import inputs
from ..derive.borrowers import followed
from ..ledger import Snapshot
from ..ledger.dataset import Dataset
from ..model.ids import IdKind
from ..query.diff import diff
from ..query.foresight import AGGREGATES, foreseen
from ..query.masking import NO_MASK, mask_of
from ..query.scope import Scope
from ..records.register import Entered
from ..records.settings import adopt
from ..records.sheets import Sheet
from .project import Project, refuse_placeholders
from .results import Recorded, Registered

_R = TypeVar("_R", bound=Recorded)
_Entries = TypeVar("_Entries")


def record(project: Project, dataset: Dataset, act: Callable[[Dataset], _R], dry_run: bool, unmask: bool) -> _R:
    """Does the act under today's settings. A dry run writes nothing, and gives the numbers that would move."""
    if not dry_run:
        adopt(dataset)
        return act(dataset)
    with project.rehearsal(dataset) as trial:
        commit = trial.head().number
        adopt(trial)
        inputs.renew(trial, "refined")
        before, recorded = trial.head(), act(trial)
        inputs.renew(trial, "refined")
        # The real snapshot has read much already, and keeps what it reads now for the next dry run.
        known = dataset.head().as_of(commit) if before.number == commit else before
        changes = foreseen(known, trial.head(), _scope(trial, unmask), trial.rows_per_batch)
        return replace(
            recorded, commit=commit, changes=pl.concat([changes, *_borrowed(project, before, trial, unmask)])
        )


def _borrowed(project: Project, before: Snapshot, trial: Dataset, unmask: bool) -> Iterator[pl.DataFrame]:
    """What would move in the datasets that borrow. Their tables are written `dataset.table`."""
    for each in followed(before, trial.head(), trial.rows_per_batch, project.borrowers(trial.name)):
        name = each.after.dataset_name
        moves = foreseen(
            each.before.below, each.after.below, _scope(project.dataset(name), unmask), each.after.max_rows
        )
        yield moves.with_columns(table=f"{name}." + pl.col("table"))


def register(
    project: Project,
    dataset: Dataset,
    kind: IdKind,
    enter: Callable[[Dataset], Entered],
    dry_run: bool,
    unmask: bool,
    notes: Sequence[str] = (),
) -> Registered:
    """Records entries, whose ids are of this kind."""

    def act(opened: Dataset) -> Registered:
        entered = enter(opened)
        ids = list(map(kind.spell, entered.numbers))
        return Registered(ids, opened.head().number, n_entries=entered.n_entries, notes=[*notes, *entered.notes])

    return record(project, dataset, act, dry_run, unmask)


def imported(
    read: Callable[..., _Entries], file: Sheet, by: str | None, reason: str | None, **options: Any
) -> tuple[_Entries, list[str]]:
    """A table's entries, and what their author should know of how it was read."""
    refuse_placeholders(by, reason)
    notes = list[str]()
    return read(file, by, reason, tell=notes.append, **options), notes


def moved(before: Snapshot, trial: Dataset, unmask: bool) -> pl.DataFrame:
    """The aggregates that a rehearsal has changed since a snapshot."""
    head, scope = trial.head(), _scope(trial, unmask)
    moves = [diff(before, head, name, scope).select(pl.lit(name).alias("table"), pl.all()) for name in AGGREGATES]
    return pl.concat(moves)


def _scope(trial: Dataset, unmask: bool) -> Scope:
    return Scope(trial.clock(), NO_MASK if unmask else mask_of(trial, trial.head()))
