"""The names and partitions of one dataset in Dagster."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

import dagster as dg

from sensorlake.model.time import TICK, hour_after, hour_of, overlap, parse_zone, time_of
from sensorlake.rules.periods import periods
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

    def borrowed(self, asset: str) -> list[dg.AssetDep]:
        """The assets of other datasets that one of its own reads. They may begin later, or end sooner."""
        mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
        lenders = [Group(name, self.settings) for name in self.settings.lenders if asset == "lake_refined"]
        return [dg.AssetDep(lender.key(asset), partition_mapping=mapping) for lender in lenders]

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

    @cached_property
    def daily(self) -> dg.DailyPartitionsDefinition:
        """Named by the local date. Dagster can't map hours to days of another zone, so it takes them for UTC days."""
        zone, start, end = parse_zone(self.settings.day_timezone), self.settings.start, self.settings.end
        return dg.DailyPartitionsDefinition(
            start_date=start.astimezone(zone).date().isoformat(),
            end_date=((end - TICK).astimezone(zone).date() + timedelta(1)).isoformat() if end else None,
            timezone="UTC",
            end_offset=0 if end else 1,
        )

    def partition(self, hour: int) -> str:
        return time_of(hour).strftime(_HOUR_FORMAT)

    def dates(self, hours: range) -> dict[int, str]:
        """The daily partitions over these hours, by the hour in which each day starts."""
        return {hour: date.isoformat() for hour, date in periods(self.settings, "day", hours)["hour", "date"].rows()}

    def hours_of_days(self, context: dg.AssetExecutionContext) -> range:
        """The hours that lie wholly within a daily run's local days."""
        zone, window = parse_zone(self.settings.day_timezone), context.partition_time_window
        first, stop = (datetime.combine(edge.date(), time(), zone) for edge in (window.start, window.end))
        return range(hour_after(first), hour_of(stop))

    def shown(self) -> range:
        """The hours that Dagster has partitions for. It goes by the real clock, whatever the lake's says."""
        return overlap(self.settings.hours, range(self.settings.hours.start, hour_of(datetime.now(UTC)) + 1))


def ranged(first: str, last: str) -> dict[str, str]:
    """The tags that make one run of a range of partitions."""
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def hours_of(context: dg.AssetExecutionContext) -> range:
    window = context.partition_time_window
    return range(hour_of(window.start), hour_after(window.end))
