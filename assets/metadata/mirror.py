"""Telling Dagster what was committed outside it, or before its database was deleted."""

import json
from collections.abc import Sequence
from typing import Any

import dagster as dg
import polars as pl

from sensorlake.ledger import Snapshot
from sensorlake.model.time import overlap, runs
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from ..group import Group
from ..sensors import is_busy
from . import facts
from .evaluations import evaluations, latest, report_without_running

_HOURS_PER_TICK = 24


def sensor(groups: Sequence[Group]) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def outside_commits(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Reports what `sensorlake run` and other commands have committed, newest first, a day of hours per tick."""
        cursor = json.loads(context.cursor or "{}")
        n_reported = 0
        for group in groups:
            # A run is about to report its own hours.
            if not is_busy(context.instance, group, "hours", "days"):
                n_reported += catch_up(
                    context.instance,
                    group,
                    opened(lake).dataset(group.dataset).head(),
                    cursor.setdefault(group.name, {}),
                )
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason(f"Reported {n_reported} partitions.")

    return outside_commits


def catch_up(instance: dg.DagsterInstance, group: Group, snapshot: Snapshot, place: dict[str, Any]) -> int:
    """Reports the newest hours that Dagster hasn't heard of. `place` keeps the `commit` and the hours `todo`."""
    since = place.get("commit", 0) if place.get("commit", 0) <= snapshot.number else 0
    todo = {hour for span in place.get("todo", ()) for hour in range(*span)} | set(
        _changes(snapshot, None, since)["hour"]
    )
    newest = sorted(todo)[-_HOURS_PER_TICK:]
    n_reported = sum(_report(instance, group, snapshot, span) for span in reversed(runs(newest)))
    place |= {"commit": snapshot.number, "todo": [(span.start, span.stop) for span in runs(todo - set(newest))]}
    return n_reported


def _changes(snapshot: Snapshot, hours: range | None, since: int = 0) -> pl.DataFrame:
    """`asset`, `hour` and the last `commit` that changed what the asset shows of it."""
    raw = [
        snapshot.log(table, hours, after=since).select("hour", "commit", asset=pl.lit("lake_raw"))
        for table in ("readings", "windows", "amendments")
    ]
    assets = {table: asset for asset, table in facts.TABLE_OF.items()}
    derived = snapshot.log("derivations", hours, after=since).filter(pl.col("table").is_in(list(assets)))
    derived = derived.select("hour", "commit", asset=pl.col("table").replace(assets))
    return pl.concat([*raw, derived]).group_by("asset", "hour").agg(pl.col("commit").max())


def _report(instance: dg.DagsterInstance, group: Group, snapshot: Snapshot, hours: range) -> int:
    changes, n_reported, results = _changes(snapshot, hours), 0, list[dg.AssetCheckEvaluation]()
    for asset in ("lake_raw", *facts.TABLE_OF):
        if asset == "lake_feature_daily":
            names = {
                hour: date
                for hour, date in group.dates(range(hours.start, hours.stop + 1)).items()
                if group.daily.has_partition_key(date)
            }
        else:
            names = {hour: group.partition(hour) for hour in overlap(hours, group.shown())}
        commits = {hour: commit for _, hour, commit in changes.filter(pl.col("asset") == asset).rows() if hour in names}
        told = latest(instance, group.key(asset), [names[hour] for hour in commits])
        untold = {hour for hour, commit in commits.items() if _commit_of(told.get(names[hour])) < commit}
        if not untold:
            continue
        metadata = facts.partitions(group, snapshot, asset, range(hours.start, hours.stop + 1))
        for hour in sorted(untold):
            event = dg.AssetMaterialization(group.key(asset), partition=names[hour], metadata=metadata[names[hour]])
            instance.report_runless_asset_event(event)
        outcomes = [outcome for outcome in facts.outcomes(group, snapshot, asset, hours) if outcome.hour in untold]
        results += evaluations(instance, group, asset, [each for each in outcomes if each.hour in snapshot.closed])
        n_reported += len(untold)
    report_without_running(instance, results)
    return n_reported


def _commit_of(record: dg.EventLogRecord | None) -> int:
    materialization = record and record.asset_materialization
    value = materialization.metadata.get("commit") if materialization else None
    return value.value or 0 if isinstance(value, dg.IntMetadataValue) else 0
