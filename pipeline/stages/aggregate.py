"""Gathering the inputs of the hourly, daily and network aggregates."""

from collections.abc import Collection

import polars as pl

from ..features.aggregates import aggregate
from ..features.network import network
from ..ledger import Snapshot
from ..model.time import TICK, micros
from ..rules import states as rule
from ..rules.fold import in_order
from ..rules.periods import each_hour
from ..settings.lineage import probes_of
from ..tables import devices, objects, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived

_CADENCES = pl.Schema({"sid": pl.String, "since": pl.Int64, "cadence": pl.Int64})


def per_device(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    settings, states = snapshot.settings, devices.states_of(snapshot)
    (hours,) = staleness.input_hours(snapshot, table, range(periods["hour"][0], periods["hour_end"][-1]))
    columns = ["ts_device", *settings.channels, *(f"{name}_qc" for name in settings.channels)]
    rows = in_order(objects.read(snapshot, "refined", hours, sids, columns), DERIVED["refined"].key)
    if counters := [name for name, channel in settings.channels.items() if channel.kind == "counter"]:
        rows = rule.attach(rows, states, settings.position("ts_device"))
        rows = rows.with_columns(
            rule.series_of(states, *probes_of(settings.channels, name)).alias(f"{name}__series") for name in counters
        )
    # States change in device time, and aggregates use corrected time.
    cadences = [
        (
            s.sid,
            micros(s.valid_from) + s.content.get("clock_offset", 0),
            s.content.get("cadence", settings.cadence // TICK),
        )
        for s in states
    ]
    rows = rows.with_columns(_position=settings.position())
    return aggregate(rows, periods, pl.DataFrame(cadences, _CADENCES, orient="row"), settings)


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
