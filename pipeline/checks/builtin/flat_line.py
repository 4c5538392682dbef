"""QARTOD's flat line test."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from ...model.flags import Flag
from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Condition
from ..series import Series
from ..spans import Spans


class FlatLine(Condition):
    """Flags a reading when the values have stayed closer together than `tolerance` for a whole span."""

    tolerance: PositiveFloat
    suspect: Span | None = None
    fail: Span | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max(self.limits().values()) + max_gap)

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """Whether the values have moved within each span; empty where they don't cover it."""
        spans, scores = Spans(series), {}
        at, calm, least = spans.calm(self.tolerance, min(self.limits().values()))
        for flag, span in self.limits().items():
            ticks = spans.ticks(span)
            moved = pl.lit(True)
            if len(ends := spans.flat(calm, ticks, least)[0]):
                moves = np.ones(spans.rows.height, np.bool_)
                moves[at[ends]] = False
                moved = pl.lit(pl.Series(moves))
            scores[flag] = spans.spread_back(pl.when(spans.age >= ticks).then(moved))
        return scores
