"""Which columns hold the time, and which part of it each one holds. Judged by the headers and one row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from ..formats.times.zones import zone_in_header
from ..settings import Source
from .headers import matching, words_of

_TIME_WORDS = "time|zeit|tijd|hora|heure|ora|tid|czas|aika|klo|uhr|时间"
# For a first sifting of lines: hardly any header with a time column is without one of these.
TIME_WORD = r"(?i)dat[eua]|time|zeit|tijd|fecha|hora|heure|stamp|epoch|unix|year|jahr|_at\b|\b(?:ts|dt|t|y+r?|toa5)\b"
_TIME_NAME = re.compile(
    r"date|datum|time|zeit|tijd|stamp|epoch|unix|\b(?:fecha|hora|heure|czas|aika)\b|日期|时间"
    r"|^(?:ts|dt|t|data|dato|ora|tid|klo|uhr|pvm|valid|when)(?: (?:e )?(?:ora|utc|local|[mun]?s|sec))?$"
    r"|\b(?:created|observed|measured|recorded|received|sampled) at\b"
    r"|^(?:day|dia|jour|hhmm|hrmin|yyyymmdd|aaaammjj|jjjjmmtt)\w*$"
)
_SIDE_TIME = re.compile(
    r"receiv|upload|updat|modif|export|insert|ingest|calib|\bend|stop|elapsed|uptime|tm[xn]\b"
    r"|max|minimum|\b(?:of min|min time|peak|gust|high|low|sunrise|sunset|duration)\b"
)
_HALF = re.compile(r"(?i)[ap]\.? ?m\.?")
_PARTS = {
    "year": "year|yr|yy|yyyy|jahr|jaar|annee|année|ano|año",
    "month": "month|mon|mo|monat|maand|mois|mes",
    "doy": "doy|jday|yday|julian(?: ?day)?|day ?of ?(?:the )?year|jd",
    "day": "day|dy|dd|da|tag|dag|jour|dia|día",
    "hour": "hours?|hr|hh|stunde|uur",
    "minute": "minutes?|min|mn|mi|minuut",
    "second": "seconds?|secs?|ss|sekunde",
    "seconds": "sod|sec(?:ond)?s? (?:of (?:the )?day|(?:since|from|after|past) midnight)|time (?:s|secs?|seconds)",
    "hhmm": "hhmm|hr ?min|hour ?min(?:ute)?",
    "hhmmss": "hhmmss",
    "ms": "ms|msecs?|millis(?:econds?)?",
    "us": "usecs?|microseconds?",
    "ns": "nsecs?|nanoseconds?",
    "fraction": "time fract(?:ion)? sec",
    "zone": "tz|tz cd|time ?zone|zone|utc offset|gmt offset",
}
_MONTH = r"[^\W\d]{3,10}\.?"
_DATE = (
    rf"(?:{_MONTH},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{{4}}|\d\d)|\d{{4}}-\d{{3}}"
    r"|\d{4}年\d\d?月\d\d?日"
    rf"|\d\d?\.?[-/ ]?{_MONTH}[-/ ,]*(?:\d{{4}}|\d\d)|{_MONTH} +\d\d?,? \d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?)"
)
_CLOCK = r"\d\d?(?::\d\d|:\d:\d|h\d\d|\.\d\d\.\d\d| ?[AaPp][Mm])"
_SHAPES = {
    "date": re.compile(_DATE),
    "stamp": re.compile(
        rf"(?:{_DATE}|\d{{8}}|\d{{10}})(?:[T_:-]|,? +)\d.*|{_CLOCK}.* {_DATE}"
        rf"|{_MONTH} {_MONTH} +\d\d? {_CLOCK}.* \d{{4}}"
    ),
    "clock": re.compile(
        rf"{_CLOCK}[\d:.,]* ?[A-Za-z. ]*(?:[-+][\d:]+)?|1899-12-3[01][ T]{_CLOCK}.*|\d{{4}} ?(?:UTC|GMT|Z)"
    ),
    "day number": re.compile(r"\d{8}"),
    "long number": re.compile(r"\d{9,19}(?:[.,]\d+)?|[2-7]\d{4}(?:[.,]\d+)?"),
    "number": re.compile(r"\d{1,6}(?:[.,]\d+)?"),
}


@dataclass(frozen=True)
class TimeColumns:
    """Headers by role. `stamp` holds a whole time; a `date` goes with a `clock`, or with parts such as `hour`.

    Where the clock is that of an interval's end and the date that of its start, `since` is the clock at the start.
    """

    roles: tuple[tuple[str, str], ...]
    # The headers speak of time, so this is more than a column of dates that happened to be there.
    is_named: bool = True

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(header for _, header in self.roles)

    @property
    def has_clock(self) -> bool:
        return any(role not in {"date", "year", "month", "day", "doy", "zone"} for role, _ in self.roles)


@lru_cache(2**15)
def part_of(header: str) -> str | None:
    """The part of a time that a header names. `mm` may be a month or a minute."""
    plain = words_of(re.sub(r"\(.*\)|\[.*\]| #\d+$|(?i:[ _](?:utc|local|lst|rtm))$", "", header[:200]))
    if plain == "mm":
        return "mm"
    named = (
        part for part, names in _PARTS.items() if re.fullmatch(names, plain) or re.fullmatch(names, words_of(header))
    )
    return next(named, None)


@lru_cache(2**15)
def is_time_name(header: str) -> bool:
    words = words_of(header)
    is_zone = len(words) < 12 and zone_in_header(header) is not None
    return part_of(header) != "zone" and (is_zone or _TIME_NAME.search(words) is not None)


@lru_cache(2**15)
def is_plain_time_name(header: str) -> bool:
    """Whether a header names a time and says nothing else, as `Date Time (UTC)` does and `Time sync` doesn't."""
    words = words_of(re.sub(r"[(\[,].*", "", header[:200])).split()
    plain = (speaks_of_time(word) or word.isdigit() or word in {"local", "and", "of", "at"} for word in words)
    return speaks_of_time(header) and all(plain)


def speaks_of_time(header: str) -> bool:
    return is_time_name(header) or part_of(header) is not None


@lru_cache(2**12)
def shape_of(cell: str) -> str | None:
    if not 0 < len(cell) <= 80:
        return None
    return next((shape for shape, pattern in _SHAPES.items() if pattern.fullmatch(cell)), None)


def find_time(row: Mapping[str, str], source: Source, fixed: Sequence[str] = ()) -> TimeColumns | None:
    """The time columns of a row of cells by header, among those that the source or the format names, if any."""
    columns = _find(row, source, fixed)
    if columns and columns.has_clock and not source.time_format:
        for before, header in pairwise(row):
            if before in columns.headers and _HALF.fullmatch(row[header]):
                return replace(columns, roles=(*columns.roles, ("half", header)))
    return columns


def _find(row: Mapping[str, str], source: Source, fixed: Sequence[str]) -> TimeColumns | None:
    if not (wanted := source.time or fixed):
        if source.time_format:
            return _formatted(row, source.time_format)
        return _search(row, source, is_chosen=False)
    found = [matching(name, tuple(row)) for name in wanted]
    if any(len(headers) != 1 for headers in found):
        return None
    chosen = {header: row[header] for (header,) in found}
    if source.time_format:
        has_digits = any(character.isdigit() for character in "".join(chosen.values()))
        return TimeColumns(tuple(("text", header) for header in chosen)) if has_digits else None
    chosen = {header: cell for header, cell in chosen.items() if not _HALF.fullmatch(cell)}
    columns = _search(chosen, source, is_chosen=True)
    if columns and len(columns.roles) == len(chosen):
        zones = [("zone", header) for header in row if part_of(header) == "zone" and header not in chosen]
        return TimeColumns((*columns.roles, *zones[:1]))
    return _by_position(chosen)


def _formatted(row: Mapping[str, str], time_format: str) -> TimeColumns | None:
    named = [header for header, cell in row.items() if speaks_of_time(header) and re.search(r"\d", cell)]
    n_words, taken = 1 if " since " in time_format else len(time_format.split()), list[str]()
    for header in named:
        if sum(len(row[header].split()) for header in taken) < n_words:
            taken.append(header)
    return TimeColumns(tuple(("text", header) for header in taken)) if taken else None


def _search(row: Mapping[str, str], source: Source, *, is_chosen: bool) -> TimeColumns | None:
    if not is_chosen:
        # In a summary of days, a `Time` after `High` is that of the extreme.
        extremes = {
            header
            for before, header in pairwise(row)
            if shape_of(row[header]) == "clock" and re.search(r"\b(?:max|min|high|hi|low)\b", words_of(before))
        }
        if len(extremes) > 1:
            row = {header: cell for header, cell in row.items() if header not in extremes}
    named = [header for header in row if is_chosen or speaks_of_time(header)]
    if not is_chosen and any(words_of(header) == "max" for header in row):
        named = [header for header in named if words_of(header) != "min"]
    roles, is_named = _roles({header: row[header] for header in named}, source, is_chosen=is_chosen), True
    if not roles or not TimeColumns(tuple(roles.items())).has_clock:
        shaped = {h: cell for h, cell in row.items() if h in named or shape_of(cell) in {"date", "stamp", "clock"}}
        wider = _roles(shaped, source, is_chosen=is_chosen)
        if not roles or "clock" in wider:
            roles, is_named = wider, bool(roles) or any(header in named for header in wider.values())
    if roles and (zone := next((header for header in named if part_of(header) == "zone"), None)):
        roles["zone"] = zone
    return TimeColumns(tuple(roles.items()), is_named) if roles else None


def _roles(row: Mapping[str, str], source: Source, *, is_chosen: bool) -> dict[str, str]:
    shapes = {header: shape_of(cell) for header, cell in row.items()}
    # A time in a stated zone is better than a local one, and the time of a reading better than that of its upload.
    ranked = sorted(row, key=lambda header: (bool(_SIDE_TIME.search(words_of(header))), not zone_in_header(header)))

    def shaped(*wanted: str, side: bool = True) -> list[str]:
        return [h for h in ranked if shapes[h] in wanted and (side or not _SIDE_TIME.search(words_of(h)))]

    parts = _parts(row, shapes)
    numbers = [h for h in shaped("long number") if is_chosen or _may_count_time(h, row[h])]
    stamps, clocks = shaped("stamp", side=False), shaped("clock", side=False)
    # A spreadsheet shows a date as its midnight, or as its serial number.
    midnights = [h for h in stamps if _is_date_name(h) and re.search(r"[ T]0?0:00(:00(\.0+)?)?$", row[h])]
    serials = [h for h in numbers if re.fullmatch(r"\d{5}([.,]0+)?", row[h])]
    dates = [*shaped("date", "day number"), *(midnights + serials if clocks else [])]
    if dates and clocks and (not stamps or midnights or ranked.index(clocks[0]) < ranked.index(stamps[0])):
        # Of a local and a UTC time of day, only the one beside the date is sure to be on that date.
        beside = [after for before, after in pairwise(row) if before == dates[0] and after in clocks]
        roles = {"date": dates[0], "clock": (beside or clocks)[0]}
    elif stamps:
        roles = {"stamp": stamps[0]}
    elif day := {"date": dates[0]} if dates else _day_in_parts(parts, source):
        digits = [h for h in shaped("number", "long number", side=False) if len(row[h].split(".")[0]) <= 6]
        digits = [h for h in digits if h not in parts.values() and (is_chosen or _is_clock_name(h))]
        roles = day | ({"clock": clocks[0]} if clocks else _clock_in_parts(parts, digits))
        if roles == day and numbers:
            roles = {"stamp": numbers[0]}
        elif roles == day and (unread := [h for h in row if h not in day.values() and _is_meant_as_clock(h, row[h])]):
            # Else one row without a time of day would put all the others at midnight.
            roles = day | {"clock": unread[0]}
    elif serials and (clock := _clock_in_parts(parts, [h for h in shaped("number") if _is_clock_name(h)])):
        roles = {"date": serials[0]} | clock
    elif others := [*numbers, *shaped("stamp")]:
        roles = {"stamp": min(others, key=ranked.index)}
    else:
        return {}
    after = list(row)[list(row).index(list(roles.values())[-1]) + 1 :][:1]
    finer = ["ms", "us", "ns", "fraction"]
    if re.fullmatch(r"\d\d?:\d\d", row.get(roles.get("clock", ""), "")):
        finer.append("second")
    return roles | {part: parts[part] for part in finer if [parts.get(part)] == after}


def _parts(row: Mapping[str, str], shapes: Mapping[str, str | None]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for header in row:
        part = part_of(header)
        if part == "mm":
            # After `hour`, it is more likely rain.
            part = "month" if "hour" not in parts else "minute" if len(words_of(parts["hour"])) == 2 else None
        if part in {"year", "month", "day", "doy", "minute", "ms"} and re.search(r"[.,]\d*[1-9]", row[header]):
            continue
        if part == "seconds" and not re.fullmatch(r"\d{1,5}(?:[.,]\d+)?", row[header]):
            continue
        # One row that lacks its minute must not take the minutes from all the others.
        is_lacking = shapes[header] is None and words_of(header) in {"hour", "minute", "second", "hhmm"}
        is_name = part == "month" and row[header].isalpha()
        if part and (shapes[header] in {"number", "long number"} or is_name or is_lacking):
            parts.setdefault(part, header)
    return parts


def _day_in_parts(parts: Mapping[str, str], source: Source) -> dict[str, str]:
    if "year" not in parts and not source.year:
        return {}
    year = {"year": parts["year"]} if "year" in parts else {}
    if "month" in parts and "day" in parts:
        return year | {"month": parts["month"], "day": parts["day"]}
    return year | {"doy": day} if (day := parts.get("doy") or parts.get("day")) else {}


def _clock_in_parts(parts: Mapping[str, str], digits: Sequence[str]) -> dict[str, str]:
    ways = ("hour minute second", "hour minute", "hhmmss", "hhmm second", "hhmm", "hour", "seconds")
    for roles in map(str.split, ways):
        if all(role in parts for role in roles):
            return {role: parts[role] for role in roles}
    return {"digits": digits[0]} if digits else {}


def _by_position(row: Mapping[str, str]) -> TimeColumns | None:
    """Numbers under headers that say nothing run from the year down."""
    if len(row) < 3 or any(shape_of(cell) != "number" for cell in row.values()):
        return None
    roles = ("year", "month", "day", "hour", "minute", "second")
    return TimeColumns(tuple(zip(roles, row, strict=False))) if len(row) <= len(roles) else None


def _may_count_time(header: str, cell: str) -> bool:
    """Five digits are a spreadsheet's days only under a header that doesn't speak of seconds."""
    is_serial = len(re.split("[.,]", cell)[0]) == 5
    counts_seconds = re.search(r"\b(?:m?s|secs?|seconds|millis|min|elapsed|uptime|epoch|unix)\b|^t$", words_of(header))
    return is_time_name(header) and (" since " in header or not (is_serial and counts_seconds))


def _is_date_name(header: str) -> bool:
    return not re.search(_TIME_WORDS, words_of(header))


def _is_meant_as_clock(header: str, cell: str) -> bool:
    """Whether a column is the time of day, though this cell can't be read as one."""
    is_plain = re.fullmatch(rf"(?:local |utc )?(?:uhr)?(?:{_TIME_WORDS})(?: utc| local| lst)?", words_of(header))
    return bool(is_plain) and shape_of(cell) is None


def _is_clock_name(header: str) -> bool:
    words = words_of(header)
    return bool(re.search(rf"\b(?:uhr)?(?:{_TIME_WORDS})\b", words) or (len(words) < 5 and zone_in_header(header)))
