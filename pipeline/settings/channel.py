"""One quantity that the devices of a dataset report."""

from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from ..model import units
from .fields import Unit, Words
from .service import Labelled
from .signal import SignalChannelOptions


class Channel(SignalChannelOptions, Labelled):
    """A column of the raw and refined tables."""

    headers: Words = Field((), alias="from", description="Headers that feed it; default: the channel's name.")
    unit: Unit | None = Field(None, description="The unit of the refined value; required but for text.")
    source_unit: Unit | None = Field(None, description="The unit in the files; default: as stated, else `unit`.")
    desc: str | None = Field(None, description="What it measures.")
    kind: Literal["scalar", "total", "counter", "direction", "text"] = Field("scalar", description="How it aggregates.")
    # The checks lie in a layer above, which parses and vets these.
    checks: dict[str, Any] = Field({}, description="Quality checks, by name.")

    @model_validator(mode="after")
    def _units_fit(self) -> Self:
        if self.unit is None and self.kind != "text":
            raise ValueError('a channel needs a `unit`, such as degC. A pure number has the unit "1".')
        if self.unit and self.source_unit:
            units.conversion(self.source_unit, self.unit)
        return self

    @property
    def is_read(self) -> bool:
        """Whether its values come from files."""
        return True

    @property
    def dtype(self) -> pl.DataType:
        return pl.String() if self.kind == "text" else pl.Float64()

    def conversion(self, stated: str | None) -> tuple[float, float]:
        """The factor and offset to the refined unit, for a file that states this unit."""
        if self.unit is None or self.kind == "text":
            return 1.0, 0.0
        return units.conversion(self.source_unit or stated or self.unit, self.unit)
