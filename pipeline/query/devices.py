"""The tables of what people have recorded about devices and readings."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..model.errors import nearest
from ..model.ids import EVENT
from ..model.time import TICK, TIME, spell_duration
from ..rules.states import FOREVER
from ..tables.devices import states_of
from ..tables.names import events_of, reviews_of
from .scope import Scope

Content = dict[str, Any]


def _texts(names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names.split(), pl.String())


_IDENTITY = _texts("serial firmware") | {"lat": pl.Float64(), "lon": pl.Float64()}
_SIGNATURE = {"recorded_ts": TIME} | _texts("by reason")
_DETAILS = {"height": pl.Float64()} | _texts("clock_offset cadence calibration calibration_expires transfer ref_cond")
_STATES = _texts("sid") | {"valid_from": TIME, "valid_to": TIME} | _texts("state_id event_id")
_STATES |= _IDENTITY | _SIGNATURE | _texts("status") | _DETAILS | _texts("probes")
_EVENTS = _texts("sid") | {"at": TIME} | _texts("event_id action channel voids voided_by")
_EVENTS |= _IDENTITY | _SIGNATURE | _DETAILS


def device_states(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """Each interval of each device's history. `event_id`, `by` and `reason` are those of its last event."""
    rows = [
        state.event
        | _spelled(state.content)
        | {"valid_from": state.valid_from, "valid_to": None if state.valid_to == FOREVER else state.valid_to}
        | {"state_id": state.state_id, "event_id": EVENT.spell(state.event["event"]), "status": state.status}
        for state in states_of(snapshot)
    ]
    return scope.narrow(pl.DataFrame(rows, _STATES), "valid_from", "valid_to")


def device_events(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """Every event as it was recorded, voided ones too, with only what it named."""
    events, rows = events_of(snapshot).sort("sid", "at", "event"), []
    voided_by = dict(events.select("voids", EVENT.column("event")).drop_nulls().iter_rows())
    for event in events.iter_rows(named=True):
        named = json.loads(event["fields"] or "{}")
        probe = named.get("probes", {}).get(event["channel"], {})
        ids = {"event_id": EVENT.spell(event["event"]), "voided_by": voided_by.get(event["event"])}
        rows.append(event | _spelled(probe | named) | ids | {"voids": event["voids"] and EVENT.spell(event["voids"])})
    return scope.narrow(pl.DataFrame(rows, _EVENTS), "at")


def reviews(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = reviews_of(snapshot).select("sid", "channel", "start", "end", "verdict", "by", "reason", "recorded_ts")
    return scope.narrow(rows, "start", "end").sort("sid", "channel", "start", "end", maintain_order=True)


def unknown_devices(snapshot: Snapshot, sids: Iterable[str]) -> list[str]:
    """A sentence for each sid that has neither a reading nor a state."""
    known = {*snapshot.table("roster")["sid"], *(state.sid for state in states_of(snapshot))}
    return [f"There is no device `{sid}`. {nearest(sid, known)}" for sid in sids if sid not in known]


def _spelled(content: Content) -> Content:
    """A state's content as cells, written the way `device set` takes it."""

    def by_channel(spell: Callable[[Content], str | None]) -> str | None:
        return _pairs({name: spell(probe) for name, probe in sorted(content.get("probes", {}).items())})

    spans: Content = {key: spell_duration(content[key] * TICK) for key in content.keys() & {"clock_offset", "cadence"}}
    return {
        **content,
        **spans,
        "ref_cond": _pairs(content.get("ref_cond", {})),
        "calibration": by_channel(lambda probe: ",".join(map(_number, probe.get("calibration", ())))),
        "calibration_expires": by_channel(lambda probe: probe.get("calibration_expires")),
        "transfer": by_channel(lambda probe: ",".join(":".join(map(_number, p)) for p in probe.get("transfer", ()))),
        "probes": by_channel(_probe),
    }


def _probe(probe: Content) -> str:
    """A probe's position is left to `device_events`, whose `lat` and `lon` can be masked."""
    facts = {key: probe[key] for key in ("serial", "firmware", "height") if key in probe} | probe.get("ref_cond", {})
    return ", ".join(f"{key} {value}" for key, value in facts.items())


def _pairs(texts: dict[str, str | None]) -> str | None:
    return "; ".join(f"{name}={text}" for name, text in texts.items() if text) or None


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
