"""The settings of fast sensors."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, NonNegativeFloat, field_validator, model_validator

from ..model import units
from ..model.errors import attempt, nearest
from .fields import Pattern, Section

# A channel of this name is the device's monotonic clock.
MONOTONIC_CLOCK = "tau_mono"
# The band that every channel with a spectrum has.
WHOLE_BAND = "all"

Window = Literal["hann", "hamming", "blackman", "blackmanharris", "nuttall", "flattop", "bartlett", "boxcar"]


def _sides(value: Any) -> Any:
    word = re.sub(r"[-_ ]?sided$", "", str(value).lower())
    return {"1": "one", "2": "two"}.get(word, word)


def _named(bands: Any) -> Any:
    if not isinstance(bands, list | tuple):
        return bands
    if not all(isinstance(band, list | tuple) for band in bands):
        raise ValueError("write bands as [[10, 100], [100, 400]], or with names, as {low: [10, 100]}.")
    return {"-".join(map(str, band)): band for band in bands}


class Psd(Section):
    """An hourly Welch estimate of the power spectral density."""

    segment: int = Field(ge=8, le=2**22, description="The samples in a segment; the resolution is the rate over this.")
    window: Window = Field("hann", description="The taper of each segment.")
    overlap: NonNegativeFloat = Field(0.5, description="What segments share: a fraction below 1, or so many samples.")
    sided: Annotated[Literal["one", "two"], BeforeValidator(_sides)] = Field(
        "one", description="Whether the power of negative frequencies is folded onto the positive ones."
    )
    bands: Annotated[dict[str, tuple[NonNegativeFloat, FiniteFloat]], BeforeValidator(_named)] = Field(
        {}, description="Bands in Hz, each from its low edge up to its high one, for RMS, peak and crest factor."
    )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.overlap >= self.segment or (self.overlap > 1 and self.overlap % 1):
            raise ValueError("`overlap` is a fraction below 1, or a whole number of samples below `segment`.")
        for name, (low, high) in self.bands.items():
            if low >= high:
                raise ValueError(f"band `{name}` is empty. Write its low edge first.")
            if name == WHOLE_BAND:
                raise ValueError(f"the band `{name}` is always there. Give this one another name.")
        return self

    @property
    def n_overlap(self) -> int:
        return int(self.overlap * self.segment if self.overlap < 1 else self.overlap)


class Influence(Section):
    """How a condition, such as the temperature, moves a reading."""

    offset: FiniteFloat = Field(0.0, description="What a reading gains per unit of the condition.")
    gain: FiniteFloat = Field(0.0, description="The share by which the sensitivity grows per unit of the condition.")
    reference: FiniteFloat = Field(description="The condition that needs no correction, unless a device state has one.")


class SignalSourceOptions(Section):
    start_time: Pattern | None = Field(
        None, description="For WAV and FLAC: a regular expression over the path, whose groups are the start time."
    )
    manifests: Literal["optional", "required"] = Field("optional", description="Whether a file needs a manifest.")
    hmac_key_env: str | None = Field(
        None,
        pattern=r"^[A-Za-z_]\w*$",
        description="The environment variable with the key that every file's manifest must be signed with.",
    )


class SignalChannelOptions(Section):
    psd: Psd | None = Field(None, description="Asks for hourly spectra.")
    correction: dict[str, Influence] = Field({}, description="Environmental corrections, by the condition's channel.")


class SignalOptions(Section):
    """What a dataset's channels must satisfy together."""

    @field_validator("channels", mode="before", check_fields=False)
    @classmethod
    def _clock_is_checked(cls, channels: Any) -> Any:
        if not isinstance(channels, dict) or MONOTONIC_CLOCK not in channels:
            return channels
        clock = channels[MONOTONIC_CLOCK] or {}
        if not isinstance(clock, dict) or not isinstance(checks := clock.get("checks") or {}, dict):
            return channels
        return channels | {MONOTONIC_CLOCK: {"unit": "s"} | clock | {"checks": {"monotonic": {}} | checks}}

    @field_validator("channels", check_fields=False)
    @classmethod
    def _signals_fit(cls, channels: dict[str, Any]) -> dict[str, Any]:
        numbers = [name for name, channel in channels.items() if channel.kind != "text" and channel.is_read]
        for name, channel in channels.items():
            if channel.psd and channel.kind == "text":
                raise ValueError(f"`{name}` is text, and has no spectrum. Remove its `psd`.")
            if channel.correction and name not in numbers:
                raise ValueError(f"`{name}` is no number that is read from files. Remove its `correction`.")
            others = [other for other in numbers if other != name]
            for condition in channel.correction.keys() - set(others):
                raise ValueError(
                    f"`{name}` is corrected for `{condition}`, which is no other channel of numbers from files. "
                    + nearest(condition, others)
                )
        if MONOTONIC_CLOCK in channels and not attempt(units.conversion, channels[MONOTONIC_CLOCK].unit or "", "s"):
            raise ValueError(f"`{MONOTONIC_CLOCK}` is a clock. Give it a `unit` of time: s, ms, us or ns.")
        return channels
