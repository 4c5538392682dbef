"""Keeping approved numbers still: what would move one is refused if a person enters it, and held if it arrives late.

Both ask staleness first whether an approved period is touched at all. Only those periods are computed, in memory.
"""

from collections.abc import Callable, Iterator
from functools import cache

import polars as pl

from ..derive import departures
from ..derive.borrowers import followed
from ..derive.recompute import first_batch
from ..derive.rehearsed import Rehearsed
from ..ingest.window_versions import record_additions
from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset, Guard
from ..model.commands import command
from ..model.errors import SensorlakeError
from ..model.ids import APPROVAL
from ..model.time import EPOCH, TICK, TIME, iso
from ..model.wording import some
from ..rules import coverage, roster
from ..rules.coverage import HOURS, SERIES
from ..rules.periods import each_hour
from ..tables import approvals, staleness
from ..tables.catalog import DERIVED
from ..tables.corrections import visits_of
from ..tables.raw import as_stored

# These go through, signed or not, and outdate an approval whose numbers they move.
_UNGUARDED = ("settings", "repair")
_LISTED = 5
_WAITING = ["sid", "_hour", "_delivery"]


class ApprovalGuard(Guard):
    def __init__(self, borrowers: Callable[[], list[Dataset]]) -> None:
        self._borrowers = borrowers

    def vet(self, snapshot: Snapshot, change: Change, max_rows: int) -> None:
        if not change.by or change.kind in _UNGUARDED:
            return
        after, lines = snapshot.preview(change), list[str]()
        if snapshot.was_written("approvals"):
            lines += _objections(Rehearsed(snapshot, max_rows), Rehearsed(after, max_rows).looked_up(), change.kind)
        borrowers = self._borrowers()
        if any(each.head().was_written("approvals") for each in borrowers):
            for each in followed(snapshot, after, max_rows, borrowers):
                if theirs := _objections(each.before, each.after):
                    lines += [f"{each.after.dataset_name} borrows what comes from {after.dataset_name}.", *theirs]
        if lines:
            raise SensorlakeError("\n".join(lines))

    def withhold(self, snapshot: Snapshot, entering: pl.DataFrame, max_rows: int) -> pl.DataFrame:
        """Blames the rows at the very times of the numbers that move first.

        While any still move, it goes on to those within their reach, and to those that visits go by.
        """
        own = approvals.pieces(snapshot).join(entering.select("sid").unique(), "sid", "semi")
        before, found = Rehearsed(snapshot, max_rows), [entering.select(*_WAITING, approval="_delivery").clear()]
        for blame in (_at_their_times, _within_reach, _found_by_visits):
            if (entering := entering.join(pl.concat(found), _WAITING, "anti", maintain_order="left")).is_empty():
                break
            record_additions(snapshot, trial := Change("ingest", snapshot.ts, snapshot.ts), entering)
            after = Rehearsed(snapshot.preview(trial), max_rows, as_stored(entering)).looked_up()
            if not (blamed := [blame(after, table, keys, entering) for table, keys in _moves(before, after, own)]):
                break
            found += blamed
        return pl.concat(found).unique()


def _objections(before: Rehearsed, after: Rehearsed, kind: str | None = None) -> list[str]:
    """The lines of a refusal, if approved numbers move."""
    if (pieces := approvals.pieces(after.below)).is_empty():
        return []
    found = [_named(after.below, table, keys) for table, keys in _moves(before, after, pieces)]
    return list(_refusal(after.below, kind, _finest(pl.concat(found)))) if found else []


def _moves(before: Rehearsed, after: Rehearsed, pieces: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """By table, in batches: the keys of the approved numbers that move, unless back to what was approved."""
    settled = cache(before.looked_up)
    for table, touched in _touched(after.below, before.number, pieces):
        hours, sids = each_hour(touched.drop("sid").unique(), "at")["at"], touched["sid"].unique().to_list()
        todo = each_hour(after.stale(table), "at").filter(pl.col("at").is_in(hours.implode()))
        todo, spans = todo.drop("at").unique("hour").sort("hour"), approvals.spans(after, table, pieces)
        while todo.height:
            batch = first_batch(after, DERIVED[table], todo, after.max_rows // 2)["hour"].to_list()
            todo, near = todo[len(batch) :], approvals.narrowed(spans, range(batch[0], batch[-1] + 1), sids)
            now = departures.numbers(after, table, after.read(table, batch, sids), near)
            if (moved := departures.departing(after.below, table, now, near, batch)).height:
                was = departures.numbers(settled(), table, settled().read(table, batch, sids), near)
                if (moved := moved.join(departures.differing(was, now), moved.columns, "semi")).height:
                    yield table, _with_approvals(moved, near)


def _touched(after: Snapshot, since: int, pieces: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """By table, the devices' approved hours whose inputs were changed after a commit."""
    approved = roster.clip(pieces.select("sid", **HOURS).unique(), after.closed)
    readings = staleness.touches(after, DERIVED["refined"], since)
    for table in approvals.TABLES:
        touched = readings
        if table != "refined":
            around = approvals.margin(after)
            seeing = readings.with_columns(pl.col("hour") - around.stop + 1, pl.col("hour_end") - around.start)
            touched = pl.concat([seeing, staleness.touches(after, DERIVED[table], since)])
        touched = touched.select("sid", start="hour", end="hour_end")
        everyone = coverage.merged(touched.filter(pl.col("sid").is_null()), ["sid"]).drop("sid")
        touched = pl.concat([touched.drop_nulls("sid"), approved.select("sid").unique().join(everyone, how="cross")])
        if (met := roster.intersect(approved, touched.rename({"start": "hour", "end": "hour_end"}))).height:
            yield table, met


def _with_approvals(keys: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    starts = spans.select(*SERIES, "start", "approval").sort("start")
    found = keys.sort("at").join_asof(starts, left_on="at", right_on="start", by=SERIES, check_sortedness=False)
    return found.drop("start")


def _at_their_times(snapshot: Snapshot, table: str, keys: pl.DataFrame, entering: pl.DataFrame) -> pl.DataFrame:
    keys = keys if table == "refined" else keys.clear()
    rows = entering.select(*_WAITING, device=pl.col("ts").cast(pl.Int64))
    return rows.join(keys.select("sid", "device", "approval"), ["sid", "device"]).select(*_WAITING, "approval").unique()


def _within_reach(snapshot: Snapshot, table: str, keys: pl.DataFrame, entering: pl.DataFrame) -> pl.DataFrame:
    """A day moves with one of its hours, which tells more exactly."""
    own = approvals.margin(snapshot) if table == "hourly" else range(1)
    steps = [hour for span in staleness.input_hours(snapshot, DERIVED["refined"], own) for hour in span]
    moved = keys.select("sid", "_hour", "approval").unique().filter(table != "daily")
    seen = moved.join(pl.DataFrame({"step": steps}), how="cross").with_columns(pl.col("_hour") + pl.col("step"))
    return entering.select(_WAITING).unique().join(seen, ["sid", "_hour"]).select(*_WAITING, "approval").unique()


def _found_by_visits(snapshot: Snapshot, table: str, keys: pl.DataFrame, entering: pl.DataFrame) -> pl.DataFrame:
    found = [(visit.sid, visit.found_ts) for visit in visits_of(snapshot) if visit.found_ts]
    times = pl.DataFrame(found, {"sid": pl.String, "ts": TIME}, orient="row")
    hours = times.select("sid", hour=snapshot.settings.device_hour())
    return _within_reach(
        snapshot,
        "refined",
        keys.select("sid", "approval").unique().join(hours, "sid").rename({"hour": "_hour"}),
        entering,
    )


def _named(snapshot: Snapshot, table: str, keys: pl.DataFrame) -> pl.DataFrame:
    """By approval and series, the span of the numbers that move."""
    moved = coverage.shared(departures.as_spans(snapshot, table, keys), approvals.pieces(snapshot))
    return moved.select("approval", "by", *SERIES, "start", "end", is_daily=table == "daily")


def _finest(moved: pl.DataFrame) -> pl.DataFrame:
    """A day is no longer approved once a part of it is reopened, so the hours are enough to name."""
    moved = moved.filter(~pl.col("is_daily") | pl.col("is_daily").all().over(SERIES))
    each = moved.group_by("approval", "by", "sid").agg(
        pl.col("channel").unique().sort(), pl.col("start").min(), pl.col("end").max()
    )
    return each.sort("approval", "sid")


def _refusal(snapshot: Snapshot, kind: str | None, moved: pl.DataFrame) -> Iterator[str]:
    name = snapshot.dataset_name
    ids = some([APPROVAL.spell(number) for number in moved["approval"].unique().sort()])
    yield f"{name}: this would move approved numbers ({ids}), so nothing was recorded. Reopen them first:"
    for number, by, sid, channels, *edges in moved.head(_LISTED).iter_rows():
        # To the second, as people write times.
        start, end = EPOCH + edges[0] // 10**6 * 10**6 * TICK, EPOCH - -edges[1] // 10**6 * 10**6 * TICK
        yield f"  {APPROVAL.spell(number)}, approved by {by}: {some(channels)} of {sid}, {iso(start)} to {iso(end)}"
        yield "    " + command("reopen", name, sid, *channels, from_=start, to=end, signed=True)
    if moved.height > _LISTED:
        yield f"  ... and {moved.height - _LISTED:,} more. `sensorlake reopen {name} --all` reopens all devices."
    if kind == "decide":
        yield "With --skip-approved, `decide` leaves out the amendments that are held for an approval."
