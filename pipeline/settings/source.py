"""Where a kind of file is found, and what it leaves unsaid."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .fields import Duration, Pattern, Section, Words, Zone
from .signal import SignalSourceOptions
from .structured import StructuredOptions


class SidRule(Section):
    """Where a row's sid comes from."""

    column: str | None = Field(None, description="The column that holds it.")
    columns: Words = Field((), description="Several columns, whose cells it joins with hyphens.")
    value: str | None = Field(None, description="One sid for every row.")
    path: Pattern | None = Field(None, description="A regular expression over the path; its first group is the sid.")
    header: Pattern | None = Field(
        None, description="A regular expression over each column's header, or else over the lines above the data."
    )
    serial: bool = Field(False, description="The file gives a serial number: look its sid up in the device states.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        n_ways = sum(way is not None for way in (self.column, self.columns or None, self.value, self.path, self.header))
        if n_ways > 1 or not (n_ways or self.serial):
            raise ValueError("give exactly one of: column, value, path, header; or `serial: true`.")
        return self


class LongTable(Section):
    """The columns of a table with a row per variable."""

    variable: str = Field(description="The column that names the variable; channels match its values.")
    value: str = Field(description="The column that holds the value.")
    unit: str | None = Field(None, description="The column that holds the unit.")


def _encoding(name: str) -> str:
    try:
        b"a\n\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f"`{name}` is no text encoding. Write one such as utf-8, cp1250 or shift_jis.") from None
    return name


class Source(StructuredOptions, SignalSourceOptions):
    """One kind of file."""

    path: str = Field(description="A glob, local or s3://.")
    exclude: Words = Field((), description="Globs of files to leave alone.")
    table: str | None = Field(None, description="Only this TOA5 table or workbook sheet.")
    time: Words = Field((), description="The column or columns of the time; found if left out.")
    time_format: str | None = Field(
        None, description="A strftime pattern for the time columns, joined by spaces, or `days since 1899-12-30`."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="For dates that leave it open.")
    timezone: Zone | None = Field(None, description="For times that state no zone.")
    sid: SidRule | None = Field(None, description="Where the sid comes from.")
    missing: Words = Field((), description="Markers of a missing value, beside the usual words.")
    missing_in: dict[str, Words] = Field({}, description="Markers of a missing value in one column, by its header.")
    not_missing: Words = Field((), description="Usual markers, such as -999, that are true values here.")
    unit_columns: dict[str, Words] = Field(
        {}, description="By the header of a column of units, the columns that they are of; found if that is plain."
    )
    long: LongTable | None = Field(None, description="For a table with a row per variable; found if plainly named.")
    columns: Words = Field((), description="The names of the first columns, for a file without a header.")
    skip: int = Field(0, ge=0, description="How many lines at the top are neither header nor data.")
    year: int | None = Field(None, ge=1678, le=2261, description="For times that have no year.")
    separator: Literal[",", ";", "|", ":", "tab", "space"] | None = Field(None, description="Found if left out.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where 1,234 leaves it open.")
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="For text that is not UTF-8, UTF-16, Latin-1 or Windows-1252."
    )
    settle: Duration = Field(timedelta(seconds=5), description="How long a last line without a line end waits.")
