"""Service levels as asset checks, the freshness policy, and alerts to the user's webhook."""

import json
import os
import urllib.request
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from sensorlake.model.errors import SensorlakeError
from sensorlake.monitoring.status import Status
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group

# The address is a credential, so it has no place in the settings.
WEBHOOK_VARIABLE = "SENSORLAKE_WEBHOOK_URL"
_EVERY_SECONDS = 300
# By objective: what the check says, and the levels that it shows.
_CHECKS = {
    "p99_latency": ("Files are committed soon after they are first seen.", "p99_latency measured_wait ingest_rate"),
    "error_rate": ("Few lines are malformed.", "error_rate n_malformed n_lines"),
    "utilisation": ("Files are taken faster than they arrive.", "utilisation arrival_rate service_rate predicted_wait"),
    "small_file_rate": ("Compaction keeps up.", "small_file_rate"),
    "lag": ("Every expected device has a fresh reading.", "lag n_behind"),
}


def definitions(group: Group) -> dg.Definitions:
    key = group.key("staging")

    @dg.multi_asset_check(
        name=group.named("objectives"),
        specs=[dg.AssetCheckSpec(name, asset=key, description=about) for name, (about, _) in _CHECKS.items()],
    )
    def objectives(lake: LakeResource) -> Iterator[dg.AssetCheckResult]:
        for verdict in _verdicts(lake.open().status(group.dataset)[group.dataset]):
            yield dg.AssetCheckResult(asset_key=key, **verdict)

    @dg.sensor(
        name=group.named("service_levels"),
        minimum_interval_seconds=_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def service_levels(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Evaluates the objectives without a run, and alerts when a new kind of thing needs a person, or none does."""
        status = lake.open().status(group.dataset)[group.dataset]
        for verdict in _verdicts(status):
            context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(asset_key=key, **verdict))
        kinds, told = {f.kind for f in status.findings if f.alarm}, set(json.loads(context.cursor or "[]"))
        if kinds - told or (told and not kinds):
            _alert_of(status, opened(lake).settings.project)
        # An alert that failed has raised, so the next tick sends it again.
        context.update_cursor(json.dumps(sorted(kinds)))
        return dg.SkipReason(f"Needs a person: {', '.join(sorted(kinds)) or 'nothing'}.")

    return dg.Definitions(asset_checks=[objectives], sensors=[service_levels])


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


def _verdicts(status: Status) -> Iterator[dict[str, Any]]:
    levels, findings = status.service_levels, {finding.kind: finding for finding in status.findings}
    for name, (_, shown) in _CHECKS.items():
        finding = findings.get(name)
        yield {
            "check_name": name,
            "passed": name not in levels["missed"],
            "severity": dg.AssetCheckSeverity.ERROR if finding and finding.alarm else dg.AssetCheckSeverity.WARN,
            "description": finding.text if finding else None,
            "metadata": {level: levels[level] for level in shown.split() if levels[level] is not None},
        }


def _alert_of(status: Status, project: str) -> None:
    alarms = [finding for finding in status.findings if finding.alarm]
    lines = [f"{finding.text} {finding.command or ''}".strip() for finding in alarms]
    headline = f"{project}/{status.dataset} " + ("needs a person." if alarms else "is well again.")
    event, kinds = "alarm" if alarms else "recovered", sorted({finding.kind for finding in alarms})
    post("\n".join([headline, *lines]), event=event, project=project, dataset=status.dataset, kinds=kinds)
