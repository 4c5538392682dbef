"""What a check is."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, ClassVar, Self

import polars as pl
from pydantic import model_validator
from pydantic_core import PydanticCustomError

from ..model.flags import Flag
from ..model.reach import Reach
from ..settings import Channel
from ..settings.fields import Section, listed
from .series import Series


def settled(score: pl.Expr, margin: pl.Expr, *limits: float | pl.Expr) -> pl.Expr:
    """A score that misses a limit by no more than its rounding error is on that limit."""
    on_limit = (pl.when((score - limit).abs() <= margin).then(limit) for limit in limits)
    return pl.coalesce(*on_limit, score)


class Check(Section):
    """Scores each reading, and holds the score against a `suspect` and a `fail` limit."""

    needs_numbers: ClassVar[bool] = True
    # The key that a value stands for when it is given in place of keys and values.
    shorthand: ClassVar[str | None] = None

    suspect: Any = None
    fail: Any = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits():
            raise PydanticCustomError("no_limit", "give a `suspect` limit, a `fail` limit, or both.")
        return self

    def limits(self) -> dict[Flag, Any]:
        """The limit beyond which each flag is raised."""
        limits = {Flag.SUSPECT: self.suspect, Flag.FAIL: self.fail}
        return {flag: limit for flag, limit in limits.items() if limit is not None}

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach()

    def reads(self, channels: Mapping[str, Channel]) -> list[str]:
        """The channels whose values it needs beside its own."""
        return []

    def require_fit(self, name: str, channels: Mapping[str, Channel]) -> None:
        """Raises a ValueError if it can't judge this channel."""
        if self.needs_numbers and channels[name].kind == "text":
            raise ValueError("this check needs numbers, and the channel is text. Remove one or the other.")

    def score(self, series: Series) -> pl.Expr:
        """What is held against the limits: empty where the check can't judge."""
        return series.value

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """The score for each limit, for checks where they differ."""
        score = self.score(series)
        if (noise := series.noise) is None or (margin := self.margin(series, noise)) is None:
            return dict.fromkeys(self.limits(), score)
        return {flag: settled(score, margin, *listed(limit)) for flag, limit in self.limits().items()}

    def margin(self, series: Series, noise: pl.Expr) -> pl.Expr | None:
        """How far the values' rounding errors may have moved the score. None if it isn't made from values."""
        return None

    def accepts(self, score: pl.Expr, limit: Any) -> pl.Expr:
        """A score on the limit passes."""
        return score.le(limit)


class Condition(Check):
    """A check whose scores say themselves whether a reading passes."""

    def accepts(self, score: pl.Expr, limit: Any) -> pl.Expr:
        return score
