"""A dataset's settings for service levels, backpressure and who may see what."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, TypeAdapter, WithJsonSchema, model_validator

from ..model.time import parse_duration
from .fields import Section, Size, Span, or_none


class Amount(NamedTuple):
    """So many files, or so many bytes."""

    n: float
    is_bytes: bool

    def of(self, n_files: int, n_bytes: int) -> int:
        """Whichever of the two this amount counts."""
        return n_bytes if self.is_bytes else n_files


def _amount(text: str) -> Amount:
    if files := re.fullmatch(r"\s*([1-9]\d*)\s*(files?)?\s*", text):
        return Amount(int(files[1]), is_bytes=False)
    if re.fullmatch(r"(?i)\s*[1-9][\d.]*\s*([kmgt]i?)?b\s*", text):
        return Amount(TypeAdapter(Size).validate_python(text), is_bytes=True)
    raise ValueError(f"`{text}` is no amount. Write a number of files, such as 500, or a size, such as 2GiB.")


def _rate(text: str) -> Amount:
    amount, _, per = text.partition("/")
    try:
        n, is_bytes = _amount(amount)
        seconds = parse_duration(per if per.strip()[:1].isdigit() else f"1{per}").total_seconds()
        return Amount(n / seconds, is_bytes)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"`{text}` is no rate. Write files or bytes per time, such as 20/s or 100MiB/m.") from None


def _capacity_text(value: Any) -> str | None:
    return None if or_none(value) is None or not _amount(str(value)) else str(value)


def _rate_text(value: Any) -> str | None:
    return None if or_none(value) is None or not _rate(str(value)) else str(value)


_AMOUNT = WithJsonSchema({"type": ["string", "integer", "null"]})
Limit = Annotated[Span | None, BeforeValidator(or_none)]
Share = Annotated[Annotated[float, Field(ge=0, le=1)] | None, BeforeValidator(or_none)]


class Slo(Section):
    """The levels that the lake is held to. `none` switches an objective off."""

    window: Span = Field(timedelta(hours=24), description="How far back the levels are measured.")
    p99_latency: Limit = Field(timedelta(seconds=60), description="From first seeing a file to its commit.")
    error_rate: Share = Field(1e-4, description="The share of lines that may be malformed.")
    utilisation: Share = Field(0.8, description="The arrival rate over the service rate stays below this.")
    small_file_rate: Share = Field(0.01, description="Compaction is due when more of the objects could be merged.")
    lag: Literal["auto"] | Limit = Field(
        "auto", description="The age of a device's newest reading; `auto` allows for hourly files and hourly runs."
    )


class Staging(Section):
    """How much may wait, how fast it is taken, and what becomes of the rest."""

    capacity: Annotated[str | None, BeforeValidator(_capacity_text), _AMOUNT] = Field(
        None, description="How much may wait: a number of files, or a size. Default: no limit."
    )
    rate_limit: Annotated[str | None, BeforeValidator(_rate_text), _AMOUNT] = Field(
        None, description="How fast a run takes files or bytes, such as 20/s or 100MiB/m. Default: no limit."
    )
    overflow: Literal["block", "spill", "drop_oldest", "drop_newest"] = Field(
        "block", description="What becomes of the files beyond the capacity."
    )

    @model_validator(mode="after")
    def _can_overflow(self) -> Self:
        if self.overflow != "block" and self.capacity is None:
            raise ValueError(f"`overflow: {self.overflow}` needs a `capacity`, such as 500 (files) or 2GiB. Add one.")
        return self

    @property
    def room(self) -> Amount | None:
        return _amount(self.capacity) if self.capacity else None

    @property
    def per_second(self) -> Amount | None:
        return _rate(self.rate_limit) if self.rate_limit else None


class Labelled(Section):
    """Who may see a channel, or the devices' positions."""

    pii: bool = Field(False, description="Personal data: masked wherever it is shown, unless --unmask is given.")


class ServiceOptions(Section):
    slo: Slo = Field(default_factory=Slo, description="Service level objectives.")
    staging: Staging = Field(default_factory=Staging, description="Backpressure.")
    positions: Labelled = Field(default_factory=Labelled, description="Labels of the devices' positions.")
