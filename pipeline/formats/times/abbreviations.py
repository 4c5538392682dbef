"""What the abbreviation of a zone means. It depends on where the logger stands: Chicago and Beijing keep CST."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from ...model.time import parse_zone

# Hours east of Greenwich, by the usual meaning.
HOURS = {"EST": -5.0, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9}
HOURS |= {"AKDT": -8, "HST": -10, "JST": 9, "KST": 9, "SAST": 2, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12}
HOURS |= {"NZDT": 13, "CEST": 2, "MESZ": 2, "EEST": 3, "WEST": 1}
# Beside one time these mean one season. Over a whole file, they as often mean the local time of all the year.
HOURS_OF_A_ROW = {"CET": 1.0, "MEZ": 1, "EET": 2, "WET": 0, "BST": 1, "AST": -4, "ADT": -3}
# In China and Cuba, the Philippines and Pakistan, Australia, Malaysia, Arabia, Bangladesh; India, Ireland and Israel.
ELSEWHERE = {"CST": (8.0, -5, 9.5), "CDT": (-4,), "PST": (8, 5), "EST": (10,), "MST": (8,), "AST": (3,), "BST": (6,)}
ELSEWHERE |= {"IST": (5.5, 1, 2)}
# The clocks of computers write these in more than one country.
_SHARED = {"CST", "CDT", "PST"}
# A network may span so many hours of neighbouring zones.
_NEAR = 3
_YEARS = range(2000, 2038)


@dataclass(frozen=True)
class Meaning:
    """Without a `zone`, the source's own holds. One that `is_doubtful` is a guess; one that `is_open` is none."""

    zone: str | None
    # Another `timezone` would give another meaning.
    is_local: bool = False
    is_doubtful: bool = False
    is_open: bool = False


def offset_of(hours: float) -> str:
    minutes = round(abs(hours) * 60)
    return f"{'-' if hours < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}" if minutes else "UTC"


def _seasons(zone: str, year: int) -> list[tuple[str, float]]:
    """The abbreviation and the hours of a zone, in January and in July."""
    times = (datetime(year, month, 15, tzinfo=parse_zone(zone)) for month in (1, 7))
    return [(str(time.tzname()).upper(), (time.utcoffset() or timedelta()) / timedelta(hours=1)) for time in times]


def standard_hours(zone: str, year: int) -> float:
    """Without daylight saving. The zone's own word for it won't do: by law, Ireland's standard is its summer."""
    return min(hours for _, hours in _seasons(zone, year))


@cache
def meaning_of(name: str, home: str | None) -> Meaning:
    """For a source whose `timezone` is `home`. UTC says nothing of where a logger stands."""
    usual, others = (HOURS | HOURS_OF_A_ROW).get(name), ELSEWHERE.get(name, ())
    zone = None if usual is None else offset_of(usual)
    own = {hours for year in _YEARS for said, hours in _seasons(home or "UTC", year) if said == name}
    if own:
        return Meaning(offset_of(min(own)) if len(own) == 1 else home, is_local=own != {usual} or name in _SHARED)
    here = {hours for _, hours in _seasons(home or "UTC", _YEARS[-1])}
    if here == {0}:
        return Meaning(zone, is_doubtful=name in _SHARED or (zone is None and home is not None))
    if usual is None:
        return Meaning(None, is_open=bool(others) and here.isdisjoint(others))

    def distance(hours: float) -> float:
        return min(abs(hours - each) for each in here)

    if len(here) == 1 and here <= set(others):
        is_far = distance(usual) > _NEAR
        return Meaning(offset_of(min(here)), is_local=True, is_open=not is_far)
    if not others or distance(usual) <= _NEAR:
        return Meaning(zone, is_local=name in _SHARED)
    return Meaning(zone, is_doubtful=True, is_open=min(map(distance, others)) < distance(usual))
