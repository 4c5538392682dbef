"""Undoing what a clock that ran ahead did. Its commits stay, and count as made when the clock was next right."""

from datetime import datetime

import polars as pl

from ...ingest.revisions.refold import Edit, refold
from ...ledger import Change, Snapshot, marks
from ...model.errors import SensorlakeError
from ...model.time import ALWAYS, hour_of, iso, time_of
from ...model.wording import counted
from ...rules.fold import in_order
from ...rules.lateness import late_before
from ...rules.periods import periods
from ...tables import objects
from ...tables.catalog import DERIVED
from ...tables.clock import SKEW, ahead_by
from ...tables.expiry import EXPIRED_REASON, frozen_before
from ...tables.storage.writer import Packer
from .log import Log, Mended


def set_back(log: Log) -> None:
    """Gives the commits their times, and takes back what `expire` did in them. The mark `leap` asks for `reopen`."""

    def decide(snapshot: Snapshot, change: Change) -> list[Mended]:
        if not ahead_by(snapshot, change.now):
            return []
        _trust(snapshot, change.now)
        before = snapshot.as_of(snapshot.commit_at(change.now + SKEW))
        change.set_back_to(max(change.now, before.ts))
        times = _true_times(snapshot, before, change.now)
        change.mark(marks.RETIMED, snapshot.mark(marks.RETIMED) | {str(n): iso(ts) for n, ts in times.iter_rows()})
        change.mark(marks.LEAP, snapshot.mark(marks.LEAP) or before.number + 1)
        _redate(snapshot, change, before, times)
        n_back = _unexpire(snapshot, change, before)
        text = (
            f"the times of {counted(times.height, 'commit')} from {before.number + 1}, which reached {iso(snapshot.ts)}"
        )
        text += f", and the expiry of {counted(n_back, 'object')}" if n_back else ""
        return [Mended(f"clock/{before.number + 1}", "commits", "undone", text)]

    log.commit(decide)


def reopen(log: Log) -> None:
    """Opens the windows that closed since the leap, with all that was published of them. A run closes what is due."""

    def decide(snapshot: Snapshot, change: Change) -> list[Mended]:
        if not (first := snapshot.mark(marks.LEAP)):
            return []
        before, closed = snapshot.as_of(first - 1), snapshot.closed
        stop = before.closed.stop if before.closed else ALWAYS.start
        change.mark(marks.LEAP, 0)
        change.mark(marks.CLOSED, (closed.start, stop) if before.closed else (0, 0))
        change.mark(marks.REOPENED, [*snapshot.mark(marks.REOPENED), (snapshot.number + 1, stop)])
        _withdraw(snapshot, change, before, stop)
        refold(snapshot, change, _release(snapshot, change, first, stop), Edit(), log.dataset.rows_per_fold)
        hours = range(max(stop, closed.start), closed.stop)
        text = f"the closing of {counted(len(hours), 'window')} from {iso(time_of(hours.start))}"
        return [Mended(f"windows/{first}", "windows", "undone", text, 0, hours.start, hours.stop)] if hours else []

    log.commit(decide)


def _trust(snapshot: Snapshot, now: datetime) -> None:
    """The loggers have clocks of their own, and so can tell which of the two is wrong."""
    ahead = now + SKEW + snapshot.settings.max_future
    newest = snapshot.table("readings", range(hour_of(ahead), ALWAYS.stop)).select(pl.col("newest").max()).item()
    if newest and newest > ahead:
        raise SensorlakeError(
            f"{snapshot.dataset_name}: it is {iso(now)} by this machine, but readings of {iso(newest)} are stored, so "
            "this clock is behind. Set it. If it is right, retract the deliveries with those readings, and try again."
        )


def _true_times(snapshot: Snapshot, before: Snapshot, now: datetime) -> pl.DataFrame:
    """A commit that had to follow a later one has its own `clock`. Any other was made by the time of the next."""
    own = pl.col("clock").str.to_datetime(time_zone="UTC", time_unit="us")
    times = pl.when(own <= now).then(own).backward_fill().fill_null(now).clip(before.ts).cum_max()
    return snapshot.log("commits", after=before.number).sort("commit").select("commit", _ts=times)


def _redate(snapshot: Snapshot, change: Change, before: Snapshot, times: pl.DataFrame) -> None:
    arrived = snapshot.log("deliveries", after=before.number).unique("delivery").select("delivery")
    made = (
        snapshot.log("deliveries", arrived["delivery"])
        .group_by("delivery")
        .agg(pl.col("commit").min())
        .join(times, "commit")
    )
    early = snapshot.table("deliveries", made["delivery"]).join(made.drop("commit"), "delivery")
    early = early.filter(pl.col("received_ts") > pl.col("_ts")).sort("delivery")
    change.add("deliveries", early.with_columns(received_ts="_ts", seen_ts="_ts"))


def _unexpire(snapshot: Snapshot, change: Change, before: Snapshot) -> int:
    change.mark(marks.EXPIRED, before.mark(marks.EXPIRED))
    # What was due before the leap may be gone by now, so the sweep's mark goes back no further than it must.
    change.mark(marks.SWEPT, (swept := snapshot.mark(marks.SWEPT)) and min(swept, before.ts))
    change.add("removals", snapshot.log("removals", after=before.number).with_columns(recorded_ts=None))
    expiries = snapshot.log("commits", after=before.number).filter(kind="expire")["commit"]
    taken = snapshot.table("objects").filter(pl.col("commit").is_in(expiries.implode()))
    as_added = snapshot.log("objects").sort("commit").unique("key", keep="first").join(taken, "key", "semi")
    change.add("objects", as_added.sort("key").with_columns(named="commit"))
    return taken.height


def _withdraw(snapshot: Snapshot, change: Change, before: Snapshot, stop: int) -> None:
    """Each period that is not wholly closed any more reads as if it had never been computed."""
    packer = Packer(snapshot, change)
    for name, table in DERIVED.items():
        cut = periods(snapshot.settings, table.grain, range(stop, stop + 1))["hour"][0] if before.closed else stop
        if stop >= snapshot.settings.hours.stop:
            cut = stop
        stored = objects.live(snapshot, name, range(cut, ALWAYS.stop))
        packer.retire(stored)
        kept = objects.load_hours(snapshot, name, stored.filter(pl.col("hour") < cut), range(ALWAYS.start, cut))
        packer.put(name, in_order(kept, table.key))
        done = snapshot.table("derivations", range(cut, ALWAYS.stop)).filter(table=name).drop_nulls("inputs")
        change.add("derivations", done.select("table", "hour", n_records=0, changed=True, cause=pl.lit("repair")))
        if snapshot.mark(marks.settled(name)):
            change.mark(marks.settled(name), before.mark(marks.settled(name)))


def _release(snapshot: Snapshot, change: Change, first: int, stop: int) -> list[int]:
    """An open window has no amendments, and what was late only by the wrong clock is applied. Gives their hours."""
    status, hour, now = pl.col("status"), pl.col("hour"), change.now
    theirs = snapshot.table("amendments").filter(pl.col("commit") >= first, ~status.is_in(["withdrawn", "rejected"]))
    frozen = frozen_before(snapshot)
    is_early = (status == "pending") & (hour >= max(frozen, late_before(now, snapshot.settings.lateness_horizon)))
    is_early &= pl.col("sids").is_null()
    change.add(
        "amendments",
        theirs.with_columns(
            status=pl.when(hour >= stop)
            .then(pl.lit("withdrawn"))
            .when(is_early)
            .then(pl.lit("applied"))
            .otherwise(status),
            reason=pl.when(pl.col("reason").ne(EXPIRED_REASON) | (hour < frozen)).then("reason"),
            arrival_hour=pl.col("arrival_hour").clip(None, hour_of(now)),
        ),
    )
    return theirs.filter(status == "pending", is_early | (hour >= stop))["hour"].to_list()
