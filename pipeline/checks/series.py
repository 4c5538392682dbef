"""One channel of many devices, as a check sees it."""

import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from ..model.arithmetic import divided, turned
from ..model.units import ROUNDING, noise_column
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
    # For each row of the whole, whether other devices may be compared with it; by default, all.
    lends: pl.Series | None = None

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def wraps(self) -> bool:
        """Whether the values are directions."""
        return self.channels[self.name].kind == "direction"

    @property
    def noise(self) -> pl.Expr | None:
        """The rounding error that our own arithmetic may have left in each value: 0 in a file's own number.

        None if all values are such.
        """
        channel = self.channels[self.name]
        found = [pl.col(noise_column(self.name))] if self._has(noise_column(self.name)) else []
        if channel.correction or not channel.is_read:
            found.append(self.value.abs() * ROUNDING)
        for each in (replace(self, name=name) for name in channel.own_inputs):
            # A sum or difference has the error of its terms, however small it is itself.
            if self.channels[each.name].unit == channel.unit and self.channels[each.name].kind != "text":
                found += [each.value.abs() * ROUNDING, *([] if each.noise is None else [each.noise])]
        return reduce(operator.add, (each.fill_null(0.0) for each in found)) if found else None

    def _has(self, column: str) -> bool:
        """Without listing the columns, of which there may be thousands."""
        return self.rows.get_column(column, default=None) is not None

    @property
    def previous(self) -> pl.Expr:
        return self.before(self.value)

    @property
    def next(self) -> pl.Expr:
        return self.after(self.value)

    def before(self, column: pl.Expr) -> pl.Expr:
        return pl.when("_linked").then(column.shift())

    def after(self, column: pl.Expr) -> pl.Expr:
        return pl.when(pl.col("_linked").shift(-1)).then(column.shift(-1))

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
