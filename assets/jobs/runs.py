"""A dataset's jobs, and the schedule that closes its hours."""

from typing import Any

import dagster as dg

from sensorlake.model.time import HOUR, hour_of
from sensorlake.resources import LakeResource

from ..group import DAILY, FILLED, RUN_TAGS, Group, ranged
from ..registry import References, upstream_of
from ..steps import plain_failures
from ..tables import assets
from ..ticks import schedule


def definitions(group: Group, references: References) -> dg.Definitions:
    def job(name: str, description: str, *chosen: str) -> Any:
        selection = dg.AssetSelection.assets(*map(group.key, chosen))
        # The checks of findings are kept current without steps of their own.
        own = [spec.key for asset in zones for spec in asset.check_specs if asset.key.path[-1] in chosen]
        return dg.define_asset_job(
            group.named(name),
            selection.without_checks() | dg.AssetSelection.checks(*own),
            description=description,
            tags=RUN_TAGS,
        )

    zones = assets(group, upstream_of(group, references))
    hourly = [asset for asset in group.partitioned if asset != DAILY]
    hours = job("hours", "Closes windows, refines and aggregates a range of hours.", *hourly)
    jobs = [
        job("ingest", "Takes what waits in the inbox.", "staging", "device_states"),
        hours,
        job("days", "Aggregates a range of days.", DAILY),
        *([job("fill", "Estimates what is missing in a range of hours.", FILLED)] if FILLED in hourly else []),
    ]
    return dg.Definitions(assets=zones, jobs=[*jobs, _run(group)], schedules=[_hourly(group, hours)])


def _hourly(group: Group, job: Any) -> dg.ScheduleDefinition:
    wait = group.settings.close_after

    @schedule(name=group.named("hourly"), job=job, cron_schedule=f"{-(-(wait % HOUR).seconds // 60) % 60} * * * *")
    def hourly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Publishes each hour as soon as it can close."""
        hour = hour_of(context.scheduled_execution_time - wait) - 1
        if hour not in group.settings.hours:
            return dg.SkipReason("This hour lies outside the dataset's `start` and `end`.")
        return dg.RunRequest(tags=ranged(group.partition(hour), group.partition(hour)))

    return hourly


def _run(group: Group) -> dg.JobDefinition:
    @dg.op(name=group.named("all_stages"))
    def all_stages(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        with plain_failures():
            result = lake.open().run(group.dataset)[group.dataset]
        for warning in result.warnings:
            context.log.warning(warning)
        context.add_output_metadata({"commit": result.commit, "n_closed": result.n_closed, **result.recomputed})

    @dg.job(name=group.named("run"), tags=RUN_TAGS)
    def run() -> None:
        """Does what `sensorlake run` does, in one step. The partitions appear afterwards."""
        all_stages()

    return run
