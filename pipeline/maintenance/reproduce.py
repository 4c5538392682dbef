"""Recomputing the standing derivations from their recorded inputs, to see that they give what is stored."""

import polars as pl

from ..derive.recompute import computed
from ..derive.replacement import differing
from ..ledger import Snapshot, marks
from ..ledger.audit import Problem
from ..ledger.dataset import Dataset
from ..model.errors import ExpiredError
from ..model.time import ALWAYS, iso, time_of
from ..tables import objects, staleness
from ..tables.catalog import wanted
from ..tables.derived import Derived


def reproduce(dataset: Dataset) -> tuple[int, int, list[Problem]]:
    """How many periods were recomputed, how many can't be, and those whose result differs."""
    head, n_done, n_standing, problems = dataset.head(), 0, 0, list[Problem]()
    derivations = head.table("derivations").drop_nulls("digest")
    for table in wanted(head.settings):
        kept_from = head.mark(marks.EXPIRED).get(table.zone, ALWAYS.start)
        standing = derivations.filter(pl.col("table") == table.name, pl.col("hour") >= kept_from)
        ours = standing.filter(pl.col("digest").str.starts_with(f"{table.algorithm}:")).sort("hour")
        batches = ours.with_columns(_day=pl.col("hour") // 24).partition_by("inputs", "_day")
        n_standing += standing.height
        for at, batch in enumerate(batches):
            dataset.progress(f"Reproducing {table.name}", at, len(batches))
            try:
                problems += _differences(dataset, head, head.as_of(batch["inputs"][0]), table, batch)
            except ExpiredError:
                batch = _with_unchanged_inputs(head, table, batch)
                problems += _differences(dataset, head, head, table, batch) if batch.height else []
            n_done += batch.height
    return n_done, n_standing - n_done, problems


def _with_unchanged_inputs(head: Snapshot, table: Derived, batch: pl.DataFrame) -> pl.DataFrame:
    """Where compaction has merged the recorded inputs and retention has removed them, the same rows are still there."""
    first = staleness.expired_before(head, table)
    fresh = batch.join(staleness.directly_stale(head, table), "hour", "anti", maintain_order="left")
    return fresh if first is None else fresh.filter(pl.col("hour") >= first)


def _differences(
    dataset: Dataset, head: Snapshot, inputs: Snapshot, table: Derived, batch: pl.DataFrame
) -> list[Problem]:
    stored = objects.live(head, table.name, batch["hour"].to_list())
    new = computed(inputs, table, batch, dataset.rows_per_batch)
    old = objects.load_hours(inputs, table.name, stored, batch["hour"].to_list())
    different, problems = differing(table, old, new), []
    for hour, commit in batch.select("hour", "inputs").iter_rows():
        if hour in different:
            keys = stored.filter(pl.col("hour") <= hour, pl.col("hour_end") > hour)["key"]
            uri = head.store.uri(keys[0] if len(keys) else f"{table.zone}/{head.dataset_id}")
            text = (
                f"{uri} can't be reproduced: `{table.name}` of {iso(time_of(hour))} differs from what the inputs of "
                f"commit {commit} give now. Results repeat only on one platform and lock file; if both are "
                "unchanged, report a bug."
            )
            problems.append(Problem(uri, text))
    return problems
