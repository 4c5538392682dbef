"""A dataset's assets. They only wire: the work is done by the stages that `sensorlake run` calls too."""

from base64 import b64encode
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import dagster as dg

from sensorlake.api.run import errors_of
from sensorlake.derive.recompute import derive
from sensorlake.exports.thumbnail import thumbnail
from sensorlake.ingest.batches import Ingested, ingest
from sensorlake.ingest.closing import close
from sensorlake.ledger.dataset import Dataset
from sensorlake.monitoring.status import current
from sensorlake.query.masking import mask_of
from sensorlake.resources import LakeResource
from sensorlake.tables.catalog import wanted

from . import monitoring
from .group import DAILY, FILLED, Group, asset_of, hours_of
from .metadata import facts, findings, hour_checks
from .metadata.columns import column_schema
from .metadata.evaluations import aimed, keep, of_step
from .metadata.mirror import restate
from .metadata.workbench import workbench_link
from .steps import step

Events = Iterator[Any]


class _Kind(NamedTuple):
    above: tuple[str, ...]
    # What `status` calls its work when that has failed.
    step: str
    description: str


_KINDS = {
    "lake_raw": _Kind(
        ("staging", "device_states"),
        "ingest",
        "Readings as they were sent, by clock hour. A backlog amends its own hour, which keeps its original count.",
    ),
    "lake_refined": _Kind(("lake_raw",), "refinement", "Calibrated readings with a verdict per check."),
    "lake_feature": _Kind(
        ("lake_refined",),
        "aggregation",
        "Hourly aggregates for each device and for the network, with counts, completeness and cut-off.",
    ),
    DAILY: _Kind(
        ("lake_feature",),
        "daily-aggregation",
        "Aggregates by local day, straight from the refined readings, once all of the day's hours are closed.",
    ),
    FILLED: _Kind(
        ("lake_refined",),
        "estimation",
        "Each series on its cadence's grid, with estimates in its holes. They learn from the days around them.",
    ),
}


def assets(group: Group, references: list[dg.AssetKey]) -> list[dg.AssetsDefinition]:
    @dg.asset(
        key=group.key("staging"), deps=references, group_name=group.name, metadata=workbench_link(), kinds={"python"}
    )
    def staging(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """The new bytes of the inbox's files: read, verified and kept. A file that can't be read is quarantined."""
        with step(group, lake, "ingest") as dataset:
            taken = _ingest(context, dataset)
        status, found = current(dataset)
        counts = {"n_deliveries": taken.n_deliveries, **taken.counts, "n_newly_quarantined": len(taken.quarantined)}
        yield dg.MaterializeResult(metadata=counts | facts.staging(status.commit, found))
        keep(context.instance, findings.results(group, dataset, status, found))

    @dg.asset(key=group.key("device_states"), group_name=group.name, kinds={"python"})
    def device_states(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        """What stood at each place, and when: serial number, position, calibration and clock offset."""
        with step(group, lake, "device-listing") as dataset:
            metadata = facts.device_states(dataset)
        yield dg.MaterializeResult(metadata=metadata)
        restate(context.instance, group, "device_states")

    return [staging, device_states, *(_partitioned(group, asset) for asset in group.partitioned)]


def _partitioned(group: Group, asset: str) -> dg.AssetsDefinition:
    above, _, description = _KINDS[asset]
    mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True) if asset == DAILY else None

    @dg.asset(
        key=group.key(asset),
        description=description,
        group_name=group.name,
        deps=[dg.AssetDep(group.key(name), partition_mapping=mapping) for name in above] + group.borrowed(asset),
        partitions_def=group.daily if asset == DAILY else group.hourly,
        backfill_policy=dg.BackfillPolicy.single_run(),
        output_required=False,
        check_specs=hour_checks.specs(group, asset),
        metadata=column_schema(group.settings, facts.TABLE_OF.get(asset, "raw")) | workbench_link(),
        freshness_policy=monitoring.freshness(group) if asset == "lake_feature" else None,
        kinds={"polars", "parquet"},
    )
    def materialize(context: dg.AssetExecutionContext, lake: LakeResource) -> Events:
        if (yield from _materialize(context, group, lake, asset)):
            return
        context.log.warning("Some of these partitions are still open. They stay missing until they have closed.")
        # Dagster wants an output of each check, whether or not it has a result.
        yield from (dg.Output(None, spec.get_python_identifier()) for spec in hour_checks.specs(group, asset))
        # It skips the steps below one that leaves partitions out, so their work is done here.
        selected = context.job_def.asset_layer.selected_asset_keys
        for below in _hourly_below(asset):
            if group.key(below) in selected:
                yield from _materialize(context, group, lake, below)

    return materialize


def _hourly_below(asset: str) -> Iterator[str]:
    for name, kind in _KINDS.items():
        if asset in kind.above and name != DAILY:
            yield from (name, *_hourly_below(name))


def _materialize(
    context: dg.AssetExecutionContext, group: Group, lake: LakeResource, asset: str
) -> Generator[Any, None, bool]:
    """Does an asset's work, and yields the events of the closed partitions. Returns whether that is all of them."""
    hours = group.hours_of_days(context) if asset == DAILY else hours_of(context)
    with step(group, lake, _KINDS[asset].step) as dataset:
        _compute(context, dataset, asset, hours)
        snapshot = dataset.head()
        names = group.closed_partitions(asset, hours, snapshot.closed)
        outcomes = [each for each in hour_checks.outcomes(group, snapshot, asset, hours) if each.hour in names]
        metadata, flagged = facts.partitions(snapshot, asset, list(names)), hour_checks.flagged(outcomes)
        # One picture per run, on its newest hour, so that a long backfill is no slower for it.
        if asset == "lake_refined" and names and (png := thumbnail(snapshot, hours, mask_of(dataset, snapshot))):
            metadata[max(names)]["plot"] = dg.MetadataValue.md(f"![](data:image/png;base64,{b64encode(png).decode()})")
    is_whole = group.key(asset) == context.asset_key and len(names) == len(context.partition_keys)
    for hour, name in names.items():
        if is_whole:
            context.add_asset_metadata(flagged.get(hour, {}) | metadata[hour], partition_key=name)
        else:
            yield dg.AssetMaterialization(
                group.key(asset), partition=name, metadata=flagged.get(hour, {}) | metadata[hour]
            )
    if is_whole:
        yield dg.MaterializeResult()
    results = [outcome.result(group, asset) for outcome in outcomes]
    if is_whole and context.has_partition_key:
        yield from map(of_step, results)
    else:
        yield from aimed(context.instance, results)
        if is_whole:
            yield from map(of_step, hour_checks.summaries(context.instance, group, asset, snapshot.closed))
    restate(context.instance, group, asset, snapshot.closed)
    return is_whole


def _compute(context: dg.AssetExecutionContext, dataset: Dataset, asset: str, hours: range) -> None:
    if asset == "lake_raw":
        # No window may close while a file waits, whether or not `staging` is part of this run.
        _ingest(context, dataset)
        close(dataset)
    for table in wanted(dataset.head().settings):
        if asset_of(table) == asset:
            derive(dataset, table.name, hours)


def _ingest(context: dg.AssetExecutionContext, dataset: Dataset) -> Ingested:
    taken = ingest(dataset)
    for error in errors_of(dataset, taken).values():
        context.log.warning("Quarantined %s", error)
    return taken
