"""QARTOD's flat line test."""

from datetime import timedelta

import polars as pl
from pydantic import PositiveFloat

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
        spans = Spans(series)
        # A span with one step as large as the tolerance can't be flat, which spares most rows the rolling window.
        calm = pl.col("follows") & (pl.col("value").diff().abs() < self.tolerance)
        rows = spans.rows.with_columns(calm=calm.fill_null(False))
        return {flag: spans.spread_back(self._spread(spans, rows, span)) for flag, span in self.limits().items()}

    def accepts(self, score: pl.Expr, limit: timedelta) -> pl.Expr:
        return score >= self.tolerance

    def _spread(self, spans: Spans, rows: pl.DataFrame, span: timedelta) -> pl.Series:
        marks = rows.select(
            score=pl.when(spans.covered(span)).then(float("inf")), doubt=spans.covered(span, pl.col("calm"))
        )
        if not marks["doubt"].any():
            return marks["score"]
        run = (~rows["calm"]).cum_sum()
        at = run.is_in(run.filter(marks["doubt"]).unique().implode()).arg_true()
        spread = spans.spread(rows[at].with_columns(follows="calm"), span)
        doubted = marks["doubt"].gather(at)
        return marks["score"].scatter(at.filter(doubted), spread.filter(doubted))
