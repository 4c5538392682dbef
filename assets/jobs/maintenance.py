"""Compaction, retention and verification, as scheduled jobs."""

import time
from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from sensorlake.ledger.dataset import Dataset
from sensorlake.maintenance.compact import why_due
from sensorlake.resources import LakeResource

from ..group import RUN_TAGS, Group
from ..sensors import is_busy
from ..ticks import Answers, Tick, sensor, tick

# In UTC. Expiry follows compaction, and verification sees the result of both.
_SCHEDULES = {"compact": "20 2 * * *", "expire": "20 3 * * *", "verify": "20 4 * * 0"}
_LOOK_EVERY_SECONDS = 600
_PROBLEMS_SHOWN = 20


class Verification(dg.Config):
    """The form of the `verify` job."""

    reproduce: bool = Field(default=False, description="Also recompute every result from its recorded inputs.")


def definitions(group: Group) -> dg.Definitions:
    name = group.dataset

    @dg.op(name=group.named("merge_objects"))
    def compact(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        """Merges small objects. No answer changes."""
        context.add_output_metadata(_counts(lake.open().compact(name)[name]))

    @dg.op(name=group.named("apply_retention"))
    def expire(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        """Removes what `retention` no longer keeps, and sweeps orphans."""
        context.add_output_metadata(_counts(lake.open().expire(name)[name]))

    @dg.op(name=group.named("check_files"))
    def verify(context: dg.OpExecutionContext, config: Verification, lake: LakeResource) -> None:
        """Checks every stored file, and fails if any is damaged."""
        result = lake.open().verify(name, reproduce=config.reproduce)[name]
        if result.problems:
            lines = [f"{name} is damaged; `sensorlake verify` lists all of it.", *result.problems[:_PROBLEMS_SHOWN]]
            raise dg.Failure("\n".join(map(str, lines)), {"n_problems": len(result.problems)})
        context.add_output_metadata(_counts(result))

    jobs = {kind: _job(group.named(kind), op) for kind, op in zip(_SCHEDULES, (compact, expire, verify), strict=True)}
    schedules = [
        dg.ScheduleDefinition(
            job=jobs[kind],
            cron_schedule=cron,
            execution_timezone="UTC",
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
        for kind, cron in _SCHEDULES.items()
    ]
    return dg.Definitions(jobs=list(jobs.values()), schedules=schedules, sensors=[_sensor(group, jobs["compact"])])


def _job(name: str, op: dg.OpDefinition) -> dg.JobDefinition:
    return dg.GraphDefinition(name=name, node_defs=[op]).to_job(description=op.description, tags=RUN_TAGS)


def _sensor(group: Group, job: dg.JobDefinition) -> dg.SensorDefinition:
    @sensor(name=group.named("small_files"), job=job, minimum_interval_seconds=_LOOK_EVERY_SECONDS)
    def small_files(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Starts a compaction when too many objects are small, or a partition has too many files."""

        def look(group: Group, dataset: Dataset) -> Answers:
            if is_busy(context.instance, group, "compact") or not (reason := why_due(dataset)):
                return ["No compaction is due."]
            # At most one try an hour, should it keep failing.
            return [dg.RunRequest(f"{group.dataset} {time.time() // 3600:.0f}", tags={"sensorlake/why": reason})]

        return tick([group], lake, look)

    return small_files


def _counts(result: Any) -> dict[str, int]:
    return {name: value for name, value in asdict(result).items() if isinstance(value, int)}
