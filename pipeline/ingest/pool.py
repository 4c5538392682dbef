"""Rows that wait, compressed, for those of further files.

An object holds one day at most. Were each batch of a long archive stored by itself, each would add a small object to
every day of it, and the import would grow with the square of its length.
"""

import io
from collections.abc import Iterator

import polars as pl

from ..rules.fold import stacked

# Days are small, and worth joining, while so many of them can be stored at once.
_DAYS_AT_ONCE = 32
# What the records of a commit take until it is made, and how often they are copied then.
_BYTES_PER_WINDOW, _BYTES_PER_DELIVERY, _COPIES = 256, 4096, 3
_DAY = (pl.col("_hour") // 24).alias("day")


class Pool:
    """The rows of one commit. It holds up to `room` bytes, and hands out about `max_rows` at a time."""

    def __init__(self, room: int, max_rows: int) -> None:
        self._room, self._max_rows = room, max_rows
        self._latest = pl.DataFrame()
        self._packed: list[bytes] = []
        self._days = pl.DataFrame(schema={"day": pl.Int64, "len": pl.UInt32})

    def add(self, rows: pl.DataFrame) -> None:
        """Each but the first needs `make_room` before it."""
        self._latest = rows

    def make_room(self, n_recorded: int) -> bool:
        """Packs the latest rows, if as many again would fit and be worth waiting for. Says whether it did.

        `n_recorded` are the bytes that the commit's records have so far, such as its rejected lines.
        """
        if (rows := self._latest).is_empty():
            return False
        days = self._days_with_latest()
        if (days["len"] > self._max_rows // _DAYS_AT_ONCE).any():
            return False
        n_windows, n_deliveries = rows.n_unique(["sid", "_hour"]), rows["_delivery"].n_unique()
        records = _BYTES_PER_WINDOW * n_windows + _BYTES_PER_DELIVERY * n_deliveries
        if 2 * records + _COPIES * n_recorded > self._room:
            return False
        self._pack(days)
        self._room -= records + len(self._packed[-1])
        return True

    def spans(self) -> Iterator[pl.DataFrame]:
        """All rows, in the order that they came in, for some whole days after another."""
        if not self._packed:
            yield from filter(len, [self._latest])
            return
        if self._latest.height:
            self._pack(self._days_with_latest())
        nth = (pl.col("len").cast(pl.Int64).cum_sum() - 1) // self._max_rows
        ends = self._days.group_by(nth, maintain_order=True).agg(first=pl.first("day"), last=pl.last("day"))
        for first, last in ends.select("first", "last").iter_rows():
            is_inside = pl.col("_hour").is_between(24 * first, 24 * last + 23)
            yield stacked(*(pl.scan_parquet(io.BytesIO(each)).filter(is_inside).collect() for each in self._packed))

    def _days_with_latest(self) -> pl.DataFrame:
        """How many rows each day has."""
        return pl.concat([self._days, self._latest.group_by(_DAY).len()]).group_by("day").sum().sort("day")

    def _pack(self, days: pl.DataFrame) -> None:
        self._latest.write_parquet(packed := io.BytesIO(), compression_level=1, row_group_size=2**16)
        self._packed.append(packed.getvalue())
        self._days, self._latest = days, pl.DataFrame()
