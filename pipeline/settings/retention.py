"""Settings for the store, and a dataset's settings for compaction and retention."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from .fields import Duration, OptionalDuration, Section

ObjectAcl = Literal[
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
]


class Compaction(Section):
    """When small objects are merged."""

    quiet: Duration = Field(timedelta(hours=24), description="A day is merged once it is over and unchanged this long.")
    max_files: int = Field(256, ge=2, description="A table's day with more files than this is merged without waiting.")


class Retention(Section):
    """How long each zone keeps a day after the day's end. Without a span, it keeps it for ever."""

    staging: OptionalDuration = Field(None, description="The original bytes of deliveries, counted from their arrival.")
    lake_raw: OptionalDuration = Field(None, description="Readings as sent, with their duplicates and held rows.")
    lake_refined: OptionalDuration = Field(None, description="Calibrated readings with their verdicts.")
    lake_feature: OptionalDuration = Field(None, description="Aggregates and spectra.")
    history: OptionalDuration = Field(
        None, description="Objects that an amendment or a compaction has replaced, which only `--as-of` reads."
    )


class UpkeepOptions(Section):
    compaction: Compaction = Field(default_factory=Compaction, description="When and how small objects are merged.")
    retention: Retention = Field(default_factory=Retention, description="What `expire` removes; by default nothing.")
    grace: Duration = Field(timedelta(days=7), description="How long a recorded deletion waits before it is done.")
