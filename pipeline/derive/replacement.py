"""Putting recomputed periods in the place of the stored ones, where they differ."""

from collections.abc import Iterator

import polars as pl

from ..ledger import Change, Snapshot
from ..rules.fold import in_order
from ..rules.periods import each_hour, periods
from ..tables import objects, staleness
from ..tables.derived import Derived
from ..tables.storage.writer import Packer, Parents


def store_changed(
    snapshot: Snapshot,
    change: Change,
    table: Derived,
    hours: set[int],
    stored: pl.DataFrame,
    rows: pl.DataFrame,
    max_rows: int,
) -> set[int]:
    """Gives the periods that differ, and retires their objects. A day that changes in part is split into its hours."""
    changed = differing(table, objects.load_hours(snapshot, table.name, stored, hours, renamed=False), rows)
    if not changed:
        return changed
    is_changed = pl.col("_hour").is_in(list(changed))
    retired = each_hour(stored, "_hour").filter(is_changed).drop("_hour").unique("key")
    packer, parents = Packer(snapshot, change), _parents(snapshot, table, range(min(changed) - 24, max(changed) + 25))
    packer.retire(retired)
    split_days = set[int]()
    for kept in _unchanged_rows(snapshot, table, retired, changed, max_rows):
        packer.put(table.name, in_order(kept, table.key), parents, by_hour=True)
        split_days.update((kept["_hour"] // 24).unique())
    rows = rows.filter(is_changed)
    if split_days:
        is_split = (pl.col("_hour") // 24).is_in(list(split_days))
        packer.put(table.name, rows.filter(is_split), parents, by_hour=True)
        rows = rows.filter(~is_split)
    packer.put(table.name, rows, parents)
    return changed


def _unchanged_rows(
    snapshot: Snapshot, table: Derived, retired: pl.DataFrame, changed: set[int], max_rows: int
) -> Iterator[pl.DataFrame]:
    """The other periods of the retired objects, in batches."""
    crossing = retired.filter(pl.col("hour_end") > pl.col("hour") + 1)
    for _, day in crossing.group_by(pl.col("hour") // 24, maintain_order=True):
        span = range(*day.select(pl.col("hour").min(), pl.col("hour_end").max()).row(0))
        for hours, near in objects.in_slices(day, span, max_rows):
            if others := set(hours) - changed:
                yield objects.load_hours(snapshot, table.name, near, others)


def differing(table: Derived, old: pl.DataFrame, new: pl.DataFrame) -> set[int]:
    """The periods in which two results are not identical but for their cut-off."""
    before, after = (dict(rows["_hour"].value_counts().iter_rows()) for rows in (old, new))
    alike = [hour for hour, n_rows in after.items() if before.get(hour) == n_rows]
    found = {*before, *after}.difference(alike)
    if not alike:
        return found

    def aligned(rows: pl.DataFrame) -> pl.DataFrame:
        rows = in_order(rows.filter(pl.col("_hour").is_in(alike)).drop(table.stamped), table.key)
        return rows.sort("_hour", maintain_order=True) if len(alike) > 1 else rows

    old, new = aligned(old), aligned(new)
    differs = pl.select(pl.any_horizontal(column.ne_missing(old[column.name]) for column in new)).to_series()
    return found | set(new["_hour"].filter(differs).unique())


def _parents(snapshot: Snapshot, table: Derived, around: range) -> Parents:
    """Names the source's objects that a part was computed from."""
    ends = dict(periods(snapshot.settings, table.grain, around).select("hour", "hour_end").iter_rows())
    read = staleness.input_hours(snapshot, table, range(around.start, around.stop + 25))
    sources = pl.concat(objects.live(snapshot, table.source, hours) for hours in read).unique("key").sort("key")
    one_hour = staleness.input_hours(snapshot, table, range(1))
    is_apart = snapshot.settings.layout == "per_device" and not staleness.reach(snapshot, table).other_devices

    def parents(part: pl.DataFrame) -> list[str]:
        hours = part["_hour"].to_numpy()
        first, stop = int(hours.min()), ends.get(int(hours.max()), int(hours.max()) + 1)
        is_read = pl.any_horizontal(
            (pl.col("hour") < stop - 1 + span.stop) & (pl.col("hour_end") > first + span.start) for span in one_hour
        )
        if is_apart and "sid" in part.columns:
            is_read &= pl.col("sid").is_in(part["sid"].unique().implode()).fill_null(True)
        return sources.filter(is_read)["key"].to_list()

    return parents
