"""Where a kind of file is found, and what it leaves unsaid."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from .fields import Duration, Pattern, Section, Words, Zone
from .signal import SignalSourceOptions
from .structured import StructuredOptions


class SidRule(Section):
    """Where a row's sid comes from."""

    column: str | None = Field(None, description="The column that holds it.")
    value: str | None = Field(None, description="One sid for every row.")
    path: Pattern | None = Field(None, description="A regular expression over the path; its first group is the sid.")
    header: Pattern | None = Field(None, description="A regular expression over the lines above the data.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(f"give exactly one of: {', '.join(type(self).model_fields)}.")
        return self


class Source(StructuredOptions, SignalSourceOptions):
    """One kind of file."""

    path: str = Field(description="A glob, local or s3://.")
    exclude: Words = Field((), description="Globs of files to leave alone.")
    table: str | None = Field(None, description="Only this TOA5 table or workbook sheet.")
    time: Words = Field((), description="The column or columns of the time; found if left out.")
    time_format: str | None = Field(None, description="A strftime pattern for the time columns, joined by spaces.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="For dates that leave it open.")
    timezone: Zone | None = Field(None, description="For times that state no zone.")
    sid: SidRule | None = Field(None, description="Where the sid comes from.")
    missing: Words = Field((), description="Markers of a missing value, beside the usual words.")
    settle: Duration = Field(timedelta(seconds=5), description="How long a last line without a line end waits.")
