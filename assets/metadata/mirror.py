"""Telling Dagster what was committed outside it, what a stopped run left untold, and what it has forgotten."""

import json
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg
import polars as pl

from sensorlake.ledger import Snapshot
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import DamagedError, StoreError
from sensorlake.model.time import overlap, runs
from sensorlake.model.wording import counted
from sensorlake.monitoring.status import findings as findings_of
from sensorlake.resources import LakeResource
from sensorlake.tables import staleness

from ..group import DAILY, Group, hours_of_run
from ..sensors import is_busy
from ..ticks import Answers, Tick, tick
from . import facts, findings, hour_checks
from .evaluations import aimed, in_sight, keep, latest, newest, report_without_running, standing

# Dagster ends a tick after a minute, and an event costs it some 20 ms.
_EVENTS_PER_BATCH = 200
_SECONDS_PER_TICK = 4
# Each dataset gets at least one batch, so after this long the others wait for the next tick, where they come first.
_LONGEST_TICK_SECONDS = 15
# An hour that is older gets only the check results that did not pass, since each one costs Dagster an event.
_HOURS_WITH_PASSES = 31 * 24
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]

Place = dict[str, Any]


def sensor(groups: Sequence[Group]) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def outside_commits(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Reports what commands have committed, newest first, and restores the results that a stopped run hides."""
        instance, cursor = context.instance, json.loads(context.cursor or "{}")
        queue = sorted(groups, key=lambda group: cursor.get(group.name, {}).get("turn", 0))
        deadline = time.monotonic() + _LONGEST_TICK_SECONDS

        def look(group: Group, dataset: Dataset) -> Answers:
            if group is not queue[0] and time.monotonic() > deadline:
                return ["It waits for its turn."]
            place = cursor.setdefault(group.name, {})
            place["turn"] = time.time()
            # A run is about to report what it does itself.
            if not is_busy(instance, group, "ingest"):
                _report_inputs(instance, group, dataset)
            if is_busy(instance, group, "hours", "days", "fill"):
                return ["A run is under way."]
            n_reported = catch_up(instance, group, dataset.head(), place, _SECONDS_PER_TICK / len(groups))
            left = counted(len(_hours(place["todo"])), "hour is", "hours are")
            return [f"Reported {counted(n_reported, 'partition')}; {left} left."]

        answer = tick(queue, lake, look)
        context.update_cursor(json.dumps(cursor))
        return answer

    return outside_commits


def catch_up(instance: dg.DagsterInstance, group: Group, snapshot: Snapshot, place: Place, seconds: float) -> int:
    """Reports partitions, newest first, for about this long, and says how many.

    `place` keeps what has been looked at, the hours that are still `todo`, and those `waiting` for another commit.
    """
    deadline, days = time.monotonic() + seconds, _closed_days(group, snapshot)
    todo = _plan(instance, group, snapshot, place, days)
    mirror = _Mirror(instance, group, snapshot, days)
    events_per_hour = sum(1 + len(hour_checks.specs(group, asset)) for asset in group.partitioned if asset != DAILY)
    size = max(1, _EVENTS_PER_BATCH // events_per_hour)
    while todo:
        batch, todo = todo[-size:], todo[:-size]
        mirror.report(batch)
        place |= {"todo": _spans(todo), "waiting": _spans({*_hours(place["waiting"]), *mirror.waiting})}
        if time.monotonic() > deadline:
            break
    if mirror.error:
        raise mirror.error
    return mirror.n_reported


def restate(instance: dg.DagsterInstance, group: Group, asset: str, closed: range = range(0)) -> None:
    """Brings an asset's lasting checks back into sight, since a materialization hides all earlier results."""
    keys = [spec.key for spec in findings.specs(group).values() if spec.asset_key == group.key(asset)]
    keep(instance, [*standing(instance, keys), *hour_checks.summaries(instance, group, asset, closed)])


def _plan(
    instance: dg.DagsterInstance, group: Group, snapshot: Snapshot, place: Place, days: dict[int, str]
) -> list[int]:
    """Adds to `todo` the hours that have changed, have come into view, or were part of a run that has ended."""
    now, hours = time.time(), overlap(snapshot.closed, group.shown())
    # An asset or a check that a reload has brought needs all hours.
    shape = {asset: [spec.name for spec in hour_checks.specs(group, asset)] for asset in group.partitioned}
    if not 0 < place.get("commit", 0) <= snapshot.number or place.get("shape") != shape:
        place |= {"commit": snapshot.number, "at": now, "hours": (0, 0), "days": (0, 0), "todo": [], "waiting": []}
        place["shape"] = shape
    todo = {*_hours(place["todo"]), *(set(hours) - set(range(*place["hours"])))}
    todo.update(hour for hour in days if hour not in range(*place["days"]))
    # The database keeps whole seconds.
    ended = dg.RunsFilter(statuses=_ENDED, updated_after=datetime.fromtimestamp(place["at"] - 2, UTC))
    todo.update(*(overlap(hours_of_run(run), hours) for run in instance.get_runs(ended)))
    if place["commit"] < snapshot.number:
        todo.update(_changes(snapshot, None, place["commit"])["hour"], _hours(place["waiting"]))
        place["waiting"] = []
    wanted = sorted(hour for hour in todo if hour in hours or hour in days)
    place |= {"commit": snapshot.number, "at": now, "todo": _spans(wanted), "hours": (hours.start, hours.stop)}
    place["days"] = (min(days), max(days) + 1) if days else (0, 0)
    return wanted


class _Mirror:
    def __init__(self, instance: dg.DagsterInstance, group: Group, snapshot: Snapshot, days: dict[int, str]) -> None:
        self._instance, self._group, self._snapshot, self._days = instance, group, snapshot, days
        self._hours = overlap(snapshot.closed, group.shown())
        self.n_reported, self.waiting = 0, set[int]()
        self.error: Exception | None = None

    def report(self, batch: list[int]) -> None:
        instance, results, touched = self._instance, list[dg.AssetCheckEvaluation](), []
        for asset in self._group.partitioned:
            before = self.n_reported + len(results)
            for span in runs(batch):
                try:
                    results += self._report(asset, span)
                except (DamagedError, StoreError) as error:
                    # One lost object must not hide the other hours.
                    self.error = error
                    self.waiting.update(span)
            touched += [asset] if self.n_reported + len(results) > before else []
        report_without_running(instance, results)
        for asset in touched:
            restate(instance, self._group, asset, self._snapshot.closed)

    def _report(self, asset: str, span: range) -> list[dg.AssetCheckEvaluation]:
        """Materializes what Dagster hasn't heard of, and gives the check results that are out of sight."""
        instance, group, snapshot, key = self._instance, self._group, self._snapshot, self._group.key(asset)
        if asset == DAILY:
            names = {hour: self._days[hour] for hour in span if hour in self._days}
        else:
            names = {hour: group.partition(hour) for hour in overlap(span, self._hours)}
        if not names:
            return []
        commits = dict(_changes(snapshot, span).filter(asset=asset)["hour", "commit"].iter_rows())
        if asset in facts.TABLE_OF and (uncomputed := names.keys() - commits.keys()):
            stale = snapshot.remember("all stale", lambda: staleness.all_stale(snapshot)).get(facts.TABLE_OF[asset])
            self.waiting |= (unready := uncomputed if stale is None else uncomputed & set(stale["hour"]))
            names = {hour: name for hour, name in names.items() if hour not in unready}
        told = latest(instance, key, list(names.values()))
        untold = [hour for hour, name in names.items() if _commit_of(told.get(name)) < commits.get(hour, 1)]
        checks = [spec.key for spec in hour_checks.specs(group, asset)]
        seen = in_sight(instance, checks, list(names.values())) if checks else {}
        if not untold and all(seen.get((check.name, name)) for check in checks for name in names.values()):
            return []
        outcomes = [each for each in hour_checks.outcomes(group, snapshot, asset, span) if each.hour in names]
        flagged = hour_checks.flagged(outcomes)
        for hour, metadata in facts.partitions(snapshot, asset, untold).items():
            event = dg.AssetMaterialization(key, partition=names[hour], metadata=flagged.get(hour, {}) | metadata)
            instance.report_runless_asset_event(event)
            self.n_reported += 1

        def is_wanted(outcome: hour_checks.Outcome) -> bool:
            if (is_seen := seen.get((outcome.check, names[outcome.hour]))) is None:
                return not outcome.passed or outcome.hour >= self._hours.stop - _HOURS_WITH_PASSES
            return not is_seen or outcome.hour in untold

        return aimed(instance, [outcome.result(group, asset) for outcome in outcomes if is_wanted(outcome)])


def _report_inputs(instance: dg.DagsterInstance, group: Group, dataset: Dataset) -> None:
    """The two assets without partitions."""
    head = dataset.head()
    for asset, table in (("staging", "deliveries"), ("device_states", "events")):
        told = _commit_of(newest(instance, group.key(asset)))
        if head.number and (not told or head.log(table, after=told).height):
            if asset == "staging":
                metadata = facts.staging(head.number, findings_of(head, dataset.clock()))
            else:
                metadata = facts.device_states(dataset)
            instance.report_runless_asset_event(dg.AssetMaterialization(group.key(asset), metadata=metadata))
            restate(instance, group, asset)


def _closed_days(group: Group, snapshot: Snapshot) -> dict[int, str]:
    shown = group.shown_days()
    hours = range(min(shown), max(shown) + 2) if shown else range(0)
    return {
        hour: name for hour, name in group.closed_partitions(DAILY, hours, snapshot.closed).items() if hour in shown
    }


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


def _commit_of(record: dg.EventLogRecord | None) -> int:
    materialization = record and record.asset_materialization
    value = materialization.metadata.get("commit") if materialization else None
    return value.value or 0 if isinstance(value, dg.IntMetadataValue) else 0


def _hours(spans: Iterable[Sequence[int]]) -> list[int]:
    return [hour for span in spans for hour in range(*span)]


def _spans(hours: Iterable[int]) -> list[tuple[int, int]]:
    return [(span.start, span.stop) for span in runs(hours)]
