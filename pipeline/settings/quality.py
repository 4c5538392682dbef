"""The settings for what aggregates make of verdicts, and for watching drift."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, field_validator

from .extents import Peers
from .fields import Section, Span, listed, must

_WHOLE_DAYS = must(
    lambda span: not span % timedelta(days=1) and 5 <= span.days <= 366,
    "a baseline is a whole number of days, from 5d to 366d.",
)


class Drift(Peers):
    """Holds each day of a channel against the days before it, and against other devices."""

    baseline: Annotated[Span, _WHOLE_DAYS] = Field(timedelta(days=14), description="The days before.")
    sigmas: PositiveFloat = Field(5.0, description="A day is suspect beyond this many of the usual daily changes.")
    tolerance: NonNegativeFloat = Field(0.0, description="A departure up to this, in the channel's unit, never counts.")
    min_completeness: float = Field(0.5, ge=0, le=1, description="A less complete day is neither judged nor used.")


class QualityOptions(Section):
    exclude_flags: Annotated[tuple[Literal[2, 3, 4], ...], BeforeValidator(listed)] = Field(
        (4,), description="Summaries that aggregates leave out."
    )
    counter_gap: Span = Field(timedelta(hours=24), description="A counter's step across more than this is unknown.")

    @field_validator("channels", mode="before", check_fields=False)
    @classmethod
    def _corrected_like_their_source(cls, channels: Any) -> Any:
        """A corrected series has the unit and kind of its source, and aggregates like it, without saying so."""

        def filled(channel: Any, seen: tuple[str, ...]) -> Any:
            source = channel.get("corrects") if isinstance(channel, dict) else None
            if not isinstance(source, str) or source in seen:
                return channel
            origin = filled(channels.get(source), (*seen, source))
            if not isinstance(origin, dict):
                return channel
            return {
                key: origin[key] for key in ("unit", "kind", "speed", "wraps_at", "restarts") if key in origin
            } | channel

        if not isinstance(channels, dict):
            return channels
        return {name: filled(channel, ()) for name, channel in channels.items()}

    @field_validator("channels", check_fields=False)
    @classmethod
    def _private_like_their_inputs(cls, channels: dict[str, Any]) -> dict[str, Any]:
        """What is computed from personal data is personal data, unless it says `pii: false`."""
        private = {name for name, channel in channels.items() if channel.pii}
        undecided = {name: each.inputs for name, each in channels.items() if "pii" not in each.model_fields_set}
        while heirs := {name for name, inputs in undecided.items() if private.intersection(inputs)} - private:
            private |= heirs
        return {name: each.model_copy(update={"pii": name in private}) for name, each in channels.items()}
