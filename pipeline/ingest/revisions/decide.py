"""A person's decision on amendments that arrived past the horizon."""

from collections.abc import Sequence

import polars as pl

from ...ledger import Change, Snapshot
from ...ledger.dataset import Dataset
from ...model.errors import UsageError
from ...model.ids import AMENDMENT, DELIVERY
from ...tables.expiry import frozen_before
from .refold import Edit, refold


def decide(
    dataset: Dataset,
    ids: Sequence[str | int],
    delivery: str | int | None,
    *,
    accept: bool,
    by: str,
    reason: str,
    skip_approved: bool = False,
) -> list[int]:
    """Settles these amendments, or the held ones of a delivery, or with neither all that are pending.

    The latest decision stands. Gives the numbers of the amendments.
    """

    def attempt(snapshot: Snapshot, change: Change) -> list[int]:
        chosen = _chosen(snapshot, ids, delivery)
        chosen = chosen.filter(pl.col("sids").is_null()) if skip_approved else chosen
        kept = frozen_before(snapshot)
        if accept and not ids:
            chosen = chosen.filter(pl.col("hour") >= kept)
        status = "accepted" if accept else "rejected"
        change.add(
            "amendments", chosen.with_columns(status=pl.lit(status), decided_by=pl.lit(by), reason=pl.lit(reason))
        )
        moving = chosen.filter(pl.col("status").is_in(["pending", "rejected"] if accept else ["applied", "accepted"]))
        refold(snapshot, change, moving["hour"], Edit(cause=None if accept else "retraction"), dataset.rows_per_fold)
        return chosen["amendment"].to_list()

    return dataset.transact("decide", attempt, by, reason)


def _chosen(snapshot: Snapshot, ids: Sequence[str | int], delivery: str | int | None) -> pl.DataFrame:
    amendments = snapshot.table("amendments").filter(pl.col("status") != "withdrawn").sort("amendment")
    if ids:
        numbers = {AMENDMENT.parse(each) for each in ids}
        if unknown := numbers - set(amendments["amendment"]):
            raise UsageError(
                f"There is no amendment {AMENDMENT.spell(min(unknown))}. The `amendments` table lists them."
            )
        return amendments.filter(pl.col("amendment").is_in(list(numbers)))
    if delivery is None:
        return amendments.filter(pl.col("status") == "pending")
    theirs = amendments.filter(pl.col("delivery") == DELIVERY.parse(delivery), pl.col("status") != "applied")
    if theirs.is_empty():
        raise UsageError(f"Delivery {delivery} has no amendment that was held. The `amendments` table lists them.")
    return theirs
