"""What a snapshot knows of devices: their states, who is expected, and who has reported."""

from datetime import timedelta

import polars as pl

from ..ledger import Snapshot
from ..ledger.summaries import Summary
from ..model.time import HOUR, overlap
from ..rules import roster
from ..rules.reviews import in_effect
from ..rules.states import State, ever_named, timeline
from .names import events_of, named_records, reviews_of


def states_of(snapshot: Snapshot) -> list[State]:
    return snapshot.remember("states", lambda: timeline(events_of(snapshot)))


def labelled_states(snapshot: Snapshot) -> list[State]:
    """For people: a new name or attribute starts a state here too."""
    return snapshot.remember("labelled states", lambda: timeline(events_of(snapshot), with_labels=True))


def clock_offsets(snapshot: Snapshot) -> list[tuple[str, timedelta]]:
    """Every offset that a device ever had, since a reading may have been published under any of them."""
    return snapshot.remember("offsets", lambda: ever_named(snapshot.table("events"), "clock_offset"))


def slowest_cadence(snapshot: Snapshot) -> timedelta:
    named = snapshot.remember("cadences", lambda: ever_named(snapshot.table("events"), "cadence"))
    return max([snapshot.settings.cadence, *(cadence for _, cadence in named)])


def channels_on_record(snapshot: Snapshot) -> dict[str, str]:
    """What has been recorded of each channel, in words. An expiry alone goes to all channels, and doesn't count."""
    probes = (probe for state in states_of(snapshot) for probe in state.content.get("probes", {}).items())
    named = {
        "reviews": set(in_effect(reviews_of(snapshot))["channel"].drop_nulls()),
        "device states": {name for name, facts in probes if facts.keys() - {"calibration_expires"}},
        **{
            table: set(named_records(snapshot, table).filter(pl.col("voided_ts").is_null())["channel"])
            for table in ("corrections", "visits")
        },
    }
    return {name: " and ".join(what for what in named if name in named[what]) for name in set().union(*named.values())}


def expected(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The spans, within these hours, in which each device is expected."""
    return roster.expected(snapshot.table("roster"), states_of(snapshot), overlap(hours, snapshot.settings.hours))


def present(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The spans, within these hours, in which each device counts as present."""
    spans = PRESENCE(snapshot, range(hours.start - roster.hours_of_cover(slowest_cadence(snapshot)), hours.stop))
    return roster.clip(spans.drop("newest"), hours)


def _presence(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    states = states_of(snapshot) if slowest_cadence(snapshot) > HOUR else []
    return roster.covered(snapshot.table("readings", hours), states, snapshot.settings)


def _slow_cadences(snapshot: Snapshot) -> object:
    """Only where a value counts beyond its window do the settings and the states come into it."""
    if slowest_cadence(snapshot) <= HOUR:
        return None
    settings, paced = snapshot.settings, {state.sid for state in states_of(snapshot) if "cadence" in state.content}
    own = [(s.sid, s.valid_from, s.content.get("cadence")) for s in states_of(snapshot) if s.sid in paced]
    return settings.cadence, settings.stamp, settings.snap, own


PRESENCE = Summary("presence", ("readings",), _presence, _slow_cadences)
