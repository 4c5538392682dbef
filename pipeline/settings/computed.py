"""The settings of channels that are computed from others: derived by an expression, or corrected."""

from typing import Annotated, Any, Self

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, PositiveFloat, model_validator
from pydantic.json_schema import SkipJsonSchema

from .expressions import Expression
from .extents import Extent
from .fields import Duration, Section, Text, Words


def _parses(text: str) -> str:
    Expression(text)
    return text


def _from_zero(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [0, value]


Formula = Annotated[str, AfterValidator(_parses)]


class Lent(Section):
    """What a channel of another dataset is."""

    unit: str | None
    kind: str
    pii: bool


class Loan(Section):
    """Another device's reading that is nearest in time, or the line between its two around that time."""

    dataset: str | None = Field(None, description="The dataset that the device is in, if it is another.")
    sid: str = Field(description="The device that lends.")
    channel: str = Field(description="Its channel.")
    tolerance: Duration = Field(description="How far apart in time the two readings may lie.")
    interpolate: bool = Field(
        False, description="Takes the line between its readings before and after; both must be within `tolerance`."
    )
    # Filled in from the other dataset's settings.
    lent: SkipJsonSchema[Lent | None] = None


class Derivation(Section):
    """A channel as an expression over others."""

    expression: Formula = Field(description="Over the refined values of channels, and the names under `borrow`.")
    borrow: dict[str, Loan] = Field({}, description="Readings of other devices, by their name in the expression.")
    sid: Words = Field((), description="Only these devices have it; default: all but those that lend.")
    by: Text | None = Field(None, description="Who defined it.")
    reason: Text | None = Field(None, description="Why.")

    @property
    def holds(self) -> pl.Expr:
        """Whether it is meant for each row's device."""
        lenders = [loan.sid for loan in self.borrow.values() if not loan.dataset]
        return pl.col("sid").is_in(self.sid) if self.sid else ~pl.col("sid").is_in(lenders) if lenders else pl.lit(True)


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
