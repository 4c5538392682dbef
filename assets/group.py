"""The names and partitions of one dataset in Dagster."""

from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from sensorlake.model.time import hour_after, hour_of, time_of
from sensorlake.settings import DatasetSettings

# Without a limit, a run whose process was killed stays "started" for ever.
RUN_TAGS = {"dagster/max_runtime": str(6 * 3600)}
_HOUR_FORMAT = "%Y-%m-%d-%H:%M"


@dataclass(frozen=True)
class Group:
    """A dataset, with the settings that it had when the definitions were loaded."""

    dataset: str
    settings: DatasetSettings

    @property
    def name(self) -> str:
        """Dagster allows no hyphen in a name."""
        return self.dataset.replace("-", "_")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset])

    def named(self, what: str) -> str:
        """The name of a job, op, sensor or schedule."""
        return f"{self.name}_{what}"

    @cached_property
    def hourly(self) -> dg.HourlyPartitionsDefinition:
        """Up to the open hour, which raw rows already land in."""
        hours, is_finished = self.settings.hours, self.settings.end is not None
        return dg.HourlyPartitionsDefinition(
            start_date=self.partition(hours.start),
            end_date=self.partition(hours.stop) if is_finished else None,
            fmt=_HOUR_FORMAT,
            timezone="UTC",
            end_offset=0 if is_finished else 1,
        )

    def partition(self, hour: int) -> str:
        return time_of(hour).strftime(_HOUR_FORMAT)


def hours_of(context: dg.AssetExecutionContext) -> range:
    window = context.partition_time_window
    return range(hour_of(window.start), hour_after(window.end))
