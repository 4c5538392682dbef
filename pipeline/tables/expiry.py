"""How far retention has gone, and how far it may go. A zone's *horizon* is the first hour that it keeps."""

from datetime import datetime

from ..ledger import Snapshot, marks
from ..model.time import ALWAYS, hour_of
from ..rules.periods import periods
from ..store.base import ZONES
from . import staleness
from .catalog import wanted, zone_of


def frozen_before(snapshot: Snapshot) -> int:
    """The first window whose readings may still change: before it, a published number could not follow them."""
    reached = snapshot.mark(marks.EXPIRED)
    limits = [reached.get("lake_raw", ALWAYS.start)]
    for table in wanted(snapshot.settings) if reached else ():
        first = staleness.expired_before(snapshot, table)
        if first is not None and first > reached.get(table.zone, ALWAYS.start):
            starts = periods(snapshot.settings, table.grain, range(first, first + 26))["hour"]
            limits.append(starts.filter(starts >= first)[0])
    return max(limits)


def due_horizons(snapshot: Snapshot, now: datetime) -> dict[str, int]:
    """The horizons that the settings ask for now: whole days, and none that something yet to be computed needs."""
    due, reached = {}, snapshot.mark(marks.EXPIRED)
    for zone in ZONES:
        span = getattr(snapshot.settings.retention, zone)
        if span is not None and snapshot.closed:
            horizon = min(hour_of(now - span), _needed_from(snapshot, zone, now)) // 24 * 24
            if horizon > reached.get(zone, ALWAYS.start):
                due[zone] = horizon
    return reached | due


def _needed_from(snapshot: Snapshot, zone: str, now: datetime) -> int:
    settings = snapshot.settings
    if (snapshot.table("retries")["due"] <= now).any() or snapshot.mark(marks.INGESTING):
        # Deliveries wait to be read, and may bring rows of any time.
        return ALWAYS.start
    needed, stop = [ALWAYS.stop], snapshot.closed.stop
    stale = snapshot.remember("all stale", lambda: staleness.all_stale(snapshot))
    for table in wanted(settings):
        if zone in (zone_of(table.source), table.zone):
            open_ones = periods(settings, table.grain, range(stop, min(stop + 1, settings.hours.stop)))
            for first in (*stale[table.name]["hour"].head(1), *open_ones["hour"]):
                spans = staleness.input_hours(snapshot, table, range(first, first + 1))
                needed.append(min(first, spans[0].start) if zone == zone_of(table.source) else first)
    return min(needed)


EXPIRED_REASON = "the window has expired: its aggregates can't be recomputed"
