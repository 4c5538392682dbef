"""Admitting the rows of new deliveries. They rank last, so no stored object needs rewriting."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.ids import APPROVAL
from ..model.runs import by_runs
from ..model.time import TIME, within
from ..model.wording import some
from ..rules import lateness
from ..rules.fold import COUNTS, ROLE, Role, classify, in_order, stacked
from ..tables import approvals, objects
from ..tables.expiry import EXPIRED_REASON, frozen_before
from ..tables.raw import as_stored
from ..tables.storage.writer import Packer
from .conflicts import record_conflicts
from .window_versions import record_additions, record_amendments

_PART = ("sid", "_hour", "_delivery")


@dataclass(frozen=True)
class Waiver:
    """A person's leave to apply whatever arrives late in this run."""

    by: str | None
    reason: str | None


def append(
    dataset: Dataset, base: Snapshot, change: Change, arriving: pl.DataFrame, waiver: Waiver | None
) -> pl.DataFrame:
    """Stores rows of the change's deliveries, and records the amendments that they make. Gives their `COUNTS`."""
    snapshot = base.preview(change)
    settings, closed = snapshot.settings, within(snapshot.closed, "_hour")
    is_late = closed & (pl.col("_hour") < lateness.late_before(change.now, settings.lateness_horizon))
    is_expired = pl.col("_hour") < frozen_before(snapshot)
    hold: pl.Expr = pl.when(is_expired).then(pl.lit("all")).when(is_late & (waiver is None)).then(pl.lit(settings.hold))
    stored, held = _stored_nearby(snapshot, arriving)
    still_held, withheld = is_expired, _withheld(dataset, snapshot, stored, arriving, closed & ~is_expired)
    if withheld is not None:
        hold = pl.when(_among(withheld, *_PART)).then(pl.lit("apart")).otherwise(hold)
        still_held |= _among(withheld, "sid", "_hour")
    arriving = arriving.with_columns(_hold=hold.cast(lateness.HOLD), _owner=pl.lit(None, pl.Int64))
    admitted = lateness.admit(
        stored, held.filter(still_held) if waiver else held, arriving, list(settings.read_channels)
    )

    is_theirs = pl.col("_delivery") >= arriving["_delivery"].min()
    owner = pl.when("_held").then("_owner").when(closed & (ROLE != Role.DUPLICATE)).then("_delivery")
    rows = _where(admitted, is_theirs).with_columns(_owner=owner)
    counts = rows.group_by("_delivery").agg(COUNTS)

    if (rows["_role"] != Role.NEW).any():
        record_conflicts(snapshot, change, admitted, counts["_delivery"].to_list())
    record_amendments(base, change, _amendments(rows, is_late, is_expired, waiver))
    if withheld is not None:
        record_amendments(base, change, _amendments_apart(rows, withheld))

    entering, packer = _where(rows, lateness.is_effective()), Packer(base, change)
    with ThreadPoolExecutor(1) as beside:
        packed = beside.submit(packer.put, "raw", as_stored(entering))
        record_additions(snapshot, change, entering)
        packer.put("duplicates", as_stored(rows.filter(~pl.col("_held"), ROLE == Role.DUPLICATE)))
        packer.put("held", as_stored(in_order(rows.filter("_held"))))
        packed.result()
    return counts


def _amendments(rows: pl.DataFrame, is_late: pl.Expr, is_expired: pl.Expr, waiver: Waiver | None) -> pl.DataFrame:
    waived = pl.when(~pl.col("_held") & is_late & (waiver is not None))
    by, why = (pl.lit(words, pl.String) for words in ((waiver.by, waiver.reason) if waiver else (None, None)))
    amending = rows.filter(pl.col("_owner") == pl.col("_delivery")).group_by("_hour", "_delivery")
    return amending.agg(*COUNTS, pl.col("_held").any()).with_columns(
        hour="_hour",
        delivery="_delivery",
        status=pl.coalesce(
            pl.when("_held").then(pl.lit("pending")), waived.then(pl.lit("accepted")), pl.lit("applied")
        ),
        decided_by=waived.then(by),
        reason=pl.coalesce(pl.when(is_expired).then(pl.lit(EXPIRED_REASON)), waived.then(why)),
    )


def _withheld(
    dataset: Dataset, snapshot: Snapshot, stored: pl.DataFrame, arriving: pl.DataFrame, amends: pl.Expr
) -> pl.DataFrame | None:
    """The devices' windows, by delivery, whose rows would move an approved number, if there are any."""
    if not dataset.guard or not snapshot.was_written("approvals"):
        return None
    is_theirs = pl.col("sid").is_in(approvals.pieces(snapshot)["sid"].unique().implode()) & amends
    if (late := arriving.filter(is_theirs)).is_empty():
        return None
    rows = stacked(stored.filter(is_theirs), late.with_columns(_arrives=True))
    entering = classify(rows, list(snapshot.settings.read_channels)).filter("_arrives", ROLE != Role.DUPLICATE)
    found = dataset.guard.withhold(snapshot, entering, dataset.rows_per_batch)
    return found if found.height else None


def _amendments_apart(rows: pl.DataFrame, withheld: pl.DataFrame) -> pl.DataFrame:
    counts = rows.filter(pl.col("_owner") == -pl.col("_delivery")).group_by("_hour", "_delivery").agg(COUNTS)
    causes = withheld.group_by("_hour", "_delivery").agg(pl.col("sid", "approval").unique().sort())
    found = counts.join(causes, ["_hour", "_delivery"])
    named = (some([APPROVAL.spell(number) for number in numbers]) for numbers in found["approval"])
    why = [f"they would move approved numbers ({ids}), so accepting them needs a `reopen` first" for ids in named]
    return found.with_columns(
        hour="_hour",
        delivery="_delivery",
        status=pl.lit("pending"),
        reason=pl.Series(why, dtype=pl.String),
        sids=pl.Series([json.dumps(sids) for sids in found["sid"].to_list()], dtype=pl.String),
    )


def _among(others: pl.DataFrame, *key: str) -> pl.Expr:
    return pl.struct(key).is_in(others.select(pl.struct(key)).to_series().implode())


def _stored_nearby(snapshot: Snapshot, arriving: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The stored rows, then the held ones, of the objects that may share a device and a time with those arriving."""
    hours = arriving["_hour"].unique().to_list()
    runs = by_runs(arriving, ["sid"], first=pl.col("ts").min(), last=pl.col("ts").max())
    spans = runs.group_by("sid").agg(pl.col("first").min().cast(TIME), pl.col("last").max().cast(TIME))
    first, last = pl.col("first").fill_null(spans["first"].min()), pl.col("last").fill_null(spans["last"].max())
    # An object names no devices, but the ledger knows the hours in which these have any rows.
    theirs = snapshot.log("readings", hours, sids=set(spans["sid"]))["hour"].unique().to_list()
    for kind, among in (("raw", theirs), ("held", hours)):
        near = objects.live(snapshot, kind, among, spans["sid"].to_list()).join(
            spans, "sid", "left", maintain_order="left"
        )
        near = near.filter(pl.col("t1") >= first, pl.col("t0") <= last)
        where = objects.among(hours, snapshot.settings.device_hour())
        yield objects.load(snapshot, kind, near, where=where, sids=spans["sid"].to_list())


def _where(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    keep = rows.select(condition).to_series()
    return rows if keep.all() else rows.filter(keep)
