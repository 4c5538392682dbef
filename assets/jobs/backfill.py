"""A dataset's whole run as steps that many workers can share: plan, prepare each shard, commit.

Any step may run twice, or be cut off and run again elsewhere. Only the ledger says what counts.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import dagster as dg
from pydantic import Field, TypeAdapter

from sensorlake.api.run import recompute
from sensorlake.derive import shards as hour_shards
from sensorlake.ingest import shards as file_shards
from sensorlake.ingest.batches import ingest
from sensorlake.ingest.closing import close
from sensorlake.ledger import prepared
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import TakenError
from sensorlake.records.settings import adopt
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.tables.catalog import wanted

from ..group import Group

_WORK = "_work"
_ABANDONED_AFTER_SECONDS = 7 * 86400
_AFTER = {"after": dg.In(dg.Nothing)}
_DONE = dg.Out(dg.Nothing)
_RETRY = dg.RetryPolicy(max_retries=2, delay=5)
_FILES = TypeAdapter(file_shards.FileShard)


class Shards(dg.ConfigurableResource):  # type: ignore[type-arg]
    """How large a shard may be. The memory budget may make it smaller."""

    files: int = Field(default=1000, ge=1, description="Files in a shard of the ingest.")
    hours: int = Field(default=24, ge=1, description="Hours in a shard of a derived table.")


class WorkInTheLake(dg.ConfigurableIOManager):
    """Hands JSON from step to step through the lake, which every worker can reach. The first output stands."""

    lake: LakeResource

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if not context.dagster_type.is_nothing:
            with suppress(TakenError):
                opened(self.lake).store.create("/".join([_WORK, *context.get_identifier()]), json.dumps(obj).encode())

    def load_input(self, context: dg.InputContext) -> Any:
        return json.loads(opened(self.lake).store.read("/".join([_WORK, *context.get_identifier()])))


def backfill_job(group: Group, executor: dg.ExecutorDefinition) -> dg.JobDefinition:
    @dg.op(name=group.named("finish"), ins=_AFTER, out=_DONE, retry_policy=_RETRY)
    def finish(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        """Computes the network's tables, which are small, and clears the steps' outputs away."""
        dataset = opened(lake).dataset(group.dataset)
        recompute(dataset)
        dataset.ledger.checkpoint()
        for entry in dataset.store.entries(_WORK):
            if context.run_id in entry.key or time.time() - entry.mtime_ns / 1e9 > _ABANDONED_AFTER_SECONDS:
                dataset.store.delete(entry.key)

    @dg.job(name=group.named("backfill"), executor_def=executor)
    def backfill() -> None:
        """Does what `sensorlake run` does, in shards of files and of hours."""
        done = _ingest(group)
        for table in wanted(group.settings):
            if not table.uses_roster:
                done = _derive(group, table.name, done)
        finish(done)

    return backfill


def _ingest(group: Group) -> Any:
    @dg.op(name=group.named("plan_files"), out=dg.DynamicOut(), retry_policy=_RETRY)
    def plan(lake: LakeResource, shards: Shards) -> Iterator[dg.DynamicOutput[Any]]:
        dataset = opened(lake).dataset(group.dataset)
        adopt(dataset)
        for number, shard in enumerate(file_shards.plan(dataset, shards.files)):
            yield dg.DynamicOutput(_FILES.dump_python(shard, mode="json"), str(number))

    @dg.op(name=group.named("shard_files"), retry_policy=_RETRY)
    def prepare(context: dg.OpExecutionContext, lake: LakeResource, shard: Any) -> Any:
        dataset = opened(lake).dataset(group.dataset)
        return shard, _keep(context, dataset, file_shards.prepare(dataset, _FILES.validate_python(shard)))

    @dg.op(name=group.named("commit_files"), out=_DONE, retry_policy=_RETRY)
    def commit(context: dg.OpExecutionContext, lake: LakeResource, prepared: list[Any]) -> None:
        dataset = opened(lake).dataset(group.dataset)
        in_order = sorted(prepared, key=lambda pair: pair[0]["after"])
        outcomes = file_shards.commit(
            dataset, ((_FILES.validate_python(shard), _kept(dataset, key)) for shard, key in in_order)
        )
        ingest(dataset)
        context.add_output_metadata({**outcomes, "n_closed": close(dataset)})
        dataset.ledger.checkpoint()

    return commit(plan().map(prepare).collect())


def _derive(group: Group, table: str, after: Any) -> Any:
    @dg.op(name=group.named(f"plan_{table}"), ins=_AFTER, out=dg.DynamicOut(), retry_policy=_RETRY)
    def plan(lake: LakeResource, shards: Shards) -> Iterator[dg.DynamicOutput[Any]]:
        for number, hours in enumerate(hour_shards.plan(opened(lake).dataset(group.dataset), table, shards.hours)):
            yield dg.DynamicOutput((hours.start, hours.stop), str(number))

    @dg.op(name=group.named(f"shard_{table}"), retry_policy=_RETRY)
    def prepare(context: dg.OpExecutionContext, lake: LakeResource, hours: Any) -> str:
        dataset = opened(lake).dataset(group.dataset)
        return _keep(context, dataset, hour_shards.prepare(dataset, table, range(*hours)))

    @dg.op(name=group.named(f"commit_{table}"), out=_DONE, retry_policy=_RETRY)
    def commit(context: dg.OpExecutionContext, lake: LakeResource, keys: list[str]) -> None:
        dataset = opened(lake).dataset(group.dataset)
        outcomes = hour_shards.commit(dataset, table, (each for key in keys for each in _kept(dataset, key)))
        context.add_output_metadata(dict(outcomes))
        dataset.ledger.checkpoint()

    return commit(plan(after).map(prepare).collect())


def _keep(context: dg.OpExecutionContext, dataset: Dataset, changes: list[prepared.PreparedChange]) -> str:
    """Changes can be large, so steps pass on their keys, and the committing step holds one shard's at a time."""
    key = f"{_WORK}/{context.run_id}/prepared/{secrets.token_hex(8)}"
    dataset.store.create(key, prepared.encode(changes))
    return key


def _kept(dataset: Dataset, key: str) -> list[prepared.PreparedChange]:
    return prepared.decode(dataset.store.read(key))
