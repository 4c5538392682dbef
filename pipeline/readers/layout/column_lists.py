"""Heads that list their columns one by one, and have no row of names: Diver and Solinst files, Sea-Bird's cnv."""

import re
from collections.abc import Sequence

from ...settings import Source
from ..headers import distinct, is_unit
from ..time_columns import TimeColumns, shape_of
from .fields import SPACE, SPACE_BUT_TIME, split
from .layout import Head, laid_out
from .makers import with_preamble

_END = re.compile(r"(?i)\s*(?:\[data\]|\*end\*)\s*")
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_SCANS = {"timeS": "seconds", "timeM": "minutes", "timeH": "hours"}


def listed_head(lines: Sequence[str], source: Source) -> Head | None:
    """None for any other kind of head, and for one without a row."""
    end = next((at + 1 for at, line in enumerate(lines) if len(line) < 40 and _END.fullmatch(line)), None)
    if end is None or source.columns:
        return None
    text = "\n".join(line[:500] for line in lines[:end])
    # The number of rows may come first.
    while end < len(lines) and re.fullmatch(r"\s*\d*\s*", lines[end]):
        end += 1
    if end == len(lines) or not (found := _channels(text, lines[end]) or _variables(text)):
        return None
    separator, names, rows, time = found
    layout, meta = with_preamble(laid_out(separator, names, 0, time, rows), lines[:end], lines[end])
    return Head(layout, tuple(lines[:end]), lines[end], meta, end - 1, is_evident=True)


_Found = tuple[str, list[str], dict[str, list[str]], TimeColumns]


def _channels(text: str, row: str) -> _Found | None:
    """A section `[Channel 1]` for each column after the time. The sections may come twice."""
    channels: dict[int, tuple[str, str]] = {}
    for number, section in re.findall(r"(?im)^\[channel (\d{1,3})[^\]\n]*\]([^\[]*)", text):
        name = re.search(r"(?im)^ *identification *= *(\S.*?) *$", section)
        units = re.findall(
            r"(?im)^ *(?:unit|range|reference(?: level)?) *= *(?:[-+\d.,]+ +)?([^-+\d\s].*?) *$", section
        )
        if name:
            channels[int(number)] = name[1], next(iter(units), channels.get(int(number), ("", ""))[1])
    if not channels or shape_of(split(row, SPACE_BUT_TIME)[0]) != "stamp":
        return None
    names, stated = zip(("Date/time", ""), *(channels[number] for number in sorted(channels)), strict=True)
    return SPACE_BUT_TIME, list(names), {"units": list(stated)}, TimeColumns((("stamp", "Date/time"),))


def _variables(text: str) -> _Found | None:
    """A line `# name 0 = code: Description [scale, unit]` for each column, one of which counts the time."""
    listed = re.findall(r"(?m)^# name \d+ = ([^:\n]+): *([^\[\n]*)(?:\[([^\]\n]*)\])?", text)
    names = list(distinct([name for name, _, _ in listed]))
    units = [_unit(unit) for _, _, unit in listed]
    counts = _counts(text)
    if (time := next((name for name in counts if name in names), None)) is None:
        return None
    units[names.index(time)] = counts[time]
    descriptions = ["" if name == "flag" else description.strip() for name, description, _ in listed]
    return SPACE, names, {"units": units, "descriptions": descriptions}, TimeColumns((("stamp", time),))


def _unit(bracket: str) -> str:
    parts = [part.strip() for part in bracket.split(",")]
    unit = next(filter(is_unit, reversed(parts)), parts[-1])
    return "dbar" if unit == "db" else unit


def _counts(text: str) -> dict[str, str]:
    """What each of Sea-Bird's time variables counts, the most exact first."""
    counts = {"timeY": "seconds since 1970-01-01 00:00:00 UTC"}
    counts |= dict.fromkeys(("timeK", "timeQ"), "seconds since 2000-01-01 00:00:00")
    if start := re.search(rf"(?m)^# start_time = ({'|'.join(_MONTHS)}) (\d\d) (\d{{4}}) (\d\d:\d\d:\d\d)(.*)", text):
        month, day, year, clock, whence = start.groups()
        # The first of January is day 1.
        counts |= dict.fromkeys(("timeJV2", "timeJ", "timeSCP"), f"days since {int(year) - 1}-12-31 00:00:00")
        first = f"{year}-{_MONTHS.index(month) + 1:02}-{day} {clock}{' UTC' if re.search('UTC|NMEA', whence) else ''}"
        counts |= {name: f"{unit} since {first}" for name, unit in _SCANS.items()}
    return counts
