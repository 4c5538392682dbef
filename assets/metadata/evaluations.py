"""Check results for single hours of a ranged run.

Dagster shows such a result only if it points to the materialization that it judged. The class for that pointer is
private, so it is imported here alone, and the UI test guards it.
"""

from collections.abc import Iterator, Sequence

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from ..group import Group
from .facts import Outcome


def latest(instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Sequence[str]) -> dict[str, dg.EventLogRecord]:
    """The last materialization of each of these partitions that has one."""
    found: dict[str, dg.EventLogRecord] = {}
    while missing := [name for name in partitions if name not in found][:500]:
        records = instance.fetch_materializations(dg.AssetRecordsFilter(key, missing), limit=len(missing)).records
        if not records:
            break
        found |= {record.partition_key or "": record for record in reversed(records)}
    return found


def evaluations(
    instance: dg.DagsterInstance, group: Group, asset: str, outcomes: Sequence[Outcome]
) -> Iterator[dg.AssetCheckEvaluation]:
    targets = latest(instance, group.key(asset), sorted({group.partition(outcome.hour) for outcome in outcomes}))
    for outcome in outcomes:
        if record := targets.get(group.partition(outcome.hour)):
            yield dg.AssetCheckEvaluation(
                asset_key=group.key(asset),
                check_name=outcome.check,
                passed=not (outcome.n_failed or outcome.n_suspect),
                severity=severity(outcome.n_failed),
                metadata=outcome.metadata,
                partition=record.partition_key,
                target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
                    storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
                ),
            )


def report_without_running(instance: dg.DagsterInstance, results: Sequence[dg.AssetCheckEvaluation]) -> None:
    """Dagster takes only one result per check and partition that belongs to no run, so these get a run on record."""
    if not results:
        return
    run = instance.add_run(dg.DagsterRun("outside_commits", status=dg.DagsterRunStatus.SUCCESS))
    for result in results:
        event = dg.DagsterEvent(
            dg.DagsterEventType.ASSET_CHECK_EVALUATION.value, run.job_name, event_specific_data=result
        )
        instance.report_dagster_event(event, run.run_id)


def severity(n_failed: int) -> dg.AssetCheckSeverity:
    return dg.AssetCheckSeverity.ERROR if n_failed else dg.AssetCheckSeverity.WARN
