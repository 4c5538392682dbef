"""Steps from one reading to the next, held against the steps around them."""

import math
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from ..model.time import TICK
from .series import Series
from .spans import Floats, Ints, axis_of

# Among fewer, the upper quartile is the step itself or the one that undoes it.
_LEAST_STEPS = 8
_CELLS_AT_ONCE = 1_000_000


class Steps:
    """Every step between neighbours in a series. A step belongs to its later reading."""

    def __init__(self, series: Series, span: timedelta, min_step: float, max_step: float = math.inf) -> None:
        self._series, self._span = series, series.ticks(span // TICK)
        self._min_step, self._max_step = min_step, max(min_step, max_step)
        steps = series.rows.select(series.above(series.previous)).to_series()
        self.rows: Ints = steps.is_not_null().arg_true().to_numpy().astype(np.int64)
        self.sizes: Floats = steps.drop_nulls().to_numpy()
        self._axis = self.axis(span)
        self._magnitudes = np.abs(self.sizes)

    def axis(self, span: timedelta) -> Ints:
        """The time of each step, but with the series further apart than this span."""
        follows = pl.col("_series").eq_missing(pl.col("_series").shift())
        rows = self._series.rows.select(tick="_tick", follows=follows)
        return axis_of(rows, self._series.ticks(span // TICK))[self.rows]

    @cached_property
    def _windows(self) -> tuple[Ints, Ints]:
        """For each step, the first of those within the span either way, and how many they are."""
        first = np.searchsorted(self._axis, self._axis - self._span)
        return first, np.searchsorted(self._axis, self._axis + self._span, side="right") - first

    def ratios(self, sizes: Floats, limit: float) -> Floats:
        """These sizes, one per step, as multiples of the usual step there; NaN where too few steps say what is usual.

        The usual step is the upper quartile of those within the span, from `min_step` to `max_step`. It is only
        looked up where it matters: a ratio within the limit may be overstated.
        """
        first, n = self._windows
        found = np.where(n >= _LEAST_STEPS, sizes / self._min_step, np.nan)
        doubted = np.flatnonzero(found > limit)
        width = int(n[doubted].max(initial=1))
        for part in np.array_split(doubted, 1 + len(doubted) * width // _CELLS_AT_ONCE):
            cells = self._magnitudes.take(first[part, None] + np.arange(width), mode="clip")
            ordered = np.sort(np.where(np.arange(width) < n[part, None], cells, np.inf))
            usual = ordered[np.arange(len(part)), (3 * n[part] - 1) // 4]
            found[part] = sizes[part] / usual.clip(self._min_step, self._max_step)
        # Decimal readings are often an exact multiple of a decimal step, and binary rounding mustn't tip those over.
        return found.round(6)

    def on_rows(self, values: Floats) -> Floats:
        """One number per step as a column of the series, with NaN for a reading that ends no step."""
        found = np.full(self._series.rows.height, np.nan)
        found[self.rows] = values
        return found
