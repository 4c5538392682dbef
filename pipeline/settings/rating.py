"""The settings of a channel that a rating makes of another, such as discharge of stage."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from .extents import Extent
from .fields import Instant, Section, Text, listed

_Points = tuple[tuple[FiniteFloat, FiniteFloat], ...]


def _rising(points: _Points) -> _Points:
    for (before, _), (after, _) in pairwise(points):
        if after <= before:
            raise ValueError(f"{after:g} follows {before:g}. List the points by their first number, each once.")
    return points


Points = Annotated[_Points, AfterValidator(_rising)]


class Shift(Section):
    """What is added to the input before the curve is read. It holds until the next shift."""

    start: Instant = Field(alias="from", description="From this time on.")
    points: Points = Field(
        min_length=1, description="Pairs of input and shift; linear between them, and constant beyond."
    )
    prorate: bool = Field(
        False, description="It is reached gradually, linearly in time from the shift before, or from the curve's start."
    )
    by: Text | None = Field(None, description="Who found it.")
    reason: Text | None = Field(None, description="Why.")


class Curve(Extent):
    """A table of the input and the result. Where several hold, the one that began last stands."""

    scale: Literal["log", "linear"] = Field(description="Whether lines between points are straight in the logarithms.")
    offset: FiniteFloat = Field(0.0, description="For `log`: is taken from the input, as the stage of zero flow.")
    points: Points = Field(min_length=2, description="Pairs of input and result. Beyond them, the result is missing.")
    shifts: Annotated[tuple[Shift, ...], BeforeValidator(listed)] = Field((), description="In the order of time.")
    by: Text | None = Field(None, description="Who made it.")
    reason: Text | None = Field(None, description="Why, or its name.")

    @model_validator(mode="after")
    def _fits_its_scale(self) -> Self:
        if self.scale == "linear" and self.offset:
            raise ValueError("an `offset` has no effect on a linear scale. Remove it, or write `scale: log`.")
        for at, (given, result) in enumerate(self.points if self.scale == "log" else ()):
            if (given <= self.offset or result <= 0) and (at or result):
                raise ValueError(
                    f"[{given:g}, {result:g}] has no logarithm. Each point must lie above the `offset` and give more "
                    "than 0; only the first may give 0."
                )
        return self

    @model_validator(mode="after")
    def _shifts_follow_each_other(self) -> Self:
        if any(after.start <= before.start for before, after in pairwise(self.shifts)):
            raise ValueError("the `shifts` are out of order. List them by their `from`, each time once.")
        if self.shifts and self.shifts[0].prorate and not (self.start and self.start < self.shifts[0].start):
            raise ValueError("the first shift is prorated from the curve's start. Give the curve an earlier `from`.")
        return self


class Rating(Section):
    """A channel that is read off curves."""

    of: str = Field(description="The channel that goes in, in its own unit.")
    curves: Annotated[tuple[Curve, ...], BeforeValidator(listed)] = Field(
        min_length=1, description="Each for some devices, from a time on."
    )

    @model_validator(mode="after")
    def _one_at_a_time(self) -> Self:
        starts = [(sid, curve.start) for curve in self.curves for sid in set(curve.sid) or [None]]
        if twice := [sid for sid, start in starts if starts.count((sid, start)) > 1]:
            raise ValueError(f"two curves for {twice[0] or 'all devices'} begin together. Give each its own `from`.")
        return self

    @property
    def sids(self) -> list[str] | None:
        """The devices that have a curve, unless all do."""
        named = sorted({sid for curve in self.curves for sid in curve.sid})
        return named if all(curve.sid for curve in self.curves) else None
