"""Retention: one commit records what goes, and the files are deleted once the grace period is over."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.change import begun
from ..ledger.dataset import Dataset
from ..model.errors import FullError
from ..model.time import ALWAYS, hour_of, is_real, time_of
from ..settings.retention import Retention
from ..store.base import ZONES
from ..tables import approvals, expiry
from ..tables.catalog import DERIVED, RAW_KINDS
from ..tables.clock import LONGEST_PAUSE, ahead_by, unproven
from ..tables.expiry import EXPIRED_REASON
from ..tables.objects import deleted_objects, lifetimes, recorded_removals
from ..tables.storage.writer import Packer
from . import sweep
from .archive import archive

_TRIES_ON_A_FULL_DISK = 3


@dataclass
class Expired:
    """What one expiry did. The objects that it records are deleted by a later one, after the grace period."""

    # By zone: where it now begins.
    kept_from: dict[str, datetime] = field(default_factory=dict)
    # The zones that keep more than their settings ask, since a run has yet to compute from it.
    held_back: list[str] = field(default_factory=list)
    n_recorded: int = 0
    bytes_recorded: int = 0
    # Objects that are due, but stay because a release or an approval pins them.
    n_pinned: int = 0
    # Objects that are recorded, by this expiry or an earlier one, and still have their grace.
    n_waiting: int = 0
    n_deleted: int = 0
    bytes_deleted: int = 0
    n_orphans: int = 0
    # Commits and replaced files that were put in packs and archives, where `--as-of` still reads them.
    n_archived: int = 0
    bytes_saved: int = 0
    commit: int = 0
    # How far it kept behind the clock, since no reading and no person bears out that so much time has passed.
    unproven: timedelta = timedelta(0)


def expire(dataset: Dataset, prepare: Callable[[], object], grace: timedelta | None, trust_clock: bool) -> Expired:
    """Works on a full disk too. So does `prepare`, which may commit new settings first."""
    freed = list[sweep.Rubbish]()
    while True:
        try:
            prepare()
            return _count(_expire(dataset, grace, trust_clock), *freed)
        except FullError:
            if len(freed) == _TRIES_ON_A_FULL_DISK:
                raise
            freed.append(_make_room(dataset, grace, trust_clock))


def _count(outcome: Expired, *deleted: sweep.Rubbish) -> Expired:
    for rubbish in deleted:
        outcome.n_deleted += rubbish.n_objects
        outcome.n_orphans += rubbish.n_orphans
        outcome.bytes_deleted += rubbish.size
    return outcome


def _expire(dataset: Dataset, grace: timedelta | None, trust_clock: bool) -> Expired:
    """Applies the retention settings, deletes what has had its grace, sweeps orphans, and archives history.

    It goes by the time that is borne out, so that a leap of the clock alone removes nothing.
    """
    stored = sweep.stored_files(dataset)

    def decide(snapshot: Snapshot, change: Change) -> tuple[Expired, datetime, sweep.Rubbish]:
        doubt = _doubt(dataset, snapshot, change.now, trust_clock)
        outcome = _record(snapshot, change, change.now - doubt)
        outcome.unproven = doubt
        # A lake that nothing else writes to would seem to have leapt, so an idle expiry shows that time goes on.
        is_quiet = change.now - snapshot.ts > LONGEST_PAUSE / 2 and snapshot.settings.retention != Retention()
        if trust_clock or (is_quiet and is_real(dataset.clock)):
            change.mark(marks.TRUSTED, snapshot.number + 1 if trust_clock else snapshot.mark(marks.TRUSTED))
        horizon = _horizon(snapshot, change, grace) - doubt
        return outcome, horizon, sweep.record(snapshot, change, stored, horizon)

    outcome, horizon, rubbish = dataset.transact("expire", decide)
    sweep.delete(dataset, rubbish)
    _count(outcome, rubbish)
    outcome.n_archived, outcome.bytes_saved = archive(dataset, stored, horizon)
    head = dataset.head()
    outcome.n_waiting, outcome.commit = recorded_removals(head).height - deleted_objects(head).height, head.number
    dataset.ledger.checkpoint()
    return outcome


def _make_room(dataset: Dataset, grace: timedelta | None, trust_clock: bool) -> sweep.Rubbish:
    """On a disk too full for a commit: deletes what needs none. That is what has had its grace, else the caches."""
    head, now = dataset.head(), dataset.clock()
    horizon = _horizon(head, Change("expire", now, head.ts), grace) - _doubt(dataset, head, now, trust_clock)
    if rubbish := sweep.overdue(head, sweep.stored_files(dataset), horizon):
        sweep.delete(dataset, rubbish)
    else:
        dataset.ledger.drop_checkpoints()
    return rubbish


def _doubt(dataset: Dataset, snapshot: Snapshot, now: datetime, trust_clock: bool) -> timedelta:
    return timedelta(0) if trust_clock else unproven(snapshot, now, not is_real(dataset.clock))


def _horizon(snapshot: Snapshot, change: Change, grace: timedelta | None) -> datetime:
    """A ledger that is ahead of the clock gives an attempt its own time, and that must cut no grace short."""
    began = change.now if ahead_by(snapshot, change.now) else begun(change.attempt)
    return began - (snapshot.settings.grace if grace is None else grace)


def _record(snapshot: Snapshot, change: Change, now: datetime) -> Expired:
    horizons = expiry.due_horizons(snapshot, now)
    if horizons != snapshot.mark(marks.EXPIRED):
        change.mark(marks.EXPIRED, horizons)
    pending = snapshot.table("amendments").filter(pl.col("status") == "pending")
    frozen = pending.filter(pl.col("hour") < expiry.frozen_before(snapshot.preview(change)))
    change.add(
        "amendments",
        frozen.filter(pl.col("reason").ne_missing(EXPIRED_REASON)).with_columns(reason=pl.lit(EXPIRED_REASON)),
    )

    due = lifetimes(snapshot).filter(_is_past(horizons, pending) | _is_old_history(snapshot, now))
    Packer(snapshot, change).retire(due.filter("live"))
    due = due.join(recorded_removals(snapshot), "key", "anti")
    going = due.filter(~_is_pinned(snapshot, due))
    change.add("removals", going.with_columns(recorded_ts=pl.lit(begun(change.attempt))))
    return Expired(
        kept_from={zone: time_of(horizons[zone]) for zone in ZONES if zone in horizons},
        held_back=[zone for zone in ZONES if _is_held_back(snapshot, zone, horizons, now)],
        n_recorded=going.height,
        bytes_recorded=int(going["size_bytes"].sum()),
        n_pinned=due.height - going.height,
    )


def _is_past(horizons: dict[str, int], pending: pl.DataFrame) -> pl.Expr:
    table = pl.col("table")
    # Duplicates and held rows lie in staging, but mean something only beside the raw rows.
    zone = pl.when(table.is_in(RAW_KINDS)).then(pl.lit("lake_raw")).otherwise("zone")
    horizon = zone.replace_strict(horizons, default=ALWAYS.start, return_dtype=pl.Int64)
    # A day's row is stored under the day's first hour.
    daily = [name for name, each in DERIVED.items() if each.grain == "day"]
    end = pl.col("hour_end") + pl.when(table.is_in(daily)).then(23).otherwise(0)
    awaits_decision = (table == "held") & pl.col("live") & (pl.col("hour") // 24).is_in(list(pending["hour"] // 24))
    return (end <= horizon) & ~awaits_decision


def _is_old_history(snapshot: Snapshot, now: datetime) -> pl.Expr:
    span = snapshot.settings.retention.history
    return pl.lit(False) if span is None else ~pl.col("live") & (pl.col("changed_ts") <= now - span)


def _is_pinned(snapshot: Snapshot, due: pl.DataFrame) -> pl.Expr:
    """A release pins all of its commit, and so the approvals that it was made of. An approval pins only its own."""
    releases = snapshot.mark(marks.RELEASES).values()
    pins = {release["commit"] for release in releases}
    approving = [snapshot, *(snapshot.as_of(release["commit"]) for release in releases if release.get("approvals"))]
    is_approved = pl.col("key").is_in(pl.concat(approvals.needed(each, due) for each in approving).implode())
    return pl.any_horizontal(is_approved, *((pl.col("added") <= pin) & (pl.col("retired") > pin) for pin in pins))


def _is_held_back(snapshot: Snapshot, zone: str, horizons: dict[str, int], now: datetime) -> bool:
    """By more than the day that the checks' reach may cost in the ordinary way."""
    span, hours = getattr(snapshot.settings.retention, zone), snapshot.settings.hours
    kept_from = max(horizons.get(zone, hours.start), hours.start)
    return span is not None and kept_from + 48 <= min(hour_of(now - span), hours.stop)
