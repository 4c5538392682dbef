"""Times that are counted from an origin, such as `hours since 2026-07-01 6`, in the grammar of UDUNITS."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl

from ...model.errors import UnreadableError
from ...model.time import parse_zone
from .abbreviations import ELSEWHERE, offset_of
from .texts import DAY, NANOS, YEARS
from .zones import is_abbreviation, usually, zone_named

_STEPS = {"nanosecond|nsec|ns": 1, "microsecond|usec|us": 10**3, "millisecond|millisec|msec|ms": 10**6}
_STEPS |= {"second|sec|s": NANOS, "minute|min": 60 * NANOS, "hour|hr|h": DAY // 24, "day|d": DAY, "week": 7 * DAY}
# Months and years have no fixed length. They are found so that they can be refused.
COUNT = re.compile(
    rf"(?i)\b((?:{'|'.join(_STEPS)}|month|year)s?)(?:\s+(?:since|after|from|ref)\s+|\s*@\s*)(?=[-+]?\d)(.*)"
)
_ORIGIN = re.compile(
    r"""(?x) (?: (?P<year>\d{1,4}) (?:-(?P<month>\d\d?) (?:-(?P<day>\d\d?))?)? | (?P<packed>\d{8}) )
    (?: (?:T|\s+) (?: (?P<clock>\d\d?(?::\d\d?){0,2}) | (?P<digits>\d{4}|\d{6}) ) (?:\.(?P<fraction>\d*))? )?
    (?: \s*(?P<offset>[-+]\d[\d:]*) | \s+(?P<east>\d[\d:]*) | \s*(?P<name>[A-Za-z].*) )?"""
)
_GREGORIAN_REFORM = (1582, 10, 15)


@dataclass(frozen=True)
class Origin:
    """`step` and `start` are in nanoseconds, the start since 1970 on the clock of the `zone`, if one is stated."""

    step: int
    start: int
    zone: str | None

    def times(self, whole: pl.Series, fraction: pl.Series) -> pl.Series:
        """Of counts in two parts, since no float holds all their digits."""
        # A fraction of an hour or a day can't be exact, and stands for a whole number of milliseconds.
        grain = 10**6 if self.step > NANOS else 10**3 if self.step > 10**3 else 1
        part = (fraction * (self.step / grain)).round().cast(pl.Int64, strict=False) * grain
        step, start = (pl.Series([each], dtype=pl.Int128) for each in (self.step, self.start))
        ticks = (whole.cast(pl.Int128) * step + part + start).cast(pl.Int64, strict=False)
        return ticks.set(~ticks.is_between(YEARS.start, YEARS.stop).fill_null(False), None)


def origin_of(unit: str, *, is_proleptic: bool = False) -> Origin:
    """Refuses what it doesn't understand to the last letter. Unless it `is_proleptic`, an old date is Julian."""
    try:
        if not (count := COUNT.fullmatch(unit.strip())) or not (origin := _ORIGIN.fullmatch(count[2])):
            raise ValueError
        (step,) = (n for words, n in _STEPS.items() if re.fullmatch(f"({words})s?", count[1].lower()))
        start = _day(origin, is_proleptic) * DAY + _clock(origin)
        return Origin(step, start, _zone(origin, start))
    except (ValueError, OverflowError):
        raise UnreadableError(
            f"its times are `{unit[:80]}`, which is no fixed step from a known time. Write the unit like "
            "`seconds since 2026-07-01 06:00:00 +02:00`, or export the file with real times."
        ) from None


def _day(origin: re.Match[str], is_proleptic: bool) -> int:
    """Since 1970."""
    packed = origin["packed"]
    parts = (packed[:4], packed[4:6], packed[6:]) if packed else origin.group("year", "month", "day")
    year, month, day = (int(part or 1) for part in parts)
    days = date(year, month, day).toordinal() - date(1970, 1, 1).toordinal()
    if is_proleptic or (year, month, day) >= _GREGORIAN_REFORM:
        return days
    # The Julian calendar has a leap day in every century.
    centuries = (year - (month < 3)) // 100
    return days + centuries - centuries // 4 - 2


def _clock(origin: re.Match[str]) -> int:
    parts = [int(part) for part in re.findall(r"\d\d?", origin["clock"] or origin["digits"] or "")]
    hour, minute, second = (*parts, 0, 0, 0)[:3]
    if hour > 23 or minute > 59 or second > 60 or (origin["fraction"] and len(parts) < 3):
        raise ValueError
    return (hour * 3600 + minute * 60 + second) * NANOS + int((origin["fraction"] or "").ljust(9, "0")[:9])


def _zone(origin: re.Match[str], start: int) -> str | None:
    if not (stated := origin["offset"] or origin["name"] or (origin["east"] and f"+{origin['east']}")):
        return None
    if (zone := zone_named(stated, of_a_row=True)) is None:
        raise ValueError
    # Right after a date, UDUNITS takes an offset for a time of day.
    is_astray = not origin["name"] and not (origin["clock"] or origin["digits"]) and zone != "UTC"
    if is_astray or (is_abbreviation(zone) and usually(zone) == zone and zone not in ELSEWHERE):
        raise ValueError
    if "/" in zone:
        # The counts run on through any change of the clocks.
        local = datetime(1970, 1, 1, tzinfo=parse_zone(zone)) + timedelta(seconds=start // NANOS)
        return offset_of((local.utcoffset() or timedelta()) / timedelta(hours=1))
    return zone
