"""What must hold between the channels of a device."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from pydantic import model_validator

from ...model.flags import Flag
from ...settings import Channel
from ...settings.computed import Formula
from ...settings.dependencies import terms_of
from ...settings.expressions import Expression, Term
from ..base import Condition, settled
from ..series import Series


class Consistency(Condition):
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
        self._conditions(terms_of(channels))

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        """A condition holds too if it does with one of its values moved by its rounding error, or rid of it."""
        terms = terms_of(series.channels)
        found = self._conditions(terms)
        for name in dict.fromkeys(self.reads(series.channels)):
            if terms[name].sort != "text" and (noise := replace(series, name=name).noise) is not None:
                value = terms[name].column
                for near in (value + 2 * noise, value - 2 * noise, settled(value, noise, value.round_sig_figs(12))):
                    moved = self._conditions(terms | {name: replace(terms[name], column=near)})
                    found = {
                        flag: holds | (moved[flag] & holds.is_not_null()).fill_null(False)
                        for flag, holds in found.items()
                    }
        return found

    def _conditions(self, terms: Mapping[str, Term]) -> dict[Flag, pl.Expr]:
        return {
            flag: Expression(condition).translate(terms, "a condition").column
            for flag, condition in self.limits().items()
        }
