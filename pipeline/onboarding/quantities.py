"""Recognising what a column measures: its unit, how it aggregates, and the values that it can't take.

A name only suggests. Each suggestion is held against the column's values, and dropped if they contradict it.
"""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..model import units

UNKNOWN = "{unknown}"

_SPREAD = r"\b(sd\d?|std|stdev|stddev|sigma|var|variance|diff|delta|gradient|err|error|uncertainty|qc|flag|code)\b"
_DIRECTION = r"\b(wd|wdir|mwd|winddir|heading|bearing)\b|\b(wind|wave|current|gust) ?dir|windricht|^dir(ection)?$"
_RAIN = r"rain|precip|neerslag|niederschlag|pluie|lluvia|^p$"
_RUNNING = r"cumul|accum|\b(cum|sum|total|counter|energy)\b|som\b|summe"
_NOT_PER_READING = r"\b(rate|last|past|previous|(hour|dai|week|month|year)ly|event|storm|24 ?h?|depth)\b|intens"
_HUMIDITY = r"\b(rh|relh|hum)\b|humidity|vochtig|feuchte"
_TEMPERATURE = r"temp|\b(t|ta|ts|air ?t|atmp|wtmp|dewp)\b"

# The words of a name, a unit, the verdict, and the bounds in that unit. The first that fits is taken.
_RANGES: list[tuple[str, str, str, float, float]] = [
    (r"\b(air|airt|atmp|dew|dewp|dry bulb)\b|^ta$", "degC", "fail", -90, 60),
    (r"\b(water|sea|wtmp|sst)\b", "degC", "suspect", -5, 50),
    (_TEMPERATURE, "degC", "suspect", -60, 85),
    (_HUMIDITY, "percent", "fail", 0, 110),
    (r"baro|\b(bp|air|atm|atmos|atmospheric|sea level)\b|^pres$|^pa$|lu(ft|cht)dr", "hPa", "fail", 300, 1100),
    (r"wind|gust|\b(ws|wspd|gst)\b", "m/s", "fail", 0, 115),
    (r"solar|global|\b(slr|sw|ghi|dni|dhi)\b", "W/m^2", "fail", -50, 2500),
    (r"\bsal(inity)?\b", "psu", "suspect", 0, 70),
    (r"\bph\b", "pH", "fail", 0, 14),
]
_IN_NAMES = {"c": "degC", "degc": "degC", "f": "degF", "degf": "degF", "v": "V", "mv": "mV", "hpa": "hPa", "kpa": "kPa"}
_IN_NAMES |= {"mbar": "mbar", "psi": "psi", "mm": "mm", "cm": "cm", "pct": "percent", "percent": "percent"}
_IN_NAMES |= {"ppm": "ppm", "ppb": "ppb", "deg": "degree", "mph": "mile/hour", "kmh": "km/h", "cfs": "ft^3/s"}
_IN_NAMES |= {"ntu": "NTU", "psu": "psu", "lux": "lux", "mps": "m/s"}
_BY_NAME = {r"temp c\b": "degC", r"temp f\b": "degF", r"(vrms|batt? v)\b": "V", r"irms\b": "A"}
_BY_NAME |= {r"(lat|latitude|lon|longitude)$": "degree", r"pm ?(1|2 5|25|10)( 0)?( atm| cf 1)?$": "ug/m^3"}
# AmeriFlux and FLUXNET files state no units, since their variables' names fix them.
_FLUX_UNITS = {
    "degC": "TA|TS|T_SONIC|T_SONIC_SIGMA|T_CANOPY",
    "W/m^2": "H|LE|G|NETRAD|[SL]W_(IN|OUT|DIF)",
    "m/s": "WS|USTAR|[UVW]_SIGMA",
    "umol/m^2/s": "FC|NEE|GPP|RECO|PPFD_(IN|OUT|DIF)",
    "percent": "RH|SWC",
    "m": "WTD|MO_LENGTH",
    "degree": "WD",
    "kPa": "PA",
    "hPa": "VPD",
    "mm": "P",
    "umol/mol": "CO2",
    "mmol/mol": "H2O",
    "nmol/mol": "CH4",
    "nmol/m^2/s": "FCH4",
    "1": "ZL",
}


@dataclass(frozen=True)
class Values:
    """What a column holds. `low` and `high` leave out a rare stray value, which a check is there to catch."""

    count: int = 0
    varies: bool = False
    low: float | None = None
    high: float | None = None
    # Steps in time that rise, and that fall without falling as far as a reset would.
    n_rises: int = 0
    n_slips: int = 0
    # Steps that stay level above zero, as a running total does between showers.
    n_holds: int = 0
    # It is the row's time once more, as seconds or milliseconds since 1970.
    is_clock: bool = False

    def __or__(self, other: "Values") -> "Values":
        return Values(
            self.count + other.count,
            self.varies or other.varies,
            min((low for low in (self.low, other.low) if low is not None), default=None),
            max((high for high in (self.high, other.high) if high is not None), default=None),
            self.n_rises + other.n_rises,
            self.n_slips + other.n_slips,
            self.n_holds + other.n_holds,
            self.is_clock or other.is_clock,
        )

    def lie_within(self, low: float, high: float) -> bool:
        return self.low is None or self.high is None or low <= self.low <= self.high <= high


def values_of(column: pl.Series, sids: pl.Series, micros: pl.Series) -> Values:
    """The rows are in the order of device and time."""
    is_there = column.is_not_null()
    values = column.filter(is_there)
    if values.is_empty() or not values.dtype.is_numeric():
        return Values(len(values), values.n_unique() > 1)
    values, sids = values.cast(pl.Float64), sids.filter(is_there)
    before, ordered, n_strays = values.shift(), values.sort(), len(values) // 200
    follows = sids.eq_missing(sids.shift())
    time = micros.filter(is_there)[0] / 1e6
    return Values(
        len(values),
        ordered[0] != ordered[-1],
        ordered[n_strays],
        ordered[-1 - n_strays],
        n_rises=int((follows & (values > before)).sum()),
        n_slips=int((follows & (values < before) & (values > before / 4)).sum()),
        n_holds=int((follows & (values == before) & (values > 0)).sum()),
        is_clock=time > 1e8 and any(abs(values[0] / scale - time) < 86400 for scale in (1, 1e3, 1e6, 1e9)),
    )


def words_of(name: str) -> str:
    """`WindDir_SD1` is `wind dir sd1`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def written(stated: str) -> str:
    """A stated unit as the settings spell it: as a label, if it can't be parsed."""
    if units.is_label(stated):
        return stated
    return units.spelled(stated) if units.is_known(stated) else "{" + stated.strip() + "}"


def implied_unit(name: str, values: Values, *, is_flux: bool) -> str:
    """For a column that states none. A bare `temperature` stays unknown: it may well be in degrees Fahrenheit."""
    if is_flux:
        tail = r"(_PI|_F|_MDS|_\d+)*"
        return next((unit for unit, names in _FLUX_UNITS.items() if re.fullmatch(f"({names}){tail}", name)), UNKNOWN)
    words = re.sub(r" (avg|mean|min|max|tot|smp)$", "", words_of(name))
    first, _, last = words.rpartition(" ")
    # A lone letter is more often a phase or a probe than a unit.
    is_meant = len(last) > 1 or re.search("volt|batt" if last == "v" else _TEMPERATURE, first)
    if first and last in _IN_NAMES and is_meant:
        return _IN_NAMES[last]
    if unit := next((unit for pattern, unit in _BY_NAME.items() if re.match(pattern, words)), None):
        return unit
    if re.search(_SPREAD, words) or values.high is None:
        return UNKNOWN
    if re.search(_HUMIDITY, words) and not re.search("abs|spec|soil", words) and values.high > 2:
        return "percent" if values.lie_within(0, 110) else UNKNOWN
    if re.search(_DIRECTION, words) and values.high > 16 and values.lie_within(0, 360):
        return "degree"
    return "pH" if words == "ph" and values.lie_within(0, 14) else UNKNOWN


def kind_of(words: str, unit: str, processing: str | None, values: Values) -> str:
    if (processing or "").lower() in {"tot", "total", "sum"}:
        return "total"
    if re.search(_SPREAD, words):
        return "scalar"
    if unit == "degree" and re.search(_DIRECTION + "|direction", words) and values.lie_within(0, 360):
        return "direction"
    is_rain = bool(re.search(_RAIN, words)) and (unit == UNKNOWN or _conversion(unit, "mm") is not None)
    if re.search(_NOT_PER_READING, words) or not values.lie_within(0, float("inf")):
        return "scalar"
    never_slips = values.n_slips == 0 and values.n_rises + values.n_holds >= 20
    if never_slips and (re.search(_RUNNING, words) or is_rain) and (values.n_holds or re.search(_RUNNING, words)):
        return "counter"
    return "total" if is_rain and not re.search(r"cumul|accum|som\b", words) and processing in (None, "") else "scalar"


def checks_for(words: str, unit: str, kind: str, values: Values) -> dict[str, Any]:
    """Bounds that the quantity doesn't cross on Earth, and that the files keep to."""
    if kind == "direction":
        return {"range": {"fail": [0, 360]}}
    if re.search(_SPREAD, words) or kind != "scalar":
        return {}
    for pattern, usual, verdict, *bounds in _RANGES:
        if re.search(pattern, words) and (change := _conversion(usual, unit)):
            low, high = (float(f"{bound * change[0] + change[1]:.3g}") for bound in bounds)
            return {"range": {verdict: [low, high]}} if values.lie_within(low, high) else {}
    return {}


def _conversion(source: str, target: str) -> tuple[float, float] | None:
    # To pint, angles, counts and shares are all the same pure number.
    if source != target and (units.is_label(target) or {source, target} & {"percent", "psu", "pH"}):
        return None
    try:
        return units.conversion(source, target)
    except ValueError:
        return None
