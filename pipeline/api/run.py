"""The main job: ingest, close, and recompute all that is stale."""

from dataclasses import dataclass, field

from ..derive.recompute import Recomputed, derive
from ..ingest.append import Waiver
from ..ingest.batches import Ingested, ingest
from ..ingest.closing import close
from ..ledger.dataset import Dataset
from ..ledger.notes import RUN, attended
from ..ledger.tracing import span
from ..model.errors import MissingError
from ..query.catalog import query
from ..query.masking import mask_of
from ..query.scope import Scope
from ..records.settings import adopt
from ..tables.catalog import wanted
from ..tables.storage import recent


@dataclass
class Ran:
    """What one run did to one dataset. It went from the commit `since` to the commit `until`."""

    since: int
    until: int = 0
    ingested: Ingested = field(default_factory=Ingested)
    n_closed: int = 0
    recomputed: dict[str, Recomputed] = field(default_factory=dict)


def run(
    dataset: Dataset,
    *,
    ingest_only: bool = False,
    accept_late: bool = False,
    by: str | None = None,
    reason: str | None = None,
) -> Ran:
    with span("run", dataset=dataset.name), attended(dataset, "ingest" if ingest_only else RUN):
        outcome = Ran(dataset.head().number)
        adopt(dataset, by, reason)
        with recent.kept(0 if ingest_only else dataset.working_memory):
            outcome.ingested = ingest(dataset, Waiver(by, reason) if accept_late else None)
            if not ingest_only:
                outcome.n_closed = close(dataset)
                outcome.recomputed = recompute(dataset)
        outcome.until = dataset.head().number
        dataset.ledger.checkpoint()
    failures = [error for error in outcome.ingested.unlisted.values() if not isinstance(error, MissingError)]
    if failures and not outcome.ingested.n_listed:
        raise failures[0]
    return outcome


def errors_of(dataset: Dataset, taken: Ingested, unmask: bool = False) -> dict[str, str]:
    """By delivery, why an ingest quarantined it. An error may quote a cell, so it is masked like the table's."""
    if unmask or not taken.quarantined:
        return taken.quarantined
    head = dataset.head()
    shown = query(head, "deliveries", Scope(head.ts, mask_of(dataset, head)))
    return dict(shown.filter(shown["delivery_id"].is_in(list(taken.quarantined)))["delivery_id", "error"].rows())


def recompute(dataset: Dataset) -> dict[str, Recomputed]:
    """Brings every derived table up to date."""
    return {table.name: derive(dataset, table.name) for table in wanted(dataset.head().settings)}


def follow_up(datasets: list[Dataset], edited: str) -> None:
    """Recomputes a dataset and all that borrow from it, among these, which are in lending order."""
    reached = {edited}
    for dataset in datasets:
        if dataset.name == edited or (reached.intersection(dataset.settings.lenders) and dataset.head().number):
            reached.add(dataset.name)
            recompute(dataset)
