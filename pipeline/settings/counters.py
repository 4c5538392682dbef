"""A channel's settings for running totals that wrap, or that restart at set times."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from .fields import Duration, Section, Span, Zone, alone

_DAY = timedelta(days=1)
_SHORTEST = {"1w": 7 * _DAY, "1mo": 28 * _DAY, "1y": 365 * _DAY}


class Restarts(Section):
    """When a running total begins again from zero."""

    every: Literal["1w", "1mo", "1y"] | Span = Field(description="A day, a whole part of one, or 1w, 1mo or 1y.")
    at: Duration = Field(timedelta(0), description="How long into each such period, by the clock: 51m, or 9h.")
    timezone: Zone | None = Field(None, description="Whose clock that is; default: `day_timezone`.")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if isinstance(self.every, timedelta) and _DAY % self.every:
            raise ValueError("`every` is a day, a whole part of one such as 1h or 6h, or else 1w, 1mo or 1y.")
        if self.at >= (_SHORTEST[self.every] if isinstance(self.every, str) else self.every):
            raise ValueError("`at` counts from the start of each period, so it must be shorter than `every`.")
        return self


class CounterOptions(Section):
    wraps_at: PositiveFloat | None = Field(
        None, description="The number at which a counter shows 0 again, in `source_unit` and before any calibration."
    )
    restarts: Annotated[Restarts | None, alone("every")] = Field(
        None, description="The set times at which a counter begins again, such as 1d, or {every: 1h, at: 51m}."
    )
