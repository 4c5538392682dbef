"""The tables of approvals: how each series stands, and every entry as it was made."""

import polars as pl

from ..ledger import Snapshot
from ..model.ids import APPROVAL
from ..model.time import TIME
from ..rules import coverage
from ..rules.coverage import SERIES
from ..tables import approvals as stored
from ..tables.names import named_records
from .scope import Scope

_SIGNATURE = ("by", "reason", "recorded_ts")
_ID = APPROVAL.column("approval")


def approvals(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """A row for each part of a series that is approved or was reopened. `commit` is the one that the approval pins."""
    entries = stored.entries(snapshot)
    reopenings = coverage.uppermost(entries).filter(action="reopen")
    reopenings = reopenings.select(
        *SERIES, "start", "end", _ID.alias("reopen_id"), reopened_by="by", reopen_reason="reason"
    )
    reopened = coverage.shared(coverage.uppermost(entries.filter(action="approve")), reopenings)
    moved = stored.outdated(snapshot).select(*SERIES, "start", "end", _moved=True)
    standing = stored.pieces(snapshot).with_row_index("_piece")
    is_outdated = pl.col("_piece").is_in(coverage.shared(standing, moved)["_piece"].implode())
    standing = standing.with_columns(status=pl.when(is_outdated).then(pl.lit("outdated")).otherwise(pl.lit("approved")))
    rows = pl.concat([standing, reopened.with_columns(status=pl.lit("reopened"))], how="diagonal").select(
        *SERIES,
        pl.col("start", "end").cast(TIME),
        "status",
        _ID,
        *_SIGNATURE,
        pl.col("pin").alias("commit"),
        *("reopen_id", "reopened_by", "reopen_reason"),
    )
    return scope.narrow(rows, "start", "end").sort(*SERIES, "start")


def approval_events(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """Every approval, reopening and void, with what the approver let pass."""
    rows = named_records(snapshot, "approvals")
    voids = rows.select(_ID.alias("voided_by"), approval="voids").drop_nulls().unique()
    rows = rows.join(voids, "approval", "left").sort(*SERIES, "approval")
    rows = rows.select(
        *(*SERIES, "start", "end", "action", _ID, *_SIGNATURE, "commit", "n_pending", "n_flagged"),
        APPROVAL.column("voids").alias("voids"),
        "voided_by",
    )
    return scope.narrow(rows, "start", "end")
