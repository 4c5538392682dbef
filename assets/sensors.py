"""The sensors that start runs. They keep no facts of their own: each tick asks the inbox and the ledger."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.ledger.notes import notes
from sensorlake.model.errors import SettingsError
from sensorlake.model.time import iso
from sensorlake.records.settings import refusals
from sensorlake.resources import LakeResource
from sensorlake.settings import FILE_NAME

from .group import Group, hours_of_run
from .ticks import Answers, Tick, tick
from .work import Work, arrivals, backlog

_STATUS = dg.DagsterRunStatus
_WORK, _STATE = "sensorlake/work", "sensorlake/state"
# A run that has been at it for longer may be dead. Starting a second one is safe, since the ledger settles races.
_PATIENCE_SECONDS = 900
# How long before work that got nowhere is asked for again.
_RETRY_SECONDS = 300
_RUNS_PER_TICK = 3


def sensors(groups: Sequence[Group], jobs: dict[str, Any]) -> list[dg.SensorDefinition]:
    def sensor(seconds: int, *kinds: str) -> Any:
        targets = [jobs[name] for group in groups for name in map(group.named, kinds) if name in jobs]
        return dg.sensor(jobs=targets, minimum_interval_seconds=seconds, default_status=dg.DefaultSensorStatus.RUNNING)

    def inbox(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Starts an ingest when a file is new or has grown, or the settings have changed."""

        def look(group: Group, dataset: Dataset) -> Answers:
            if is_busy(context.instance, group, "ingest", "backfill"):
                return ["An ingest is under way."]
            return _requests(context.instance, lake, group, dataset, arrivals(dataset))

        return tick(groups, lake, look)

    def late_backlog(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Recomputes exactly the hours and days that the ledger says are stale, in ranged runs, newest first."""

        def look(group: Group, dataset: Dataset) -> Answers:
            if is_busy(context.instance, group, "hours", "days", "fill", "run", "backfill"):
                return ["A run is under way."]
            needed = backlog(group, dataset)
            # A failure stays in sight until a run has ended well, even if it left nothing to do. Damage needs more.
            failed = [note for note in notes(dataset) if note.has_failed]
            if failed and not (needed or any(note.is_damage for note in failed) or arrivals(dataset)):
                needed = [Work("run", "what a failed run may have left")]
            return _requests(context.instance, lake, group, dataset, needed[:_RUNS_PER_TICK])

        return tick(groups, lake, look)

    return [sensor(2, "ingest")(inbox), sensor(5, "hours", "days", "fill", "run")(late_backlog)]


def is_busy(instance: dg.DagsterInstance, group: Group, *kinds: str) -> bool:
    """Whether one of these jobs is queued or running. A backfill of hours counts as a run of `hours`."""

    def is_theirs(run: dg.DagsterRun) -> bool:
        if (
            "hours" in kinds
            and hours_of_run(run)
            and any(key.path[0] == group.name for key in run.asset_selection or ())
        ):
            return True
        return run.job_name in map(group.named, kinds)

    unfinished = instance.get_run_records(dg.RunsFilter(statuses=[_STATUS.QUEUED, _STATUS.STARTING, _STATUS.STARTED]))
    return any(is_theirs(each.dagster_run) and time.time() - _began(each) < _PATIENCE_SECONDS for each in unfinished)


def state_of(lake: LakeResource, dataset: Dataset) -> str:
    """Changes with each commit, and each time that the settings are saved."""
    return f"commit {dataset.head().number}, settings {Path(lake.directory, FILE_NAME).stat().st_mtime_ns}"


def _requests(
    instance: dg.DagsterInstance, lake: LakeResource, group: Group, dataset: Dataset, needed: list[Work]
) -> Answers:
    """A run may fail, and a file that was only touched stays waiting. Neither may start a run on every tick.

    A run counts as a try only while the lake and the settings stand as they did before it.
    """
    if needed and (problems := refusals(dataset.head(), dataset.resolve(dataset.settings))):
        raise SettingsError("\n".join(problems))
    for work in needed:
        job, tags = group.named(work.job), {_WORK: work.what, _STATE: state_of(lake, dataset)}
        earlier = instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), limit=4)
        tries = [record for record in earlier if record.dagster_run.status != _STATUS.CANCELED]
        if not tries or (again := _began(tries[0]) + _RETRY_SECONDS * len(tries) ** 2) < time.time():
            yield dg.RunRequest(job_name=job, tags=tags | work.tags)
        else:
            last = tries[0].dagster_run
            yield (
                f"Run {last.run_id[:8]} of {job} {'changed nothing' if last.is_success else 'failed'}. The next try is "
                f"at {iso(datetime.fromtimestamp(int(again), UTC))}, or as soon as a file or a setting changes."
            )


def _began(record: dg.RunRecord) -> float:
    return record.start_time or record.create_timestamp.timestamp()
