"""Putting on record what refining takes from afar: its lenders' commits, and the readings that visits go by."""

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..tables import loans
from . import visit_readings


def renew(dataset: Dataset, table: str) -> None:
    """Before a table is computed. It commits only if one of them may have changed."""

    def decide(snapshot: Snapshot, change: Change) -> None:
        loans.renew(snapshot, change)
        loans.require_lent(snapshot.preview(change))
        visit_readings.look_up(snapshot, change)

    if table == "refined" and ((head := dataset.head()).settings.lenders or head.was_written("visits")):
        dataset.transact("inputs", decide)
