"""Gathering the inputs of the drift table."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from ..checks import Series
from ..checks.neighbours import median, peer_medians
from ..features.departures import departures
from ..ledger import Snapshot
from ..model.arithmetic import bearing
from ..model.flags import Flag
from ..model.runs import begins
from ..rules import states as rule
from ..rules.periods import periods as periods_in
from ..rules.reviews import flag
from ..settings.dependencies import probes_of
from ..settings.quality import Drift
from ..tables import objects, staleness
from ..tables.derived import Derived
from ..tables.devices import states_of
from ..tables.optional.drift import watched


def drift(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    """A row per device, day and watched channel, wherever `daily` has one."""
    (hours,) = staleness.input_hours(snapshot, table, range(periods["hour"][0], periods["hour_end"][-1]))
    ends = periods_in(snapshot.settings, "day", hours).select(_hour="hour", _tick="start", _end="end")
    days = objects.read(snapshot, "daily", hours).join(ends, "_hour").sort("sid", "window")
    found = [
        _judged(snapshot, name, watch, rows)
        for name, watch in watched(snapshot.settings).items()
        if (rows := days.filter(pl.col("channel") == name)).height
    ]
    if not found:
        return pl.DataFrame()
    wanted = pl.col("_hour").is_in(periods["hour"].implode())
    rows = pl.concat(found).filter(wanted if sids is None else wanted & pl.col("sid").is_in(list(sids)))
    return rows.sort(table.key)


def _judged(snapshot: Snapshot, name: str, watch: Drift, days: pl.DataFrame) -> pl.DataFrame:
    series = _daily_series(snapshot, name, watch, days)
    peers, n_peers = peer_medians(series, watch, np.zeros(days.height, np.int64))
    rows = series.rows.select("_run", "_day", _own=series.value, _offset=series.above(pl.lit(peers)))
    own, beside = (_against_past(rows, column, watch, wraps=series.wraps) for column in ("_own", "_offset"))
    return days.select("sid", "window", "channel", "date", "_hour", value=_value(snapshot, name)).with_columns(
        baseline=own.select(bearing(pl.col("baseline")) if series.wraps else "baseline").to_series(),
        baseline_sigmas=own["sigmas"],
        n_baseline=own["n_days"].fill_null(0),
        qc_baseline=own["qc"],
        offset=rows["_offset"],
        usual_offset=beside["baseline"],
        offset_sigmas=beside["sigmas"],
        n_neighbours=n_peers,
        qc_neighbours=beside["qc"],
        # The weather moves all devices, so neighbours have the last word where there are any.
        qc=beside["qc"].zip_with(beside["qc"] != Flag.NOT_EVALUATED.value, own["qc"]),
    )


def _value(snapshot: Snapshot, name: str) -> pl.Expr:
    return pl.col("sum" if snapshot.settings.channels[name].kind in {"total", "counter"} else "mean")


def _daily_series(snapshot: Snapshot, name: str, watch: Drift, days: pl.DataFrame) -> Series:
    """A value for each day that is complete enough and lies within one series."""
    channels, states = snapshot.settings.channels, states_of(snapshot)
    number = rule.series_of(states, *probes_of(channels, name))
    rows = rule.attach(days, states, pl.col("_end") - 1).with_columns(_last=number)
    rows = rule.attach(rows, states, pl.col("_tick")).with_columns(_first=number)
    counts = (pl.col("completeness") >= watch.min_completeness) & (pl.col("_first") == pl.col("_last"))
    rows = rows.select(
        "sid",
        "_tick",
        "_state",
        pl.when(counts).then(_value(snapshot, name)).alias(name),
        _device=pl.col("sid").rle_id(),
        _run=begins("sid", "_first").cum_sum().cast(pl.Int64),
        _day=pl.col("date").cast(pl.Int64),
    )
    return Series(rows, name, channels, 1_000_000, partial(rule.of_content, states))


def _against_past(rows: pl.DataFrame, column: str, watch: Drift, *, wraps: bool) -> pl.DataFrame:
    numbered = rows.with_row_index("_row")
    valued = numbered.drop_nulls(column)
    values, runs, days = (valued[each].to_numpy() for each in (column, "_run", "_day"))
    found = departures(values, runs, days, watch.baseline.days, partial(median, wraps=wraps), wraps=wraps)
    judged = pl.DataFrame(vars(found), nan_to_null=True).with_columns(valued["_row"])
    is_far = (pl.col("sigmas").abs() > watch.sigmas) & (pl.col("size").abs() > watch.tolerance)
    verdict = pl.when(is_far).then(flag(Flag.SUSPECT)).when(~is_far).then(flag(Flag.PASS))
    each = numbered.select("_row").join(judged, "_row", "left", maintain_order="left")
    return each.with_columns(qc=verdict.otherwise(flag(Flag.NOT_EVALUATED)))
