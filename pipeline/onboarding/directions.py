"""Which columns are directions, and which speed belongs to each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.units import UNKNOWN
from ..readers import Column
from .quantities import SPREAD, Values, conversion, words_of

_DIRECTION = (
    r"direction(?!al)|direc[cç][iaã]|dire[cç][aã]o|direzione|richt(ing|ung)|retning|riktning|suunta|kierun|\bsm[eě]r\b"
    r"|направлен|[风風流波]向|풍향|(?<!na)dirn?\b|\b(wi?nd|w)dir|wind ?deg|vane\b|\b(wd|wdr|mwd|gdr|drct|dkl)\b"
)
_POINTING = r"\b(heading|hdg|bearing|azimuth|yaw|course|cog)\b"
# These may as well be a day, a depth or a radiation, so they need their unit or their speed beside them.
_SHORT_DIRECTION = r"^(d|ddd?|dx|dv|dw|wr|swd|wwd)\b"
_NO_DIRECTION = (
    rf"{SPREAD}|\b(sd[a-z]|sig|sdev|spread|quality|offset|shear|veer|tilt|time|tm[xn])\b|(std|sd|dev)\b|abweich"
    r"|temp|chill|\b(lat|lon|latitude|longitude|elevation|zenith|rad|radiation|sw|par|ppfd)\b"
)
_DESCRIBES_OTHER = r"deviation|sigma|variance|spread|quality|abweichung|afwijking"
_SPEED = (
    r"speed|spd|veloc|vitesse|snelheid|geschw|hastig|styrke|nopeus|pr[eę]dko|rychlost|скорост|[风風流]速|풍속"
    r"|\b(ws|wsp|vel|sknt|sped|gst|gsp|gust|fkl)\b|windgust|^(f|ff|fx|fh|fg|fm|vv|vw|wg)\b"
)
_MEDIA = {
    "waves": r"wave|swell|golf|welle|houle|波|\b(mwd|swd|wwd)\b",
    "wind": r"wind|wnd|gust|vent[oi]?\b|viento|vind|tuul|wiatr|ветр|[风風풍]|\bw(s|sp|spd|speed|d|dr|dir)\b",
    "water": r"curr|water|flow|stro+m|ström|courant|corrente|corriente|流|\bc(ur|spd|dir)\b",
    "vessel": r"\b(ship|boat|vessel|platform|gps|ground|sog|sound|sos|rotor)\b",
}
_EXTREMES = {
    "peak": r"gust|b[oö]e|rafale|r[aá]fag|racha|stoot|\b(max|maximum|peak|hi|high|gst|gsp|gdr|fx|fxx|fhx|dx)\b",
    "lull": r"\b(min|minimum|lull|lo|low|fhn)\b",
}
_FILLER = r"avg|ave|average|mean|smp|deg|degrees?|ms|mps|mph|kmh|kph|kts?|knots|from|to|of|at"
# Campbell's names for the two means of a wind vector, by those of their speeds.
_ALIKE = {r"\bd1\b": "s", r"\bdu\b": "u", r"(?<=[a-z]{2})vec\b": " vec", r"\b(\d+) ?min(ute)?s?\b": "minutes"}
_FEWEST_DEGREES = 16


@dataclass(frozen=True)
class Candidate:
    """A column of numbers, in the unit that its channel would have."""

    column: Column
    words: str
    unit: str
    values: Values


@dataclass(frozen=True)
class _Name:
    """What a name says beside being that of a direction or a speed."""

    medium: str | None
    extreme: str | None
    # Heights, depths or probes.
    numbers: tuple[int, ...]
    is_in_metres: bool
    rest: frozenset[str]
    is_sure: bool = True


def directions_in(candidates: Mapping[str, Candidate]) -> dict[str, str | None]:
    """The channels that are directions, each with that of its speed if just one fits best."""
    vectors = _wind_vectors(candidates)
    others = {key: each for key, each in candidates.items() if key not in vectors}
    speeds = {key: name for key, each in others.items() if (name := _as_speed(each))}
    named = {key: name for key, each in others.items() if (name := _as_direction(each))}
    paired = {key: _speed_of(name, list(named.values()), speeds) for key, name in named.items()}
    return vectors | {key: speed for key, speed in paired.items() if speed or named[key].is_sure}


def is_bearing(column: Column) -> bool:
    """Whether it holds points of the compass under the name of a direction. `NE` alone may be Nebraska."""
    return column.is_compass and bool(re.search(f"{_DIRECTION}|{_SHORT_DIRECTION}|wind", _split(words_of(column.name))))


def is_angle(unit: str) -> bool:
    """Such as `degree`, `rad` or the label `{deg M}`."""
    return unit in {"degree", "rad", "radian"} or bool(re.match(r"(?i)\{.*(deg|°|grad)(?! ?[cfk]\b)", unit))


def _wind_vectors(candidates: Mapping[str, Candidate]) -> dict[str, str | None]:
    """Campbell's unnamed WindVector: a speed, a direction and perhaps its deviation; or two speeds before those."""
    arrays: dict[str, dict[int, str]] = {}
    for key, each in candidates.items():
        if found := re.fullmatch(r"(?i)(.*_WV[cT])\((\d)\)", each.column.header):
            arrays.setdefault(found[1], {})[int(found[2])] = key
    places = {2: 2, 3: 2, 4: 3}
    return {
        keys[at]: keys[at - 1]
        for keys in arrays.values()
        if sorted(keys) == list(range(1, len(keys) + 1)) and (at := places.get(len(keys)))
    }


def _as_direction(each: Candidate) -> _Name | None:
    words, told = _split(each.words), _split(words_of(each.column.description or ""))
    if each.column.is_compass:
        return _name(words, medium=_first(_MEDIA, words) or (None if is_bearing(each.column) else "none"))
    is_other = re.search(_NO_DIRECTION, words) or re.search(_DESCRIBES_OTHER, told)
    if is_other or (each.column.processing or "").lower() in {"std", "tot"}:
        return None
    has_unit = is_angle(each.unit)
    # Small numbers without a unit may be sectors or radians.
    fits = each.values.lie_within(-180, 361) and (each.values.high or 0) > _FEWEST_DEGREES
    says_degrees = re.search(r"\bdegrees?\b|\bgraden\b", told)
    if not (has_unit or (each.unit in {UNKNOWN, "1"} and (fits or says_degrees))):
        return None
    is_told = bool(re.search(_DIRECTION, told))
    if re.search(_DIRECTION, words) or (has_unit and _first(_MEDIA, words) == "wind"):
        return _name(words)
    if re.search(_POINTING, words):
        return _name(words, medium=_first(_MEDIA, words) or "none")
    if re.search(_SHORT_DIRECTION, words) and (is_told or not told):
        return _name(words, medium=_first(_MEDIA, f"{words} {told}"), is_sure=has_unit or is_told)
    return _name(told) if is_told else None


def _as_speed(each: Candidate) -> _Name | None:
    words, told = _split(each.words), _split(words_of(each.column.description or ""))
    has_unit = conversion(each.unit, "m/s") is not None
    is_other = re.search(rf"{_NO_DIRECTION}|{_DIRECTION}|vertical|(east|north|up)ward|zonal|meridional|friction", words)
    if is_other or re.search(_DESCRIBES_OTHER, told) or (each.column.processing or "").lower() in {"std", "tot"}:
        return None
    # A component of a velocity has a sign.
    if not (has_unit or each.unit.startswith("{")) or not each.values.lie_within(0, float("inf")):
        return None
    if re.search(_SPEED, words) or (has_unit and re.search(r"wind|curr", words)):
        return _name(words)
    return _name(told) if re.search(_SPEED, told) else None


def _split(words: str) -> str:
    """`spd80m` is `spd 80 m`."""
    for pattern, plain in _ALIKE.items():
        words = re.sub(pattern, plain, words)
    return re.sub(r"(?<=\d)(?=[^\d ])|(?<=[^\d ])(?=\d)", " ", words)


def _first(patterns: Mapping[str, str], words: str) -> str | None:
    return next((key for key, pattern in patterns.items() if re.search(pattern, words)), None)


def _name(words: str, *, medium: str | None = None, is_sure: bool = True) -> _Name:
    known = "|".join([_DIRECTION, _SHORT_DIRECTION, _SPEED, *_MEDIA.values(), *_EXTREMES.values(), r"\d"])
    # KNMI's DD goes with FF, of the same ten minutes, before FH or FG, of the hour or day.
    rest = [w for w in words.split() if w in {"fh", "fg"} or not (re.search(known, w) or re.fullmatch(_FILLER, w))]
    numbers, is_in_metres = tuple(map(int, re.findall(r"\d+", words))), bool(re.search(r"\d m[a-z]?\b", words))
    medium = medium or _first(_MEDIA, words)
    return _Name(medium, _first(_EXTREMES, words), numbers, is_in_metres, frozenset(rest), is_sure)


def _speed_of(direction: _Name, directions: Sequence[_Name], speeds: Mapping[str, _Name]) -> str | None:
    """The nearest speed, unless another is as near, or it is nearer to another direction."""
    is_alone = sum(_are_of_a_kind(direction, other) for other in directions) == 1
    found = sorted((apart, key) for key, speed in speeds.items() if (apart := _apart(direction, speed, is_alone)))
    if not found or (len(found) > 1 and found[0][0] == found[1][0]):
        return None
    least, key = found[0]
    others = (apart for other in directions if (apart := _apart(other, speeds[key], is_alone=False)))
    return key if all(least <= apart for apart in others) else None


def _are_of_a_kind(one: _Name, other: _Name) -> bool:
    media = {one.medium, other.medium}
    return one.extreme == other.extreme and (len(media) == 1 or media in ({None, "wind"}, {None, "water"}))


def _apart(direction: _Name, speed: _Name, is_alone: bool) -> tuple[float, ...] | None:
    """How unlike their names are. None if they can't belong together."""
    if not _are_of_a_kind(direction, speed):
        return None
    one, other = direction.numbers, speed.numbers
    if one == other:
        height = 0.0
    elif len(one) == len(other) == 1 and direction.is_in_metres and speed.is_in_metres:
        # A mast's vane sits a little below its anemometer.
        if (height := abs(one[0] - other[0]) / max(*one, *other)) > 0.15:
            return None
    elif is_alone and not (one and other):
        height = 1.0
    else:
        return None
    return height, direction.medium != speed.medium, len(direction.rest ^ speed.rest)
