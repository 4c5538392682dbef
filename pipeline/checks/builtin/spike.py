"""QARTOD's spike test."""

from datetime import timedelta

import polars as pl
from pydantic import NonNegativeFloat

from ...model.reach import Reach
from ..base import Check
from ..series import Series


class Spike(Check):
    """Flags a reading far from the mean of both its neighbours."""

    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max_gap, forward=max_gap)

    def score(self, series: Series) -> pl.Expr:
        if series.wraps:
            return ((series.above(series.previous) + series.above(series.next)) / 2).abs()
        return (series.value - (series.previous + series.next) / 2).abs()

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return noise + series.before(noise) + series.after(noise)
