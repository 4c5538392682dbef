"""What happened to devices beside their readings: gaps, amended hours, reviews and changes of state."""

from itertools import pairwise
from typing import Any

import polars as pl

from ...ledger import Snapshot
from ...model.flags import REVIEW_WORDS
from ...model.time import TIME, hour_start
from ...query.catalog import query
from ...query.scope import Scope
from ...rules.coverage import merged
from ...rules.states import State
from ...tables import objects
from ...tables.devices import states_of
from ...tables.names import reviews_of
from ...tables.raw import AMENDED

_TEXT = pl.String()
_EVENTS = pl.Schema({"sid": _TEXT, "channel": _TEXT, "kind": _TEXT, "start": TIME, "end": TIME, "label": _TEXT})
ENDED = "no data"
_GAPS = {"ended": ENDED, "ongoing": "no data, and still silent", "awaiting": "awaiting a delivery"}
_PARTS = {"lat": "position", "lon": "position", "ref_cond": "reference conditions", "clock_offset": "clock offset"}


def events(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """`sid`, `channel` (empty for all), `kind`, `start`, `end` and `label`. A change of state ends as it starts."""
    gaps = query(snapshot, "gaps", scope).filter(pl.col("status") != "filled")
    verdict = pl.col("verdict").replace_strict(REVIEW_WORDS, return_dtype=pl.String)
    parts = [
        gaps.with_columns(kind=pl.lit("gap"), label=pl.col("status").replace_strict(_GAPS)),
        _spans(_amended(snapshot, scope)).with_columns(kind=pl.lit("amended")),
        _spans(_held(snapshot, scope)).with_columns(kind=pl.lit("held")),
        scope.narrow(reviews_of(snapshot), "start", "end").with_columns(
            kind=pl.lit("review"), label=pl.format("{} by {}: {}", verdict, "by", "reason")
        ),
        _state_changes(snapshot, scope),
    ]
    return pl.concat([pl.DataFrame(schema=_EVENTS), *parts], how="diagonal_relaxed").select(_EVENTS.names())


def _amended(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    return scope.narrow(AMENDED(snapshot, scope.hours), None).rename({"cause": "label"})


def _held(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    pending = snapshot.table("amendments", scope.hours).filter(pl.col("status") == "pending")
    rows = objects.read(snapshot, "held", set(pending["hour"]), scope.sids or None, ["_delivery"])
    rows = rows.select("sid", hour="_hour", delivery="_delivery").join(pending, ["hour", "delivery"], "semi")
    return rows.select("sid", start="hour", end=pl.col("hour") + 1, label=pl.lit("waits for a decision")).unique()


def _spans(hours: pl.DataFrame) -> pl.DataFrame:
    """Spans of hours that meet, and have one label, make one row."""
    return merged(hours, ["sid", "label"]).with_columns(hour_start(pl.col("start", "end")))


def _state_changes(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    states: list[Any] = [None, *states_of(snapshot)]
    rows = [
        (now.sid, None, "state", now.valid_from, now.valid_from, f"{what_changed(before, now)}: {now.event['reason']}")
        for before, now in pairwise(states)
    ]
    return scope.narrow(pl.DataFrame(rows, _EVENTS, orient="row"), "start")


def what_changed(before: State | None, now: State) -> str:
    """The parts in which a state differs from the one listed before it, by name only: values may be private."""
    is_first = before is None or before.sid != now.sid
    old, new = {} if before is None or is_first else _parts(before), _parts(now)
    names = [name for name in new | old if old.get(name) != new.get(name)]
    if now.status != ("active" if before is None or is_first else before.status):
        names.insert(0, "resumed" if now.status == "active" else now.status)
    return ", ".join(names) or "recorded"


def _parts(state: State) -> dict[str, list[Any]]:
    named = [("", key, value) for key, value in state.content.items() if key != "probes"]
    for channel, probe in state.content.get("probes", {}).items():
        named += [(f"{channel} ", key, value) for key, value in probe.items()]
    parts: dict[str, list[Any]] = {}
    for owner, key, value in sorted(named, key=lambda each: each[:2]):
        parts.setdefault(owner + _PARTS.get(key, key.split("_")[0]), []).append(value)
    return parts
