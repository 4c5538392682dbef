"""What a check is."""

from datetime import timedelta
from typing import Any, Self

import polars as pl
from pydantic import model_validator

from ..model.flags import Flag
from ..model.reach import Reach
from ..settings.fields import Section
from .series import Series


class Check(Section):
    """Scores each reading, and holds the score against a `suspect` and a `fail` limit."""

    suspect: Any = None
    fail: Any = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits():
            raise ValueError("give a `suspect` limit, a `fail` limit, or both.")
        return self

    def limits(self) -> dict[Flag, Any]:
        """The limit beyond which each flag is raised."""
        limits = {Flag.SUSPECT: self.suspect, Flag.FAIL: self.fail}
        return {flag: limit for flag, limit in limits.items() if limit is not None}

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach()

    def score(self, series: Series) -> pl.Expr:
        """What is held against the limits: empty where the check can't judge."""
        return series.value

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """The score for each limit, for checks where they differ."""
        return dict.fromkeys(self.limits(), self.score(series))

    def accepts(self, score: pl.Expr, limit: Any) -> pl.Expr:
        """A score on the limit passes."""
        return score.le(limit)
