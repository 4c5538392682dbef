"""From a derived or corrected channel's readings to those that they were computed from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..checks import Series
from ..checks.neighbours import Neighbours
from ..formats.cell_text import with_iso_times
from ..ledger import Snapshot
from ..model.time import HOUR, TICK, time_of
from ..settings.computed import Loan
from ..tables import objects
from . import devices
from .scope import Scope

Trace = dict[str, Any]
# Traces some refined rows of the scope's one device and channel to their files and states.
Tracer = Callable[[Snapshot, pl.DataFrame, Scope], Trace]


def origin(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope, tracer: Tracer) -> Trace:
    """`computed_from` for a computed channel's rows: how, by whom, why, and each input traced in turn. Else nothing."""
    (sid,), (name,) = scope.sids, scope.channels
    channel = snapshot.settings.channels[name]
    if channel.is_read or rows.is_empty():
        return {}
    hours = rows.select(snapshot.settings.hour().unique()).to_series().to_list()
    own = _refined(snapshot, hours, sid).join(rows.select("ts_device"), "ts_device", "semi", maintain_order="left")
    inputs = [(each, sid, each, own) for each in channel.own_inputs]
    inputs += [
        (alias, loan.sid, loan.channel, _nearest_rows(snapshot, own, hours, loan))
        for alias, loan in (channel.derive.borrow.items() if channel.derive else ())
    ]
    how: Trace = {"corrects": channel.corrects}
    if channel.derive:
        how = channel.derive.model_dump(include={"expression", "by", "reason"})
    how["corrections"] = [
        each.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for each in channel.corrections
        if own.select(each.covers.any()).item()
    ]
    how["inputs"] = [
        {"name": alias, "sid": of, "channel": source}
        | _traced(snapshot, theirs, replace(scope, sids=(of,), channels=(source,)), tracer)
        for alias, of, source, theirs in inputs
    ]
    return {"computed_from": how}


def _traced(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope, tracer: Tracer) -> Trace:
    if rows.is_empty():
        return {"n_readings": 0}
    reviews = devices.reviews(snapshot, replace(scope, start=rows["ts"][0], end=rows["ts"][-1] + TICK))
    found = tracer(snapshot, rows, scope) | {"reviews": with_iso_times(reviews).to_dicts()}
    return found | origin(snapshot, rows, scope, tracer)


def _refined(snapshot: Snapshot, hours: objects.Hours, sid: str) -> pl.DataFrame:
    return objects.read(snapshot, "refined", hours, [sid]).sort("ts", "ts_device")


def _nearest_rows(snapshot: Snapshot, own: pl.DataFrame, hours: list[int], loan: Loan) -> pl.DataFrame:
    """The lender's rows that are nearest, as far as the closed windows can tell."""
    margin, settings = loan.tolerance // HOUR + 1, snapshot.settings
    rows = _refined(snapshot, range(min(hours) - margin, max(hours) + margin + 1), loan.sid)
    ticks = rows.with_columns(_device=0, _tick=pl.col("ts").cast(pl.Int64))
    per_second = settings.ticks_per_second
    series = Series(ticks, loan.channel, settings.channels, per_second, lambda fact, dtype: pl.lit(None, dtype))
    wanted = own["ts"].cast(pl.Int64).to_numpy()
    until_open = pl.Series([time_of(snapshot.closed.stop)]).cast(settings.time_type).cast(pl.Int64)[0] - wanted
    (at,) = Neighbours(series).nearest(
        np.array([0]), wanted, np.minimum(series.ticks(loan.tolerance // TICK), until_open)
    )
    return rows[np.unique(at[at >= 0])]


def in_words(how: Trace) -> Iterator[str]:
    """How a channel was computed, by whom and why."""
    signed = "".join(f"{lead}{how[key]}" for lead, key in ((", by ", "by"), (": ", "reason")) if how.get(key))
    yield f"{how['expression']}{signed}" if "expression" in how else f"a corrected copy of {how['corrects']}"
    for each in how["corrections"]:
        what = next(
            f"{key.replace('_', ' ')} {each[key]}" for key in ("offset", "drift", "remove_spikes") if key in each
        )
        when = "".join(f" {key} {each[key]}" for key in ("from", "to") if key in each)
        yield f"{what}{when}, by {each['by']}: {each['reason']}"
