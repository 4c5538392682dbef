"""A device against the others."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import Field, FiniteFloat, NonNegativeFloat

from ...model.reach import Reach
from ...model.time import TICK
from ...settings.extents import Peers
from ...settings.fields import Duration
from ..base import Check
from ..neighbours import peer_maxima, peer_medians
from ..series import Series
from ..spans import Ints


class CrossSensor(Check, Peers):
    """Flags a reading far from the median of other devices, each with its nearest value within `tolerance`.

    The tolerance is half a cadence unless given. The others lend only readings that their own checks don't flag and no
    person rejected. `offsets` gives, by sid, how much higher a device usually reads; that is taken off first.
    """

    tolerance: Duration | None = None
    offsets: dict[str, FiniteFloat] = Field({})
    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        apart = max_gap if self.tolerance is None else self.tolerance
        return Reach(apart, apart, other_devices=True)

    def score(self, series: Series) -> pl.Expr:
        others = peer_medians(self._levelled(series), self, self._apart(series))[0]
        return series.above(pl.lit(others) + self._offset).abs() if self.offsets else series.above(pl.lit(others)).abs()

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return noise + pl.lit(peer_maxima(series, self, self._apart(series), noise))

    @property
    def _offset(self) -> pl.Expr:
        return pl.col("sid").replace_strict(self.offsets, default=0.0, return_dtype=pl.Float64)

    def _levelled(self, series: Series) -> Series:
        """The series, in which all devices lend their values without their offsets."""
        if not self.offsets:
            return series
        whole = series.whole or series
        return replace(series, whole=replace(whole, rows=whole.rows.with_columns(whole.value - self._offset)))

    def _apart(self, series: Series) -> Ints:
        if self.tolerance is None:
            return np.asarray(np.minimum(series.rows["_cadence"].to_numpy() // 2, series.rows["_max_gap"].to_numpy()))
        return np.full(series.rows.height, series.ticks(self.tolerance // TICK))
