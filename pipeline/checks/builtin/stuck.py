"""A frozen stretch, from its first reading to its last."""

from datetime import timedelta
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, PositiveFloat, WithJsonSchema

from ...model.flags import Flag
from ...model.reach import Reach
from ...model.runs import covered
from ...settings.fields import Span, listed
from ..base import Condition
from ..series import Series
from ..spans import Floats, Mask, Spans
from .range import Bounds

_AS_WRITTEN = WithJsonSchema({"type": ["number", "array"]})


def _bands(given: Any) -> Any:
    return [each if isinstance(each, list | tuple) else (each, each) for each in listed(given)]


class Stuck(Condition):
    """Flags every reading of a stretch whose values stay closer together than `tolerance` for a whole span.

    `rests_at` lists the values, or `[low, high]` bands, at which the quantity may stay. They aren't judged.
    """

    tolerance: PositiveFloat
    rests_at: Annotated[tuple[Bounds, ...], BeforeValidator(_bands), _AS_WRITTEN] = ()
    suspect: Span | None = None
    fail: Span | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        longest = max(self.limits().values()) + max_gap
        return Reach(longest, longest)

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """Whether each value lies outside every frozen stretch; empty where the values around it cover no span."""
        spans, scores = Spans(series), {}
        at, calm, least = spans.calm(self.tolerance, min(self.limits().values()))
        rests = pl.any_horizontal(False, *(pl.col("value").is_between(min(band), max(band)) for band in self.rests_at))
        for flag, span in self.limits().items():
            ticks, is_frozen = spans.ticks(span), np.zeros(spans.rows.height, np.bool_)
            # In an uneven series, the shortest span that ends at a reading needn't be one that begins at another.
            backward = calm.reverse().with_columns(
                tick=-pl.col("tick"), follows=pl.col("follows").shift(fill_value=False)
            )
            onward = _in_flat_span(spans, backward, ticks, least[::-1])[::-1]
            is_frozen[at] = _in_flat_span(spans, calm, ticks, least) | onward
            is_judged = pl.lit(spans.length >= ticks) & ~rests
            scores[flag] = spans.spread_back(
                spans.rows.select(pl.when(is_judged).then(pl.Series(~is_frozen))).to_series()
            )
        return scores


def _in_flat_span(spans: Spans, rows: pl.DataFrame, ticks: int, least: Floats) -> Mask:
    ends, sizes = spans.flat(rows, ticks, least)
    return covered(ends + 1 - sizes, ends + 1, rows.height)
