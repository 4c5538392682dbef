"""One channel of many devices, as a check sees it."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl


@dataclass(frozen=True)
class Series:
    """Rows sorted by `sid` and `ts`, so that no check loops over devices.

    `rows` has `_device`, a number per sid, and `_tick`, the time in ticks. `max_gap` is in ticks, and `instrument`
    differs between two rows of a device where a new series began.
    """

    rows: pl.DataFrame
    name: str
    ticks_per_second: int
    max_gap: pl.Expr
    instrument: pl.Expr

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def step(self) -> pl.Expr:
        """The ticks since the row before."""
        return pl.col("_tick").diff()

    @property
    def follows(self) -> pl.Expr:
        """Whether a row goes on from the one before: the same series, and no hole between them."""
        same = (pl.col("_device") == pl.col("_device").shift()) & (self.instrument.diff().fill_null(0) == 0)
        return (same & (self.step <= self.max_gap)).fill_null(False)

    @cached_property
    def has_previous(self) -> pl.Expr:
        """Whether the row before is a neighbour. Equal times are not."""
        return pl.lit(self.rows.select(self.follows & (self.step > 0)).to_series())

    @property
    def previous(self) -> pl.Expr:
        return pl.when(self.has_previous).then(self.value.shift())

    @property
    def next(self) -> pl.Expr:
        return pl.when(self.has_previous.shift(-1)).then(self.value.shift(-1))

    @property
    def seconds_since_previous(self) -> pl.Expr:
        # Dividing by a column is exact, where polars would multiply by the reciprocal of a constant.
        return self.step / pl.when(self.has_previous).then(self.ticks_per_second)
