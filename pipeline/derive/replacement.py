"""Putting recomputed periods in the place of the stored ones, where they differ."""

from collections.abc import Iterator

import polars as pl

from ..ledger import Change, Snapshot
from ..model.time import ALWAYS
from ..rules.fold import in_order, stacked
from ..rules.periods import each_hour, periods
from ..tables import objects, staleness
from ..tables.derived import Derived
from ..tables.storage.writer import Packer, Parents

# A smaller day is written again whole in less time and room than its hours would take as files of their own.
_WORTH_SPLITTING = 2**18


def store_changed(
    snapshot: Snapshot,
    change: Change,
    table: Derived,
    hours: set[int],
    stored: pl.DataFrame,
    rows: pl.DataFrame,
    max_rows: int,
) -> set[int]:
    """Gives the periods that differ, and writes the objects that hold them again, by the day.

    An amendment to some hours of a large day splits that into its hours, since more amendments tend to follow. Where
    it only goes on at its end, the hours before stay together.
    """
    old = objects.load_hours(snapshot, table.name, stored, hours, renamed=False)
    if not (changed := differing(table, old, rows)):
        return changed
    retired = _holding(stored, changed)
    held = set(each_hour(retired, "at")["at"])
    # A period that is the same keeps its cut-off. Where there is none, the new rows serve, and are sorted already.
    kept = old.filter(objects.among((held & hours) - changed if table.stamped else (), "_hour"))
    rows = rows.filter(objects.among(changed if table.stamped else changed | held, "_hour"))
    del old
    packer, parents = Packer(snapshot, change), _parents(snapshot, table, range(min(changed) - 24, max(changed) + 25))
    packer.retire(retired)
    beyond = retired.join(each_hour(retired, "at").filter(~objects.among(hours, "at")), "key", "semi")
    hourly_from = ALWAYS.stop
    if table.name == "psd" and beyond.height:
        # Spectra that stay as they were may be scaled in another way, and an object has one convention.
        hourly_from = ALWAYS.start
    elif max(hours) - min(hours) < 24 and beyond["size_bytes"].sum() > _WORTH_SPLITTING:
        hourly_from = min(changed) if max(held) <= max(changed) else ALWAYS.start

    def put(where: pl.Expr, *others: pl.DataFrame) -> None:
        fresh, *more = rows.filter(where), *filter(len, (kept.filter(where), *others))
        both = in_order(stacked(fresh, *more), table.key) if more else fresh
        packer.put(table.name, both, parents, hourly_from=hourly_from)

    done = list[int]()
    for span, near in _portions(beyond, max_rows):
        put(objects.among(span, "_hour"), objects.load_hours(snapshot, table.name, near, set(span) - hours))
        done += span
    put(~objects.among(done, "_hour"))
    return changed


def _holding(stored: pl.DataFrame, changed: set[int]) -> pl.DataFrame:
    """The objects that reach into these periods, and all that share an hour with one of those."""
    is_apart = (pl.col("hour") >= pl.col("hour_end").cum_max().shift()).fill_null(True)
    runs = stored.sort("hour", maintain_order=True).with_columns(_run=is_apart.cum_sum())
    touched = each_hour(runs, "at").filter(objects.among(changed, "at"))
    return runs.join(touched, "_run", "semi", maintain_order="left").drop("_run")


def _portions(stored: pl.DataFrame, max_rows: int) -> Iterator[tuple[range, pl.DataFrame]]:
    """Spans of as many days as fit in memory, or of the hours of one that doesn't, with their objects."""
    days = stored.group_by(day=pl.col("hour") // 24).agg(
        pl.col("hour").min(), pl.col("hour_end").max(), pl.col("n_records").sum()
    )
    spans, size = list[range](), 0
    for _, first, stop, n_rows in days.sort("day").iter_rows():
        if spans and size + n_rows <= max_rows:
            spans[-1], size = range(spans[-1].start, stop), size + n_rows
        else:
            spans.append(range(first, stop))
            size = n_rows
    for span in spans:
        yield from objects.in_slices(stored.filter(objects.among(span)), span, max_rows)


def differing(table: Derived, old: pl.DataFrame, new: pl.DataFrame) -> set[int]:
    """The periods in which two results are not identical but for their cut-off."""
    if old.is_empty():
        return set(new["_hour"].unique())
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
