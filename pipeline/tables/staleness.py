"""From the ledger to the stale periods of each derived table. `run`, the sensors and `status` all ask here."""

import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.summaries import FEW_SHARDS, Summary
from ..model.reach import Reach
from ..model.runs import begins
from ..model.time import ALWAYS, HOUR, HOUR_US, TICK, micros, runs
from ..rules import staleness as rule
from ..rules.periods import each_hour, periods, published
from ..rules.roster import clip
from ..rules.states import differences, timeline
from . import corrections, loans
from .catalog import DERIVED, wanted, zone_of
from .derived import Derived
from .devices import clock_offsets, slowest_cadence
from .names import events_of
from .raw import window_sizes

_STALE = pl.Schema({"hour": pl.Int64, "hour_end": pl.Int64, "cause": pl.String, "is_new": pl.Boolean})


def reach(snapshot: Snapshot, table: Derived) -> Reach:
    max_gap = snapshot.settings.gap_at(slowest_cadence(snapshot))
    own = snapshot.remember(("reach", table.reach), lambda: table.reach(snapshot.settings, max_gap))
    return Reach.widest([own, Reach(TICK, TICK)]) if table.sees_strays and snapshot.mark(marks.STRAYS) else own


def input_hours(snapshot: Snapshot, table: Derived, hours: range) -> list[range]:
    """The hours of its source that a table reads for these hours of its own."""
    seen, shifts = reach(snapshot, table), _shifts(snapshot, table)
    spans = [range(hours.start + (-seen.back - by) // HOUR, hours.stop - (by - seen.forward) // HOUR) for by in shifts]
    return spans if len(spans) == 1 else runs(hour for span in spans for hour in span)


def directly_stale(snapshot: Snapshot, table: Derived) -> pl.DataFrame:
    """The periods whose inputs have changed: `hour`, `hour_end`, `cause` and `is_new`.

    A mark says at which commit, and with which windows closed, the table last had nothing stale. Only what has
    happened since is read, so the cost doesn't grow with the lake.
    """

    def compute() -> pl.DataFrame:
        since, first, stop = last_settled(snapshot, table)
        closed_since = (snapshot.closed.start, first), (stop, snapshot.closed.stop)
        opened = [(None, start, end, since + 1, "new") for start, end in closed_since]
        touched = pl.concat(
            [touches(snapshot, table, since, by_device=False), pl.DataFrame(opened, rule.TOUCHES, orient="row")]
        )
        return _stale(snapshot, table, touched, pl.Series(dtype=pl.Int64))

    return snapshot.remember(("stale", table.name), compute)


def last_settled(snapshot: Snapshot, table: Derived) -> tuple[int, int, int]:
    return snapshot.mark(marks.settled(table.name)) or (0, snapshot.closed.start, snapshot.closed.start)


def settle(snapshot: Snapshot, change: Change, table: Derived) -> None:
    """Marks that the change leaves nothing of the table stale, as far as the snapshot knows."""
    change.mark(marks.settled(table.name), (snapshot.number, snapshot.closed.start, snapshot.closed.stop))


def all_stale(snapshot: Snapshot) -> dict[str, pl.DataFrame]:
    """By table: what is stale, and what may become so when its source is recomputed."""
    found: dict[str, pl.DataFrame] = {}
    for table in wanted(snapshot.settings):
        found[table.name] = directly_stale(snapshot, table)
        if (above := found.get(table.source)) is not None and above.height:
            changes = _period_changes(
                snapshot, DERIVED[table.source], above.with_columns(sid=None, commit=snapshot.number + 1)
            )
            following = _stale(snapshot, table, rule.touches(changes, reach(snapshot, table)), above["hour"])
            both = pl.concat([found[table.name], following]).group_by("hour", "hour_end")
            found[table.name] = both.agg(cause=rule.joined_causes(), is_new=pl.col("is_new").all()).sort("hour")
    return found


def touches(
    snapshot: Snapshot, table: Derived, since: int, changed: pl.DataFrame | None = None, *, by_device: bool = True
) -> pl.DataFrame:
    """What the commits after `since` did to a table's inputs.

    `changed` may say more exactly how a derived source changed: `sid`, `hour`, `commit` and `cause`. Unless they are
    wanted `by_device`, a touch may stand for those of many.
    """
    seen, offsets = reach(snapshot, table), clock_offsets(snapshot)
    everywhere = [(None, ALWAYS.start, ALWAYS.stop, *change) for change in _settings_changes(snapshot, table, since)]
    found = [pl.DataFrame(everywhere, rule.TOUCHES, orient="row")]
    if snapshot.was_written("repairs", since):
        lost = snapshot.log("repairs", after=since).filter(table=table.name, outcome="lost")
        found.append(
            lost.select(
                sid=pl.lit(None, pl.String), hour="hour", hour_end="hour_end", commit="commit", cause=pl.lit("repair")
            )
        )
    if snapshot.was_written("events", since):
        found.append(rule.touches(_state_changes(snapshot, table, since), seen, offsets))
    if table.uses_roster and snapshot.was_written("roster", since):
        found.append(_roster_touches(snapshot, since))
    if table.source != "raw":
        if changed is None:
            records = snapshot.log("derivations", _computed_since(snapshot, table.source, since), after=since)
            changed = records.filter("changed", pl.col("table") == table.source).with_columns(sid=None)
        if changed.height:
            found.append(rule.touches(_period_changes(snapshot, DERIVED[table.source], changed), seen))
        return pl.concat(found)
    if snapshot.was_written("readings", since):
        if by_device or len(snapshot.spans("readings", after=since)) <= FEW_SHARDS:
            found.append(rule.touches(_reading_changes(snapshot, ALWAYS, since), seen, offsets))
        else:
            found.append(rule.touches(CHANGES(snapshot).filter(pl.col("commit") > since), seen, offsets))
    if snapshot.was_written("reviews", since):
        found.append(rule.touches(_review_changes(snapshot, since), seen))
    if snapshot.was_written("corrections", since) or snapshot.was_written("visits"):
        found.append(rule.touches(corrections.changes(snapshot, since), seen))
    if snapshot.was_written("loans", since):
        found.append(rule.touches(loans.changes(snapshot, since), seen))
    return pl.concat(found)


def _computed_since(snapshot: Snapshot, table: str, since: int) -> range:
    """Hours that hold all periods of a table that were computed after a commit. Other tables share their shards."""
    if not since or len(snapshot.spans("derivations", after=since)) <= FEW_SHARDS:
        return ALWAYS
    spans = COMPUTED(snapshot).filter(pl.col("commit") > since, table=table)
    return range(min(spans["first"], default=0), max(spans["last"], default=-1) + 1)


def _computed(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    each = snapshot.log("derivations", hours).group_by("table")
    return each.agg(pl.max("commit"), first=pl.min("hour"), last=pl.max("hour"))


def _reading_changes(snapshot: Snapshot, hours: range, since: int) -> pl.DataFrame:
    # Nanoseconds are cut off in the ledger, which may put an end stamp on the wrong side of its window's edge.
    positions = {
        edge: snapshot.settings.device_position(edge).clip(pl.col("hour") * HOUR_US) for edge in ("first", "last")
    }
    return snapshot.log("readings", hours, after=since).with_columns(**positions).select(rule.CHANGES.names())


def _joint_changes(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """What each commit did to each hour. Only devices whose clocks have an offset are told apart."""
    sid = pl.when(pl.col("sid").is_in(_shifted_devices(snapshot))).then("sid")
    each = _reading_changes(snapshot, hours, 0).group_by(sid, "commit", "cause", _hour=pl.col("first") // HOUR_US)
    return each.agg(pl.min("first"), pl.max("last")).select(rule.CHANGES.names())


def _shifted_devices(snapshot: Snapshot) -> list[str]:
    return sorted({sid for sid, _ in clock_offsets(snapshot)})


COMPUTED = Summary("computed", ("derivations",), _computed)
CHANGES = Summary(
    "changes",
    ("readings",),
    _joint_changes,
    lambda at: (at.settings.stamp, at.settings.snap, at.settings.cadence, _shifted_devices(at)),
)


def _review_changes(snapshot: Snapshot, since: int) -> pl.DataFrame:
    first = pl.col("start").cast(pl.Int64) - int(snapshot.settings.stamp == "end")
    last = pl.col("end").cast(pl.Int64) - 1
    reviews = snapshot.log("reviews", after=since)
    return reviews.select("sid", first=first, last=last, commit="commit", cause=pl.lit("review"))


def _stale(snapshot: Snapshot, table: Derived, touched: pl.DataFrame, coming: pl.Series) -> pl.DataFrame:
    closed, settings = snapshot.closed, snapshot.settings
    # A day is named by its first hour, which may lie before `start`.
    touched = clip(touched, range(closed.start - 25 * (table.grain == "day"), closed.stop)).drop("sid").unique()
    if touched.is_empty() or not closed:
        return pl.DataFrame(schema=_STALE)
    hit = each_hour(touched.select("hour", "hour_end").unique(), "at")["at"].unique().sort()
    candidates = published(settings, table.grain, range(hit[0], hit[-1] + 1), closed)
    if candidates.is_empty():
        return pl.DataFrame(schema=_STALE)
    candidates = each_hour(candidates, "at").filter(pl.col("at").is_in(hit.implode())).unique("hour").drop("at")
    if (gone := expired_before(snapshot, table)) is not None:
        candidates = candidates.filter(pl.col("hour") >= gone)
    hours = each_hour(candidates, "at")["at"]
    derived = snapshot.table("derivations", hours)
    with_data = pl.concat([coming, _hours_with_data(snapshot, table, hours, derived)])
    return rule.stale(touched, candidates, derived.filter(pl.col("table") == table.name), with_data)


def _hours_with_data(snapshot: Snapshot, table: Derived, hours: pl.Series, derived: pl.DataFrame) -> pl.Series:
    has_rows = (pl.col("table") == table.source) & (pl.col("n_records") > 0)
    if table.spreads and len(hours := hours.sort()):
        margin = reach(snapshot, table).forward // HOUR // 2 + 1
        near = snapshot.table("derivations", range(hours[0] - margin, hours[-1] + margin + 1)).filter(has_rows)
        held = near["hour"].sort()
        return hours.filter(held.search_sorted(hours - margin, "left") < held.search_sorted(hours + margin, "right"))
    if table.source != "raw":
        return derived.filter(has_rows)["hour"]
    snap = snapshot.settings.snap if snapshot.was_written("events") else None
    shifts = {by + sign * (snap or 0 * HOUR) for by in _shifts(snapshot, table) for sign in (-1, 1)}
    steps = {step for by in shifts for step in (by // HOUR, -(-by // HOUR))}
    return pl.concat(window_sizes(snapshot, (hours - step).to_list())["hour"] + step for step in steps)


def expired_before(snapshot: Snapshot, table: Derived) -> int | None:
    """The first period that can be computed whole: nothing is recomputed from inputs that have expired."""
    expired = snapshot.mark(marks.EXPIRED)
    limits = [expired[table.zone]] if table.zone in expired else []
    if (source := expired.get(zone_of(table.source))) is not None:
        limits.append(source - min(span.start for span in input_hours(snapshot, table, range(1))))
    if table.source == "raw" and (lent := loans.kept_from(snapshot)) is not None:
        limits.append(lent - -reach(snapshot, table).back // HOUR)
    return max(limits, default=None)


def _shifts(snapshot: Snapshot, table: Derived) -> set[timedelta]:
    return {timedelta(0), *(offset for _, offset in clock_offsets(snapshot) if table.source == "raw")}


def _period_changes(snapshot: Snapshot, source: Derived, derived: pl.DataFrame) -> pl.DataFrame:
    start = pl.col("hour") * HOUR_US
    spans = derived.select("sid", "hour", "commit", "cause", first=start, last=start + HOUR_US - 1)
    if source.grain == "day" and derived.height:
        first, last = derived.select(pl.col("hour").min(), last=pl.col("hour").max()).row(0)
        days = periods(snapshot.settings, "day", range(first, last + 1))
        spans = spans.join(days, "hour", "left").with_columns(
            first=pl.coalesce("start", "first"), last=pl.coalesce(pl.col("end") - 1, "last")
        )
    return spans.select(rule.CHANGES.names()).cast(rule.CHANGES)


def _settings_changes(snapshot: Snapshot, table: Derived, since: int) -> Iterator[tuple[int, str]]:
    for (_, old), (commit, new) in pairwise(snapshot.log("settings").select("commit", "digests").iter_rows()):
        before, after = (json.loads(digests).get(table.name, ":").split(":") for digests in (old, new))
        if commit > since and before[0] and before[0] != after[0]:
            yield commit, "pipeline"
        if commit > since and before[1] != after[1]:
            yield commit, "settings"


def _state_changes(snapshot: Snapshot, table: Derived, since: int) -> pl.DataFrame:
    events, changes = events_of(snapshot), []
    for (commit,), recorded in events.filter(pl.col("commit") > since).group_by("commit"):
        theirs = events.filter(pl.col("sid").is_in(recorded["sid"].implode()))
        before, after = (timeline(theirs.filter(pl.col("commit") <= limit)) for limit in (commit - 1, commit))
        changes += [
            (sid, micros(start), micros(end - TICK), commit, "device_state")
            for sid, start, end in differences(before, after, table.aspect)
        ]
    return pl.DataFrame(changes, rule.CHANGES, orient="row")


def _roster_touches(snapshot: Snapshot, since: int) -> pl.DataFrame:
    now = pl.col("hour").fill_null(ALWAYS.stop)
    before = pl.when(begins("sid")).then(ALWAYS.stop).otherwise(now.shift())
    by_device = snapshot.log("roster").sort("sid", maintain_order=True)
    moves = by_device.select(
        "sid",
        hour=pl.min_horizontal(now, before),
        hour_end=pl.max_horizontal(now, before),
        commit="commit",
        cause="cause",
    )
    return moves.filter(pl.col("commit") > since)
