"""Which readings a setting is about, and which other devices it compares them with."""

import re
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from ..model.time import micros
from .fields import Instant, Section, Words


def _metres(value: Any) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(k?m)", str(value).strip())
    if not match and not isinstance(value, int | float):
        raise ValueError(f"`{value}` is no distance. Write it like 500m or 20km.")
    metres = float(match[1]) * (1000 if match[2] == "km" else 1) if match else float(value)
    if not metres > 0:
        raise ValueError("this distance must be more than zero.")
    return metres


Distance = Annotated[float, BeforeValidator(_metres), WithJsonSchema({"type": ["string", "number"]})]


class Extent(Section):
    """Devices and a range of corrected time. What is left out isn't narrowed."""

    sid: Words = Field((), description="Only these devices.")
    start: Instant | None = Field(None, alias="from", description="From this time on.")
    end: Instant | None = Field(None, alias="to", description="Up to, but without, this time.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start and self.end and self.end <= self.start:
            raise ValueError("`to` must lie after `from`.")
        return self

    @property
    def covers(self) -> pl.Expr:
        """Whether it holds for each refined row."""
        first, stop = micros(self.start) if self.start else -(2**62), micros(self.end) if self.end else 2**62
        in_time = pl.col("ts").dt.epoch("us").is_between(first, stop, closed="left")
        return in_time & pl.col("sid").is_in(self.sid) if self.sid else in_time


class Peers(Section):
    """The other devices to compare with: those named, those nearby, or else all."""

    devices: Words = Field((), description="Compare only with these devices.")
    radius: Distance | None = Field(None, description="Compare only with devices this near, such as 20km.")
    min_devices: int = Field(1, ge=1, description="With fewer values to compare with, nothing is judged.")
