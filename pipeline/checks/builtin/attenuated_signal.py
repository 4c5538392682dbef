"""QARTOD's attenuated signal test."""

from datetime import timedelta
from typing import Literal

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat

from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..spans import Spans


class AttenuatedSignal(Check):
    """Flags a reading when the values of the `span` that it ends vary less than a living signal does."""

    span: Span
    method: Literal["std", "range"] = "std"
    suspect: NonNegativeFloat | None = None
    fail: NonNegativeFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=self.span + max_gap)

    def score(self, series: Series) -> pl.Expr:
        spans = Spans(series)
        rows, ticks = spans.rows, spans.ticks(self.span)
        sizes = spans.sizes(rows, ticks)
        varies = spans.spread(rows, sizes) if self.method == "range" else np.sqrt(spans.variation(rows, sizes) / sizes)
        # A reading stands for one cadence, so twelve of five minutes cover an hour.
        is_covered = (spans.age + rows["cadence"] >= ticks) & pl.Series(sizes > 1)
        return spans.spread_back(rows.select(pl.when(is_covered).then(pl.Series(varies))).to_series())

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return Spans.noise_within(noise, max(self.limits().values()))

    def accepts(self, score: pl.Expr, limit: float) -> pl.Expr:
        return score >= limit
