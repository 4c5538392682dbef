"""What the sensor read at each visit that doesn't say so itself.

That reading goes on record, since the correction that follows from it reaches further than any check does, and may
outlast the reading. It is looked up again whenever something changes between it and the visit.
"""

from datetime import datetime
from typing import Any

import polars as pl

from ..features.pooling import slice_hours
from ..ledger import Change, Snapshot, marks
from ..model.flags import Flag
from ..model.time import ALWAYS, HOUR, TICK, hour_of
from ..rules.states import series_of
from ..rules.visits import Visit, earliest_readings
from ..settings.dependencies import in_computing_order, probes_of
from ..tables import staleness
from ..tables.catalog import DERIVED
from ..tables.corrections import STANDS, visits_of
from ..tables.devices import clock_offsets, states_of
from .refined import valued

_LONGEST_STEP = 32 * 24


def look_up(snapshot: Snapshot, change: Change) -> None:
    """Adds to the change each reading that is new or differs, given what the change holds already."""
    untold = set(snapshot.preview(change).table("visits").filter(STANDS, pl.col("found").is_null())["visit"])
    if not untold:
        return
    channels = {visit.channel for visit in visits_of(snapshot.preview(change)) if visit.number in untold}
    is_news = False
    # One channel's visits may shape what another's find.
    for channel in (name for name in in_computing_order(snapshot.settings.channels) if name in channels):
        now = snapshot.preview(change)
        known = {row["visit"]: row for row in now.table("visit_readings").drop("commit").iter_rows(named=True)}
        since = snapshot.mark(marks.LOOKED_UP) or snapshot.number
        touched = staleness.touches(now, DERIVED["refined"], since)
        is_news |= touched.height > 0
        kept_from = staleness.expired_before(now, DERIVED["refined"]) or ALWAYS.start
        visits, rows = [visit for visit in visits_of(now) if visit.channel == channel], []
        for visit, floor in zip(visits, earliest_readings(visits), strict=True):
            old = known.get(visit.number)
            if visit.number in untold and _may_differ(visit, floor, old, touched, kept_from):
                found = _last_reading(now, visit, floor, kept_from)
                rows += [new] if (new := {"visit": visit.number, "floor": floor, **found}) != old else []
        change.add("visit_readings", rows)
    if is_news or change:
        change.mark(marks.LOOKED_UP, snapshot.number + 1)


def _may_differ(
    visit: Visit, floor: datetime, old: dict[str, Any] | None, touched: pl.DataFrame, kept_from: int
) -> bool:
    if old is None:
        return True
    if old["ts"] and floor <= old["ts"] and hour_of(old["ts"]) < kept_from:
        return False
    theirs = (pl.col("sid") == visit.sid).fill_null(True)
    between = (pl.col("hour") <= hour_of(visit.at)) & (pl.col("hour_end") > hour_of((old["ts"] or floor) - TICK))
    return old["floor"] != floor or touched.filter(theirs, between).height > 0


def _last_reading(snapshot: Snapshot, visit: Visit, floor: datetime, kept_from: int) -> dict[str, Any]:
    """`ts` and `value` of the last one up to the visit that nobody has rejected. The search widens as it goes back."""
    settings, stop, step = snapshot.settings, hour_of(visit.at) + 1, 2
    margin = max((abs(offset) // HOUR for _, offset in clock_offsets(snapshot)), default=0) + 2
    began = snapshot.table("roster").filter(sid=visit.sid)["hour"].drop_nulls()
    first = max(hour_of(floor) - 1, kept_from, began[0] - margin if len(began) else stop)
    probes, longest = (
        probes_of(settings.channels, visit.channel),
        min(_LONGEST_STEP, slice_hours(settings.cadence, 24 * HOUR)),
    )
    sids = {visit.sid, *(loan.sid for each in settings.channels.values() for loan in each.loans.values())}
    while stop > first:
        hours = range(max(first, stop - min(step, longest)), stop)
        if batch := valued(snapshot, hours, sids):
            found = batch.rows.filter(
                pl.col("sid") == visit.sid,
                settings.hour().is_between(hours.start, hours.stop, closed="left"),
                pl.col("ts").dt.cast_time_unit("us").is_between(floor, visit.at),
                series_of(states_of(snapshot), *probes) == visit.tenure.series,
                pl.col(visit.channel).is_not_null(),
                *(batch.reviewed(batch.series(probe)) != Flag.FAIL.value for probe in probes),
            )
            if found.height:
                return found.select(pl.col("ts").dt.cast_time_unit("us"), value=visit.channel).row(-1, named=True)
        stop, step = hours.start, 4 * step
    return {"ts": None, "value": None}
