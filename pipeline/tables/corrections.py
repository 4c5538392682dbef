"""What a snapshot knows of corrections and field visits. Each names the channel that is corrected, not its copy."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..model.flags import Flag
from ..model.ids import VISIT
from ..model.time import TICK, iso, micros
from ..rules.staleness import CHANGES
from ..rules.states import State
from ..rules.visits import Ramp, Visit, ramps, tenure_at
from ..settings.computed import Correction
from ..settings.dependencies import probes_of
from .devices import slowest_cadence, states_of
from .names import named_records, reviews_of

_FACTS = ("sid", "channel", "at", "reference", "found", "found_ts", "reset", "until")
STANDS = pl.col("voided_ts").is_null()


def corrections_of(snapshot: Snapshot, channel: str, first: datetime, last: datetime) -> dict[int, Correction]:
    """By number, the recorded corrections of a channel that bear on these times, as the settings would give them."""
    rows = named_records(snapshot, "corrections").filter(
        STANDS, pl.col("start") <= last, pl.col("end") > first, channel=channel
    )
    return {
        row["correction"]: Correction.model_construct(
            **{name: row[name] for name in ("start", "end", "offset", "by", "reason")},
            sid=(row["sid"],),
            drift=None if row["drift_to"] is None else (row["drift_from"], row["drift_to"]),
        )
        for row in rows.sort("correction").iter_rows(named=True)
    }


def visits_of(snapshot: Snapshot) -> list[Visit]:
    """The visits that stand, to channels that exist, by device, channel and time."""

    def compute() -> Iterator[Visit]:
        channels, states = snapshot.settings.channels, dict[str, list[State]]()
        for state in states_of(snapshot):
            states.setdefault(state.sid, []).append(state)
        rows = named_records(snapshot, "visits").filter(STANDS, pl.col("channel").is_in(list(channels)))
        rows = rows.join(snapshot.table("visit_readings").select("visit", "value", found_ts="ts"), "visit", "left")
        rows = rows.with_columns(found=pl.coalesce("found", "value")).sort("sid", "channel", "at", "visit")
        for row in rows.iter_rows(named=True):
            yield Visit(
                **{name: row[name] for name in _FACTS},
                number=row["visit"],
                tenure=tenure_at(states.get(row["sid"], []), probes_of(channels, row["channel"]), row["at"]),
                is_direction=channels[row["channel"]].kind == "direction",
            )

    return snapshot.remember("visits", lambda: list(compute()) if snapshot.was_written("visits") else [])


def ramps_of(snapshot: Snapshot) -> list[Ramp]:
    return snapshot.remember("ramps", lambda: list(ramps(visits_of(snapshot))))


def verdicts_of(snapshot: Snapshot) -> pl.DataFrame:
    """The reviews, and as one more of the corrected copy, each visit's rejection; in the order of recording."""
    reviews = reviews_of(snapshot)
    if not snapshot.was_written("visits"):
        return reviews
    visits = named_records(snapshot, "visits").filter(STANDS).drop_nulls("until")
    rejections = (
        visits.filter(channel=channel.corrects).with_columns(
            channel=pl.lit(name), start="at", end="until", verdict=pl.lit(Flag.FAIL.value, pl.Int64)
        )
        for name, channel in snapshot.settings.channels.items()
        if channel.corrects
    )
    every = pl.concat([reviews, *(each.select(reviews.columns) for each in rejections)])
    return every.sort("commit", maintain_order=True)


def changes(snapshot: Snapshot, since: int) -> pl.DataFrame:
    """Where the commits after `since` changed what corrections and visits do."""
    spans: list[tuple[Any, ...]] = [
        (*row, "correction")
        for row in snapshot.log("corrections", after=since).select("sid", "start", "end", "commit").iter_rows()
    ]
    visits = snapshot.log("visits", after=since)
    spans += [(*row, "visit") for row in visits.drop_nulls("until").select("sid", "at", "until", "commit").iter_rows()]
    # A change of instrument cuts a ramp, and so moves readings before it too.
    causes = dict.fromkeys(snapshot.log("events", after=since)["commit"], "device_state")
    causes |= dict.fromkeys((*visits["commit"], *snapshot.log("visit_readings", after=since)["commit"]), "visit")
    for commit, cause in causes.items() if snapshot.was_written("visits") else ():
        before, after = (set(ramps_of(snapshot.as_of(at))) for at in (commit - 1, commit))
        spans += [
            (ramp.sid, ramp.start, ramp.stop, commit, cause) for ramp in before ^ after if ramp.first or ramp.last
        ]
    early = int(snapshot.settings.stamp == "end")
    rows = [(sid, micros(start) - early, micros(end - TICK), *rest) for sid, start, end, *rest in spans]
    return pl.DataFrame(rows, CHANGES, orient="row")


def doubts(snapshot: Snapshot) -> Iterator[tuple[Visit, str]]:
    """The visits that have no reading to go by, or only an old one. A reset that begins a series needs none."""
    visits, gap = visits_of(snapshot), snapshot.settings.gap_at(slowest_cadence(snapshot))
    for before, visit in zip([None, *visits], visits, strict=False):
        lead = f"{VISIT.spell(visit.number)}, the visit to `{visit.channel}` of {visit.sid} at {iso(visit.at)},"
        remedy = "That mends itself when the readings arrive. If none will, void it and add it again with --found."
        follows = before and (before.sid, before.channel, before.tenure) == (visit.sid, visit.channel, visit.tenure)
        if visit.found is None and (follows or not visit.reset):
            yield visit, f"{lead} has no reading to go by, so its error is unknown. {remedy}"
        elif visit.found_ts and visit.at - visit.found_ts > gap:
            yield visit, f"{lead} goes by an old reading, of {iso(visit.found_ts)}. {remedy}"
