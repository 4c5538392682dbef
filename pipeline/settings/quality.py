"""A dataset's settings for what aggregates make of verdicts."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from .fields import Section, Span


class QualityOptions(Section):
    exclude_flags: tuple[Literal[2, 3, 4], ...] = Field((4,), description="Summaries that aggregates leave out.")
    counter_gap: Span = Field(timedelta(hours=24), description="A counter's step across more than this is unknown.")
