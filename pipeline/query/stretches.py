"""A table too large for memory, in its own order.

The lake is read in stretches of time, and most tables are sorted by device first. So the stretches wait in temporary
files, and are read back a few devices at a time.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from ..ledger import Snapshot
from ..model.errors import SensorlakeError
from ..model.time import time_of
from ..rules.fold import stacked
from ..rules.periods import each_hour
from ..tables import objects
from ..tables.catalog import DERIVED
from .scope import Scope

_ROWS_PER_GROUP = 16_384


def stretches(snapshot: Snapshot, table: str, scope: Scope, max_rows: int) -> list[Scope]:
    """The scope cut by time into parts of about so many rows, but an hour at least. The ledger's tables stay whole."""
    stored = "raw" if table == "versions" else table
    if stored != "raw" and stored not in DERIVED:
        return [scope]
    live = objects.live(snapshot, stored, scope.hours, scope.sids or None)
    # Cutting where objects begin saves reading one several times, so only what is too large is cut within.
    is_large = pl.col("n_records").sum().over("hour") > max_rows
    share = pl.col("n_records") // (pl.col("hour_end") - pl.col("hour"))
    spread = each_hour(live.filter(is_large), "at").select(hour="at", n_records=share)
    return cut(scope, pl.concat([live.filter(~is_large).select(spread.columns), spread]), max_rows)


def cut(scope: Scope, counts: pl.DataFrame, max_rows: int) -> list[Scope]:
    """The scope cut at some of the `hour`s, so that each part has no more `n_records` than this, or just one hour's."""
    cuts = map(time_of, cut_at(counts, max_rows))
    inner = [each for each in cuts if (not scope.start or scope.start < each) and (not scope.end or each < scope.end)]
    return [replace(scope, start=start, end=end) for start, end in pairwise([scope.start, *inner, scope.end])]


def cut_at(counts: pl.DataFrame, max_rows: int) -> list[int]:
    """The `hour` at which each such part begins, but the first."""
    cuts, size = [], 0
    for hour, n_rows in counts.group_by("hour").agg(pl.col("n_records").sum()).sort("hour").iter_rows():
        if size and size + n_rows > max_rows:
            cuts.append(hour)
            size = 0
        size += n_rows
    return cuts


def quarter(max_rows: int) -> int:
    """The size of a stretch of a computed result, which shares the memory with what it is computed from."""
    return max(1, max_rows // 4)


def joined(parts: Iterable[pl.DataFrame], max_rows: int) -> tuple[Iterator[pl.DataFrame], bool]:
    """One or more stretches of up to a `quarter`, with the small ones joined, and whether that is known to leave one.

    Most results are far smaller than what they are computed from, and so need no file. If they are `spooled`, no batch
    has more than `max_rows`.
    """
    first = next(rest := _joined(parts, quarter(max_rows)))
    return chain(iter([first]), rest), first.height < quarter(max_rows)


def _joined(parts: Iterable[pl.DataFrame], min_rows: int) -> Iterator[pl.DataFrame]:
    """Small stretches as one. Only the last has fewer rows than this."""
    held, size = list[pl.DataFrame](), 0

    def taken() -> pl.DataFrame:
        rows = stacked(*held)
        held.clear()
        return rows.sort("sid", maintain_order=True) if rows.columns[0] == "sid" else rows

    for rows in parts:
        held.append(rows)
        size += rows.height
        del rows
        if size >= min_rows:
            size = 0
            yield taken()
    if held:
        yield taken()


def spooled(table: str, parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The rows of stretches that follow each other, in at least one batch. All are read before the first is given."""
    with spool() as kept:
        samples = []
        for rows in parts:
            kept.add(rows)
            samples.append(rows.unique("channel") if "channel" in rows.columns else rows.clear())
            del rows
        if table in DERIVED:
            DERIVED[table].vet(stacked(*samples))
        yield from kept.in_order()


class Spool:
    """Stretches that wait in a folder. They come back with every column that any of them has."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._none = folder, pl.DataFrame()
        self._runs: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        self._runs.append(_put(rows, self._file(len(self._runs))).with_columns(file=len(self._runs)))
        self._none = stacked(self._none, rows.clear())

    def as_added(self) -> Iterator[pl.DataFrame]:
        for number in range(len(self._runs)):
            yield stacked(self._none, pl.read_parquet(self._file(number), glob=False))

    def in_order(self) -> Iterator[pl.DataFrame]:
        """At least one batch, of about the size of the largest stretch."""
        if (runs := pl.concat(self._runs)).is_empty():
            yield self._none
            return
        size = runs.group_by("file").agg(pl.col("len").sum())["len"].max()
        runs = runs.sort("sid", "file").with_columns(batch=(pl.col("len").cum_sum() - 1) // size)
        for batch in runs.partition_by("batch"):
            slices = batch.group_by("file").agg(pl.col("offset").min(), pl.col("len").sum()).sort("file")
            scans = (pl.scan_parquet(self._file(number), glob=False).slice(*at) for number, *at in slices.rows())
            rows = stacked(self._none, *(scan.collect() for scan in scans))
            rows = rows.sort("sid", maintain_order=True) if batch["sid"].n_unique() > 1 else rows
            yield rows
            del rows

    def _file(self, number: int) -> Path:
        return self._folder / f"{number}.parquet"


@contextmanager
def spool() -> Iterator[Spool]:
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as folder:
        yield Spool(Path(folder))


def _put(rows: pl.DataFrame, file: Path) -> pl.DataFrame:
    """Writes a stretch, and gives the `offset` and `len` of each device's rows in it."""
    try:
        rows.write_parquet(file, compression="lz4", statistics=False, row_group_size=_ROWS_PER_GROUP)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise SensorlakeError(f"{file} can't be written: {error}. Set TMPDIR to a folder with more room.") from error
    sid = pl.col("sid") if rows.columns[0] == "sid" else pl.repeat("", pl.len())
    runs = rows.select(sid=sid).with_row_index("offset").group_by("sid")
    return runs.agg(pl.col("offset").min(), pl.len().cast(pl.Int64))
