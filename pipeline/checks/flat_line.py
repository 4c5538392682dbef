"""QARTOD's flat line test."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from ..model.arithmetic import turned
from ..model.flags import Flag
from ..model.reach import Reach
from ..settings.fields import Span
from .base import Check
from .series import Series
from .spans import Spans


class FlatLine(Check):
    """Flags a reading when the values have stayed closer together than `tolerance` for a whole span."""

    tolerance: PositiveFloat
    suspect: Span | None = None
    fail: Span | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(back=max(self.limits().values()) + max_gap)

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        spans, step = Spans(series), pl.col("value").diff()
        # A span with one step as large as the tolerance can't be flat, which spares most rows the search.
        calm = pl.col("follows") & ((turned(step) if series.wraps else step).abs() < self.tolerance)
        rows = spans.rows.with_columns(calm=calm.fill_null(False))
        rows = rows.with_columns(age=spans.age(), calm_for=spans.age("calm"))
        return {
            flag: spans.spread_back(_spread(spans, rows, spans.ticks(span))) for flag, span in self.limits().items()
        }

    def accepts(self, score: pl.Expr, limit: timedelta) -> pl.Expr:
        return score >= self.tolerance


def _spread(spans: Spans, rows: pl.DataFrame, ticks: int) -> pl.Series:
    """Over each row's span: empty where values don't cover it, and infinite where it is plainly not flat."""
    score = rows.select(pl.when(pl.col("age") >= ticks).then(float("inf"))).to_series()
    doubt = rows["calm_for"] >= ticks
    if not doubt.any():
        return score
    run = (~rows["calm"]).cum_sum()
    at = run.is_in(run.filter(doubt).unique().implode()).arg_true()
    calm, doubted = rows[at].with_columns(follows="calm"), doubt.gather(at)
    # The span reaches back to the last value at or before its start, so that sparse values can't look flat.
    sizes = np.where(doubted.to_numpy(), spans.sizes(calm, ticks) + 1, 1)
    return score.scatter(at.filter(doubted), pl.Series(spans.spread(calm, sizes)).filter(doubted))
