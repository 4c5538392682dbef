"""The rows that an object held, made again from what they were made from."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from ...derive.recompute import computed
from ...ingest.receipts import Delivery
from ...ingest.revisions.reread import batches, read_again
from ...ledger import Change, Snapshot
from ...ledger.dataset import Dataset
from ...model.errors import ExpiredError
from ...rules import lateness
from ...rules.fold import RANK, ROLE, Role, in_order, stacked
from ...tables import objects
from ...tables.catalog import DERIVED, RAW_KINDS
from ...tables.derived import Derived
from ...tables.names import renamed_since, with_names
from ...tables.raw import as_stored

Record = dict[str, Any]


def rebuilt(dataset: Dataset, head: Snapshot, damaged: pl.DataFrame) -> Iterator[tuple[Record, pl.DataFrame]]:
    """Each object with as many of its rows as can be made, sorted and with `_hour`.

    One commit added them all, to one day of one derived table or of the raw kinds. Their rows are those that the lake
    should have had at that commit, but for those that its other objects have.
    """
    then, table = head.as_of(damaged["commit"][0]), damaged["table"][0]
    hours = range(*damaged.select(pl.col("hour").min(), pl.col("hour_end").max()).row(0))
    if table in RAW_KINDS:
        pool = _raw(dataset, head, then, damaged, hours)
    else:
        pool = _derived(dataset, then, DERIVED[table], damaged, hours).with_columns(_table=pl.lit(table))
    pool = pool.with_row_index("_at")
    for record in damaged.iter_rows(named=True):
        fits = [pl.col("_table") == record["table"], objects.among(range(record["hour"], record["hour_end"]), "_hour")]
        fits += [pl.col("sid") == record["sid"]] if record["sid"] else []
        rows = pool.filter(fits).head(record["n_records"])
        pool = pool.join(rows, "_at", "anti", maintain_order="left")
        yield record, as_stored(rows) if table in RAW_KINDS else rows.drop("_at", "_table")


def _others(then: Snapshot, table: str, damaged: pl.DataFrame, hours: range) -> pl.DataFrame:
    """The rows of the objects beside them, as far as those can still be read."""
    sids = None if damaged["sid"].has_nulls() else damaged["sid"].to_list()
    beside = objects.live(then, table, hours, sids).join(damaged, "key", "anti")
    frames = [objects.load(then, table, beside.clear())]
    for one in beside.iter_slices(1):
        with suppress(ExpiredError):
            frames.append(objects.load_hours(then, table, one, hours))
    return stacked(*frames)


def _derived(dataset: Dataset, then: Snapshot, table: Derived, damaged: pl.DataFrame, hours: range) -> pl.DataFrame:
    others = _others(then, table.name, damaged, hours)
    periods = then.table("derivations", hours).filter(
        pl.col("digest").str.starts_with(f"{table.algorithm}:"), table=table.name
    )
    frames, sids = [others.clear()], None if damaged["sid"].has_nulls() else damaged["sid"].unique().to_list()
    for (inputs, cutoff), batch in periods.sort("hour").group_by("inputs", "cutoff"):
        stamp = dict(zip(table.stamped, (pl.lit(cutoff, pl.Int64), pl.lit(then.as_of(cutoff).ts)), strict=False))
        with suppress(ExpiredError):
            rows = computed(then.as_of(inputs), table, batch, dataset.rows_per_batch, sids)
            frames.append(with_names(rows, renamed_since(then, inputs)).with_columns(**stamp))
    rows = stacked(*frames).select(others.columns).cast(others.schema)
    return in_order(rows.join(others, list(table.key), "anti"), table.key)


def _raw(dataset: Dataset, head: Snapshot, then: Snapshot, damaged: pl.DataFrame, hours: range) -> pl.DataFrame:
    """The missing rows, each with the `_table` that its amendment and its role in the fold put it in."""
    raw, duplicates, held = (_others(then, kind, damaged, hours) for kind in RAW_KINDS)
    stored = stacked(raw, duplicates)
    missing = stacked(stored.clear(), *_as_read(dataset, head, then, damaged, hours))
    missing = missing.join(stacked(stored, held), list(RANK), "anti")
    amendments = then.table("amendments", hours).filter(pl.col("status") != "withdrawn")
    waits = pl.col("status").is_in(lateness.OUTSIDE_FOLD)
    missing = missing.join(
        amendments.select(_hour="hour", _delivery="delivery", _amends=True, _hold=pl.when(waits).then(pl.lit("all"))),
        ["_hour", "_delivery"],
        "left",
    )
    admitted = lateness.admit(stored, held, missing.with_columns(_is_missing=True), list(then.settings.read_channels))
    is_duplicate = ROLE == Role.DUPLICATE
    kind = pl.when("_held").then(pl.lit("held")).when(is_duplicate).then(pl.lit("duplicates")).otherwise(pl.lit("raw"))
    owner = pl.when("_held").then("_owner").when(pl.col("_amends") & ~is_duplicate).then("_delivery")
    return in_order(admitted.filter("_is_missing").with_columns(_table=kind, _owner=owner))


def _as_read(
    dataset: Dataset, head: Snapshot, then: Snapshot, damaged: pl.DataFrame, hours: range
) -> Iterator[pl.DataFrame]:
    """The rows of those times, from each delivery whose bytes are still kept, read by the clock of its own day."""
    first, last = damaged["t0"].min(), damaged["t1"].max()
    near = then.table("deliveries").filter(pl.col("t1") >= first, pl.col("t0") <= last, status="ingested")
    packs = head.table("deliveries", near["delivery"]).select("delivery", "pack", "pack_offset", "pack_length")
    near = near.drop("pack", "pack_offset", "pack_length").join(packs, "delivery").sort("delivery")
    near = near.filter(pl.col("pack").is_in(_kept_packs(head).implode()))
    for (commit,), theirs in near.group_by("commit", maintain_order=True):
        unkept = Change("repair", then.as_of(commit).ts, then.ts)
        for batch in batches(Delivery.each(theirs), dataset):
            _, rows = read_again(dataset, then, unkept, batch, lambda delivery, problem: None)
            if rows.height:
                time = pl.col("ts").dt.cast_time_unit("us")
                yield rows.filter(objects.among(hours, "_hour"), time.is_between(first, last))


def _kept_packs(head: Snapshot) -> pl.Series:
    """A pack that has expired serves until it is deleted."""
    gone = pl.concat([objects.deleted_objects(head)["key"], head.table("repairs").filter(outcome="lost")["key"]])
    return head.table("objects").filter(~pl.col("key").is_in(gone.implode()), table="bytes")["key"]
