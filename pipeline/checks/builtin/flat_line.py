"""QARTOD's flat line test."""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PositiveFloat

from ...model.arithmetic import turned
from ...model.flags import Flag
from ...model.reach import Reach
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..spans import Spans


class FlatLine(Check):
    """Flags a reading when the values have stayed closer together than `tolerance` for a whole span."""

    tolerance: PositiveFloat
    suspect: Span | None = None
    fail: Span | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max(self.limits().values()) + max_gap)

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """Whether the values have moved within each span; empty where they don't cover it."""
        spans, scores = Spans(series), {}
        at, calm = self._calm_runs(spans, wraps=series.wraps)
        least: float | NDArray[np.float64] = self.tolerance
        if (noise := series.noise) is not None:
            margins = series.rows.select(spans.noise_within(noise, self.tolerance).filter(series.value.is_not_null()))
            least = self.tolerance - margins.to_series().gather(at).to_numpy()
        for flag, span in self.limits().items():
            ticks = spans.ticks(span)
            moved = pl.select(pl.when(spans.age >= ticks).then(True)).to_series()
            if (doubted := calm["age"] >= ticks).any():
                # The span reaches back to the last value at or before its start, so sparse values can't look flat.
                sizes = np.where(doubted.to_numpy(), spans.sizes(calm, ticks) + 1, 1)
                moved.scatter(at.filter(doubted), pl.Series(spans.spread(calm, sizes) >= least).filter(doubted))
            scores[flag] = spans.spread_back(moved)
        return scores

    def accepts(self, score: pl.Expr, limit: timedelta) -> pl.Expr:
        return score

    def _calm_runs(self, spans: Spans, *, wraps: bool) -> tuple[pl.Series, pl.DataFrame]:
        """The long runs with no step as large as the tolerance, and where they lie. No other row can be flat."""
        step = pl.col("value").diff()
        is_calm = (pl.col("follows") & ((turned(step) if wraps else step).abs() < self.tolerance)).fill_null(False)
        rows = spans.rows.with_columns(follows=is_calm)
        ticks = rows["tick"].to_numpy()
        # The first row follows nothing, so the edges come in pairs: each run's first row, then its last.
        firsts, lasts = np.flatnonzero(np.diff(rows["follows"].to_numpy(), append=False)).reshape(-1, 2).T
        is_long = ticks[lasts] - ticks[firsts] >= spans.ticks(min(self.limits().values()))
        firsts, sizes = firsts[is_long], (lasts - firsts + 1)[is_long]
        at = np.arange(sizes.sum()) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
        return pl.Series(at), rows[at].with_columns(age=ticks[at] - np.repeat(ticks[firsts], sizes))
