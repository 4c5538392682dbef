"""Service levels as asset checks, and the freshness policy."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from sensorlake.monitoring.status import Status
from sensorlake.resources import LakeResource

from .group import Group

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
        """Evaluates the objectives without a run."""
        status = lake.open().status(group.dataset)[group.dataset]
        for verdict in _verdicts(status):
            context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(asset_key=key, **verdict))
        kinds = {finding.kind for finding in status.findings if finding.alarm}
        return dg.SkipReason(f"Needs a person: {', '.join(sorted(kinds)) or 'nothing'}.")

    return dg.Definitions(asset_checks=[objectives], sensors=[service_levels])


def freshness(group: Group) -> dg.FreshnessPolicy | None:
    """For the hourly aggregates: an hour is published each hour, unless the campaign has an end."""
    if group.settings.end:
        return None
    return dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=3), warn_window=timedelta(minutes=90))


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
