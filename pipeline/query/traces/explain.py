"""Where one number came from."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from ...derive.filled import readings_behind
from ...formats.cell_text import with_iso_times
from ...ledger import Snapshot
from ...model.errors import ExpiredError, UsageError, nearest
from ...model.ids import DELIVERY
from ...model.time import HOUR_US, TICK, TIME, hour_of, hour_start, iso, micros, time_of
from ...model.units import unit_column
from ...rules.fold import standing
from ...rules.periods import periods
from ...rules.states import attach
from ...rules.usable import used
from ...tables import objects, staleness
from ...tables.catalog import DERIVED
from ...tables.devices import states_of
from ...tables.optional.filled import require_fill
from .. import approvals, devices, series, windows
from ..diff import diff
from ..resample import Resampling, resample
from ..scope import Scope, within_history
from . import provenance

TABLES = ("refined", "hourly", "daily", "filled")
_MAX_READINGS = 5000
Trace = dict[str, Any]


def explain(snapshot: Snapshot, table: str, scope: Scope, at: datetime) -> Trace:
    """The number of the scope's one device and channel, and all that went into it then, in plain JSON values."""
    if table not in TABLES:
        raise UsageError(f"`{table}` can't be explained. {nearest(table, TABLES)}")
    return scope.mask.trace(_trace(snapshot, table, scope, at), DERIVED[table].roles)


def explain_period(snapshot: Snapshot, scope: Scope, at: datetime, asked: Resampling, max_rows: int) -> Trace:
    """Likewise for a number of `resample`, which is computed now and so has no past."""
    position = micros(within_history(at))
    period = asked.every.over(position, position + 1).row(0, named=True)
    start, end = _edges(period)
    number = resample(snapshot, covered := replace(scope, start=start, end=end), replace(asked, partial=True), max_rows)
    if number.is_empty():
        raise UsageError(_why_not(snapshot, "hourly", scope, at, period).replace("`hourly`", "`resample`", 1))
    table, hours = DERIVED["hourly"], range(period["hour"], period["hour_end"])
    derivation: Trace = dict.fromkeys(("commit", "inputs", "cutoff"), snapshot.number)
    derivation |= {"cause": "new", "digest": table.digest(snapshot.settings)}
    trace = _described(snapshot, "resample", covered, period, number, derivation)
    trace |= _origin(snapshot, _within(snapshot, objects.read(snapshot, "refined", hours, scope.sids), period), scope)
    return scope.mask.trace(trace, table.roles)


def _trace(snapshot: Snapshot, table: str, scope: Scope, at: datetime) -> Trace:
    settings, _, is_reading = snapshot.settings, scope.channels_of(snapshot), DERIVED[table].time == "ts"
    if table == "filled":
        require_fill(settings, scope.channels)
    position = micros(within_history(at)) - int(is_reading and settings.stamp == "end")
    around = periods(settings, DERIVED[table].grain, range(position // HOUR_US, position // HOUR_US + 1))
    period = around.filter(pl.col("start") <= position).row(-1, named=True)
    record = snapshot.table("derivations", [period["hour"]]).filter(pl.col("table") == table)
    start, end = (at, within_history(at) + TICK) if is_reading else _edges(period)
    covered = replace(scope, start=start, end=end)
    number = (series.refined if table == "refined" else series.feature(table))(snapshot, covered)
    if number.is_empty():
        raise UsageError(_why_not(snapshot, table, scope, at, period))

    derivation = record.row(0, named=True)
    inputs = snapshot.as_of(derivation["inputs"])
    trace = _described(snapshot, table, covered, period, number, derivation)
    try:
        if table == "filled":
            trace |= _origin(inputs, readings_behind(inputs, number.row(0, named=True)), scope)
        elif table == "refined":
            trace |= _origin(snapshot, _within(snapshot, number, period), scope)
        else:
            rows = objects.read(inputs, "refined", range(period["hour"], period["hour_end"]), scope.sids)
            trace |= _origin(inputs, _within(snapshot, rows, period), scope)
        trace["changes"] = _changes(snapshot, table, period["hour"], covered)
    except ExpiredError as error:
        trace["expired"] = str(error)
    return trace


def _edges(period: dict[str, Any]) -> tuple[datetime, datetime]:
    return time_of(0) + period["start"] * TICK, time_of(0) + period["end"] * TICK


def _within(snapshot: Snapshot, rows: pl.DataFrame, period: dict[str, Any]) -> pl.DataFrame:
    is_inside = snapshot.settings.position().is_between(period["start"], period["end"], closed="left")
    return rows.filter(is_inside).sort("ts", "ts_device")


def _described(
    snapshot: Snapshot, table: str, scope: Scope, period: dict[str, Any], number: pl.DataFrame, derivation: Trace
) -> Trace:
    """The number, and what the ledger says of it."""
    (sid,), (channel,), (start, end) = scope.sids, scope.channels, _edges(period)
    inputs, stale = snapshot.as_of(derivation["inputs"]), staleness.all_stale(snapshot)
    if table in stale:
        causes = stale[table].filter(pl.col("hour") == period["hour"])
    else:
        causes = stale["refined"].filter(pl.col("hour").is_between(period["hour"], period["hour_end"] - 1))
    return {
        "dataset": snapshot.dataset_name,
        "table": table,
        "sid": sid,
        "channel": channel,
        "window": iso(start),
        "unit": snapshot.settings.channels[channel].unit,
        "as_of": snapshot.number,
        "number": _plain(number)[0],
        "cutoff": {"commit": derivation["cutoff"], "ts": iso(snapshot.commit(derivation["cutoff"]).ts)},
        "derivation": {
            **{name: derivation[name] for name in ("commit", "inputs", "cause")},
            "algorithm": int(derivation["digest"].split(":")[0]),
            "settings_commit": inputs.settings_record["commit"],
            "stale": causes["cause"].first(),
        },
        "settings": inputs.settings.channels[channel].model_dump(mode="json", by_alias=True, exclude_defaults=True),
        "amendments": _plain(windows.amendments(snapshot, replace(scope, start=time_of(period["hour"]), end=end))),
        "reviews": _plain(devices.reviews(inputs, scope)),
        "approvals": _plain(approvals.approvals(snapshot, _by_position(snapshot, table, scope))),
    }


def _origin(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope) -> Trace:
    """Nothing for a period that holds only estimates."""
    return _readings(snapshot, rows, scope) | provenance.origin(snapshot, rows, scope, _readings) if rows.height else {}


def _by_position(snapshot: Snapshot, table: str, scope: Scope) -> Scope:
    """An end stamp counts as lying just before its time."""
    if table == "refined" and snapshot.settings.stamp == "end" and scope.start:
        return replace(scope, start=scope.start - TICK, end=scope.start)
    return scope


def _readings(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope) -> Trace:
    """The refined rows, each with its verdicts and lines, and the windows, files and states behind them."""
    settings, (sid,), (channel,) = snapshot.settings, scope.sids, scope.channels
    derived = snapshot.table("derivations", rows.select(settings.hour().unique()).to_series())
    derived = derived.filter(pl.col("table") == "refined")
    # The raw rows as the last of these hours saw them. The others are stale if that makes a difference to them.
    seen = snapshot.as_of(derived.select(pl.col("inputs").max()).item())
    lines, states = _lines(seen, rows, sid, channel), states_of(seen)
    verdicts = {
        column.removeprefix(f"{channel}_qc_"): column for column in rows.columns if column.startswith(f"{channel}_qc_")
    }
    sources = lines.group_by(ts_device="ts", maintain_order=True).agg(
        raw=pl.col("value").filter("stands").first(),
        sources=pl.struct("delivery_id", "path", "line", "value", "unit", "stands"),
    )
    readings = (
        attach(rows.head(_MAX_READINGS), states, settings.device_position("ts_device"))
        .join(sources, "ts_device", "left", maintain_order="left")
        .select(
            *("ts", "ts_device", "raw", pl.col(channel).alias("value"), "state_id"),
            verdicts=pl.struct(pl.col(column).alias(name) for name, column in verdicts.items()),
            summary=f"{channel}_qc",
            used=used(channel, settings, states),
            sources="sources",
        )
    )
    placed = settings.device_position("ts_device").cast(TIME)
    first, last = rows.select(first=placed.min(), last=placed.max()).row(0)
    files = lines.group_by("delivery_id", "path", "received_ts", maintain_order=True).agg(
        first_line=pl.col("line").min(),
        last_line=pl.col("line").max(),
        n_lines=pl.len(),
        n_standing=pl.col("stands").sum(),
    )
    return {
        "windows": _plain(_windows(seen, derived, rows)),
        "deliveries": _plain(files.sort("delivery_id")),
        "states": _plain(devices.device_states(seen, replace(scope, start=first, end=last + TICK), with_labels=False)),
        "n_readings": rows.height,
        "readings": _plain(readings),
    }


def _lines(snapshot: Snapshot, rows: pl.DataFrame, sid: str, channel: str) -> pl.DataFrame:
    hours = rows.select(snapshot.settings.device_hour("ts_device").unique()).to_series().to_list()
    stored = objects.read(snapshot, "raw", hours, [sid]).join(rows.select(ts="ts_device"), "ts", "semi")
    stored = stored.with_columns(
        pl.lit(None, pl.String).alias(name) for name in (channel, unit_column(channel)) if name not in stored
    )
    files = snapshot.table("deliveries", stored["_delivery"].unique()).select(
        "path", "received_ts", _delivery="delivery"
    )
    return (
        standing(stored, channel)
        .join(files, "_delivery", maintain_order="left")
        .select(
            "ts",
            DELIVERY.column("_delivery"),
            "path",
            "received_ts",
            line="_line",
            value=channel,
            unit=unit_column(channel),
            stands="_stands",
        )
    )


def _windows(snapshot: Snapshot, derived: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Each window that was read, with its version. A `neighbour` was only looked into by the checks."""
    first, stop = derived.select(pl.col("hour_from").min(), pl.col("hour_to").max()).row(0)
    own = rows.select(snapshot.settings.device_hour("ts_device").unique()).to_series()
    log = snapshot.log("readings", range(first, stop))
    versions = log.group_by("hour").agg(version=pl.col("commit").n_unique(), commit=pl.col("commit").max())
    sizes = snapshot.table("readings", range(first, stop)).group_by("hour").agg(pl.col("n_records").sum())
    frozen = snapshot.log("windows", range(first, stop)).select("hour", "n_original", "closed_ts")
    return (
        versions.join(sizes, "hour")
        .join(frozen, "hour", "left")
        .sort("hour")
        .select(
            hour_start(pl.col("hour")).alias("window"),
            "version",
            "commit",
            "n_original",
            "n_records",
            "closed_ts",
            neighbour=~pl.col("hour").is_in(own.implode()),
        )
    )


def _changes(snapshot: Snapshot, table: str, hour: int, scope: Scope) -> list[Trace]:
    """The last few times that the number moved after it was first published."""
    records = snapshot.log("derivations", [hour]).filter("changed", pl.col("table") == table, pl.col("cause") != "new")
    steps = [diff(snapshot.as_of(at - 1), snapshot.as_of(at), table, scope) for at in records["commit"].tail(10)]
    return [
        {name: row[name] for name in ("commit", "statistic", "before", "after", "cause")}
        | {"ts": iso(snapshot.commit(row["commit"]).ts)}
        for step in steps
        for row in step.iter_rows(named=True)
    ]


def _why_not(snapshot: Snapshot, table: str, scope: Scope, at: datetime, period: dict[str, Any]) -> str:
    (sid,) = scope.sids
    if unknown := devices.unknown_devices(snapshot, scope.sids):
        return unknown[0]
    lead = f"`{table}` has no number for {sid} at {iso(at)}"
    unpublished = f"{lead}: only closed windows are published"
    if not snapshot.closed:
        return f"{unpublished}, and as of commit {snapshot.number} none has closed."
    if period["hour_end"] > snapshot.closed.stop:
        return f"{unpublished}, and the last closed at {iso(time_of(snapshot.closed.stop))}."
    if period["hour"] in staleness.all_stale(snapshot)[table]["hour"]:
        return f"{lead}: it has not been computed yet. Run `sensorlake run`."
    around = range(hour_of(at) - 1, hour_of(at) + 2)
    if (
        DERIVED[table].time == "ts"
        and (near := scope.narrow(objects.read(snapshot, table, around, [sid], ["channel"]), None)).height
    ):
        closest = near.sort((pl.col("ts").dt.epoch("us") - micros(at)).abs())["ts"][0]
        return f"{lead}. The nearest reading is at {iso(closest)}."
    return f"{lead}: the device has no reading then. The `gaps` and `amendments` tables may say why."


def _plain(rows: pl.DataFrame) -> list[Trace]:
    return list(json.loads(with_iso_times(rows).write_json()))
