"""Reviews as a job, and drift as a check."""

from collections.abc import Iterator
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from sensorlake.model.errors import UsageError
from sensorlake.model.flags import Flag
from sensorlake.model.wording import some
from sensorlake.monitoring.instruments import drifters, latest_drift
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.tables.drift import DRIFT, watched

from ..group import RUN_TAGS, Group
from ..metadata.facts import table

_EVERY_SECONDS = 900


class ReviewForm(dg.Config):
    """The form of the `review` job."""

    sid: str = Field(description="The device.")
    channels: list[str] = Field(default=[], description="The channels; all if left empty.")
    start: str = Field(description="From this time on, such as 2026-03-01T09:00:00Z.")
    end: str = Field(description="Up to, but without, this time.")
    verdict: Literal["accept", "reject", "clear"] = Field(description="`clear` leaves the readings to the checks.")
    by: str = Field(description="Who reviews; goes on record.")
    reason: str = Field(description="Why; goes on record.")


def definitions(group: Group) -> dg.Definitions:
    reviewing = dg.Definitions(jobs=[_review(group)])
    return dg.Definitions.merge(reviewing, _drift(group)) if watched(group.settings) else reviewing


def _review(group: Group) -> dg.JobDefinition:
    @dg.op(name=group.named("verdict"))
    def verdict(context: dg.OpExecutionContext, config: ReviewForm, lake: LakeResource) -> None:
        given = config.model_dump()
        given[given.pop("verdict")] = True
        try:
            registered = lake.open().review(group.dataset, **given)
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        for note in registered.notes:
            context.log.warning(note)
        context.log.info("Recorded the review in commit %d.", registered.commit)

    @dg.job(name=group.named("review"), tags=RUN_TAGS)
    def review() -> None:
        """Accepts or rejects readings, whatever the checks say. Fill in the form in the Launchpad."""
        verdict()

    return review


def _drift(group: Group) -> dg.Definitions:
    key = group.key("lake_feature_daily")

    @dg.multi_asset_check(
        name=group.named("drift"),
        specs=[
            dg.AssetCheckSpec("drift", asset=key, description="No channel has left its usual level on the last day.")
        ],
    )
    def check(lake: LakeResource) -> Iterator[dg.AssetCheckResult]:
        yield dg.AssetCheckResult(**_drift_result(group, lake))

    @dg.sensor(
        name=group.named("drift_watch"),
        minimum_interval_seconds=_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
        """Evaluates the drift check, without a run, whenever its last day has changed."""
        result = _drift_result(group, lake)
        if (seen := str(result["metadata"].get("cutoff", ""))) and seen != context.cursor:
            context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(**result))
            context.update_cursor(seen)
        return dg.SkipReason(result["description"])

    return dg.Definitions(asset_checks=[check], sensors=[watch])


def _drift_result(group: Group, lake: LakeResource) -> dict[str, Any]:
    project = opened(lake)
    days = project.mask(group.dataset)(latest_drift(project.dataset(group.dataset).head()), DRIFT.roles)
    result = {
        "asset_key": group.key("lake_feature_daily"),
        "check_name": "drift",
        "severity": dg.AssetCheckSeverity.WARN,
    }
    if days.is_empty():
        return result | {"passed": True, "description": "No day has been published yet.", "metadata": {}}
    drifting, n_judged = drifters(days), int((days["qc"] != Flag.NOT_EVALUATED.value).sum())
    outcome = f"{some(drifting)} departed" if drifting else "nothing departed" if n_judged else "too few days to judge"
    metadata = {"cutoff": days["cutoff"][0], "n_judged": n_judged, "n_drifting": len(drifting)}
    return result | {
        "passed": not drifting,
        "description": f"{days['date'][0]}: {outcome}.",
        "metadata": metadata
        | {"drifting": table(days.filter(days["qc"] == Flag.SUSPECT.value).drop("date").head(100))},
    }
