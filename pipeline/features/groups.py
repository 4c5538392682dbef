"""Statistics over groups of adjacent rows, the same bit for bit however the groups are batched.

polars picks its way of summing by the size and order of the whole frame. numpy's `reduceat` sums each group alone.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.truths import places

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def replaced(values: Floats, where: Mask, by: float) -> Floats:
    """Like `np.where`, but several times as fast where few or none are replaced."""
    if len(at := np.flatnonzero(where)):
        values = values.copy()
        values[at] = by
    return values


class Groups:
    """Rows in groups. In every array, NaN stands for a value that doesn't count."""

    def __init__(self, begins: pl.Series) -> None:
        self.starts = places(begins)
        self.sizes = np.diff(self.starts, append=len(begins))
        self.lasts = self.starts + self.sizes - 1

    def count(self, holds: Mask) -> NDArray[np.int64]:
        # Most things hold for nearly all rows or nearly none, and then only the exceptions need placing.
        is_usual = 2 * np.count_nonzero(holds) > len(holds)
        exceptions = np.flatnonzero(~holds if is_usual else holds)
        n = np.diff(np.searchsorted(exceptions, self.starts), append=len(exceptions))
        return self.sizes - n if is_usual else n

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(replaced(values, np.isnan(values), 0.0), self.starts)

    def squared_deviations(self, values: Floats, centres: Floats) -> Floats:
        """Their sum, worked out in one array."""
        work = self.spread_out(centres)
        np.square(np.subtract(values, work, out=work), out=work)
        work[np.flatnonzero(np.isnan(work))] = 0.0
        return np.add.reduceat(work, self.starts)

    def min(self, values: Floats) -> Floats:
        return np.fmin.reduceat(values, self.starts)

    def max(self, values: Floats) -> Floats:
        return np.fmax.reduceat(values, self.starts)

    def spread_out(self, each: Floats) -> Floats:
        """One number per group, repeated for each of its rows."""
        return np.repeat(each, self.sizes)
