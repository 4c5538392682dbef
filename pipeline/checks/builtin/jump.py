"""A step that stands out from the steps around it."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..steps import Steps


class Jump(Check):
    """Flags a reading that moved by more than so many usual steps, unless it moved back to the one before the last.

    The usual step is the upper quartile of those within `span` either way, and at least `min_step`. With `after_hold`,
    only a step from a repeated value counts: many loggers repeat the last value while a probe is out.
    """

    span: Span
    min_step: PositiveFloat
    after_hold: bool = False
    suspect: PositiveFloat | None = None
    fail: PositiveFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(self.span + 2 * max_gap, self.span)

    def score(self, series: Series) -> pl.Expr:
        steps = Steps(series, self.span, self.min_step)
        before = np.roll(steps.on_rows(steps.sizes), 1)[steps.rows]
        sizes = np.fmin(np.abs(steps.sizes), np.abs(steps.sizes + before))
        sizes = np.where(before == 0, sizes, 0.0) if self.after_hold else sizes
        return pl.lit(pl.Series(steps.on_rows(steps.ratios(sizes, min(self.limits().values()))), nan_to_null=True))
