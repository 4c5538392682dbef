"""The names and partitions of one dataset in Dagster."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

import dagster as dg

from sensorlake.model.time import HOUR, TICK, hour_after, hour_of, overlap, parse_zone, time_of
from sensorlake.rules.periods import periods, published
from sensorlake.settings import DatasetSettings
from sensorlake.tables.catalog import wanted
from sensorlake.tables.derived import Derived

from .names import distinct

# Without a limit, a run whose process was killed stays "started" for ever.
RUN_TAGS = {"dagster/max_runtime": str(6 * 3600)}
DAILY, FILLED = "lake_feature_daily", "filled"
_HOUR_FORMAT = "%Y-%m-%d-%H:%M"
_RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


@dataclass(frozen=True)
class Group:
    """A dataset, with the settings that it had when the definitions were loaded, and its `name` in Dagster.

    A period gets its partition once it is over, and only those of this year and the last have one.
    """

    dataset: str
    settings: DatasetSettings
    name: str
    # The names in Dagster of the datasets that it borrows from.
    lenders: tuple[str, ...] = ()

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset])

    @cached_property
    def partitioned(self) -> list[str]:
        """Its assets that have partitions, each after those that it reads."""
        return list(dict.fromkeys(["lake_raw", *map(asset_of, wanted(self.settings))]))

    def borrowed(self, asset: str) -> list[dg.AssetDep]:
        """The assets of other datasets that one of its own reads. They may begin later, or end sooner."""
        mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
        lenders = self.lenders if asset == "lake_refined" else ()
        return [dg.AssetDep(dg.AssetKey([lender, asset]), partition_mapping=mapping) for lender in lenders]

    def named(self, what: str) -> str:
        """The name of a job, op, sensor or schedule."""
        return f"{self.name}_{what}"

    @cached_property
    def hourly(self) -> dg.HourlyPartitionsDefinition:
        return dg.HourlyPartitionsDefinition(
            start_date=self.partition(hour_of(self._since())),
            end_date=self.partition(self.settings.hours.stop) if self.settings.end else None,
            fmt=_HOUR_FORMAT,
            timezone="UTC",
            end_offset=-self._hours_of_grace,
        )

    @cached_property
    def daily(self) -> dg.DailyPartitionsDefinition:
        """Named by the local date. Dagster can't map hours to days of another zone, so it takes them for UTC days."""
        end = self.settings.end
        return dg.DailyPartitionsDefinition(
            start_date=self._date(self._since()).isoformat(),
            end_date=(self._date(end - TICK) + timedelta(1)).isoformat() if end else None,
            timezone="UTC",
        )

    def partition(self, hour: int) -> str:
        return time_of(hour).strftime(_HOUR_FORMAT)

    def shown(self) -> range:
        """The hours that Dagster has partitions for. It goes by the real clock, whatever the lake's says."""
        stop = hour_of(datetime.now(UTC)) - self._hours_of_grace
        return overlap(self.settings.hours, range(hour_of(self._since()), stop))

    def shown_days(self) -> dict[int, str]:
        """The daily partitions, by the hour in which each day starts."""
        now, since = datetime.now(UTC), self._since()
        hours = overlap(self.settings.hours, range(hour_of(since), hour_of(now)))
        days = periods(self.settings, "day", hours)["hour", "date"].rows()
        return {hour: day.isoformat() for hour, day in days if day < now.date()}

    def closed_partitions(self, asset: str, hours: range, closed: range) -> dict[int, str]:
        """An asset's partitions over these hours whose windows are all closed, by the hour in which each starts."""
        if asset != DAILY:
            return {hour: self.partition(hour) for hour in overlap(hours, closed)}
        days = published(self.settings, "day", hours, closed)["hour", "date"].rows()
        return {hour: day.isoformat() for hour, day in days}

    def hours_of_days(self, context: dg.AssetExecutionContext) -> range:
        """The hours that lie wholly within a daily run's local days."""
        zone, window = parse_zone(self.settings.day_timezone), context.partition_time_window
        first, stop = (datetime.combine(edge.date(), time(), zone) for edge in (window.start, window.end))
        return range(hour_after(first), hour_of(stop))

    @property
    def _hours_of_grace(self) -> int:
        """Dagster would take them off the end of a campaign for good, so that has none."""
        return 0 if self.settings.end else self.settings.close_after // HOUR

    def _since(self) -> datetime:
        now = datetime.now(UTC)
        last = min(now, self.settings.end - TICK) if self.settings.end else now
        return max(self.settings.start, datetime(last.year - 1, 1, 1, tzinfo=UTC))

    def _date(self, moment: datetime) -> date:
        return moment.astimezone(parse_zone(self.settings.day_timezone)).date()


def groups_of(datasets: Mapping[str, DatasetSettings]) -> list[Group]:
    names = distinct({dataset: dataset for dataset in datasets})
    return [
        Group(dataset, settings, names[dataset], tuple(names[lender] for lender in settings.lenders))
        for dataset, settings in datasets.items()
    ]


def asset_of(table: Derived) -> str:
    """The asset that computes a table. Estimates have their own, since a reading moves them for days around."""
    return FILLED if table.name == FILLED else DAILY if table.grain == "day" else table.zone


def ranged(first: str, last: str) -> dict[str, str]:
    """The tags that make one run of a range of partitions."""
    return dict(zip(_RANGE_TAGS, (first, last), strict=True))


def hours_of(context: dg.AssetExecutionContext) -> range:
    window = context.partition_time_window
    return range(hour_of(window.start), hour_after(window.end))


def hours_of_run(run: dg.DagsterRun) -> range:
    """Empty unless it is a run of hourly partitions."""
    with suppress(ValueError):
        keys = (run.tags.get(tag) or run.tags.get("dagster/partition", "") for tag in _RANGE_TAGS)
        first, last = (hour_of(datetime.strptime(key, _HOUR_FORMAT).replace(tzinfo=UTC)) for key in keys)
        return range(first, last + 1)
    return range(0)
