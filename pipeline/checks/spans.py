"""Trailing spans of time over a series: set by time, never by row count, and judged only where values cover them."""

from datetime import timedelta

import polars as pl

from ..model.time import TICK
from .series import Series


class Spans:
    """The values of a series without the missing ones, in *runs* that have no hole above `max_gap`."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._valued = series.rows[series.name].is_not_null()
        rows = series.rows if self._valued.all() else series.rows.filter(self._valued)
        self.rows = rows.select(value=series.value, tick="_tick", follows=series.follows)

    def ticks(self, span: timedelta) -> int:
        return span // TICK * self._series.ticks_per_second // 1_000_000

    def covered(self, span: timedelta, follows: pl.Expr | None = None) -> pl.Expr:
        """Whether a row's run began at least a span ago. `follows` may cut the runs shorter."""
        began = pl.when(~(pl.col("follows") if follows is None else follows)).then("tick").forward_fill()
        return pl.col("tick") - began >= self.ticks(span)

    def spread(self, rows: pl.DataFrame, span: timedelta) -> pl.Series:
        """Highest minus lowest value over each row's span, for some whole runs of `self.rows`.

        The span reaches back to the last value at or before its start, so that sparse values can't look flat.
        """
        size = self.ticks(span)
        # On this axis the runs lie further apart than a span, so one rolling window serves all devices.
        axis = pl.when("follows").then(pl.col("tick").diff()).otherwise(size + 1).fill_null(0).cum_sum()
        rows = rows.with_columns(axis=axis)
        before = rows["axis"].search_sorted(rows["axis"] - size, side="right").cast(pl.Int64) - 1
        value, anchor = pl.col("value"), pl.col("value").gather(before.clip(0))
        highest = pl.max_horizontal(value.rolling_max_by("axis", f"{size}i", closed="both"), anchor)
        lowest = pl.min_horizontal(value.rolling_min_by("axis", f"{size}i", closed="both"), anchor)
        return rows.select(highest - lowest).to_series()

    def spread_back(self, values: pl.Series) -> pl.Expr:
        """One result per value, as a column of the series: empty where a value is missing."""
        if len(values) == len(self._valued):
            return pl.lit(values)
        return pl.lit(
            pl.repeat(None, len(self._valued), dtype=values.dtype, eager=True).scatter(self._valued.arg_true(), values)
        )
