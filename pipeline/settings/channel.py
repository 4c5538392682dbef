"""One quantity that the devices of a dataset report."""

import math
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BeforeValidator, Field, field_validator, model_validator

from ..model import units
from .cells import CellOptions
from .computed import Correction, Derivation
from .counters import CounterOptions
from .expressions import Expression, Term
from .fields import Unit, Words, alone, listed
from .objectives import Labelled
from .quality import Drift
from .quantities import require_unit_of
from .signal import SignalChannelOptions


def _storable(value: Any) -> Any:
    """Free-form options, such that they read the same after a commit has kept them as JSON."""
    if isinstance(value, dict):
        return {str(key): _storable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(inner) for inner in value]
    if isinstance(value, date):
        return value.isoformat() if isinstance(value, datetime) else f"{value}T00:00:00Z"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _switch(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


class Channel(SignalChannelOptions, Labelled, CellOptions, CounterOptions):
    """A column of the raw and refined tables."""

    headers: Words = Field((), alias="from", description="Headers that feed it; default: the channel's name.")
    unit: Unit | None = Field(None, description="The unit of the refined value; required but for text.")
    source_unit: Unit | None = Field(None, description="The unit in the files; default: as stated, else `unit`.")
    desc: str | None = Field(None, description="What it measures.")
    kind: Literal["scalar", "total", "counter", "direction", "text"] = Field("scalar", description="How it aggregates.")
    speed: str | None = Field(None, description="For a direction: the channel that weights its mean. 0 is a calm.")
    was: Words = Field((), description="Its former names, whose readings, reviews and calibrations it keeps.")
    # The checks lie in a layer above, which parses and vets these.
    checks: dict[str, Any] = Field({}, description="Quality checks, by name.")
    quantity: str | None = Field(None, description="Such as pressure; a unit that can't express it is refused.")
    derive: Annotated[Derivation | None, alone("expression")] = Field(
        None, description="Computes it from other channels, instead of reading it."
    )
    corrects: str | None = Field(None, description="Makes it a corrected copy of this channel.")
    corrections: Annotated[tuple[Correction, ...], BeforeValidator(listed)] = Field(
        (), description="What is done to the channel that it `corrects`."
    )
    drift: Annotated[Drift | None, BeforeValidator(_switch)] = Field(
        None, description="Asks for drift monitoring; `true` takes the defaults."
    )

    @field_validator("checks", mode="before")
    @classmethod
    def _checks_are_storable(cls, checks: Any) -> Any:
        """A key such as `module:attribute` names a check of the user's own, whose column is named for the attribute."""
        if not isinstance(checks := _storable(checks or {}), dict):
            return checks
        named = {}
        for key, options in checks.items():
            is_own = ":" in key and isinstance(options or {}, dict)
            name = key.rpartition(":")[2] if is_own else key
            if name in named:
                raise ValueError(f"two checks are named `{name}`. Give one another name, and `check: {key}`.")
            named[name] = {"check": key, **(options or {})} if is_own else options
        return named

    @model_validator(mode="after")
    def _units_fit(self) -> Self:
        if self.unit is None and self.kind != "text" and not self.corrects:
            raise ValueError('a channel needs a `unit`, such as degC. A pure number has the unit "1".')
        if self.unit and self.source_unit:
            units.conversion(self.source_unit, self.unit)
        if self.unit and self.quantity:
            require_unit_of(self.quantity, self.unit)
        is_degrees = not self.unit or units.is_label(self.unit) or units.spelled(self.unit) in {"degree", "1"}
        if self.kind == "direction" and not is_degrees:
            raise ValueError("a direction has the `unit` degree. If the files have another, give it as `source_unit`.")
        return self

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(map(bool, (self.derive, self.corrects, self.headers or self.source_unit))) > 1:
            raise ValueError("a channel is read (`from`, `source_unit`), derived or corrected. Keep one of these.")
        if self.corrections and not self.corrects:
            raise ValueError(
                "corrections make a series of their own, and leave their source as it is. "
                "Move them to a new channel that has `corrects: <this channel>`."
            )
        if self.kind == "text" and (self.corrects or self.drift):
            raise ValueError("text can't be corrected or watched for drift. Remove that, or the `kind`.")
        return self

    @property
    def is_read(self) -> bool:
        """Whether its values come from files."""
        return not (self.derive or self.corrects)

    @property
    def own_inputs(self) -> list[str]:
        """The channels of the same device that it is computed from."""
        if self.derive:
            return [name for name in Expression(self.derive.expression).names if name not in self.derive.borrow]
        return [self.corrects] if self.corrects else []

    @property
    def inputs(self) -> list[str]:
        """The channels that it is computed from, of any device."""
        return [*self.own_inputs, *(loan.channel for loan in (self.derive.borrow.values() if self.derive else ()))]

    def term(self, column: str) -> Term:
        """It as a part of an expression, read from this column."""
        return Term(pl.col(column), "text" if self.kind == "text" else "a number", self.unit)

    @property
    def dtype(self) -> pl.DataType:
        return pl.String() if self.kind == "text" else pl.Float64()

    def conversion(self, stated: str | None) -> tuple[float, float]:
        """The factor and offset to the refined unit, for a file that states this unit."""
        if self.unit is None or self.kind == "text":
            return 1.0, 0.0
        source, of_difference = self.source_unit or stated or self.unit, bool(stated and units.is_difference(stated))
        return units.certain_conversion(source, self.unit, of_difference=of_difference)
