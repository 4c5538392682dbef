"""Time zones as files state them."""

import re
from functools import lru_cache

from ...model.errors import attempt
from ...model.time import parse_zone
from .abbreviations import HOURS, HOURS_OF_A_ROW, offset_of

# The source's zone without its daylight saving.
STANDARD = "LST"
_UTC = {"UTC", "GMT", "UT", "Z", "ZULU"}
_ABBREVIATION = r"[A-Z]{2,4}T|MS[KD]|WIB|WITA|ChST"
_OFFSET = r"(?:UTC|GMT)? ?([-+−]) ?(\d\d?)(?::?([0-5]\d)|\.0+)?(?::00)?(?: ?h(?:ours|rs)?)?"
_IANA = r"\b(?:Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US)/[\w/+-]+"
_SEASON = r"(?:UTC|GMT) ?[-+−] ?\d[\d:]*|[A-Z]{1,3}[SDEM]T|MES?Z|UTC"
_PAIR = rf"\b({_SEASON}) ?(?:/|-|or) ?({_SEASON})\b"
_KEY = re.compile(
    r"""(?imx)^[\W_]*(?: (?:\w+\ )? (?:time[ _-]?zone|tz|zeitzone|tijdzone|fuseau\ horaire|(?:utc|gmt)[ _]offset
    | instrument\ number(?=[ =]+utc))
    (?:\ ?\(\w+\))? [\ "]*[:=,;\t\ ] | .{0,80}? \b(?:times|timestamps)\ (?:are\ in|are|in)\ ) [\ \t:=,;"]* (.+)"""
)


@lru_cache(4096)
def zone_named(text: str, *, of_a_row: bool = False) -> str | None:
    """The zone as an offset, `UTC` or an IANA name, or as an abbreviation that is yet to be given its meaning."""
    name = text.strip(" ()[]").upper()
    if name in _UTC:
        return "UTC"
    if name in HOURS or (of_a_row and (name in HOURS_OF_A_ROW or re.fullmatch(_ABBREVIATION, text.strip(" ()[]")))):
        return name
    if (match := re.fullmatch(_OFFSET, name, re.IGNORECASE)) and int(match[2]) <= 14:
        offset = f"{int(match[2]):02}:{match[3] or '00'}"
        return "UTC" if offset == "00:00" else ("+" if match[1] == "+" else "-") + offset
    return text if re.fullmatch(_IANA, text := text.strip(" ()[]")) and attempt(parse_zone, text) else None


def is_abbreviation(zone: str) -> bool:
    return zone.isalpha() and zone != "UTC"


def usually(zone: str | None) -> str | None:
    """With an abbreviation in its usual meaning."""
    hours = (HOURS | HOURS_OF_A_ROW).get(zone or "")
    return zone if hours is None else offset_of(hours)


def offset_seconds(zone: str) -> int | None:
    """None for a zone whose offset changes."""
    offset = parse_zone(zone).utcoffset(None)
    return None if offset is None else int(offset.total_seconds())


@lru_cache(4096)
def zone_in_header(header: str) -> str | None:
    """As in `Time (UTC)`, `time_utc`, `Date Time, GMT-04:00` or plain `MST`.

    A pair such as `EST/EDT` settles none: it doesn't say when the clock changes.
    """
    if (pair := re.search(_PAIR, header)) and usually(zone_named(pair[1])) != usually(zone_named(pair[2])):
        return None
    if match := re.search(rf"{_IANA}|(?i:UTC|GMT) ?[-+−] ?\d[\d:.]*|(?<=[(\[ ])[-+]\d\d:?\d\d\b", header):
        return zone_named(match[0])
    if re.search(r"(?i)(?:UTC|GMT) ?\d", header):
        return None
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", header)
    return next((zone for word in words if len(word) > 2 and (zone := zone_named(word))), None)


def says_standard_time(header: str) -> bool:
    """As in `Date/Time (LST)`, but not `LST/LDT`."""
    return bool(re.search(r"(?<![A-Za-z])LST(?![A-Za-z]|.LDT)|(?i:local[ _]standard(?!.*daylight))", header))


def zone_in_preamble(preamble: str) -> str | None:
    """Only a line that is about the zone counts: the time of an export says nothing of the readings' zone."""
    zones = set()
    for match in _KEY.finditer(preamble):
        value = re.split(r'[,;\t"]', match[1])[0].strip(" .")
        if named := re.search(_IANA, value):
            value = named[0]
        elif noted := re.fullmatch(r"(\w+) \((.+)\)", value):
            value = noted[2] if zone_named(noted[2]) else noted[1]
        zones.add(zone_named(f"+{value}" if value.isdigit() and "offset" in match[0].lower() else value))
    return max(zones, key=str) if len(set(map(usually, zones))) == 1 else None
