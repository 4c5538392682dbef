"""A dataset's jobs, and the schedule that closes its hours."""

from typing import Any, Literal

import dagster as dg
from pydantic import Field

from sensorlake.model.errors import UsageError
from sensorlake.model.time import HOUR, hour_of
from sensorlake.resources import LakeResource

from ..group import RUN_TAGS, Group, ranged
from ..tables import assets


class Decision(dg.Config):
    """The form of the `decide` job."""

    decision: Literal["accept", "reject"] = Field(description="Whether the rows enter the published numbers.")
    amendment_ids: list[str] = Field(default=[], description="The amendments, as shown on the hour in `lake_raw`.")
    delivery_id: str | None = Field(default=None, description="Or: the held amendments of this delivery.")
    all_pending: bool = Field(default=False, description="Or: all that are pending.")
    by: str = Field(description="Who decides; goes on record.")
    reason: str = Field(description="Why; goes on record.")


def definitions(group: Group) -> dg.Definitions:
    def job(name: str, description: str, *chosen: str) -> Any:
        selection = dg.AssetSelection.assets(*map(group.key, chosen))
        # Checks from elsewhere, such as service levels, have schedules of their own.
        own = [spec.key for asset in zones for spec in asset.check_specs if asset.key.path[-1] in chosen]
        return dg.define_asset_job(
            group.named(name),
            selection.without_checks() | dg.AssetSelection.checks(*own),
            description=description,
            tags=RUN_TAGS,
        )

    zones = assets(group)
    hours = job(
        "hours", "Closes windows, refines and aggregates a range of hours.", "lake_raw", "lake_refined", "lake_feature"
    )
    jobs = [
        job("ingest", "Takes what waits in the inbox.", "staging", "device_states"),
        hours,
        job("days", "Aggregates a range of days.", "lake_feature_daily"),
    ]
    return dg.Definitions(assets=zones, jobs=[*jobs, _decide(group)], schedules=[_hourly(group, hours)])


def _hourly(group: Group, job: Any) -> dg.ScheduleDefinition:
    wait = group.settings.close_after

    @dg.schedule(
        name=group.named("hourly"),
        job=job,
        cron_schedule=f"{-(-(wait % HOUR).seconds // 60) % 60} * * * *",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def hourly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Publishes each hour as soon as it can close."""
        hour = hour_of(context.scheduled_execution_time - wait) - 1
        if hour not in group.settings.hours:
            return dg.SkipReason("This hour lies outside the dataset's `start` and `end`.")
        return dg.RunRequest(tags=ranged(group.partition(hour), group.partition(hour)))

    return hourly


def _decide(group: Group) -> dg.JobDefinition:
    @dg.op(name=group.named("decision"))
    def decision(context: dg.OpExecutionContext, config: Decision, lake: LakeResource) -> None:
        try:
            recorded = lake.open().decide(
                group.dataset,
                config.amendment_ids,
                delivery=config.delivery_id,
                all=config.all_pending,
                accept=config.decision == "accept",
                by=config.by,
                reason=config.reason,
            )
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        context.log.info("Decided %s in commit %d.", ", ".join(recorded.ids) or "nothing", recorded.commit)

    @dg.job(name=group.named("decide"), tags=RUN_TAGS)
    def decide() -> None:
        """Accepts or rejects amendments that came past the lateness horizon. Fill in the form in the Launchpad."""
        decision()

    return decide
