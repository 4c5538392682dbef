"""Gathering the inputs of the hourly, daily and network aggregates."""

from collections.abc import Collection

import polars as pl

from ..features import counters
from ..features.aggregates import aggregate
from ..features.network import network
from ..features.pooling import pooled, slice_hours
from ..ledger import Snapshot, marks
from ..model.runs import begins
from ..model.time import HOUR_US, TICK, micros
from ..rules import states as rule
from ..rules.calibration import refined_value
from ..rules.fold import in_order
from ..rules.periods import each_hour
from ..rules.usable import used
from ..settings.dependencies import probes_of
from ..tables import devices, objects, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived

_CADENCES = pl.Schema({"sid": pl.String, "since": pl.Int64, "cadence": pl.Int64})


def per_device(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    if table.grain == "hour" or (n_hours := slice_hours(snapshot.settings.cadence)) >= 24:
        return _aggregate(snapshot, _readings(snapshot, table, periods, sids), periods)
    days = [_in_slices(snapshot, table, day, sids, n_hours) for day in periods.iter_slices(1)]
    return pl.concat(found).sort(table.key) if (found := [day for day in days if day.height]) else pl.DataFrame()


def _aggregate(snapshot: Snapshot, rows: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    settings, states = snapshot.settings, devices.states_of(snapshot)
    counting = {name: used(name, settings, states) for name in settings.channels}
    return aggregate(rows, counting, periods, _cadences(snapshot), settings)


def _in_slices(
    snapshot: Snapshot, table: Derived, day: pl.DataFrame, sids: Collection[str] | None, n_hours: int
) -> pl.DataFrame:
    """A day of fast devices, which no memory holds at once."""
    slices, samples = [], []
    for hour in range(day["hour"][0], day["hour_end"][0], n_hours):
        part = day.with_columns(
            pl.col("start", "end").clip(hour * HOUR_US, (hour + n_hours) * HOUR_US),
            pl.col("hour", "hour_end").clip(hour, hour + n_hours),
        )
        rows = _readings(snapshot, table, part, sids)
        if (found := _aggregate(snapshot, rows, part)).height:
            slices.append(found)
            inside = pl.col("_position").is_between(part["start"][0], part["end"][0], closed="left")
            samples.append(rows.filter(inside & (begins("sid") | ~inside.shift())))
        del rows
    if not slices:
        return pl.DataFrame()
    # A few readings of each device are enough to lay out the day's rows.
    whole = _aggregate(snapshot, in_order(pl.concat(samples), DERIVED["refined"].key), day)
    return pooled(pl.concat(slices), whole, snapshot.settings)


def _readings(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    """The periods' readings and their neighbours, with each counter's steps. Only counters are read far back."""
    settings, own = snapshot.settings, range(periods["hour"][0], periods["hour_end"][-1])
    margin = int(bool(snapshot.mark(marks.STRAYS)))
    rows = _refined(snapshot, range(own.start - margin, own.stop + margin), sids, list(settings.channels))
    if names := [name for name, channel in settings.channels.items() if channel.kind == "counter"]:
        (hours,) = staleness.input_hours(snapshot, table, own)
        counts = _refined(snapshot, hours, sids, names).sort("sid", "ts_device")
        steps = counts.select("sid", "ts_device", *(_steps(snapshot, counts, name) for name in names))
        rows = rows.join(steps, ["sid", "ts_device"], "left", maintain_order="left")
    return rows


def _refined(snapshot: Snapshot, hours: range, sids: Collection[str] | None, channels: list[str]) -> pl.DataFrame:
    settings, columns = snapshot.settings, ["ts_device", *channels, *(f"{name}_qc" for name in channels)]
    rows = in_order(objects.read(snapshot, "refined", hours, sids, columns), DERIVED["refined"].key)
    if any(settings.channels[name].kind in ("counter", "direction") for name in channels):
        rows = rule.attach(rows, devices.states_of(snapshot), settings.device_position("ts_device"))
    return rows.with_columns(_position=settings.position())


def _steps(snapshot: Snapshot, rows: pl.DataFrame, name: str) -> pl.Series:
    settings, states, channel = snapshot.settings, devices.states_of(snapshot), snapshot.settings.channels[name]

    def patience(cadence: int | None) -> int:
        return counters.patience(settings, settings.gap_at(cadence * TICK if cadence else settings.cadence)) // TICK

    def refined(number: float | None) -> pl.Series:
        numbers = rows.select("_state", pl.lit(number, pl.Float64).alias(name))
        return numbers.select(refined_value(numbers, name, channel, states)).to_series()

    readings = rows.with_row_index("_row").select(
        used(name, settings, states).alias("_is_used"),
        row="_row",
        value=name,
        device=pl.col("sid").rle_id(),
        series=rule.series_of(states, *probes_of(settings.channels, name)),
        at="_position",
        patience=rule.of_state(
            states, lambda state: patience(state.content.get("cadence")), pl.Int64(), patience(None)
        ),
        modulus=refined(channel.wraps_at) - refined(0) if channel.wraps_at else pl.lit(None, pl.Float64),
    )
    found = counters.increases(readings.filter("_is_used").drop("_is_used"), settings, channel.restarts)
    return (
        pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        .scatter(found["row"], found["step"])
        .alias(f"{name}__step")
    )


def _cadences(snapshot: Snapshot) -> pl.DataFrame:
    settings, states = snapshot.settings, devices.states_of(snapshot)
    # States change in device time, and aggregates use corrected time.
    cadences = [
        (
            s.sid,
            micros(s.valid_from) + s.content.get("clock_offset", 0),
            s.content.get("cadence", settings.cadence // TICK),
        )
        for s in states
    ]
    return pl.DataFrame(cadences, _CADENCES, orient="row")


def per_network(
    snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None
) -> pl.DataFrame:
    hours = range(periods["hour"][0], periods["hour_end"][-1])
    rows = objects.read(snapshot, table.source, periods["hour"].to_list())
    if table.grain == "hour":
        rows = rows.with_columns(date=None)
    spans = devices.expected(snapshot, hours)
    windows = each_hour(periods.select("hour", "hour_end", _hour="hour"), "at").select("at", "_hour")
    expected = each_hour(spans, "at").join(windows, on="at").select("sid", "_hour").unique()
    return network(rows, expected, snapshot.settings)
