"""A jump, measured against how much the series has varied of late."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat, PositiveFloat

from ...model.arithmetic import divided, finite
from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..spans import Spans


class StepSigma(Check):
    """Flags a reading that jumped by more than so many standard deviations of the `span` before it.

    `min_sigma` is the least that the deviation counts for, lest one step of the resolution be a jump in calm weather.
    """

    span: Span
    min_sigma: NonNegativeFloat = 0.0
    suspect: PositiveFloat | None = None
    fail: PositiveFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=self.span + max_gap)

    def score(self, series: Series) -> pl.Expr:
        # No jump after no variation is 0 over 0, and passes.
        return divided(series.above(series.previous).abs(), self._sigma(series)).fill_nan(0.0)

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        # The deviation is as uncertain as the jump.
        both = (noise + series.before(noise)) * (1 + max(self.limits().values()))
        return finite(divided(both, self._sigma(series)))

    def _sigma(self, series: Series) -> pl.Expr:
        spans = Spans(series)
        rows, ticks = spans.rows, spans.ticks(self.span)
        earlier = spans.sizes(rows, ticks + 1) - 1
        # Each row's window ends on the row before it.
        squares = np.roll(spans.variation(rows, np.roll(earlier, -1)), 1)
        sigma = np.maximum(np.sqrt(squares / np.maximum(earlier - 1, 1)), self.min_sigma)
        is_covered = (spans.age >= ticks) & pl.Series(earlier > 1)
        return spans.spread_back(rows.select(pl.when(is_covered).then(pl.Series(sigma))).to_series())
