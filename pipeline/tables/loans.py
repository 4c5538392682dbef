"""What a dataset reads of those that it borrows from.

Its own ledger says which commit of each lender it reads, and which hours differ from the one before. So staleness
needs no other ledger, and whatever is computed again from recorded inputs meets the same readings.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ..ledger import Change, Ledger, Snapshot, marks
from ..ledger.commit import Commit
from ..model.errors import ExpiredError, UsageError
from ..model.time import ALWAYS, HOUR, HOUR_US, TICK, runs
from ..rules.staleness import CHANGES
from ..settings.computed import Loan
from . import objects


class _Foreseen(Snapshot):
    """A snapshot that reads these lenders in the place of the commits that it has on record."""

    def __init__(self, snapshot: Snapshot, lenders: Mapping[str, Snapshot]) -> None:
        super().__init__(snapshot.history, snapshot.tail, snapshot.head, snapshot.settings)
        self.lenders = lenders

    def then(self, commit: Commit) -> Snapshot:
        return _Foreseen(super().then(commit), self.lenders)


def lender_of(snapshot: Snapshot, name: str) -> Snapshot | None:
    """A lender as of the commit that the snapshot reads, if there is one yet."""
    below = snapshot.below if isinstance(snapshot, objects.Overlay) else snapshot
    if isinstance(below, _Foreseen) and name in below.lenders:
        return below.lenders[name]

    def compute() -> Snapshot | None:
        if (record := _standing(snapshot, name)) is None:
            return None
        if not _has_commit(head := head_of(snapshot, name), record):
            raise ExpiredError(
                f"{snapshot.dataset_name} borrowed from commit {record['lent']} of {name}, which the ledger of {name} "
                f"no longer has. `sensorlake run {snapshot.dataset_name}` borrows anew from what is there now."
            )
        return head.as_of(record["lent"])

    return snapshot.remember(("lender", name), compute)


def lent_rows(snapshot: Snapshot, loan: Loan, times: pl.Series) -> pl.DataFrame:
    """`ts`, value and summary of the other dataset's refined readings that are near enough to these times, sorted."""
    lender, columns = lender_of(snapshot, str(loan.dataset)), [loan.channel, f"{loan.channel}_qc"]
    if lender is None or loan.channel not in lender.settings.channels:
        dtype = pl.String() if loan.lent and loan.lent.kind == "text" else pl.Float64()
        return pl.DataFrame(schema=list(zip(("ts", *columns), (times.dtype, dtype, pl.Int8()), strict=True)))
    hours, margin = (times.dt.epoch("us") // HOUR_US).unique(), loan.tolerance // HOUR + 1
    near = range(min(hours) - margin, max(hours) + margin + 1)
    return objects.read(lender, "refined", near, [loan.sid], ["ts_device", *columns]).sort("ts", "ts_device")


def renew(snapshot: Snapshot, change: Change) -> None:
    """Adds to the change the latest commit of each lender whose refined readings have been written since."""
    for name in snapshot.settings.lenders:
        head, record = head_of(snapshot, name), _standing(snapshot, name)
        if not head.head:
            continue
        kept_from, spans = head.mark(marks.EXPIRED).get("lake_refined"), [ALWAYS]
        if record and _has_commit(head, record) and _channels(head.as_of(record["lent"])) == _channels(head):
            # Compaction changes no reading, but the objects that it replaces may be deleted.
            written = (
                head.log(each, after=record["lent"]).filter(table="refined") for each in ("objects", "derivations")
            )
            stored, derivations = written
            spans = runs(derivations.filter("changed")["hour"])
            if not spans and stored.is_empty() and kept_from == record["kept_from"]:
                continue
        facts = {"dataset": name, "lent": head.number, "event_id": head.head.header["event_id"], "kept_from": kept_from}
        change.add("loans", [facts | {"hour": span.start, "hour_end": span.stop} for span in spans] or [facts])


def renewed(snapshot: Snapshot) -> Snapshot:
    """The snapshot as it will be once it reads its lenders' latest commits, to tell what is stale by then."""
    renew(snapshot, change := Change("inputs", snapshot.ts, snapshot.ts))
    return snapshot.preview(change)


def foreseen(snapshot: Snapshot, differing: Mapping[str, pl.DataFrame], lenders: Mapping[str, Snapshot]) -> Snapshot:
    """A `renewed` snapshot as it will be once its lenders differ from `hour` to `hour_end`, and read as given."""
    change = Change("inputs", snapshot.ts, snapshot.ts)
    for name, spans in differing.items():
        record = snapshot.table("loans").filter(dataset=name).drop("hour", "hour_end")
        change.add("loans", record.join(spans.select("hour", "hour_end").unique(), how="cross"))
    return _Foreseen(snapshot.preview(change), lenders)


def require_lent(snapshot: Snapshot) -> None:
    """Raises if a lender has yet to take up the settings that describe a borrowed channel."""
    for loan in loans_of(snapshot):
        lender = lender_of(snapshot, str(loan.dataset))
        if lender and loan.lent and _channels(lender).get(loan.channel) != (loan.lent.unit, loan.lent.kind):
            raise UsageError(
                f"{snapshot.dataset_name} borrows `{loan.channel}` from {loan.dataset}, whose lake doesn't have that "
                f"channel as the settings now describe it. Run `sensorlake run {loan.dataset}` first."
            )


def changes(snapshot: Snapshot, since: int) -> pl.DataFrame:
    """The times for which the commits after `since` changed what is borrowed."""
    apart = {
        loan.dataset: loan.tolerance // TICK + 1 for loan in sorted(loans_of(snapshot), key=lambda loan: loan.tolerance)
    }
    rows = snapshot.log("loans", after=since).drop_nulls("hour").filter(pl.col("dataset").is_in(list(apart)))
    margin = pl.col("dataset").replace_strict(apart, default=0, return_dtype=pl.Int64)
    edges = {"first": pl.col("hour") * HOUR_US - margin, "last": pl.col("hour_end") * HOUR_US + margin}
    return rows.with_columns(**edges, sid=None, cause=pl.lit("borrowed")).select(CHANGES.names()).cast(CHANGES)


def kept_from(snapshot: Snapshot) -> int | None:
    """The first hour for which retention has left all that is borrowed."""
    records = ((loan, _standing(snapshot, str(loan.dataset))) for loan in loans_of(snapshot))
    limits = (
        record["kept_from"] - (-loan.tolerance // HOUR) for loan, record in records if record and record["kept_from"]
    )
    return max(limits, default=None)


def loans_of(snapshot: Snapshot) -> list[Loan]:
    return [loan for each in snapshot.settings.channels.values() for loan in each.loans.values() if loan.dataset]


def _standing(snapshot: Snapshot, name: str) -> dict[str, Any] | None:
    records = snapshot.remember("loans", lambda: snapshot.table("loans")).filter(dataset=name)
    return records.row(0, named=True) if records.height else None


def head_of(snapshot: Snapshot, name: str) -> Snapshot:
    return Ledger(snapshot.store, f"{snapshot.dataset_id.split('/')[0]}/{name}", snapshot.settings).head()


def _has_commit(head: Snapshot, record: dict[str, Any]) -> bool:
    """A ledger that went back to a backup may have given its number to another."""
    return bool(record["lent"] <= head.number and head.commit(record["lent"]).header["event_id"] == record["event_id"])


def _channels(lender: Snapshot) -> dict[str, tuple[str | None, str]]:
    return {name: (channel.unit, channel.kind) for name, channel in lender.settings.channels.items()}
