"""Findings as asset checks that stay current, the freshness policy, and alerts to the user's webhook."""

import json
import os
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.ledger.notes import notes
from sensorlake.model.errors import DamagedError, SensorlakeError, StoreError, UsageError
from sensorlake.monitoring.levels import OBJECTIVES
from sensorlake.monitoring.status import Status, current
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group
from .metadata import findings
from .metadata.evaluations import keep, last_change, of_step
from .sensors import state_of
from .steps import plain_failures
from .ticks import Answers, Tick, cause_of, tick

# The address is a credential, so it has no place in the settings.
WEBHOOK_VARIABLE = "SENSORLAKE_WEBHOOK_URL"
_EVERY_SECONDS = 300
# What time alone brings about, or a folder that has gone, shows after this long.
_LOOK_AGAIN_SECONDS = 60


def definitions(group: Group) -> dg.Definitions:
    ops: dict[str, list[dg.AssetCheckSpec]] = {}
    for kind, spec in findings.specs(group).items():
        op = "objectives" if kind in OBJECTIVES else kind if kind == "drift" else f"{spec.asset_key.path[-1]}_findings"
        ops.setdefault(op, []).append(spec)

    @dg.sensor(
        name=group.named("service_levels"),
        minimum_interval_seconds=_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def service_levels(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Evaluates the objectives without a run, and alerts when a new kind of thing needs a person, or none does."""
        try:
            status = _evaluate(context.instance, group, opened(lake).dataset(group.dataset))
        except Exception as error:
            return dg.SkipReason(cause_of(error))
        kinds, told = {f.kind for f in status.findings if f.alarm}, set(json.loads(context.cursor or "[]"))
        if kinds - told or (told and not kinds):
            _alert_of(status, opened(lake).settings.project)
        # An alert that failed has raised, so the next tick sends it again.
        context.update_cursor(json.dumps(sorted(kinds)))
        return dg.SkipReason(f"Needs a person: {', '.join(sorted(kinds)) or 'nothing'}.")

    return dg.Definitions(
        asset_checks=[_by_hand(group, op, specs) for op, specs in ops.items()],
        sensors=[service_levels, *([_drift_watch(group)] if "drift" in ops else [])],
    )


def findings_sensor(groups: Sequence[Group]) -> dg.SensorDefinition:
    @dg.sensor(name="findings", minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def sensor(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Keeps the check of each kind of finding current. It reports a result only when that has changed."""
        cursor, reasons = json.loads(context.cursor or "{}"), []
        for group in groups:
            try:
                cursor[group.name] = _watch(context.instance, group, lake, cursor.get(group.name, {}))
            except Exception as error:
                cursor[group.name], cause = {}, cause_of(error)
                kind, lead = (
                    ("settings", "No run can start") if isinstance(error, UsageError) else ("failed", "No status")
                )
                keep(context.instance, [findings.trouble(group, kind, f"{lead}: {cause}")])
                reasons.append(f"{group.dataset}: {cause}")
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason(" ".join(reasons) or "The checks are current.")

    return sensor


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
    @dg.sensor(
        name=group.named("drift_watch"),
        minimum_interval_seconds=3 * _EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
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


@dg.run_failure_sensor(default_status=dg.DefaultSensorStatus.RUNNING)
def failure_alert(context: dg.RunFailureSensorContext) -> None:
    """Posts each failed run to the webhook in SENSORLAKE_WEBHOOK_URL, if that is set."""
    run, causes = context.dagster_run, [context.failure_event.message or "It gave no cause."]
    for event in context.get_step_failure_events():
        if error := event.step_failure_data.error:
            causes.append((error.cause or error).message.strip())
    post(f"The job {run.job_name} failed. {causes[-1]}", event="run_failed", job=run.job_name, run_id=run.run_id)


def post(text: str, **facts: Any) -> None:
    """Sends JSON to the user's webhook, if there is one. Chat services show its `text`."""
    if not (url := os.environ.get(WEBHOOK_VARIABLE)):
        return
    if not url.startswith(("http://", "https://")):
        raise SensorlakeError(f"{WEBHOOK_VARIABLE} is no web address. It must start with https:// or http://.")
    body = json.dumps({"text": f"sensorlake: {text}", **facts}).encode()
    try:
        urllib.request.urlopen(
            urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=10
        ).close()
    except OSError as error:
        raise SensorlakeError(f"The webhook in {WEBHOOK_VARIABLE} took no alert: {error}. Check the address.") from None


def _alert_of(status: Status, project: str) -> None:
    alarms = [finding for finding in status.findings if finding.alarm]
    lines = [f"{finding.text} {finding.command or ''}".strip() for finding in alarms]
    headline = f"{project}/{status.dataset} " + ("needs a person." if alarms else "is well again.")
    event, kinds = "alarm" if alarms else "recovered", sorted({finding.kind for finding in alarms})
    post("\n".join([headline, *lines]), event=event, project=project, dataset=status.dataset, kinds=kinds)
