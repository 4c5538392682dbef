"""What a header says: a name, perhaps a unit and a serial number. And which header a setting means."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..formats.table import is_own
from ..model import units
from ..model.errors import UnreadableError, nearest

# Enough to tell a row of units from a row of names, without loading a library of units.
_UNIT = re.compile(
    r"""(?ix) [°º*]\ ?[cfk]? | (?:deg(?:rees?)?|grad)[ _.]*(?:[cfkt]|celsius|true|north|east)? | celsius | fahrenheit
    | kelvin | %\ ?\w{0,4} | percent | [hkm]?pa | m?bar | mb | psi(?:\ ?[ag])? | (?:mm|in)\ ?hg | [mck]?m | ft | feet
    | met(?:er|re)s? | inch(?:es)? | nmi | mph | kph | kts? | knots | cfs | m?v | (?:milli)?volts? | ma | k?wh? | hz
    | pp[mbt] | psu | [nf][tn]u | rfu | dbm? | lux | sec(?:onds)? | unitless | counts? | ohms?(?:-c?m)?
    | (?:[µμumkc]?(?:g|s|mol|m|l|w|j)|ft|km|mi|met(?:er|re)s|kwhr?|mj)\^?[23²³]?
      (?:/|\ (?=\w+-\d))(?:[cmk]?[lmg]|s|sec|second|h|hr|d|day|min)\^?-?[123²³]?(?:[/ ]s(?:-1)?)?"""
)
_LETTERS = {"C", "F", "K", "s", "A", "g", "in", "h", "min", "-", "pH"}
_SUFFIXES = {"degc": "degC", "degf": "degF", "hpa": "hPa", "kpa": "kPa", "pa": "Pa", "pct": "%", "percent": "%"}
_SUFFIXES |= {"celsius": "degC", "fahrenheit": "degF"}
_SUFFIXES |= {unit: unit for unit in ("mm", "cm", "ft", "mbar", "psi", "mph", "ppm", "ppb", "cfs")}
_QUALIFIERS = re.compile(r"(?i)min|max|avg|mean|std|sum|raw|in|out|[abdxyz]|[-+]?[\d.,]+ ?[a-z]{0,4}|\d[\d,]*")
_SERIAL = re.compile(r"(?i)[ ,]*[(\[]?\b(?:LGR )?(?:S/N|SN#|SN:|serial(?: no\.?| number)?:)[ :#]*([\w-]+)[^)\]]*[)\]]?")
_WIDE_BRACKETS = str.maketrans("（）［］", "()[]")
_INDEX = re.compile(r"(?i)#|record|rec(?:no)?|index|id|row|no\.?|n|line#?|seq|elapsed.*|seconds|column 1|unnamed.*")
_QUANTITY = re.compile(
    r"temp|humid|press|wind|speed|rain|precip|batt|volt|current|power|energy|level|depth|flow|discharge|conduct|salin"
    r"|oxygen|turbid|radiat|moist|feucht|druck|vocht|neerslag|niederschlag|pluie"
    r"|\b(?:t|ta|rh|hum|p|ws|wd|ph|ec|co2?|no[2x]|o3|so2|pm ?\d+|voc|lux|light|noise)\b"
)
_LONGEST = 300


@dataclass(frozen=True)
class Label:
    """A header, taken apart. A unit that is only the name's last word `is_guess`: `wind_V` may not be in volts."""

    name: str
    without_serial: str
    unit: str | None = None
    serial: str | None = None
    is_guess: bool = False


def is_unit(cell: str) -> bool:
    bracketed = cell[:1] + cell[-1:] in {"[]", "()"}
    return bracketed or cell in _LETTERS or (len(cell) < 40 and _UNIT.fullmatch(cell) is not None)


def bare_unit(cell: str) -> str | None:
    """The unit in a cell of a unit row."""
    text = cell[1:-1].strip() if cell[:1] + cell[-1:] in {"[]", "()"} else cell
    return text if text.strip("-") and text.lower() not in {"n/a", "na", "nan"} else None


@lru_cache(2**15)
def label(header: str) -> Label:
    text, serial = re.sub(r" #\d+$", "", header[:_LONGEST].translate(_WIDE_BRACKETS)).strip(), None
    if match := _SERIAL.search(text) or re.search(r" \((\d{5,})\)$", text):
        text, serial = (text[: match.start()] + text[match.end() :]).strip() or text, match[1]
    if (match := re.fullmatch(r"(.+?)[ _,]*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))", text)) and (
        match[2] is not None or _is_unit_in_brackets(match[3].strip())
    ):
        return Label(match[1], text, bare_unit((match[2] or match[3] or "").strip()), serial)
    if (match := re.fullmatch(r"(.+?)(?: ?, +| / |(?<! -) in )(\S[^,]*)", text)) and (
        is_unit(match[2]) or (serial and "," in text)
    ):
        return Label(match[1], text, match[2], serial)
    # After a dash, a letter is more often a probe or a phase, and `in` is inches only of rain.
    if (match := re.fullmatch(r"(.+) - (.+)", text)) and (
        _UNIT.fullmatch(match[2]) or (match[2] == "in" and re.search(r"(?i)rain|precip|\bET\b", text))
    ):
        return Label(match[1], text, match[2], serial)
    if (match := re.fullmatch(r"(\S*[°%/]\S*|[hk]Pa|mV|mm) ([A-Z].+)", text)) and _UNIT.fullmatch(match[1]):
        return Label(match[2], text, match[1], serial)
    name, unit = _last_word(text)
    return Label(name, text, unit, serial, is_guess=unit is not None)


def _is_unit_in_brackets(text: str) -> bool:
    # A tenth of a metre is where a probe lies. A tenth of anything else is what it counts in.
    if (part := re.fullmatch(r"0[.,]0*1 ?(\D.*)", text)) and part[1] not in {"m", "cm", "ft"} and is_unit(part[1]):
        return True
    if _QUALIFIERS.fullmatch(text):
        return text == "in"
    if scaled := re.fullmatch(r"(?i)(?:10'?s|tens|tenths)(?: of)? (.+)", text):
        return is_unit(scaled[1])
    return not text or is_unit(text) or bool(re.search(r"[/%°^²³]", text)) or units.is_known(text)


def _last_word(text: str) -> tuple[str, str | None]:
    for gap in re.finditer(r"(?<=[^\d ]) +|(?<=[A-Za-z]\d) +|(?<=\w)(?=[%°])", text):
        if _UNIT.fullmatch(unit := text[gap.end() :]) and unit not in {"M", "v", "W", "w", "Count", "count"}:
            return text[: gap.start()], unit
    if match := re.fullmatch(r"(.*[^\d_]|.*[A-Za-z]\d+)[_ ]([A-Za-z]+)", text):
        name, word = match.groups()
        if word.upper() in {"C", "F"} and re.search(r"(?i)temp|dew|^t$|airt", name):
            return name, f"deg{word.upper()}"
        if unit := word if word in {"V", "mV", "m"} else _SUFFIXES.get(word.lower(), ""):
            return name, unit
    return text, None


def distinct(cells: Sequence[str]) -> tuple[str, ...]:
    """Headers that can name columns: `Temp` twice becomes `Temp #1` and `Temp #2`, and a blank one `column 3`."""
    names = [" ".join(cell.split()) or f"column {at}" for at, cell in enumerate(cells, 1)]
    counts, seen, taken = Counter(names), Counter[str](), set(names)
    for at, name in enumerate(names):
        if counts[name] > 1 or is_own(name):
            while names[at] in taken:
                seen[name] += 1
                names[at] = f"{name} #{seen[name]}"
            taken.add(names[at])
    return tuple(names)


def is_unnamed(header: str) -> bool:
    return re.fullmatch(r"column \d+", header) is not None


def is_index(header: str) -> bool:
    """Whether a column counts rows or seconds, and measures nothing."""
    return _INDEX.fullmatch(header) is not None


@lru_cache(2**15)
def words_of(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", header[:200]))).lower()


def names_a_quantity(header: str) -> bool:
    return _QUANTITY.search(words_of(header)) is not None


def slug(text: str) -> str:
    return re.sub(r"[^\w%]+|_+", " ", text.casefold()).strip()


def _plain_name(header: str) -> str:
    found = label(header)
    return slug(found.without_serial if found.is_guess else found.name)


# From the strictest likeness to the loosest: what is compared of the wanted name, and of a header.
_LIKENESSES: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
    (lambda wanted: " ".join(wanted.split()), str),
    (str.casefold, str.casefold),
    (lambda wanted: slug(label(wanted).without_serial), lambda header: slug(label(header).without_serial)),
    (_plain_name, _plain_name),
    (_plain_name, lambda header: slug(label(header).name)),
    (slug, lambda header: slug(last) if (last := header.rpartition(".")[2])[:1].isalpha() else ""),
)


@lru_cache(256)
def _index(headers: tuple[str, ...], likeness: int) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for header in headers:
        found.setdefault(_LIKENESSES[likeness][1](header), []).append(header)
    return found


def matching(wanted: str, headers: Sequence[str]) -> list[str]:
    """The headers most like this name: the very same, or else the same but for case, serial number or unit."""
    for likeness, (key_of, _) in enumerate(_LIKENESSES):
        if (key := key_of(wanted)) and (found := _index(tuple(headers), likeness).get(key)):
            return found
    return []


def header_for(setting: str, wanted: str, headers: Sequence[str]) -> str:
    """The one header that a setting names."""
    found = matching(wanted, headers)
    if len(found) == 1:
        return found[0]
    problem = f"could be {either(found)}." if found else f"is not in this file. {nearest(wanted, headers)}"
    remedy = f"Mend `{setting}` for this source in sensorlake.yaml."
    raise UnreadableError(f"the column `{wanted}` {problem}", remedy, setting, found)


def either(headers: Sequence[str]) -> str:
    return " or ".join(f"`{header}`" for header in headers[:5])


def first_named(headers: Sequence[str], names: Sequence[str]) -> str | None:
    """The header that has the earliest of these names, but for case and punctuation."""
    by_slug = {slug(header).replace(" ", ""): header for header in reversed(headers)}
    return next((by_slug[name] for name in names if name in by_slug), None)


def sid_header(headers: Sequence[str]) -> str | None:
    """The column that plainly names a row's device."""
    places = ("station", "stations", "site", "device", "logger", "node", "stn")
    names = [f"{place}{suffix}" for suffix in ("id", "no", "number", "code", "", "name") for place in places]
    return first_named(headers, ["sid", *names, "sensorid", "deveui"])
