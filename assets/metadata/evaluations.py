"""Check results that stay in sight.

Dagster shows a result only if it points to the last materialization of what it judged. The class for that pointer is
private, as is the storage that results are read back from, so both are used here alone, and the UI test guards them.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecord as Record
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus as Stored

_PAGE = 100


def latest(instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Sequence[str]) -> dict[str, dg.EventLogRecord]:
    """The last materialization of each of these partitions that has one."""
    found: dict[str, dg.EventLogRecord] = {}
    while missing := [name for name in partitions if name not in found][:500]:
        records = instance.fetch_materializations(dg.AssetRecordsFilter(key, missing), limit=len(missing)).records
        if not records:
            break
        found |= {record.partition_key or "": record for record in reversed(records)}
    return found


def newest(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    """The last materialization of any partition."""
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)


def aimed(instance: dg.DagsterInstance, results: Sequence[dg.AssetCheckEvaluation]) -> list[dg.AssetCheckEvaluation]:
    """Results for partitions of one asset, each pointing to its partition's last materialization, if there is one."""
    if not results:
        return []
    targets = latest(instance, results[0].asset_key, sorted({result.partition or "" for result in results}))
    return [_aim(result, targets[result.partition]) for result in results if result.partition in targets]


def in_sight(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey], partitions: Sequence[str]
) -> dict[tuple[str, str | None], bool]:
    """By check and partition, whether the UI shows a result. A run that never got there leaves "Skipped" instead."""
    infos = instance.event_log_storage.get_asset_check_partition_info(keys, partition_keys=partitions)
    return {
        (info.check_key.name, info.partition_key): info.is_current and info.latest_execution_status != Stored.PLANNED
        for info in infos
    }


def failures(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> list[dg.AssetCheckEvaluation]:
    """The results of the partitions that fail a check now, or the most recent of them, newest partition first."""
    storage, cursor = instance.event_log_storage, None
    while page := storage.get_asset_check_execution_history(key, _PAGE, cursor, {Stored.FAILED}):
        last = {record.partition: record.evaluation for record in reversed(page) if record.partition}
        infos = storage.get_asset_check_partition_info([key], partition_keys=list(last))
        names = [
            each.partition_key for each in infos if each.is_current and each.latest_execution_status == Stored.FAILED
        ]
        if names:
            return [result for name, result in sorted(last.items(), reverse=True) if name in names and result]
        cursor = page[-1].id
    return []


def standing(instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]) -> list[dg.AssetCheckEvaluation]:
    """The last result of each of these checks, unless a run has planned another since."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys).values()
    return [record.evaluation for record in records if record.status != Stored.PLANNED and record.evaluation]


def last_change(instance: dg.DagsterInstance, keys: Collection[dg.AssetCheckKey]) -> str:
    """Changes whenever one of these checks gets a result or loses it."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(keys)).values()
    targets = (newest(instance, asset) for asset in {key.asset_key for key in keys})
    planned = sum(_is_under_way(instance, record) for record in records)
    return f"{sum(each.id for each in records)} {sum(each.storage_id for each in targets if each)} {planned}"


def keep(instance: dg.DagsterInstance, results: Iterable[dg.AssetCheckEvaluation], *, recount: bool = True) -> int:
    """Reports those results for whole assets that the UI doesn't show already, and says how many.

    Without `recount`, a description in which only figures have moved, such as a reading's age, is no news.
    """
    by_key = {result.asset_check_key: result for result in results}
    shown = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(by_key))
    targets = {asset: newest(instance, asset) for asset in {key.asset_key for key in by_key}}
    news = [_aim(result, targets[key.asset_key]) for key, result in by_key.items()]
    news = [each for each in news if _is_news(instance, shown.get(each.asset_check_key), each, recount)]
    for result in news:
        instance.report_runless_asset_event(result)
    return len(news)


def report_without_running(instance: dg.DagsterInstance, results: Sequence[dg.AssetCheckEvaluation]) -> None:
    """Dagster takes only one result per check and partition that belongs to no run, so these get a run on record."""
    if not results:
        return
    tags, kinds = {"dagster/sensor_name": "outside_commits"}, dg.DagsterEventType
    run = instance.add_run(dg.DagsterRun("outside_commits", status=dg.DagsterRunStatus.SUCCESS, tags=tags))
    # It is over before the results come, so that no failure in between can leave it running.
    events = [(kinds.RUN_START, None), (kinds.RUN_SUCCESS, None)]
    for kind, data in (*events, *((kinds.ASSET_CHECK_EVALUATION, result) for result in results)):
        instance.report_dagster_event(dg.DagsterEvent(kind.value, run.job_name, event_specific_data=data), run.run_id)


def of_step(result: dg.AssetCheckEvaluation) -> dg.AssetCheckResult:
    """The result as a step gives it."""
    return dg.AssetCheckResult(
        asset_key=result.asset_key,
        check_name=result.check_name,
        passed=result.passed,
        severity=result.severity,
        description=result.description,
        metadata=result.metadata,
    )


def severity(n_failed: int) -> dg.AssetCheckSeverity:
    return dg.AssetCheckSeverity.ERROR if n_failed else dg.AssetCheckSeverity.WARN


def _aim(result: dg.AssetCheckEvaluation, at: dg.EventLogRecord | None) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        asset_key=result.asset_key,
        check_name=result.check_name,
        passed=result.passed,
        severity=result.severity,
        description=result.description,
        metadata=result.metadata,
        partition=result.partition,
        target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
            storage_id=at.storage_id, run_id=at.run_id, timestamp=at.timestamp
        )
        if at
        else None,
    )


def _is_news(instance: dg.DagsterInstance, shown: Record | None, new: dg.AssetCheckEvaluation, recount: bool) -> bool:
    def gist(result: dg.AssetCheckEvaluation) -> tuple[object, ...]:
        words = result.description or ""
        words = words if recount else re.sub(r"\d[\d.,]*", "0", words)
        return result.passed, result.severity, words, result.target_materialization_data

    if shown is None or shown.status == Stored.PLANNED or shown.evaluation is None:
        return shown is None or not _is_under_way(instance, shown)
    if shown.partition:
        return not (shown.evaluation.passed and new.passed)
    return gist(shown.evaluation) != gist(new)


def _is_under_way(instance: dg.DagsterInstance, record: Record) -> bool:
    run = instance.get_run_by_id(record.run_id) if record.status == Stored.PLANNED else None
    return run is not None and not run.is_finished
