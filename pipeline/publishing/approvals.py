"""Approving and reopening. An approval pins the commit that records it, at which its range is closed and fresh."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from ..derive import departures
from ..derive.borrowers import awaiting_lenders
from ..derive.recompute import first_batch
from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.commands import command
from ..model.errors import ExpiredError, SensorlakeError, UsageError, nearest
from ..model.ids import APPROVAL
from ..model.time import ALWAYS, HOUR_US, TIME, hour_after, hour_of, iso, micros, overlap, time_of
from ..model.wording import counted, some
from ..query.devices import unknown_devices
from ..records.entries import ALL_DEVICES, Approval
from ..records.register import Entered, signature
from ..rules import coverage
from ..rules.coverage import SERIES
from ..rules.periods import published
from ..tables import approvals, devices, objects, staleness
from ..tables.catalog import DERIVED
from ..tables.names import named_records
from . import objections


@dataclass(frozen=True)
class Leave:
    """What an approver has seen, and lets pass."""

    pending: bool = False
    flagged: bool = False


def approve(dataset: Dataset, given: Mapping[str, Approval], leave: Leave, *, only_new: bool = False) -> Entered:
    """Records all the approvals or none. They come by their place in a table, which errors name."""

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        numbers, notes = list[int](), list[str]()
        for place, each in given.items():
            series = _series(snapshot, place, each, list(snapshot.settings.channels))
            if only_new and _is_known(snapshot, "approve", each, series):
                continue
            lead = place or snapshot.dataset_name
            _require_finished(snapshot, lead, each)
            if series.is_empty():
                raise UsageError(f"{lead}: no device has a reading or is expected in that time. Check the range.")
            objections.require_independence(snapshot, lead, each.by, series)
            pending, flagged = objections.pending(snapshot, series), objections.flagged(snapshot, series)
            found = [*objections.listed(snapshot, pending, flagged)]
            asked = {
                "--allow-pending": pending.height and not leave.pending,
                "--allow-flagged": flagged.height and not leave.flagged,
            }
            if options := " ".join(option for option, is_needed in asked.items() if is_needed):
                advice = f"Nothing was approved. Deal with that first, or approve all the same with {options}."
                raise SensorlakeError("\n".join([f"{lead}: the range is not settled.", *found, advice]))
            notes += [f"{lead}: approved in spite of:", *found] if found else []
            counts = {"n_pending": pending.height, "n_flagged": flagged.height}
            numbers.append(_add(snapshot, change, "approve", each, series.with_columns(**counts), len(numbers)))
        return Entered(len(numbers), numbers, notes)

    return dataset.transact("approve", attempt, *signature([each.model_dump() for each in given.values()]))


def reopen(dataset: Dataset, given: Mapping[str, Approval], *, only_new: bool = False) -> Entered:
    """Records all the reopenings or none. Each names only the series that it finds approved."""

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        numbers, standing = list[int](), approvals.pieces(snapshot)
        for place, each in given.items():
            series = _series(
                snapshot, place, each, [*snapshot.settings.channels, *standing["channel"].unique()], standing
            )
            if only_new and _is_known(snapshot, "reopen", each, series):
                continue
            if (series := series.join(coverage.shared(series, standing), SERIES, "semi")).is_empty():
                listing = command("query", snapshot.dataset_name, "approvals")
                raise UsageError(f"{place or snapshot.dataset_name}: nothing is approved there. See `{listing}`.")
            numbers.append(_add(snapshot, change, "reopen", each, series, len(numbers)))
        return Entered(len(numbers), numbers, [])

    return dataset.transact("reopen", attempt, *signature([each.model_dump() for each in given.values()]))


def void(dataset: Dataset, entry_id: str, by: str, reason: str) -> Entered:
    """Withdraws an approval or a reopening. What it lay over stands again, and is outdated if it has moved since."""
    number = APPROVAL.parse(entry_id)

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        if (target := approvals.entries(snapshot).filter(approval=number)).is_empty():
            cause = (
                "was voided already" if number in snapshot.table("approvals")["voids"] else "is no entry that stands"
            )
            raise UsageError(f"{APPROVAL.spell(number)} {cause}. The `approval_events` table lists them.")
        own, series = _last(snapshot) + 1, target.select(*SERIES, "start", "end")
        signed = {"by": pl.lit(by), "reason": pl.lit(reason), "recorded_ts": pl.lit(change.now)}
        change.add("approvals", series.with_columns(approval=own, voids=number, action=pl.lit("void"), **signed))
        after = snapshot.preview(change)
        back = approvals.pieces(after).join(approvals.pieces(snapshot), [*SERIES, "start", "end", "approval"], "anti")
        ids = some([APPROVAL.spell(each) for each in back["approval"].unique().sort()])
        if back.height:
            _require_kept(after, back, f"Voiding {APPROVAL.spell(number)} would bring back {ids}")
            _compare(after, change, back, dataset.rows_per_batch // 2)
        return Entered(1, [own], [f"What stands there again: {ids}."] if back.height else [])

    return dataset.transact("approve", attempt, by, reason)


def _series(
    snapshot: Snapshot, place: str, each: Approval, known: list[str], standing: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The entry's span for each of its devices and channels. All devices are those `standing`, or those at work."""
    lead = place and f"{place}: "
    if unknown := [name for name in each.channels if name not in known]:
        raise UsageError(f"{lead}There is no channel `{unknown[0]}`. {nearest(unknown[0], set(known))}")
    if each.sid != ALL_DEVICES:
        if notices := unknown_devices(snapshot, [each.sid]):
            raise UsageError(lead + notices[0])
        sids = pl.Series("sid", [each.sid])
    elif standing is not None:
        sids = approvals.entries(snapshot)["sid"]
    else:
        readings = snapshot.table("readings", _hours(each)).filter(pl.col("n_records") > 0)
        sids = pl.concat([readings["sid"], devices.expected(snapshot, _hours(each))["sid"]])
    channels = pl.DataFrame({"channel": list(dict.fromkeys(each.channels or known))})
    edges = {"start": pl.lit(micros(each.start), pl.Int64), "end": pl.lit(micros(each.end), pl.Int64)}
    return sids.unique().sort().to_frame().join(channels, how="cross").with_columns(**edges)


def _hours(each: Approval) -> range:
    return range(hour_of(each.start), hour_after(each.end))


def _is_known(snapshot: Snapshot, action: str, each: Approval, series: pl.DataFrame) -> bool:
    """Entries that were voided or undone count too, so that importing a table again doesn't bring them back."""
    known = named_records(snapshot, "approvals").filter(
        action=action, start=each.start, end=each.end, reason=each.reason
    )
    new = series.join(known, SERIES, "anti")
    # What was left open, such as all channels, may have come to mean more.
    named = [name for name, is_named in (("sid", each.sid != ALL_DEVICES), ("channel", each.channels)) if is_named]
    return new.height < series.height and (
        not named or new.join(known.join(series, SERIES, "semi"), named, "anti").is_empty()
    )


def _add(snapshot: Snapshot, change: Change, action: str, each: Approval, series: pl.DataFrame, n_before: int) -> int:
    number, words = _last(snapshot) + n_before + 1, {"action": action, "by": each.by, "reason": each.reason}
    facts = {name: pl.lit(word) for name, word in words.items()} | {"recorded_ts": pl.lit(change.now, TIME)}
    change.add("approvals", series.with_columns(approval=number, **facts))
    return number


def _last(snapshot: Snapshot) -> int:
    return int(snapshot.table("approvals").select(pl.col("approval").max().fill_null(0)).item())


def _require_finished(snapshot: Snapshot, lead: str, each: Approval) -> None:
    hours, closed, run = (
        overlap(_hours(each), snapshot.settings.hours),
        snapshot.closed,
        command("run", *() if snapshot.settings.lenders else [snapshot.dataset_name]),
    )
    if not hours:
        raise UsageError(f"{lead}: that time lies outside the dataset's `start` and `end`. Check the range.")
    if not closed or hours.start < closed.start or snapshot.mark(marks.INGESTING):
        raise SensorlakeError(f"{lead}: the windows of that time have not closed yet. Run `{run}` first.")
    if hours.stop > closed.stop:
        raise SensorlakeError(
            f"{lead}: the windows from {iso(time_of(closed.stop))} on are still open. End the range there, or wait."
        )
    if hours.start < (
        kept := max(snapshot.mark(marks.EXPIRED).get(DERIVED[name].zone, ALWAYS.start) for name in approvals.TABLES)
    ):
        raise ExpiredError(
            f"{lead}: retention has removed what lay before {iso(time_of(kept))}. Start the range there."
        )
    stale = snapshot.remember("due", lambda: staleness.all_stale(awaiting_lenders(snapshot)))
    meets = (pl.col("hour") < hours.stop) & (pl.col("hour_end") > hours.start)
    if n := sum(stale[name].filter(meets).height for name in approvals.TABLES):
        raise SensorlakeError(f"{lead}: that time has {counted(n, 'stale period')}. Run `{run}` first, and look again.")


def _require_kept(snapshot: Snapshot, pieces: pl.DataFrame, lead: str) -> None:
    doomed = objects.lifetimes(snapshot).join(objects.recorded_removals(snapshot), "key", "semi")
    if len(approvals.needed(snapshot, doomed, pieces)):
        raise ExpiredError(f"{lead}, whose data retention has removed meanwhile. Use `approve` or `reopen` instead.")


def _compare(snapshot: Snapshot, change: Change, pieces: pl.DataFrame, max_rows: int) -> None:
    """Nothing has watched these pieces while they were covered."""
    sids = pieces["sid"].unique().to_list()
    for table, hours in _batches(snapshot, pieces, max_rows):
        departures.record(snapshot, change, table, hours, objects.read(snapshot, table, hours, sids), sids)


def _batches(snapshot: Snapshot, pieces: pl.DataFrame, max_rows: int) -> Iterator[tuple[str, list[int]]]:
    first, last = pieces.select(pl.col("start").min() // HOUR_US, pl.col("end").max() // HOUR_US).row(0)
    for table in (DERIVED[name] for name in approvals.TABLES):
        kept = range(snapshot.mark(marks.EXPIRED).get(table.zone, ALWAYS.start), snapshot.closed.stop)
        hours = overlap(range(max(first, snapshot.closed.start - 25), last + 1), kept)
        todo = published(snapshot.settings, table.grain, hours, snapshot.closed).filter(pl.col("hour") >= kept.start)
        while todo.height:
            batch = first_batch(snapshot, table, todo, max_rows)["hour"].to_list()
            yield table.name, batch
            todo = todo[len(batch) :]
