"""A dataset's settings for compaction and retention."""

from datetime import timedelta

from pydantic import Field

from .fields import Duration, Section


class UpkeepOptions(Section):
    grace: Duration = Field(timedelta(days=7), description="How long a recorded deletion waits before it is done.")
