"""A device against the others."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat

from ...model.reach import Reach
from ...model.time import TICK
from ...settings.extents import Peers
from ...settings.fields import Duration
from ..base import Check
from ..neighbours import Ints, peer_maxima, peer_medians
from ..series import Series


class CrossSensor(Check, Peers):
    """Flags a reading far from the median of other devices, each with its nearest value within `tolerance`.

    The tolerance is half a cadence unless given. The others lend their values, never their verdicts.
    """

    tolerance: Duration | None = None
    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        apart = max_gap if self.tolerance is None else self.tolerance
        return Reach(apart, apart, other_devices=True)

    def score(self, series: Series) -> pl.Expr:
        return series.above(pl.lit(peer_medians(series, self, self._apart(series))[0])).abs()

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return noise + pl.lit(peer_maxima(series, self, self._apart(series), noise))

    def _apart(self, series: Series) -> Ints:
        if self.tolerance is None:
            return np.asarray(np.minimum(series.rows["_cadence"].to_numpy() // 2, series.rows["_max_gap"].to_numpy()))
        return np.full(series.rows.height, series.ticks(self.tolerance // TICK))
