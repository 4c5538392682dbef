"""Findings as asset checks that stay current, and the freshness policy."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.ledger.notes import notes
from sensorlake.model.errors import DamagedError, StoreError, UsageError
from sensorlake.monitoring.levels import OBJECTIVES
from sensorlake.monitoring.status import Status, current
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group
from .metadata import findings
from .metadata.evaluations import keep, last_change, of_step
from .sensors import state_of
from .steps import plain_failures
from .ticks import Answers, Tick, cause_of, sensor, tick

_EVERY_SECONDS = 300
# What time alone brings about, or a folder that has gone, shows after this long.
_LOOK_AGAIN_SECONDS = 60


def definitions(group: Group) -> dg.Definitions:
    ops: dict[str, list[dg.AssetCheckSpec]] = {}
    for kind, spec in findings.specs(group).items():
        op = "objectives" if kind in OBJECTIVES else kind if kind == "drift" else f"{spec.asset_key.path[-1]}_findings"
        ops.setdefault(op, []).append(spec)

    @sensor(name=group.named("service_levels"), minimum_interval_seconds=_EVERY_SECONDS)
    def service_levels(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Evaluates the objectives and all other findings without a run, with their figures as they are now."""
        try:
            status = _evaluate(context.instance, group, opened(lake).dataset(group.dataset))
        except Exception as error:
            return dg.SkipReason(cause_of(error))
        kinds = {finding.kind for finding in status.findings if finding.alarm}
        return dg.SkipReason(f"Needs a person: {', '.join(sorted(kinds)) or 'nothing'}.")

    return dg.Definitions(
        asset_checks=[_by_hand(group, op, specs) for op, specs in ops.items()],
        sensors=[service_levels, *([_drift_watch(group)] if "drift" in ops else [])],
    )


def findings_sensor(groups: Sequence[Group]) -> dg.SensorDefinition:
    @sensor(name="findings", minimum_interval_seconds=5)
    def watch(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Keeps the check of each kind of finding current. It reports a result only when that has changed."""
        cursor, reasons = json.loads(context.cursor or "{}"), []
        for group in groups:
            try:
                cursor[group.name] = _watch(context.instance, group, lake, cursor.get(group.name, {}))
            except Exception as error:
                cursor[group.name], cause = {}, cause_of(error)
                kind = "settings" if isinstance(error, UsageError) else "failed"
                keep(context.instance, [findings.trouble(group, kind, cause)])
                reasons.append(f"{group.dataset}: {cause}")
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason(" ".join(reasons) or "The checks are current.")

    return watch


def _watch(instance: dg.DagsterInstance, group: Group, lake: LakeResource, seen: dict[str, str]) -> dict[str, str]:
    """Evaluates the checks unless all is as it was `seen`, since the status of a large lake takes a while."""
    dataset, keys = opened(lake).dataset(group.dataset), [spec.key for spec in findings.specs(group).values()]
    now = {"checks": last_change(instance, keys), "time": str(time.time() // _LOOK_AGAIN_SECONDS)}
    with suppress(DamagedError, StoreError):
        now["lake"] = f"{state_of(lake, dataset)} {[note.began for note in notes(dataset) if note.has_failed]}"
    if now != seen:
        _evaluate(instance, group, dataset, recount=now.get("lake") != seen.get("lake"))
    return now


def _evaluate(instance: dg.DagsterInstance, group: Group, dataset: Dataset, recount: bool = True) -> Status:
    status, found = current(dataset)
    keep(instance, findings.results(group, dataset, status, found), recount=recount)
    return status


def _by_hand(group: Group, op: str, specs: list[dg.AssetCheckSpec]) -> dg.AssetsDefinition:
    @dg.multi_asset_check(name=group.named(op), specs=specs)
    def checks(lake: LakeResource) -> Iterator[dg.AssetCheckResult]:
        with plain_failures():
            dataset = opened(lake).dataset(group.dataset)
            status, found = current(dataset)
            results = {each.asset_check_key: each for each in findings.results(group, dataset, status, found)}
        if any(spec.key not in results for spec in specs):
            raise dg.Failure(found[0].text, allow_retries=False)
        yield from (of_step(results[spec.key]) for spec in specs)

    return checks


def _drift_watch(group: Group) -> dg.SensorDefinition:
    @sensor(name=group.named("drift_watch"), minimum_interval_seconds=3 * _EVERY_SECONDS)
    def drift_watch(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Evaluates the drift check without a run, and tells how the last day stood."""

        def look(group: Group, dataset: Dataset) -> Answers:
            keep(context.instance, [result := findings.drift(group, dataset)])
            return [result.description or ""]

        return tick([group], lake, look)

    return drift_watch


def freshness(group: Group) -> dg.FreshnessPolicy | None:
    """For the hourly aggregates: an hour is published each hour, unless the campaign has an end."""
    if group.settings.end:
        return None
    return dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=3), warn_window=timedelta(minutes=90))
