"""Times, durations and windows. A window is held as an *hour*: the count of whole hours since 1970, UTC."""

import os
import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from .errors import UsageError

Clock = Callable[[], datetime]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
TICK = timedelta(microseconds=1)
HOUR_US = HOUR // TICK
TIME = pl.Datetime("us", "UTC")
ALWAYS = range(-(10**7), 10**7)

_UNITS = {"d": 24 * HOUR_US, "h": HOUR_US, "m": 60_000_000, "s": 1_000_000, "ms": 1_000, "us": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(us|ms|s|m|h|d)\s*"


def system_clock() -> datetime:
    """The time now, unless `SENSORLAKE_NOW` says otherwise."""
    if fixed := os.environ.get("SENSORLAKE_NOW"):
        return parse_time(fixed, "SENSORLAKE_NOW", assume_utc=True)
    return datetime.now(UTC)


def is_real(clock: Clock) -> bool:
    return clock is system_clock and not os.environ.get("SENSORLAKE_NOW")


def parse_duration(text: str) -> timedelta:
    """Reads `20ms`, `5m`, `1h30m` or `-90s`."""
    body = text.strip().lstrip("+-")
    if body == "0":
        return timedelta(0)
    if not re.fullmatch(f"(?:{_PART})+", body):
        raise ValueError(f"`{text}` is no duration. Write a number and a unit, such as 20ms, 30s, 5m, 2h or 7d.")
    ticks = round(sum(Decimal(number) * _UNITS[unit] for number, unit in re.findall(_PART, body)))
    if ticks > 200 * 365 * _UNITS["d"]:
        raise ValueError(f"`{text}` is more than 200 years. Write a shorter duration.")
    return TICK * (-ticks if text.strip().startswith("-") else ticks)


def spell_duration(duration: timedelta) -> str:
    """The shortest exact spelling with one unit."""
    ticks = duration // TICK
    return next(f"{ticks // size}{unit}" for unit, size in _UNITS.items() if ticks % size == 0) if ticks else "0s"


def parse_time(value: str | date, what: str = "The time", *, assume_utc: bool = False) -> datetime:
    """Reads an ISO 8601 time as UTC. Only what records nothing may assume a zone."""
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise UsageError(f"{what}: `{value}` is no ISO 8601 time. Write it like 2026-03-01T09:00:00Z.") from None
    if time.tzinfo is None and not assume_utc:
        raise UsageError(f"{what}: `{value}` has no zone. Write {time.isoformat()}Z for UTC, or add an offset.")
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


def local_midnight(value: str | date, zone: str) -> datetime | None:
    """When a bare date begins in a zone. None for anything else."""
    try:
        day = value if isinstance(value, date) else date.fromisoformat(value.strip())
        if isinstance(day, datetime):
            return None
        return datetime.combine(day, datetime.min.time(), parse_zone(zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def parse_zone(name: str) -> tzinfo:
    """Reads `UTC`, an offset such as `-05:00`, or an IANA name."""
    if name.upper() in {"UTC", "Z", "GMT"}:
        return UTC
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f'`{name}` is no time zone. Write UTC, an offset such as "-05:00", or a name such as Europe/Brussels.'
        ) from None


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def micros(time: datetime) -> int:
    return (time - EPOCH) // TICK


def hour_of(time: datetime) -> int:
    return (time - EPOCH) // HOUR


def hour_after(time: datetime) -> int:
    """The first hour that starts at or after this time."""
    return -((EPOCH - time) // HOUR)


def time_of(hour: int) -> datetime:
    return EPOCH + hour * HOUR


def hour_start(hour: pl.Expr) -> pl.Expr:
    return (hour * HOUR_US).cast(TIME)


def overlap(one: range, other: range) -> range:
    start = max(one.start, other.start)
    return range(start, max(start, min(one.stop, other.stop)))


def runs(hours: Iterable[int]) -> list[range]:
    """The hours as ascending, unbroken ranges."""
    found: list[range] = []
    for hour in sorted(set(hours)):
        if found and found[-1].stop == hour:
            found[-1] = range(found[-1].start, hour + 1)
        else:
            found.append(range(hour, hour + 1))
    return found


def within(hours: range, column: str = "hour") -> pl.Expr:
    return pl.col(column).is_between(hours.start, hours.stop, closed="left")
