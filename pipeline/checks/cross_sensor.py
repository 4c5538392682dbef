"""A device against the others."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat

from ..model.reach import Reach
from ..model.time import TICK
from ..settings.extents import Peers
from ..settings.fields import Duration
from .base import Check
from .lenders import peer_medians
from .series import Series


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
        if self.tolerance is None:
            apart = np.minimum(series.rows["_cadence"].to_numpy() // 2, series.rows["_max_gap"].to_numpy())
        else:
            apart = np.full(series.rows.height, series.ticks(self.tolerance // TICK))
        return series.above(pl.lit(peer_medians(series, self, apart)[0])).abs()
