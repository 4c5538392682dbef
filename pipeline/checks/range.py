"""QARTOD's gross range test."""

from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from .base import Check


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= bounds[1]:
        raise ValueError(f"write the lower bound first: [{bounds[1]:g}, {bounds[0]:g}].")
    return bounds


Bounds = Annotated[tuple[float, float], AfterValidator(_ascending)]


class Range(Check):
    """Flags a reading outside the values that the quantity can take."""

    suspect: Bounds | None = None
    fail: Bounds | None = None

    def accepts(self, score: pl.Expr, limit: Bounds) -> pl.Expr:
        return score.is_between(*limit)
