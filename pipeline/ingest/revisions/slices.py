"""Which stored rows are folded again at once: as many as the memory budget allows, and at least one window."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import polars as pl

from ...ledger import Snapshot
from ...tables.catalog import RAW_KINDS
from ...tables.objects import in_slices


@dataclass(frozen=True)
class Slice:
    """The rows of some hours, of one device or all, in these `objects`.

    If it `is_cut`, the objects hold other hours as well, which are in other slices.
    """

    hours: range
    sid: str | None
    objects: pl.DataFrame
    is_cut: bool


def slices(snapshot: Snapshot, hours: set[int], sids: set[str] | None, max_rows: int) -> Iterator[Slice]:
    """Slices that cover these hours, and all of every object in them.

    With `sids`, the devices that gain rows, each device may be folded apart from the others.
    """
    days = {hour // 24 * 24 + offset for hour in hours for offset in range(24)}
    stored = snapshot.table("objects", days).filter("live", pl.col("table").is_in(RAW_KINDS))
    for block in _blocks(stored, days, hours, max_rows):
        inside = stored.filter(pl.col("hour").is_between(block.start, block.stop, closed="left"))
        if sids is None or inside["n_records"].sum() <= max_rows or inside["sid"].has_nulls():
            yield from _cut(block, None, inside, max_rows)
            continue
        for sid in sorted({*sids, *inside["sid"]}):
            yield from _cut(block, sid, inside.filter(sid=sid), max_rows)


def _blocks(stored: pl.DataFrame, days: set[int], hours: set[int], max_rows: int) -> list[range]:
    """Spans that hold these hours and that no object crosses: each within a day, and small where objects allow."""
    crossed = {hour for first, stop in stored["hour", "hour_end"].unique().rows() for hour in range(first + 1, stop)}
    sizes = dict(stored.group_by("hour").agg(pl.col("n_records").sum()).rows())
    blocks: list[range] = []
    n_rows = 0
    for start in sorted(days - crossed):
        span = range(start, next(hour for hour in count(start + 1) if hour not in crossed))
        if hours.isdisjoint(span):
            continue
        size = sum(sizes.get(hour, 0) for hour in span)
        if blocks and blocks[-1].stop == start and start % 24 and n_rows + size <= max_rows:
            blocks[-1], n_rows = range(blocks[-1].start, span.stop), n_rows + size
        else:
            blocks, n_rows = [*blocks, span], size
    return blocks


def _cut(hours: range, sid: str | None, objects: pl.DataFrame, max_rows: int) -> Iterator[Slice]:
    for some, near in in_slices(objects, hours, max_rows):
        yield Slice(some, sid, near, is_cut=some != hours)
