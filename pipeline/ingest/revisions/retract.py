"""Taking deliveries back, so that the lake reads as if they had never come."""

import polars as pl

from ...ledger import Change, Snapshot
from ...ledger.dataset import Dataset
from ..receipts import Delivery
from .refold import Edit, refold
from .selection import Selection, hours_of


def retract(dataset: Dataset, selection: Selection, by: str, reason: str) -> list[int]:
    """Retracts the deliveries, and bans their bytes from the inbox. Gives their numbers."""

    def decide(snapshot: Snapshot, change: Change) -> list[int]:
        deliveries = selection.of(snapshot)
        take_back(dataset, snapshot, change, deliveries, by, reason)
        change.add("banned", [{"content": d.content_key, "delivery": d.delivery} for d in Delivery.each(deliveries)])
        # A refused file is tried again when the settings change, but not once a person has given it up.
        refused = snapshot.table("files").filter(pl.col("quarantined").is_in(deliveries["delivery"].implode()))
        change.add("files", refused.with_columns(tried=None, quarantined=None))
        return deliveries["delivery"].to_list()

    return dataset.transact("retract", decide, by, reason)


def take_back(
    dataset: Dataset, snapshot: Snapshot, change: Change, deliveries: pl.DataFrame, by: str | None, reason: str
) -> None:
    change.add("deliveries", deliveries.with_columns(status=pl.lit("retracted"), by=pl.lit(by), reason=pl.lit(reason)))
    change.add("retries", snapshot.table("retries").join(deliveries, on="delivery", how="semi").select("delivery"))
    edit = Edit(deliveries["delivery"].to_list(), cause="retraction")
    refold(snapshot, change, hours_of(deliveries), edit, dataset.rows_per_fold)
