"""A dataset's assets. They only wire: the work is done by the stages that `sensorlake run` calls too."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from sensorlake.api.run import errors_of
from sensorlake.derive.recompute import derive
from sensorlake.exports.thumbnail import thumbnail
from sensorlake.ingest.batches import Ingested, ingest
from sensorlake.ingest.closing import close
from sensorlake.ledger import Snapshot
from sensorlake.ledger.dataset import Dataset
from sensorlake.query.masking import mask_of
from sensorlake.records.settings import adopt
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.tables.catalog import wanted

from . import monitoring
from .group import Group, hours_of
from .metadata import facts
from .metadata.columns import column_schema
from .metadata.evaluations import evaluations, severity
from .registry import upstream_of

Events = Iterator[Any]


def assets(group: Group) -> list[dg.AssetsDefinition]:
    def adopted(lake: LakeResource) -> Dataset:
        dataset = opened(lake).dataset(group.dataset)
        adopt(dataset)
        return dataset

    @dg.asset(key=group.key("staging"), deps=upstream_of(group), group_name=group.name, kinds={"python"})
    def staging(context: dg.AssetExecutionContext, lake: LakeResource) -> dg.MaterializeResult[None]:
        """The new bytes of the inbox's files: read, verified and kept. A file that can't be read is quarantined."""
        dataset = adopted(lake)
        taken = _ingest(context, dataset)
        dataset.ledger.checkpoint()
        counts = {"n_deliveries": taken.n_deliveries, **taken.counts, "n_quarantined": len(taken.quarantined)}
        return dg.MaterializeResult(metadata=counts | {"commit": dataset.head().number})

    @dg.asset(key=group.key("device_states"), group_name=group.name, kinds={"python"})
    def device_states(lake: LakeResource) -> dg.MaterializeResult[None]:
        """What stood at each place, and when: serial number, position, calibration and clock offset."""
        states = lake.open().query(group.dataset, "device_states")
        latest = facts.table(states.sort("recorded_ts").tail(100))
        return dg.MaterializeResult(metadata={"dagster/row_count": states.height, "latest": latest})

    @_partitioned(group, "lake_raw", "raw", ["staging", "device_states"])
    def lake_raw(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """Readings as they were sent, by clock hour. A backlog amends its own hour, which keeps its original count."""
        dataset = adopted(lake)
        # No window may close while a file waits, whether or not `staging` is part of this run.
        _ingest(context, dataset)
        close(dataset)
        yield from _describe(context, group, dataset, "lake_raw", hours_of(context))

    @_partitioned(group, "lake_refined", "refined", ["lake_raw"])
    def lake_refined(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """Calibrated readings with a verdict per check."""
        dataset = adopted(lake)
        derive(dataset, "refined", hours_of(context))
        yield from _describe(context, group, dataset, "lake_refined", hours_of(context))

    @_partitioned(group, "lake_feature", "hourly", ["lake_refined"])
    def lake_feature(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """Hourly aggregates for each device and for the network, with counts, completeness and cut-off."""
        dataset = adopted(lake)
        _derive_features(dataset, "hour", hours_of(context))
        yield from _describe(context, group, dataset, "lake_feature", hours_of(context))

    @_partitioned(group, "lake_feature_daily", "daily", ["lake_feature"])
    def lake_feature_daily(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """Aggregates by local day, straight from the refined readings, once all of the day's hours are closed."""
        dataset = adopted(lake)
        _derive_features(dataset, "day", group.hours_of_days(context))
        yield from _describe(context, group, dataset, "lake_feature_daily", group.hours_of_days(context))

    return [staging, device_states, lake_raw, lake_refined, lake_feature, lake_feature_daily]


def _partitioned(group: Group, asset: str, table: str, above: list[str]) -> Callable[..., dg.AssetsDefinition]:
    is_daily = asset == "lake_feature_daily"
    mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True) if is_daily else None
    checks = [
        dg.AssetCheckSpec(name, asset=group.key(asset), partitions_def=group.hourly, description=_about(*pair))
        for name, pair in facts.check_names(group, asset).items()
    ]
    return dg.asset(
        key=group.key(asset),
        group_name=group.name,
        deps=[dg.AssetDep(group.key(name), partition_mapping=mapping) for name in above],
        partitions_def=group.daily if is_daily else group.hourly,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks,
        metadata=column_schema(group.settings, table),
        freshness_policy=monitoring.freshness(group) if asset == "lake_feature" else None,
        kinds={"polars", "parquet"},
    )


def _about(channel: str, check: str) -> str:
    if not channel:
        return "Warns while late data for the hour waits for a person's decision."
    return f"The `{check}` check of `{channel}`. It fails on a failed reading, and warns on a suspect one."


def _ingest(context: dg.AssetExecutionContext, dataset: Dataset) -> Ingested:
    taken = ingest(dataset)
    for error in errors_of(dataset, taken).values():
        context.log.warning("Quarantined %s", error)
    return taken


def _derive_features(dataset: Dataset, grain: str, hours: range) -> None:
    for table in wanted(dataset.head().settings):
        if table.zone == "lake_feature" and table.grain == grain:
            derive(dataset, table.name, hours)


def _describe(context: dg.AssetExecutionContext, group: Group, dataset: Dataset, asset: str, hours: range) -> Events:
    """The materialization of each partition, then each check's result for each hour, then for the whole range."""
    dataset.ledger.checkpoint()
    snapshot: Snapshot = dataset.head()
    partitions = facts.partitions(group, snapshot, asset, hours)
    # One picture per run, on its newest hour, so that a long backfill is no slower for it.
    if asset == "lake_refined" and (picture := thumbnail(snapshot, hours, mask_of(dataset.settings, snapshot))):
        partitions[max(partitions)]["plot"] = dg.MetadataValue.md(
            f"![](data:image/png;base64,{b64encode(picture).decode()})"
        )
    for partition, metadata in partitions.items():
        context.add_asset_metadata(metadata, partition_key=partition)
    yield dg.MaterializeResult()
    outcomes = list(facts.outcomes(group, snapshot, asset, hours))
    is_single = context.has_partition_key
    if not is_single:
        yield from evaluations(context.instance, group, asset, outcomes)
    for name in facts.check_names(group, asset):
        own = [outcome for outcome in outcomes if outcome.check == name]
        flagged = [outcome for outcome in own if outcome.n_failed or outcome.n_suspect]
        yield dg.AssetCheckResult(
            check_name=name,
            passed=not flagged,
            severity=severity(sum(outcome.n_failed for outcome in own)),
            metadata=own[0].metadata if is_single and own else {"hours": len(own), "hours_flagged": len(flagged)},
        )
