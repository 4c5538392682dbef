"""Recomputing the stale periods of a derived table: whole, in batches that fit the memory budget."""

import json
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import polars as pl

from ..features.slots import strays
from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.threads import within_budget
from ..model.time import ALWAYS
from ..rules.fold import in_order
from ..rules.periods import each_hour
from ..tables import objects, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived
from ..tables.devices import slowest_cadence
from ..tables.profiles import records_of
from ..tables.raw import window_sizes
from . import aggregates, departures, drift, filled, inputs, profiles, refined, spectra
from .replacement import store_changed
from .stretches import stretches

# Each batch begins by finding all that is stale, so even few rows make a long one.
_MOST_PERIODS = 4 * 366 * 24
# The rows, with `_hour`, of some consecutive periods, for these devices or all.
Compute = Callable[[Snapshot, Derived, pl.DataFrame, Collection[str] | None], pl.DataFrame]
COMPUTE: dict[str, Compute] = {
    "refined": refined.refined,
    "hourly": aggregates.per_device,
    "daily": aggregates.per_device,
    "network_hourly": aggregates.per_network,
    "network_daily": aggregates.per_network,
    "filled": filled.filled,
    "drift": drift.drift,
    "psd": spectra.densities,
    "bands": spectra.bands,
    "clocks": spectra.clocks,
}


@dataclass
class Recomputed:
    """The periods that were recomputed, by their first hour, and those of them whose result differs."""

    hours: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    causes: Counter[str] = field(default_factory=Counter)


def derive(dataset: Dataset, name: str, hours: range = ALWAYS) -> Recomputed:
    """Brings a table up to date in the periods that overlap these hours, as far as its source has been computed."""
    inputs.renew(dataset, name)
    return derive_as_recorded(dataset, name, hours)


def derive_as_recorded(dataset: Dataset, name: str, hours: range) -> Recomputed:
    """The same, without a new look at the lenders and at what visits found."""
    table, outcome = DERIVED[name], Recomputed()
    reached: list[range] = []

    def decide(snapshot: Snapshot, change: Change) -> tuple[pl.DataFrame, int]:
        stale = staleness.directly_stale(snapshot, table)
        todo = _ready(snapshot, table, stale, hours).filter(~pl.col("hour").is_in(list(outcome.hours)))
        if todo.is_empty():
            return todo, 0
        dataset.progress(f"Computing {name}", len(outcome.hours), len(outcome.hours) + todo.height)
        batch = first_batch(snapshot, table, todo, dataset.rows_per_batch)
        reached[:] = [range(batch["hour"][0] - 24, batch["hour"][-1] + 24)]
        with within_budget(dataset.working_memory):
            records = _write(snapshot, change, table, batch, dataset.rows_per_batch)
        if batch.height == stale.height:
            staleness.settle(snapshot, change, table)
        return records, todo.height - batch.height

    def still_holds(decided_from: Snapshot, head: Snapshot) -> bool:
        # Newer inputs only make the result stale again. What counts is that nobody else wrote these periods.
        others = (head.log(each, reached[0], after=decided_from.number) for each in ("objects", "derivations"))
        is_same = head.settings_record == decided_from.settings_record and head.mark(
            marks.EXPIRED
        ) == decided_from.mark(marks.EXPIRED)
        is_same = is_same and not head.was_written("approvals", decided_from.number)
        return is_same and not any(name in records["table"] for records in others)

    while True:
        records, n_left = dataset.transact(
            "refine" if name == "refined" else "aggregate", decide, still_holds=still_holds
        )
        if records.height:
            outcome.hours.update(records["hour"])
            outcome.changed.update(records.filter("changed")["hour"])
            outcome.causes.update(records["cause"])
            dataset.progress(f"Computing {name}", len(outcome.hours), len(outcome.hours) + n_left)
        if not n_left:
            return outcome


def computed(
    snapshot: Snapshot, table: Derived, batch: pl.DataFrame, max_rows: int, only: list[str] | None = None
) -> pl.DataFrame:
    """The sorted rows, with `_hour`, of the periods that start in the batch's hours, for `only` some devices or all."""
    settings = snapshot.settings
    wanted = pl.col("_hour").is_in(batch["hour"].implode())
    schema = table.columns(settings) | {"_hour": pl.Int64()}
    stamp = dict(zip(table.stamped, (pl.lit(snapshot.number), pl.lit(snapshot.ts)), strict=False))
    parts = [
        rows.filter(wanted).with_columns(**stamp).select(schema.keys()).cast(schema)  # type: ignore[arg-type]
        for run in stretches(snapshot, table.grain, batch["hour"], max_rows)
        for sids in ([only] if only else _device_groups(snapshot, table, run, max_rows))
        if (rows := COMPUTE[table.name](snapshot, table, run, sids)).height
    ]
    return parts[0] if len(parts) == 1 else in_order(pl.concat([pl.DataFrame(schema=schema), *parts]), table.key)


def _ready(snapshot: Snapshot, table: Derived, stale: pl.DataFrame, hours: range) -> pl.DataFrame:
    """The stale periods in these hours, but for those with input that has never been computed."""
    stale = stale.filter(pl.col("hour") < hours.stop, pl.col("hour_end") > hours.start)
    if table.source == "raw" or stale.is_empty():
        return stale
    unborn = staleness.directly_stale(snapshot, DERIVED[table.source]).filter("is_new")["hour"]
    blocked = each_hour(stale, "at").filter(pl.col("at").is_in(unborn.implode()))
    return stale.join(blocked, on="hour", how="anti", maintain_order="left")


def first_batch(snapshot: Snapshot, table: Derived, todo: pl.DataFrame, max_rows: int) -> pl.DataFrame:
    """The first periods that fit, in whole days if a day does."""
    todo = todo.head(_MOST_PERIODS)
    each = each_hour(todo.select("hour", "hour_end"), "at")
    if table.uses_roster:
        sizes = snapshot.table("derivations", each["at"]).filter(pl.col("table") == table.source)
    else:
        sizes = window_sizes(snapshot, each["at"].to_list())
    # A device that is expected takes a row for each hour, even while it is absent.
    size = pl.col("n_records").fill_null(0) + (snapshot.table("roster").height if table.uses_roster else 0)
    sizes = each.join(sizes.select("n_records", at="hour"), "at", "left").group_by("hour").agg(size.sum())
    n_fitting = max(1, int((sizes.sort("hour")["n_records"].cum_sum() <= max_rows).sum()))
    if n_fitting < todo.height:
        whole_days = todo.head(n_fitting).filter(pl.col("hour") // 24 < todo["hour"][n_fitting] // 24)
        return whole_days if whole_days.height else todo.head(n_fitting)
    return todo


def _device_groups(snapshot: Snapshot, table: Derived, run: pl.DataFrame, max_rows: int) -> list[list[str] | None]:
    """All devices at once, unless a single period is too large for that."""
    if table.uses_roster:
        return [None]
    spans = staleness.input_hours(snapshot, DERIVED["refined"], range(run["hour"][0], run["hour_end"][-1]))
    readings = pl.concat(snapshot.table("readings", span) for span in spans)
    sizes = readings.group_by("sid").agg(pl.col("n_records").sum()).sort("sid")
    if sizes["n_records"].sum() <= 1.5 * max_rows:
        return [None]
    groups = sizes.group_by(group=pl.col("n_records").cum_sum() // max_rows, maintain_order=True).agg("sid")
    return list(groups["sid"].to_list())


def _write(snapshot: Snapshot, change: Change, table: Derived, batch: pl.DataFrame, max_rows: int) -> pl.DataFrame:
    """Computes the periods, stores those whose result differs, and records the inputs of all."""
    hours = batch["hour"].to_list()
    stored = objects.live(snapshot, table.name, hours)
    before = snapshot.table("derivations", hours).filter(pl.col("table") == table.name).select("hour", "cutoff")
    changed, sizes, profiled = set[int](), [], []
    for sids in _stored_apart(snapshot, table, batch, stored, max_rows):
        rows = computed(snapshot, table, batch, max_rows, sids)
        theirs = stored if sids is None else stored.filter(pl.col("sid").is_in(sids))
        # Parquet is encoded on one core, which leaves another for the ledger's records.
        with ThreadPoolExecutor(1) as beside:
            summed_up = beside.submit(_summed_up, snapshot, table, rows)
            changed |= store_changed(snapshot, change, table, set(hours), theirs, rows, max_rows)
        departures.record(snapshot, change, table.name, changed, rows, sids)
        size, profile, has_first_strays = summed_up.result()
        sizes.append(size)
        profiled += [profile] if profile else []
        if has_first_strays:
            change.mark(marks.STRAYS, True)
        del rows
    if profiled:
        profiles.record(snapshot, change, hours, profiled)

    reads = staleness.input_hours(snapshot, table, range(1))
    is_changed = pl.col("hour").is_in(list(changed))
    records = (
        batch.join(pl.concat(sizes).group_by("hour").sum(), "hour", "left")
        .join(before, "hour", "left")
        .with_columns(
            pl.col("n_records").fill_null(0),
            table=pl.lit(table.name),
            digest=pl.lit(json.loads(snapshot.settings_record["digests"]).get(table.name)),
            inputs=snapshot.number,
            changed=is_changed,
            cutoff=pl.when(is_changed).then(snapshot.number).otherwise(pl.col("cutoff").fill_null(snapshot.number)),
            hour_from=pl.col("hour") + reads[0].start,
            hour_to=pl.col("hour_end") + reads[-1].stop - 1,
        )
        .sort("hour")
    )
    change.add("derivations", records)
    return records


def _summed_up(
    snapshot: Snapshot, table: Derived, rows: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame], bool]:
    """How many rows each period has; and of refined ones, their records, and whether they are the first to stray."""
    sizes = rows.group_by(hour="_hour").agg(n_records=pl.len().cast(pl.Int64))
    if table.name != "refined":
        return sizes, {}, False
    return sizes, records_of(snapshot, rows), not snapshot.mark(marks.STRAYS) and _has_strays(snapshot, rows)


def _has_strays(snapshot: Snapshot, rows: pl.DataFrame) -> bool:
    return bool(rows.select(strays(snapshot.settings, slowest_cadence(snapshot)).any()).item())


def _stored_apart(
    snapshot: Snapshot, table: Derived, batch: pl.DataFrame, stored: pl.DataFrame, max_rows: int
) -> list[list[str] | None]:
    """Groups of devices whose refined rows share no object, so that one is stored before the next is computed."""
    if (
        table.source != "raw"
        or snapshot.settings.layout != "per_device"
        or stored["sid"].has_nulls()
        or batch.height > 1
    ):
        return [None]
    groups = _device_groups(snapshot, table, batch, max_rows)
    gone = set(stored["sid"]).difference(*(sids or stored["sid"] for sids in groups))
    return [*groups, sorted(gone)] if gone else groups
