"""Following a change down the loans, in memory: each borrower reads its lenders as their next runs would leave them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ..ledger import Snapshot
from ..ledger.dataset import Dataset
from ..tables import loans, staleness
from ..tables.catalog import DERIVED
from .rehearsed import Rehearsed

_REFINED = DERIVED["refined"]


@dataclass(frozen=True)
class Versions:
    """A dataset without the change and with it, which is in the commits after `since`."""

    before: Rehearsed
    after: Rehearsed
    since: int


def followed(before: Snapshot, after: Snapshot, max_rows: int, borrowers: Sequence[Dataset]) -> Iterator[Versions]:
    """Those borrowers whose loans the commits after `before` touch. Each is listed after those that it borrows from."""
    if not borrowers:
        return
    was, now = (Rehearsed(each, max_rows).looked_up() for each in (before, after))
    reached = {before.dataset_name: Versions(was, now, before.number)}
    for dataset in borrowers:
        head = replace(dataset, store=before.store).head()
        lenders = {name: reached[name] for name in head.settings.lenders if name in reached}
        if head.head and (borrower := _borrowing(head, lenders, dataset.rows_per_batch)):
            reached[dataset.name] = borrower
            yield borrower


def _borrowing(head: Snapshot, lenders: Mapping[str, Versions], max_rows: int) -> Versions | None:
    touched, due = {}, {}
    for name, lender in lenders.items():
        is_lent = pl.col("sid").is_in([loan.sid for loan in loans.loans_of(head) if loan.dataset == name])
        touched[name] = staleness.touches(lender.after.below, _REFINED, lender.since).filter(is_lent.fill_null(True))
        due[name] = staleness.directly_stale(lender.before.below, _REFINED)
    if all(hours.is_empty() for hours in touched.values()):
        return None
    before = loans.foreseen(loans.renewed(head), due, {name: each.before for name, each in lenders.items()})
    was = Rehearsed(before, max_rows).looked_up()
    after = loans.foreseen(was.below, touched, {name: each.after for name, each in lenders.items()})
    return Versions(was, Rehearsed(after, max_rows).looked_up(), was.number)


def awaiting_lenders(snapshot: Snapshot) -> Snapshot:
    """The snapshot in which all is stale that will be so once its lenders have run."""
    heads = {name: loans.head_of(snapshot, name) for name in snapshot.settings.lenders}
    due = {name: staleness.directly_stale(awaiting_lenders(at), _REFINED) for name, at in heads.items() if at.head}
    return loans.foreseen(loans.renewed(snapshot), due, {})
