"""The sensors that start runs. They keep no facts of their own: each tick asks the inbox and the ledger."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from sensorlake.ingest import closing
from sensorlake.ingest.listing import listing, waiting
from sensorlake.ingest.revisions.reread import due_retries
from sensorlake.ledger import marks
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.ids import sha256
from sensorlake.model.time import overlap, runs
from sensorlake.records.settings import is_in_force
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.tables import staleness
from sensorlake.tables.catalog import DERIVED

from .group import Group, ranged

_STATUS = dg.DagsterRunStatus
_WORK = "sensorlake/work"
# A run that has been at it for longer may be dead. Starting a second one is safe, since the ledger settles races.
_PATIENCE_SECONDS = 900
# How long before the very same work is asked for again, such as after a failure.
_RETRY_SECONDS = 300
_SCHEDULE_LEAD = timedelta(minutes=2)
_RANGES_PER_TICK = 3
_HOURS_PER_RUN = 240


def sensors(groups: Sequence[Group], jobs: dict[str, Any]) -> list[dg.SensorDefinition]:
    def sensor(seconds: int, *kinds: str) -> Any:
        targets = [jobs[group.named(kind)] for group in groups for kind in kinds]
        return dg.sensor(jobs=targets, minimum_interval_seconds=seconds, default_status=dg.DefaultSensorStatus.RUNNING)

    def inbox(context: dg.SensorEvaluationContext, lake: LakeResource) -> Iterator[dg.RunRequest]:
        """Starts an ingest when a file is new or has grown, or the settings have changed."""
        for group in groups:
            if not is_busy(context.instance, group, "ingest", "backfill") and (
                work := _arrivals(opened(lake).dataset(group.dataset))
            ):
                yield from _request(context.instance, group.named("ingest"), work, {})

    def late_backlog(context: dg.SensorEvaluationContext, lake: LakeResource) -> Iterator[dg.RunRequest]:
        """Recomputes exactly the hours and days that the ledger says are stale, in ranged runs, newest first."""
        for group in groups:
            if not is_busy(context.instance, group, "hours", "days", "backfill"):
                dataset = opened(lake).dataset(group.dataset)
                for kind, first, last in stale_ranges(group, dataset)[:_RANGES_PER_TICK]:
                    work = f"{first} to {last} at commit {dataset.head().number}"
                    yield from _request(context.instance, group.named(kind), work, ranged(first, last))

    return [sensor(2, "ingest")(inbox), sensor(5, "hours", "days")(late_backlog)]


def stale_ranges(group: Group, dataset: Dataset) -> list[tuple[str, str, str]]:
    """The job and the first and last partition of each run that is needed. Days wait until the hours are done."""
    snapshot, stale = dataset.head(), {"hour": set[int](), "day": set[int]()}
    for name, periods in staleness.all_stale(snapshot).items():
        stale[DERIVED[name].grain].update(periods["hour"])
    # The schedule closes the latest hour. What it has missed is caught up here, and closes all at once.
    if overdue := closing.due(snapshot, dataset.clock() - (_SCHEDULE_LEAD if snapshot.closed else timedelta(0))):
        stale["hour"].update(overdue[-1][-_HOURS_PER_RUN:])
    spans = [overlap(span, group.shown()) for span in reversed(runs(stale["hour"]))]
    if hours := [span[-_HOURS_PER_RUN:] for span in spans if span]:
        return [("hours", group.partition(span[0]), group.partition(span[-1])) for span in hours]
    dates = group.dates(range(min(stale["day"]), max(stale["day"]) + 2)) if stale["day"] else {}
    names = list(dates.values())
    days = runs(
        at for at, hour in enumerate(dates) if hour in stale["day"] and group.daily.has_partition_key(names[at])
    )
    return [("days", names[span[0]], names[span[-1]]) for span in reversed(days)]


def is_busy(instance: dg.DagsterInstance, group: Group, *kinds: str) -> bool:
    unfinished = dg.RunsFilter(statuses=[_STATUS.QUEUED, _STATUS.STARTING, _STATUS.STARTED])
    return any(
        record.dagster_run.job_name in map(group.named, kinds) and _age(record) < _PATIENCE_SECONDS
        for record in instance.get_run_records(unfinished)
    )


def _arrivals(dataset: Dataset) -> str | None:
    """A name for what an ingest would find to do, if anything."""
    snapshot, settings = dataset.head(), dataset.resolve(dataset.settings)
    if not is_in_force(snapshot, settings):
        return f"settings {sha256(settings.model_dump_json().encode())[:16]}"
    found = listing(dataset.inbox, snapshot.settings)
    if bool(found.unlisted) != snapshot.mark(marks.UNLISTED) and snapshot.mark(marks.STORED):
        return f"{len(found.unlisted)} folders unlisted at commit {snapshot.number}"
    files = [listed.entry for listed in waiting(snapshot, found.files)]
    is_unfinished = snapshot.mark(marks.INGESTING) is not None
    if files or is_unfinished or due_retries(snapshot, dataset.clock()).height:
        # An ingest that backpressure cut short leaves the same listing, at a later commit.
        unfinished = f" at commit {snapshot.number}" if is_unfinished else ""
        return f"{len(files)} files {sha256(repr(files).encode())[:16]}{unfinished}"
    return None


def _request(instance: dg.DagsterInstance, job: str, work: str, tags: dict[str, str]) -> Iterator[dg.RunRequest]:
    """A file that was only touched stays waiting, and a run may fail. Neither may start a run on every tick."""
    earlier = instance.get_run_records(dg.RunsFilter(job_name=job, tags={_WORK: work}), limit=4)
    tries = [record for record in earlier if record.dagster_run.status != _STATUS.CANCELED]
    if not tries or _age(tries[0]) > _RETRY_SECONDS * len(tries) ** 2:
        yield dg.RunRequest(job_name=job, tags={_WORK: work, **tags})


def _age(record: dg.RunRecord) -> float:
    return time.time() - (record.start_time or record.create_timestamp.timestamp())
