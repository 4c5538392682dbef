"""Device states: what stood at each place, and when, as the recorded events have it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import polars as pl

from ..model.time import ALWAYS, TICK, micros, time_of

FOREVER = time_of(ALWAYS.stop)
_STATUS = {"retire": "retired", "suspend": "suspended", "resume": "active"}
_STARTS_SERIES = ("serial", "lat", "lon", "height")
_LABELS = ("name", "attributes")


@dataclass(frozen=True)
class State:
    """One interval of a device's history, in device time.

    `content` has `serial`, `firmware`, `lat`, `lon`, `height`, `clock_offset` and `cadence` (in microseconds) and
    `ref_cond`, as far as they are known, and under `probes` what is known for single channels, such as `calibration`.
    """

    sid: str
    valid_from: datetime
    valid_to: datetime
    content: dict[str, Any]
    status: str
    event: dict[str, Any]
    # How many times the series has started anew: for the device under "", and for each probe.
    breaks: dict[str, int] = field(default_factory=dict)
    # `name` and `attributes`. They can change no number, so they are no part of `content` or `state_id`.
    labels: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def state_id(self) -> str | None:
        text = json.dumps(self.content, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16] if self.content else None

    def probe(self, channel: str) -> dict[str, Any]:
        return dict(self.content.get("probes", {}).get(channel, {}))

    def series(self, *channels: str) -> int:
        """A number that rises whenever the device, or the probe of one of these channels, starts a new series."""
        return sum(self.breaks.get(name, 0) for name in ("", *channels))

    @property
    def placement(self) -> dict[str, Any]:
        """All that a series is bound to: the serial number, position and height of the device and of each probe."""
        parts = {"": self.content, **self.content.get("probes", {})}
        return {f"{name}.{key}": part[key] for name, part in parts.items() for key in _STARTS_SERIES if key in part}


def standing(events: pl.DataFrame) -> pl.DataFrame:
    """The events that are neither voided nor void another."""
    return events.filter(pl.col("action") != "void", ~pl.col("event").is_in(events["voids"].drop_nulls().implode()))


def timeline(events: pl.DataFrame, *, with_labels: bool = False) -> list[State]:
    """Every device's states, by sid and time. Events at one instant make one state.

    An event that only gives a name or attributes counts only `with_labels`, so nothing that is computed can see it.
    """
    ordered = standing(events).sort("sid", "at", "event").iter_rows(named=True)
    counted = (event for event in ordered if with_labels or not _only_labels(event))
    return [
        state
        for sid, its_events in groupby(counted, key=lambda event: event["sid"])
        for state in _history(sid, list(its_events))
    ]


def _only_labels(event: dict[str, Any]) -> bool:
    named = json.loads(event["fields"] or "{}")
    return event["action"] == "set" and bool(named) and named.keys() <= set(_LABELS)


def _relabelled(labels: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    attributes = labels.get("attributes", {}) | named.get("attributes", {})
    kept = {key: text for key, text in attributes.items() if text}
    return {"name": named.get("name", labels.get("name")), "attributes": kept}


def _history(sid: str, events: list[dict[str, Any]]) -> Iterator[State]:
    content: dict[str, Any] = {}
    status, breaks, labels = "active", dict[str, int](), dict[str, Any]()
    instants = [list(together) for _, together in groupby(events, key=lambda event: event["at"])]
    for together, following in pairwise([*instants, [{"at": FOREVER}]]):
        # What is said of one instant is merged first, so a calibration stays with a serial number given after it.
        named: dict[str, Any] = {}
        for event in together:
            said = json.loads(event["fields"] or "{}")
            named = apply(named, {key: value for key, value in said.items() if key not in _LABELS})
            status, labels = _STATUS.get(event["action"], status), _relabelled(labels, said)
        before, content = content, apply(content, named)
        parts = {"": (before, content)}
        parts |= {
            name: (before.get("probes", {}).get(name, {}), now) for name, now in content.get("probes", {}).items()
        }
        breaks = breaks | {
            name: breaks.get(name, 0) + 1
            for name, (old, new) in parts.items()
            if any(old.get(key) != new.get(key) for key in _STARTS_SERIES)
        }
        yield State(sid, together[0]["at"], following[0]["at"], content, status, together[-1], breaks, labels)


def apply(content: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """A state's content after an event, which inherits what it doesn't name, but not from a replaced instrument."""
    content = dict(content)
    probes = {channel: dict(probe) for channel, probe in content.pop("probes", {}).items()}
    if _replaces(content, named):
        content.pop("clock_offset", None)
        # A probe with a serial number of its own is another instrument, and keeps its calibration.
        probes = {name: probe if "serial" in probe else _uncalibrated(probe) for name, probe in probes.items()}
    for channel, change in named.get("probes", {}).items():
        probe = probes.get(channel, {})
        probe = _uncalibrated(probe) if _replaces(probe, change) else probe
        if "calibration" in change:
            probe.pop("calibration_expires", None)
        probes[channel] = _updated(probe, change)
    probes = {channel: probe for channel, probe in probes.items() if probe}
    own = _updated(content, {key: value for key, value in named.items() if key != "probes"})
    return own | ({"probes": probes} if probes else {})


def _updated(old: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    conditions = old.get("ref_cond", {}) | named.get("ref_cond", {})
    return old | named | ({"ref_cond": conditions} if conditions else {})


def dropped(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """In words, what a state has lost of the one before it."""
    lost = [
        f"the calibration of {name}"
        for name, probe in before.get("probes", {}).items()
        if "calibration" in probe and "calibration" not in after.get("probes", {}).get(name, {})
    ]
    return [*lost, "the clock offset"] if before.get("clock_offset") and "clock_offset" not in after else lost


def _replaces(old: dict[str, Any], named: dict[str, Any]) -> bool:
    return "serial" in old and named.get("serial", old["serial"]) != old["serial"]


def _uncalibrated(probe: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in probe.items() if not key.startswith(("calibration", "transfer"))}


def ever_named(events: pl.DataFrame, name: str) -> list[tuple[str, timedelta]]:
    """Each clock offset or cadence that a device was ever given, in voided events too."""
    named = ((sid, json.loads(fields or "{}").get(name)) for sid, fields in events.select("sid", "fields").iter_rows())
    return sorted({(sid, value * TICK) for sid, value in named if value})


def differences(
    before: Sequence[State], after: Sequence[State], aspect: Callable[[State], object]
) -> Iterator[tuple[str, datetime, datetime]]:
    """The device and span wherever two timelines disagree about an aspect. No state has the aspect `None`."""
    sides: dict[str, tuple[list[State], list[State]]] = {}
    for side, states in enumerate((before, after)):
        for state in states:
            sides.setdefault(state.sid, ([], []))[side].append(state)
    for sid, both in sides.items():
        edges = sorted({FOREVER, *(state.valid_from for states in both for state in states)})
        for start, end in pairwise(edges):
            old, new = (
                next((aspect(s) for s in states if s.valid_from <= start < s.valid_to), None) for states in both
            )
            if old != new:
                yield sid, start, end


def attach(rows: pl.DataFrame, states: Sequence[State], position: pl.Expr) -> pl.DataFrame:
    """The rows, in their order, with `_state`: the index of the state that holds at each position, if any."""
    if not states:
        return rows.with_columns(_state=pl.lit(None, pl.UInt32))
    starts = pl.DataFrame({"sid": [s.sid for s in states], "_at": [micros(s.valid_from) for s in states]})
    keys = rows.select("sid", _at=position).with_row_index("_row").sort("_at")
    found = keys.join_asof(starts.with_row_index("_state").sort("_at"), on="_at", by="sid", check_sortedness=False)
    return rows.with_columns(found.sort("_row")["_state"])


def of_state(
    states: Sequence[State], value: Callable[[State], Any], dtype: pl.DataType, default: Any = None
) -> pl.Expr:
    """A fact of each attached row's state, or the default where it has none."""
    values = pl.Series([value(state) for state in states], dtype=dtype)
    if values.null_count() == len(values):
        return pl.lit(default, dtype)
    found = pl.lit(values).gather(pl.col("_state"))
    return found if default is None else found.fill_null(default)


def of_content(states: Sequence[State], value: Callable[[dict[str, Any]], Any], dtype: pl.DataType) -> pl.Expr:
    return of_state(states, lambda state: value(state.content), dtype)


def cadence_of(states: Sequence[State], default: timedelta) -> pl.Expr:
    """Each attached row's cadence, in microseconds."""
    return of_state(states, lambda state: state.content.get("cadence"), pl.Int64(), default // TICK)


def series_of(states: Sequence[State], *channels: str) -> pl.Expr:
    """A number that differs between two attached rows of a device if a new series began between them."""
    return of_state(states, lambda state: state.series(*channels) or None, pl.Int32(), 0)
