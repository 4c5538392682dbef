"""What must hold between the channels of a device."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from pydantic import model_validator

from ..model.flags import Flag
from ..settings import Channel
from ..settings.computed import Formula
from ..settings.expressions import Expression
from ..settings.lineage import terms_of
from .base import Check
from .series import Series


class Consistency(Check):
    """Flags a reading where a condition, such as `dew_point <= temp`, does not hold."""

    needs_numbers = False
    shorthand = "fail"

    suspect: Formula | None = None
    fail: Formula | None = None

    @model_validator(mode="before")
    @classmethod
    def _expression_means_fail(cls, given: Any) -> Any:
        if isinstance(given, dict) and "expression" in given and "fail" not in given:
            return {"fail" if key == "expression" else key: value for key, value in given.items()}
        return given

    def reads(self, channels: Mapping[str, Channel]) -> list[str]:
        return [name for condition in self.limits().values() for name in Expression(condition).names]

    def require_fit(self, name: str, channels: Mapping[str, Channel]) -> None:
        self._conditions(channels)

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        return self._conditions(series.channels)

    def accepts(self, score: pl.Expr, limit: str) -> pl.Expr:
        return score

    def _conditions(self, channels: Mapping[str, Channel]) -> dict[Flag, pl.Expr]:
        return {
            flag: Expression(condition).translate(terms_of(channels), "a condition").column
            for flag, condition in self.limits().items()
        }
