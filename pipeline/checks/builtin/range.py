"""QARTOD's gross range test."""

from collections.abc import Iterable, Mapping

import polars as pl

from ...settings import Channel
from ..base import Check
from ..series import Series

Bounds = tuple[float, float]


def inside(value: pl.Expr, bounds: Bounds) -> pl.Expr:
    """Bounds that descend are a sector of directions across north."""
    low, high = bounds
    return value.is_between(low, high) if low <= high else (value >= low) | (value <= high)


def require_ascending(each: Iterable[Bounds], channel: Channel) -> None:
    for low, high in each:
        if not (low <= high or (low > high and channel.kind == "direction")):
            raise ValueError(f"write two numbers, the lower bound first: [{high:g}, {low:g}].")


class Range(Check):
    """Flags a reading outside the values that the quantity can take."""

    suspect: Bounds | None = None
    fail: Bounds | None = None

    def require_fit(self, name: str, channels: Mapping[str, Channel]) -> None:
        super().require_fit(name, channels)
        require_ascending(self.limits().values(), channels[name])

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr:
        return noise

    def accepts(self, score: pl.Expr, limit: Bounds) -> pl.Expr:
        return inside(score, limit)
