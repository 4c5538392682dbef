"""The tables of what people have recorded about devices and readings."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.ids import EVENT
from ..model.time import TIME
from ..rules.states import FOREVER
from ..tables.devices import states_of
from .finding import Finding
from .scope import Scope

_STATES = pl.Schema(
    {
        "sid": pl.String,
        "valid_from": TIME,
        "valid_to": TIME,
        "state_id": pl.String,
        "event_id": pl.String,
        "serial": pl.String,
        "firmware": pl.String,
        "lat": pl.Float64,
        "lon": pl.Float64,
        "recorded_ts": TIME,
        "by": pl.String,
        "reason": pl.String,
        "status": pl.String,
    }
)


def device_states(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = [
        state.event
        | state.content
        | {"valid_from": state.valid_from, "valid_to": None if state.valid_to == FOREVER else state.valid_to}
        | {"state_id": state.state_id, "event_id": EVENT.spell(state.event["event"]), "status": state.status}
        for state in states_of(snapshot)
    ]
    return scope.narrow(pl.DataFrame(rows, _STATES), "valid_from", "valid_to")


def reviews(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = snapshot.table("reviews").select("sid", "channel", "start", "end", "verdict", "by", "reason", "recorded_ts")
    return scope.narrow(rows, "start", "end").sort("sid", "channel", "start", "end", maintain_order=True)


TABLES = {"device_states": device_states, "reviews": reviews}


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    yield from ()
