"""A dataset's settings for service levels."""

from datetime import timedelta

from pydantic import Field

from .fields import Section, Span


class Slo(Section):
    """The levels that the lake is held to."""

    p99_latency: Span = Field(timedelta(seconds=60), description="From first seeing a file to its commit.")
    error_rate: float = Field(1e-4, ge=0, le=1, description="The share of lines that may be rejected.")


class Labelled(Section):
    """A channel's settings for who may see it."""


class ServiceOptions(Section):
    slo: Slo = Field(default_factory=Slo, description="Service level objectives.")
