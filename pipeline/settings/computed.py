"""The settings of channels that are computed from others: derived by an expression, or corrected."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, PositiveFloat, model_validator

from .expressions import Expression
from .extents import Extent
from .fields import Duration, Section, Text, Words


def _parses(text: str) -> str:
    Expression(text)
    return text


def _from_zero(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [0, value]


Formula = Annotated[str, AfterValidator(_parses)]


class Loan(Section):
    """Another device's reading that is nearest in time."""

    sid: str = Field(description="The device that lends.")
    channel: str = Field(description="Its channel.")
    tolerance: Duration = Field(description="How far apart in time the two readings may lie.")


class Derivation(Section):
    """A channel as an expression over others."""

    expression: Formula = Field(description="Over the refined values of channels, and the names under `borrow`.")
    borrow: dict[str, Loan] = Field({}, description="Readings of other devices, by their name in the expression.")
    sid: Words = Field((), description="Only these devices have it; default: all but those that lend.")
    by: Text | None = Field(None, description="Who defined it.")
    reason: Text | None = Field(None, description="Why.")


class Correction(Extent):
    """One thing that a person found wrong with a series."""

    offset: FiniteFloat | None = Field(None, description="Is added to each value.")
    drift: Annotated[tuple[FiniteFloat, FiniteFloat], BeforeValidator(_from_zero)] | None = Field(
        None, description="What is added at `from` and at `to`, and linearly between; one number starts from 0."
    )
    remove_spikes: PositiveFloat | None = Field(
        None, description="Leaves out a value that is more than this above, or below, both its neighbours."
    )
    by: Text = Field(description="Who corrects.")
    reason: Text = Field(description="Why.")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(how is not None for how in (self.offset, self.drift, self.remove_spikes)) != 1:
            raise ValueError("a correction has exactly one of `offset`, `drift` and `remove_spikes`.")
        if self.drift and not (self.start and self.end):
            raise ValueError("a drift runs between two visits. Give their times as `from` and `to`.")
        return self
