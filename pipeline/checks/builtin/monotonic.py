"""The check of a clock that must never go back."""

from datetime import timedelta

import polars as pl
from pydantic import NonNegativeFloat

from ...model.reach import Reach
from ..base import Check
from ..series import Series


class Monotonic(Check):
    """Flags a reading that is lower than the one before."""

    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = 0.0

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max_gap)

    def score(self, series: Series) -> pl.Expr:
        return series.previous - series.value

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return noise + series.before(noise)
