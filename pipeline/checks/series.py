"""One channel of many devices, as a check sees it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..model.arithmetic import divided, turned
from ..settings import Channel

# Gives something of each row's device state, from a function of the state's content.
Facts = Callable[[Callable[[dict[str, Any]], Any], pl.DataType], pl.Expr]


_STEP = pl.col("_tick").diff()
# Whether a row goes on from the one before: the same series, and no hole between them.
FOLLOWS = ((pl.col("_series") == pl.col("_series").shift()) & (_STEP <= pl.col("_max_gap"))).fill_null(False)


def links(rows: pl.DataFrame, series_number: pl.Expr, ticks_per_second: int) -> pl.DataFrame:
    """How each row stands to the one before. `series_number` differs between two rows of a device at a new series."""
    each = rows.lazy().with_columns(_series=pl.col("_device").cast(pl.Int64) * 2**32 + series_number)
    seconds = divided(_STEP.cast(pl.Float64), ticks_per_second)
    each = each.select("_series", _follows=FOLLOWS, _linked=FOLLOWS & (_STEP > 0), _seconds=seconds)
    return each.collect(engine="in-memory")


@dataclass(frozen=True)
class Series:
    """Rows sorted by `sid` and `ts`, so that no check loops over devices.

    `rows` has every channel's values; `_device`, a rising number per sid; `_tick`, `_cadence` and `_max_gap`, in ticks;
    `_position`, in microseconds; and the `links`: `_follows`, and `_linked` where the row before is a neighbour too,
    which one at an equal time is not.
    """

    rows: pl.DataFrame
    name: str
    channels: Mapping[str, Channel]
    ticks_per_second: int
    fact: Facts
    # The series that this one is a part of.
    whole: "Series | None" = None

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def wraps(self) -> bool:
        """Whether the values are directions."""
        return self.channels[self.name].kind == "direction"

    @property
    def previous(self) -> pl.Expr:
        return pl.when("_linked").then(self.value.shift())

    @property
    def next(self) -> pl.Expr:
        return pl.when(pl.col("_linked").shift(-1)).then(self.value.shift(-1))

    @property
    def seconds_since_previous(self) -> pl.Expr:
        return pl.col("_seconds")

    def above(self, other: pl.Expr) -> pl.Expr:
        """How far each value lies above another. Directions go the shorter way round."""
        return turned(self.value - other) if self.wraps else self.value - other

    def ticks(self, micros: int) -> int:
        return micros * (self.ticks_per_second // 1_000_000)

    @cached_property
    def devices(self) -> dict[str, range]:
        """Where each device's rows lie."""
        runs = self.rows["_device"].rle().struct.field("len")
        stops = runs.cum_sum()
        return dict(zip(self.rows["sid"].gather(stops - 1), map(range, stops - runs, stops), strict=True))

    def part(self, sids: Collection[str]) -> tuple["Series", pl.Series]:
        """The series of only these devices, and where its rows lie in this one."""
        spans = sorted((self.devices[sid].start, self.devices[sid].stop) for sid in set(sids) if sid in self.devices)
        at = pl.Series(np.concatenate([np.arange(*span) for span in [(0, 0), *spans]]))
        return replace(self, rows=self.rows[at], whole=self), at
