"""Trailing spans of time over a series: set by time, never by row count, and judged only where values cover them."""

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.arithmetic import FULL_TURN, bearing, turned
from ..model.time import TICK
from ..model.truths import as_mask, places
from ..model.units import ROUNDING
from .series import FOLLOWS, Series

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Spans:
    """The values of a series without the missing ones, in *runs* that have no hole above `max_gap`."""

    def __init__(self, series: Series) -> None:
        self._series, rows = series, series.rows
        self._has_holes = rows[series.name].has_nulls()
        if self._has_holes:
            rows = rows.select(series.name, "_tick", "_cadence", "_series", "_max_gap")
            rows = rows.drop_nulls(series.name).with_columns(_follows=FOLLOWS)
        names = {"value": series.name, "tick": "_tick", "follows": "_follows", "cadence": "_cadence"}
        self.rows = pl.DataFrame([rows[theirs].alias(ours) for ours, theirs in names.items()])

    def ticks(self, span: timedelta) -> int:
        return self._series.ticks(span // TICK)

    @cached_property
    def age(self) -> pl.Series:
        """The ticks since each row's run began."""
        return pl.Series(_ages(self.rows))

    @cached_property
    def length(self) -> pl.Series:
        """The ticks from the first row of each row's run to the last."""
        sizes = _run_sizes(self.rows)
        return pl.Series(np.repeat(self.age.to_numpy()[sizes.cumsum() - 1], sizes))

    def calm(self, tolerance: float, span: timedelta) -> tuple[Ints, pl.DataFrame, Floats]:
        """The runs of at least this span with no step as large as the tolerance. No other row can be flat.

        Gives where they lie, their rows, and for each the least spread that counts as moving.
        """
        series, ticks = self._series, self.rows["tick"].to_numpy()
        if series.wraps:
            steps = self.rows.select(turned(pl.col("value").diff())).to_series().to_numpy(writable=True)[1:]
        else:
            with np.errstate(over="ignore"):
                steps = np.diff(self.rows["value"].to_numpy())
        is_calm = np.zeros(len(ticks) + 1, np.bool_)
        is_calm[1:-1] = as_mask(self.rows["follows"])[1:] & (np.abs(steps, out=steps) < tolerance)
        # The first row follows nothing, so the edges come in pairs: each run's first row, then its last.
        firsts, lasts = np.flatnonzero(is_calm[1:] != is_calm[:-1]).reshape(-1, 2).T
        is_long = ticks[lasts] - ticks[firsts] >= self.ticks(span)
        if not is_long.any():
            return np.empty(0, np.int64), self.rows.clear(), np.empty(0)
        firsts, sizes = firsts[is_long], (lasts - firsts + 1)[is_long]
        at = np.arange(sizes.sum()) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
        least = np.full(len(at), tolerance)
        if (noise := series.noise) is not None:
            margins = series.rows.select(self.noise_within(noise, tolerance).filter(series.value.is_not_null()))
            least -= margins.to_series().gather(at).to_numpy()
        calm = self.rows[at].replace_column(self.rows.get_column_index("follows"), pl.Series("follows", is_calm[at]))
        return at, calm, least

    def flat(self, calm: pl.DataFrame, ticks: int, least: Floats) -> tuple[Ints, Ints]:
        """The calm rows that end a span of so many ticks without moving, and how many rows each such span has."""
        if calm.is_empty() or not (is_covered := _ages(calm) >= ticks).any():
            return np.empty(0, np.int64), np.empty(0, np.int64)
        # The span reaches back to the last value at or before its start, so sparse values can't look flat.
        sizes = np.where(is_covered, self.sizes(calm, ticks) + 1, 1)
        ends = np.flatnonzero(is_covered & (self.spread(calm, sizes) < least))
        return ends, sizes[ends]

    def sizes(self, rows: pl.DataFrame, ticks: int) -> NDArray[np.int64]:
        """For some whole runs of `self.rows`: how many rows, up to each one, lie less than so many ticks before it."""
        axis = axis_of(rows, ticks)
        return np.asarray(np.arange(1, len(axis) + 1) - np.searchsorted(axis, axis - ticks, side="right"))

    def spread(self, rows: pl.DataFrame, sizes: NDArray[np.int64]) -> Floats:
        """The highest minus the lowest of so many values, up to each row."""
        return self._least(
            rows, lambda values: _extreme(values, sizes, np.maximum) - _extreme(values, sizes, np.minimum)
        )

    def variation(self, rows: pl.DataFrame, sizes: NDArray[np.int64]) -> Floats:
        """The sum of the squared deviations from their mean, of so many values up to each row."""
        return self._least(rows, lambda values: _squared_deviations(values, sizes))

    def _least(self, rows: pl.DataFrame, measure: Callable[[Floats], Floats]) -> Floats:
        """Directions are measured with the circle cut at north and at south, and the smaller result stands."""
        if not self._series.wraps:
            return measure(rows["value"].to_numpy())
        north, south = (rows.select(bearing(pl.col("value") + by)).to_series() for by in (0, FULL_TURN / 2))
        return np.minimum(measure(north.to_numpy()), measure(south.to_numpy()))

    @staticmethod
    def noise_within(noise: pl.Expr, spread: float) -> pl.Expr:
        """The rounding error of a spread about this large, from the `noise` of the value that ends its span."""
        return pl.when(noise > 0).then(2 * (noise + spread * ROUNDING)).otherwise(0.0)

    def spread_back(self, values: pl.Series | pl.Expr) -> pl.Expr:
        """One result per value, as a column of the series: empty where a value is missing."""
        column = pl.lit(values) if isinstance(values, pl.Series) else values
        return pl.when(self._valued).then(column.gather(self._index)) if self._has_holes else column

    @cached_property
    def _valued(self) -> pl.Series:
        return self._series.rows[self._series.name].is_not_null()

    @cached_property
    def _index(self) -> pl.Series:
        return self._valued.cum_sum().clip(1) - 1


def _run_sizes(rows: pl.DataFrame) -> Ints:
    return np.diff(places(~rows["follows"]), append=rows.height)


def _ages(rows: pl.DataFrame) -> Ints:
    ticks, sizes = rows["tick"].to_numpy(), _run_sizes(rows)
    firsts = np.repeat(ticks[sizes.cumsum() - sizes], sizes)
    return np.asarray(np.subtract(ticks, firsts, out=firsts))


def axis_of(rows: pl.DataFrame, ticks: int) -> Ints:
    """Time, but with the runs further apart than a span, so that one search serves all devices."""
    steps = np.diff(rows["tick"].to_numpy(), prepend=0)
    steps[~rows["follows"].to_numpy()] = ticks + 1
    return steps.cumsum(out=steps)


def _extreme(values: Floats, sizes: NDArray[np.int64], pick: np.ufunc) -> Floats:
    """Two blocks whose width is a power of two cover any window between them."""
    found, block, width = values.copy(), values.copy(), 1
    while width <= sizes.max(initial=0):
        at = np.flatnonzero((sizes >= width) & (sizes < 2 * width))
        found[at] = pick(block[at], block[at - sizes[at] + width])
        block[width:] = pick(block[width:], block[:-width])
        width *= 2
    return found


def _squared_deviations(values: Floats, sizes: NDArray[np.int64]) -> Floats:
    """Each window is merged from blocks that double in width, counted back from its end.

    A running sum would carry rounding from before the window, and so depend on where the batch began.
    """
    mean, squares = np.zeros(len(values)), np.zeros(len(values))
    block_mean, block_squares, width = values.copy(), np.zeros(len(values)), 1
    while width <= sizes.max(initial=0):
        at = np.flatnonzero(sizes & width)
        taken = sizes[at] & (width - 1)
        gap, share = block_mean[at - taken] - mean[at], width / (taken + width)
        squares[at] += block_squares[at - taken] + gap * (gap * taken * share)
        mean[at] += gap * share
        gap = block_mean[:-width] - block_mean[width:]
        block_squares[width:] = block_squares[width:] + block_squares[:-width] + gap * gap * (width / 2)
        block_mean[width:] += gap / 2
        width *= 2
    return squares
