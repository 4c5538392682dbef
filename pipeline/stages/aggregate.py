"""Gathering the inputs of the hourly, daily and network aggregates."""

from collections.abc import Collection

import polars as pl

from ..features.aggregates import aggregate
from ..features.network import network
from ..features.pooling import pooled, slice_hours
from ..ledger import Snapshot
from ..model.runs import begins
from ..model.time import HOUR_US, TICK, micros
from ..rules import states as rule
from ..rules.fold import in_order
from ..rules.periods import each_hour
from ..settings.lineage import probes_of
from ..tables import devices, objects, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived

_CADENCES = pl.Schema({"sid": pl.String, "since": pl.Int64, "cadence": pl.Int64})


def per_device(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    settings, cadences = snapshot.settings, _cadences(snapshot)
    if table.grain == "hour" or (n_hours := slice_hours(settings.cadence)) >= 24:
        return aggregate(_readings(snapshot, table, periods, sids), periods, cadences, settings)
    days = [_in_slices(snapshot, table, day, sids, n_hours) for day in periods.iter_slices(1)]
    return pl.concat(found).sort(table.key) if (found := [day for day in days if day.height]) else pl.DataFrame()


def _in_slices(
    snapshot: Snapshot, table: Derived, day: pl.DataFrame, sids: Collection[str] | None, n_hours: int
) -> pl.DataFrame:
    """A day of fast devices, which no memory holds at once."""
    settings, cadences, slices, samples = snapshot.settings, _cadences(snapshot), [], []
    for hour in range(day["hour"][0], day["hour_end"][0], n_hours):
        part = day.with_columns(
            pl.col("start", "end").clip(hour * HOUR_US, (hour + n_hours) * HOUR_US),
            pl.col("hour", "hour_end").clip(hour, hour + n_hours),
        )
        rows = _readings(snapshot, table, part, sids)
        if (found := aggregate(rows, part, cadences, settings)).height:
            slices.append(found)
            inside = pl.col("_position").is_between(part["start"][0], part["end"][0], closed="left")
            samples.append(rows.filter(inside & (begins("sid") | ~inside.shift())))
        del rows
    if not slices:
        return pl.DataFrame()
    # A few readings of each device are enough to lay out the day's rows.
    whole = aggregate(in_order(pl.concat(samples), DERIVED["refined"].key), day, cadences, settings)
    return pooled(pl.concat(slices), whole, settings)


def _readings(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    settings, states = snapshot.settings, devices.states_of(snapshot)
    (hours,) = staleness.input_hours(snapshot, table, range(periods["hour"][0], periods["hour_end"][-1]))
    columns = ["ts_device", *settings.channels, *(f"{name}_qc" for name in settings.channels)]
    rows = in_order(objects.read(snapshot, "refined", hours, sids, columns), DERIVED["refined"].key)
    if counters := [name for name, channel in settings.channels.items() if channel.kind == "counter"]:
        rows = rule.attach(rows, states, settings.position("ts_device"))
        rows = rows.with_columns(
            rule.series_of(states, *probes_of(settings.channels, name)).alias(f"{name}__series") for name in counters
        )
    return rows.with_columns(_position=settings.position())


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
