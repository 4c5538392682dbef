"""QARTOD's rate of change test."""

from datetime import timedelta

import polars as pl
from pydantic import NonNegativeFloat

from ...model.reach import Reach
from ..base import Check
from ..series import Series


class RateOfChange(Check):
    """Flags a reading that moved faster than the quantity can, per second. `rises_only` lets a counter be reset."""

    rises_only: bool = False
    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max_gap)

    def score(self, series: Series) -> pl.Expr:
        step = series.above(series.previous)
        return (step.clip(0) if self.rises_only else step.abs()) / series.seconds_since_previous

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return (noise + series.before(noise)) / series.seconds_since_previous
