"""What people put on record: device events and reviews, from a command, from Python or from a row of a table."""

import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, ValidationError, field_validator
from pydantic import model_validator as validator

from ..model.errors import UsageError
from ..model.flags import Flag
from ..model.time import TICK, iso, local_midnight
from ..settings.fields import Instant, Offset, Section, Span, Text, listed, must

# What stands for all devices in an approval.
ALL_DEVICES = "*"
_VERDICTS = {"accept": Flag.PASS, "reject": Flag.FAIL, "clear": Flag.NOT_EVALUATED}


def keyword(typed: str) -> str:
    """A word without the case, the width and the period that it may have been typed with."""
    return unicodedata.normalize("NFKC", typed).lower().rstrip(".")


def numbers(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else listed(value)


def _pairs(value: Any) -> Any:
    """Reads `a=1; b=2`, or a list of such. A value without a name gets the name ""."""
    if isinstance(value, Mapping):
        return value
    if not all(isinstance(each, str) for each in listed(value)):
        return {"": value}
    parts = [part.rpartition("=") for each in listed(value) for part in each.split(";") if part.strip()]
    pairs = {name.strip(): text.strip() for name, _, text in parts}
    if len(pairs) < len(parts):
        raise ValueError("a name is given twice. Remove one.")
    return pairs


def _attributes(value: Any) -> Any:
    """Each item of a list is one attribute, so that its text may hold any sign."""
    if isinstance(value, Mapping):
        return value
    items = [item for item in value.split(";") if item.strip()] if isinstance(value, str) else listed(value)
    parts = [str(item).partition("=") for item in items]
    if bare := [name for name, sign, _ in parts if not (sign and name.strip())]:
        raise ValueError(f"`{bare[0]}` is no attribute. Write it like owner=city, or owner= to remove it.")
    return {name.strip(): text.strip() for name, _, text in parts}


def _named(pairs: dict[str, str]) -> dict[str, str]:
    if "" in pairs:
        raise ValueError(f"`{pairs['']}` has no name. Write it like temperature=20degC.")
    return pairs


def plausible(time: datetime) -> datetime:
    if not 1000 <= time.year < 3000:
        raise ValueError(f"the year {time.year} is out of range. Write a time between the years 1000 and 2999.")
    return time


def _verdict(value: Any) -> Flag:
    word = str(value).strip().lower().removesuffix("ed")
    if found := (_VERDICTS | {str(flag.value): flag for flag in _VERDICTS.values()}).get(word):
        return found
    raise ValueError(f"`{value}` is no verdict. Write accept, reject or clear.")


_VARIES = must(
    lambda terms: any(terms[1:]),
    "this would make every value the same. The value is C0 + C1*x: for an offset, write C0,1.",
)
_ON_EARTH = must(
    lambda position: len(position) == 2 and abs(position[0]) <= 90 and -180 <= position[1] <= 360,
    "write LAT,LON in degrees, the latitude first, such as 51.22,4.40.",
)
_Numbers = Annotated[tuple[FiniteFloat, ...], BeforeValidator(numbers)]
_Calibrations = Annotated[dict[str, Annotated[_Numbers, _VARIES]], BeforeValidator(_pairs)]


class Entry(Section):
    """Something that a person says about a device."""

    sid: Text = Field(description="The device.")
    by: Text = Field(description="Who says so.")
    reason: Text = Field(description="Why.")


class Event(Entry):
    """A change in what stands at a place, or in whether it is expected to report."""

    at: Annotated[Instant, AfterValidator(plausible)] = Field(description="When it became true, in device time.")
    action: Literal["set", "retire", "suspend", "resume"] = Field("set", description="What happened.")
    channel: Text | None = Field(None, description="The channel whose probe is meant; default: the whole device.")
    serial: Text | None = Field(None, description="The serial number.")
    firmware: Text | None = Field(None, description="The firmware version.")
    position: Annotated[_Numbers, _ON_EARTH] | None = Field(None, description="LAT,LON in degrees.")
    height: FiniteFloat | None = Field(None, description="Metres above the ground; negative for a depth.")
    calibration: _Calibrations = Field({}, description="By channel, C0, C1, ... of C0 + C1*x + ...")
    calibration_expires: Instant | None = Field(None, description="When the calibration runs out.")
    transfer: Annotated[dict[str, Any], BeforeValidator(_pairs)] = Field({}, description="By channel, HZ:GAIN,...")
    clock_offset: Offset | None = Field(None, description="Added to the device's time.")
    cadence: Span | None = Field(None, description="The time between readings.")
    ref_cond: Annotated[dict[str, str], BeforeValidator(_pairs), AfterValidator(_named)] = Field(
        {}, description="Reference conditions, by name."
    )
    name: Text | None = Field(None, description="What people call the place.")
    attributes: Annotated[dict[str, str], BeforeValidator(_attributes)] = Field(
        {}, description="Any further facts, by name. An empty one is removed."
    )

    @validator(mode="after")
    def _fits_together(self) -> Self:
        if self.channel and (self.clock_offset is not None or self.cadence or self.action != "set"):
            raise ValueError("The clock, the cadence and being expected belong to a whole device. Name no channel.")
        if "" in self.channels:
            raise ValueError("Say which channel it is for, as in --calibration CHANNEL=C0,C1,...")
        if self.channel and {*self.calibration, *self.transfer} - {"", self.channel}:
            raise ValueError(f"This is about the probe of `{self.channel}`. Record other channels on their own.")
        if self.calibration_expires and self.calibration_expires <= self.at:
            raise ValueError("The calibration would expire before it holds. Give an expiry after the event's time.")
        if self.action == "set" and not self.content(["any"]) | self.labels:
            raise ValueError("Nothing is set. Give a serial number, a position, a calibration or another fact.")
        return self

    @property
    def channels(self) -> list[str]:
        return [self.channel] if self.channel else list(self.calibration | self.transfer)

    @property
    def labels(self) -> dict[str, Any]:
        """What is said for people alone. Those of a probe are attributes of its device, under the channel's name."""
        if self.channel:
            own = _known(name=self.name) | self.attributes
            return _known(attributes={f"{self.channel}.{key}": text for key, text in own.items()} or None)
        return _known(name=self.name, attributes=self.attributes or None)

    def content(self, calibratable: Sequence[str]) -> dict[str, Any]:
        """What the event names, in the shape of a state's content. An expiry alone holds for all these channels."""
        facts = _known(serial=self.serial, firmware=self.firmware, height=self.height, ref_cond=self.ref_cond or None)
        facts |= dict(zip(("lat", "lon"), self.position or (), strict=False))
        spans = _known(clock_offset=self.clock_offset, cadence=self.cadence)
        facts |= {name: span // TICK for name, span in spans.items()}
        expiry = {"calibration_expires": iso(self.calibration_expires)} if self.calibration_expires else {}
        probes: dict[str, dict[str, Any]] = {name: dict(expiry) for name in self.channels or calibratable}
        for key, given in (("calibration", self.calibration), ("transfer", self.transfer)):
            for name, terms in given.items():
                probes[self.channel or name][key] = list(terms)
        if self.channel:
            facts, probes = {}, {self.channel: facts | probes[self.channel]}
        probes = {name: probe for name, probe in probes.items() if probe}
        return facts | ({"probes": probes} if probes else {})


class _Range(Entry):
    channels: Annotated[tuple[Text, ...], BeforeValidator(listed)] = Field((), description="Default: all.")
    start: Instant = Field(description="From this corrected time on.")
    end: Instant = Field(description="Up to, but without, this corrected time.")

    @validator(mode="after")
    def _covers_something(self) -> Self:
        if self.end <= self.start:
            raise ValueError("The range is empty, since it excludes its end. Give an end after the start.")
        return self


class Approval(_Range):
    """A range of a device's series, to approve or to reopen."""

    _are_plausible = field_validator("start", "end")(plausible)


def on_local_days(given: Mapping[str, Any], zone: str) -> dict[str, Any]:
    """With a `start` or an `end` that is a bare date as that day's beginning in a zone."""
    dates = {name: given[name] for name in ("start", "end") if isinstance(given.get(name), str | date)}
    return {**given, **{name: local_midnight(value, zone) or value for name, value in dates.items()}}


class Review(_Range):
    """A person's verdict on a device's readings in a time range."""

    verdict: Annotated[Flag, BeforeValidator(_verdict)] = Field(description="accept, reject or clear.")


_Entry = TypeVar("_Entry", bound=Entry)
_OPTIONS = {"start": "--from", "end": "--to", "sid": "SID", "channels": "CHANNEL", "attributes": "--attribute"}


def entry(kind: type[_Entry], given: Mapping[str, Any], row: str | None = None) -> _Entry:
    """Validates what was given. An error names the row of a table and its column, or else the command's option."""
    try:
        return kind.model_validate(_known(**given))
    except ValidationError as refused:
        error = refused.errors()[0]
        name = str(error["loc"][0]) if error["loc"] else None
        if error["type"] in {"missing", "string_too_short"}:
            cause = "this can't be empty. Fill it in."
        elif error["type"] in {"value_error", "unknown_key"}:
            cause = error["msg"].removeprefix("Value error, ")
        else:
            cause = f"{error['msg'].replace('Input', 'this').split(', unable')[0]}, not `{error['input']}`."
        if name == "calibration" and error["type"] == "float_parsing":
            cause += " Write it like temp=-0.12,1.003."
        field = name and (f"column `{name}`" if row else _OPTIONS.get(name, f"--{name.replace('_', '-')}"))
        raise UsageError(": ".join(filter(None, (", ".join(filter(None, (row, field))), cause)))) from None


def _known(**facts: Any) -> dict[str, Any]:
    return {name: fact for name, fact in facts.items() if fact is not None}
