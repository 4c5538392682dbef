"""From a computed channel's readings to those that they were computed from, and to what people said of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ...formats.cell_text import with_iso_times
from ...ledger import Snapshot
from ...model.ids import CORRECTION, VISIT
from ...model.time import HOUR, TICK, time_of
from ...model.wording import counted
from ...rules import ratings
from ...rules.loans import lending_rows
from ...rules.states import attach, series_of
from ...settings.computed import Loan
from ...settings.dependencies import probes_of
from ...settings.rating import Rating
from ...tables import loans, objects
from ...tables.corrections import corrections_of, ramps_of, visits_of
from ...tables.devices import states_of
from .. import corrections, devices
from ..scope import Scope
from . import signatures

Trace = dict[str, Any]
# Traces some refined rows of the scope's one device and channel to their files and states.
Tracer = Callable[[Snapshot, pl.DataFrame, Scope], Trace]
_AS_WRITTEN: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_defaults": True}


def origin(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope, tracer: Tracer) -> Trace:
    """`computed_from` for a computed channel's rows: how, by whom, why, and each input traced in turn. Else nothing."""
    (sid,), (name,) = scope.sids, scope.channels
    channel = snapshot.settings.channels[name]
    if channel.is_read or rows.is_empty():
        return {}
    hours = rows.select(snapshot.settings.hour().unique()).to_series().to_list()
    own = _refined(snapshot, hours, sid).join(rows.select("ts_device"), "ts_device", "semi", maintain_order="left")
    # What was recorded after these hours were last computed has not shaped them yet.
    seen = snapshot.as_of(snapshot.table("derivations", hours).filter(table="refined").select(pl.max("inputs")).item())
    how: Trace = {"corrects": channel.corrects}
    if channel.derive:
        how = {"expression": channel.derive.expression} | signatures.credit(snapshot, name, channel.derive)
    elif channel.rating:
        how = {"rating": _rating(snapshot, channel.rating, own, name)}
    how["corrections"] = [
        _written(snapshot, name, each) for each in channel.corrections if own.select(each.covers.any()).item()
    ]
    if channel.corrects in seen.settings.channels:
        how |= _records(seen, own, replace(scope, channels=(str(channel.corrects),), start=None, end=None))
    how["inputs"] = [
        {"name": each, "sid": sid, "channel": each} | _traced(snapshot, own, replace(scope, channels=(each,)), tracer)
        for each in channel.own_inputs
    ]
    how["inputs"] += [
        {"name": alias, "sid": loan.sid, "channel": loan.channel, "interpolated": loan.interpolate}
        | _lent(seen if loan.dataset else snapshot, own, loan, scope, tracer)
        for alias, loan in channel.loans.items()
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


def _lent(snapshot: Snapshot, own: pl.DataFrame, loan: Loan, scope: Scope, tracer: Tracer) -> Trace:
    """The trace of the lender's readings, as far as the closed windows can tell which they were."""
    lender = loans.lender_of(snapshot, loan.dataset) if loan.dataset else snapshot
    if lender is None or loan.channel not in lender.settings.channels:
        return {"dataset": loan.dataset, "as_of": None, "n_readings": 0}
    margin, hours = loan.tolerance // HOUR + 1, own["_hour"]
    rows = _refined(lender, range(hours[0] - margin, hours[-1] + margin + 1), loan.sid)
    lending = lending_rows(rows, own["ts"], loan)
    if not loan.dataset and not loan.interpolate:
        # A reading in an open window may have been nearer.
        until_open = (own["ts"].dt.cast_time_unit("us") - time_of(snapshot.closed.stop)).abs()
        lending = lending.filter((rows["ts"].gather(lending["before"]) - own["ts"]).abs() <= until_open)
    rows = rows[pl.concat(lending).drop_nulls().unique().sort()]
    trace = _traced(lender, rows, replace(scope, sids=(loan.sid,), channels=(loan.channel,)), tracer)
    return {"dataset": loan.dataset, "as_of": lender.number} | _placeless(trace) if loan.dataset else trace


def _placeless(part: Any) -> Any:
    """Another dataset's positions are masked by its own labels, so they are left to its own `explain`."""
    if isinstance(part, dict):
        return {key: None if key in ("lat", "lon") else _placeless(value) for key, value in part.items()}
    return [_placeless(item) for item in part] if isinstance(part, list) else part


def _records(snapshot: Snapshot, own: pl.DataFrame, scope: Scope) -> Trace:
    """The recorded corrections and the visits that bear on these rows, as their tables have them."""
    settings, states, (sid,), (source,) = snapshot.settings, states_of(snapshot), scope.sids, scope.channels
    own = attach(own, states, settings.device_position("ts_device")).with_columns(
        pl.col("ts").dt.cast_time_unit("us"), _series=series_of(states, *probes_of(settings.channels, source))
    )
    first, last = own["ts"][0], own["ts"][-1]
    recorded = corrections_of(snapshot, source, first, last)
    covering = [CORRECTION.spell(number) for number, each in recorded.items() if own.select(each.covers.any()).item()]
    visited = [
        number
        for ramp in ramps_of(snapshot)
        if (ramp.sid, ramp.channel) == (sid, source)
        and own.filter(pl.col("ts").is_between(ramp.start, ramp.stop, closed="left"), _series=ramp.series).height
        for number in ramp.visits
    ]
    visited += [
        visit.number for visit in visits_of(snapshot) if visit.until and visit.at <= last and visit.until > first
    ]
    tables = {
        "recorded_corrections": corrections.corrections(snapshot, scope).filter(
            pl.col("correction_id").is_in(covering)
        ),
        "visits": corrections.visits(snapshot, scope).filter(pl.col("visit_id").is_in([*map(VISIT.spell, visited)])),
    }
    return {name: with_iso_times(scope.mask(rows, corrections.ROLES)).to_dicts() for name, rows in tables.items()}


def _rating(snapshot: Snapshot, rating: Rating, own: pl.DataFrame, name: str) -> Trace:
    """The curves and shifts that these rows were read off, and how many of them got no value, by the cause."""
    own = own.drop_nulls(rating.of).with_columns(_curve=ratings.curve_numbers(rating))
    curves = []
    for (number,), part in own.drop_nulls("_curve").partition_by("_curve", as_dict=True).items():
        curve = rating.curves[number]
        used = [each for n in ratings.shifts_begun(part, curve).unique() for each in ratings.shifts_around(curve, n)]
        shifts = [_written(snapshot, name, shift) for shift in curve.shifts if shift in used]
        curves.append(_written(snapshot, name, curve) | {"shifts": shifts})
    unrated = own["_curve"].null_count()
    return {"of": rating.of, "curves": curves, "n_unrated": unrated, "n_beyond": own[name].null_count() - unrated}


def _written(snapshot: Snapshot, name: str, entry: signatures.Entry) -> Trace:
    return entry.model_dump(**_AS_WRITTEN) | signatures.credit(snapshot, name, entry)


def in_words(how: Trace) -> Iterator[str]:
    """How a channel was computed, by whom and why."""
    if "rating" in how:
        yield from _rating_in_words(how["rating"])
    else:
        yield f"{how['expression']}{_signed(how)}" if "expression" in how else f"a corrected copy of {how['corrects']}"
    for each in how["corrections"]:
        what = next(
            f"{key.replace('_', ' ')} {each[key]}" for key in ("offset", "drift", "remove_spikes") if key in each
        )
        yield f"{what}{_when(each)}{_signed(each)}"
    for row in how.get("recorded_corrections", ()):
        ends = row["drift_from"], row["drift_to"]
        what = f"offset {_number(row['offset'])}" if ends[0] is None else f"drift {','.join(map(_number, ends))}"
        yield f"{row['correction_id']}: {what} from {row['start']} to {row['end']}{_signed(row)}"
    for row in how.get("visits", ()):
        facts = [f"{key} {_number(row[key])}" for key in ("reference", "found", "error")]
        facts[1] += f" (the reading of {row['found_ts']})" if row["found_ts"] else ""
        facts += ["reset"] * row["reset"] + [f"rejected until {row['until']}"] * bool(row["until"])
        yield f"{row['visit_id']}: visit at {row['at']}, {', '.join(facts)}{_signed(row)}"


def _rating_in_words(rating: Trace) -> Iterator[str]:
    yield f"a rating of {rating['of']}"
    for curve in rating["curves"]:
        span = " to ".join(_number(point[0]) for point in (curve["points"][0], curve["points"][-1]))
        offset = f", offset {_number(curve['offset'])}" if "offset" in curve else ""
        yield f"{curve['scale']} curve{_when(curve)}, for {span}{offset}{_signed(curve)}"
        for shift in curve["shifts"]:
            amounts = ", ".join(f"{amount:+.10g} at {_number(given)}" for given, amount in shift["points"])
            yield f"{'prorated ' * shift.get('prorate', False)}shift{_when(shift)}: {amounts}{_signed(shift)}"
    for key, where in (("n_beyond", "beyond the curve's points"), ("n_unrated", "at a time without a curve")):
        yield from [f"no value for {counted(rating[key], 'reading')} {where}"] if rating[key] else []


def _number(value: float | None) -> str:
    return "empty" if value is None else f"{value:.10g}"


def _when(part: Trace) -> str:
    return "".join(f" {key} {part[key]}" for key in ("from", "to") if key in part)


def _signed(part: Trace) -> str:
    if "is_change" in part:
        return signatures.in_words(part)
    return "".join(f"{lead}{part[key]}" for lead, key in ((", by ", "by"), (": ", "reason")) if part.get(key))
