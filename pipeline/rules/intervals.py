"""Periods of any length, as `resample` cuts them."""

import calendar
import re
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime, time, timedelta, tzinfo

import polars as pl

from ..model.errors import UsageError
from ..model.time import EPOCH, HOUR, TICK, local_midnight, micros, parse_duration, zone_in
from ..settings import DatasetSettings
from .periods import with_hours

DAY = timedelta(days=1)
_MONTH = timedelta(days=31)
_MONTH_NAMES = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]


@dataclass(frozen=True)
class Every:
    """A series of periods, of so many `months` or else of one `length`, of which one begins at `origin`.

    Those that fit evenly into an hour follow UTC, as windows do. Months, days and the longer parts of a day follow the
    clock of `zone`, so a change of that clock makes one longer or shorter.
    """

    length: timedelta
    months: int
    origin: datetime
    zone: tzinfo

    @property
    def has_dates(self) -> bool:
        return not self.length % DAY

    def start_of(self, given: str | date) -> datetime | None:
        """When the day begins that a bare date names. None for any other time, and for periods that follow UTC."""
        if self.length <= HOUR or not (midnight := local_midnight(given, "UTC")) or midnight.year in (MINYEAR, MAXYEAR):
            return None
        return datetime.combine(midnight.date(), self.origin.time(), self.zone)

    def over(self, first: int, stop: int) -> pl.DataFrame:
        """The periods that overlap these microseconds, with the columns of `periods`."""
        if self.has_dates or (self.length > HOUR and not DAY % self.length):
            near = range(self._number(first) - 2, self._number(stop) + 4)
            clocks = [self._clock(number) for number in near]
            edges = pl.DataFrame(
                {
                    "start": [micros(clock.replace(tzinfo=self.zone)) for clock in clocks],
                    "date": [clock.date() for clock in clocks],
                }
            )
        else:
            step = self.length // TICK
            origin = micros(self.origin.replace(tzinfo=self.zone if HOUR % self.length else EPOCH.tzinfo))
            edges = pl.select(start=pl.int_range(first - (first - origin) % step, stop + step, step))
            edges = edges.with_columns(date=pl.lit(None, pl.Date))
        found = edges.with_columns(end=pl.col("start").shift(-1))
        return with_hours(found.filter(pl.col("start") < pl.min_horizontal("end", stop), pl.col("end") > first))

    def _number(self, position: int) -> int:
        """Of the period around a time, give or take one."""
        clock = (EPOCH + position * TICK).astimezone(self.zone).replace(tzinfo=None)
        if self.months:
            return (12 * (clock.year - self.origin.year) + clock.month - self.origin.month) // self.months
        return (clock - self.origin) // self.length

    def _clock(self, number: int) -> datetime:
        if not self.months:
            return self.origin + number * self.length
        years, month = divmod(self.origin.month - 1 + number * self.months, 12)
        return self.origin.replace(year=self.origin.year + years, month=month + 1)


def parse_every(
    settings: DatasetSettings,
    every: str | timedelta,
    day_start: str | time | None = None,
    year_start: str | int | None = None,
    day_timezone: str | None = None,
) -> Every:
    """Weeks begin on Monday. What fits neither into a day nor into a year counts from the dataset's first day."""
    zone, (length, unit) = zone_in(day_timezone or settings.day_timezone, "--day-timezone"), _length(every)
    if length < min(settings.cadence, timedelta(seconds=1)):
        raise UsageError(f"--every: `{every}` is shorter than both a second and the cadence. Choose a longer period.")
    months = length // _MONTH if unit in ("mo", "y") else 0
    if year_start is not None and not months:
        raise UsageError("--year-start only moves periods of months or years. Drop it, or use --every 1y.")
    first = settings.start.astimezone(zone).date()
    if months:
        first = date(first.year, _month(year_start or 1), 1)
    elif unit == "w":
        first -= DAY * (first.weekday() - calendar.MONDAY)
    return Every(length, months, datetime.combine(first, _clock_time(day_start or time())), zone)


def _length(every: str | timedelta) -> tuple[timedelta, str]:
    """A month counts as its longest."""
    try:
        if counted := re.fullmatch(r"(\d{1,3})\s*(w|mo|y)", str(every).strip()):
            length, unit = int(counted[1]) * {"w": 7 * DAY, "mo": _MONTH, "y": 12 * _MONTH}[counted[2]], counted[2]
        else:
            length, unit = every if isinstance(every, timedelta) else parse_duration(every), ""
        if timedelta(0) < length <= 1200 * _MONTH:
            return length, unit
    except ValueError:
        pass
    raise UsageError(f"--every: `{every}` is no period. Write it like 15m, 6h, 1d, 1w, 1mo or 1y.")


def _month(given: str | int) -> int:
    for number, name in enumerate(_MONTH_NAMES, 1):
        if str(given).strip().lower().lstrip("0") in (str(number), name, name[:3]):
            return number
    raise UsageError(f"--year-start: `{given}` is no month. Write it like 10 or october.")


def _clock_time(given: str | time) -> time:
    if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(given).strip()):
        return time(int(clock[1]), int(clock[2]))
    raise UsageError(f"--day-start: `{given}` is no time of day. Write it like 09:00.")
