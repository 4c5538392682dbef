"""A step that stands out from the steps around it."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..spans import Floats
from ..steps import Steps


class Jump(Check):
    """Flags a reading that moved by more than so many usual steps, unless it moved back to the one before the last.

    The usual step is the upper quartile of those within `span` either way, taken as at least `min_step` and at
    most `max_step`.
    """

    span: Span
    min_step: PositiveFloat
    max_step: PositiveFloat | None = None
    suspect: PositiveFloat | None = None
    fail: PositiveFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(self.span + 2 * max_gap, self.span)

    def score(self, series: Series) -> pl.Expr:
        steps = Steps(series, self.span, self.min_step, self.max_step or math.inf)
        before = np.roll(steps.on_rows(steps.sizes), 1)[steps.rows]
        sizes = self._counted(steps.sizes, before)
        return pl.lit(pl.Series(steps.on_rows(steps.ratios(sizes, min(self.limits().values()))), nan_to_null=True))

    def _counted(self, steps: Floats, before: Floats) -> Floats:
        """How much of each step counts, given the step before it or NaN."""
        return np.fmin(np.abs(steps), np.abs(steps + before))


class JumpAfterHold(Jump):
    """Flags a jump from a repeated value, as when a logger holds the last one while a probe is out of the water."""

    def _counted(self, steps: Floats, before: Floats) -> Floats:
        return np.where(before == 0, np.abs(steps), 0.0)
