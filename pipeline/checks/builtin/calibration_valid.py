"""Whether a reading was taken while its calibration held."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import polars as pl
from pydantic import model_validator

from ...model.time import TICK, micros
from ...settings import Channel
from ...settings.fields import Duration
from ..base import Check
from ..series import Series


class CalibrationValid(Check):
    """Flags a reading taken more than so long after its calibration expired. Without an expiry it can't judge."""

    suspect: Duration | None = None
    fail: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _suspect_at_once(cls, given: Any) -> Any:
        return given or {"suspect": "0s"}

    def require_fit(self, name: str, channels: Mapping[str, Channel]) -> None:
        super().require_fit(name, channels)
        if not channels[name].is_read:
            raise ValueError("a computed channel has no calibration. Check its inputs: it inherits their flags.")

    def score(self, series: Series) -> pl.Expr:
        def expiry(state: dict[str, Any]) -> int | None:
            time = state.get("probes", {}).get(series.name, {}).get("calibration_expires")
            return micros(datetime.fromisoformat(time)) if time else None

        return pl.col("_position") - series.fact(expiry, pl.Int64())

    def accepts(self, score: pl.Expr, limit: timedelta) -> pl.Expr:
        return score <= limit // TICK
