"""Recognising what a column measures: its unit, how it aggregates, and the values that it can't take.

A name only suggests. Each suggestion is held against the column's values, and dropped if they contradict it.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import polars as pl

from ..model import units
from ..model.errors import attempt
from ..model.unit_spellings import meanings, scale_of
from ..model.units import UNKNOWN
from ..readers import Column

SPREAD = r"\b(sd\d?|std|stdev|stddev|sigma|var|variance|diff|delta|gradient|err|error|uncertainty|qc|flag|code)\b"
_RAIN = r"rain|precip|neerslag|niederschlag|pluie|lluvia|^p$"
_RUNNING = r"cumul|accum|\b(cum|sum|total|counter|energy)\b|som\b|summe"
_NOT_PER_READING = r"\b(rate|last|past|previous|(hour|dai|week|month|year)ly|event|storm|24 ?h?|depth|maximum)\b|intens"
_PERIODS = {
    timedelta(hours=1): r"\b(hourly|uursom)\b|\b(last|past|previous) hour\b",
    timedelta(days=1): r"\b(daily|etmaalsom)\b|\b((last|past|previous) )?(24 ?h(ours)?|day)\b",
}
_HUMIDITY = r"\b(rh|relh|hum)\b|humidity|vochtig|feuchte"
_TEMPERATURE = r"temp|\b(t|ta|ts|air ?t|atmp|wtmp|dewp)\b"

_NINES = [sign * n for n in (990.0, 999.0, 999.9, 6999.0, 7999.0, 9999.0, 9999.9, 99999.0) for sign in (1, -1)]
_NINES += [-99.0, -99.9, -99.99]
# So rare a value, or step, is a stray.
_ONE_IN = 200
# For a unit of several meanings: the words of a name, and a unit of what it then measures.
_MEASURED_IN = {r"\bvis|sicht|zicht": "km", r"wind|gust|speed|\bws": "m/s", r"\bacc|vibr": "m/s^2"}
_MEASURED_IN |= {r"pres|baro|\b(bp|prdm)\b": "kPa", r"depth|level|stage|height|\b(alt|elev)": "m"}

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
    """What a column holds. One odd value, or a marker such as 999, moves none of it by more than a step."""

    count: int = 0
    varies: bool = False
    # The two lowest and the two highest, once a long column's rare strays are left out.
    lows: tuple[float, ...] = ()
    highs: tuple[float, ...] = ()
    has_negatives: bool = False
    # Steps in time that rise, that fall, and that fall without falling as far as a reset would.
    n_rises: int = 0
    n_falls: int = 0
    n_slips: int = 0
    # Steps that stay level above zero, as a running total does between showers.
    n_holds: int = 0
    # It is the row's time once more, as seconds or milliseconds since 1970.
    is_clock: bool = False

    def __or__(self, other: "Values") -> "Values":
        return Values(
            self.count + other.count,
            self.varies or other.varies,
            tuple(sorted(self.lows + other.lows)[:2]),
            tuple(sorted(self.highs + other.highs)[-2:]),
            self.has_negatives or other.has_negatives,
            self.n_rises + other.n_rises,
            self.n_falls + other.n_falls,
            self.n_slips + other.n_slips,
            self.n_holds + other.n_holds,
            self.is_clock or other.is_clock,
        )

    @property
    def low(self) -> float | None:
        """The lowest but for a stray, which a check is there to catch. Of two values, neither is one."""
        return self.lows[-1 if self.count > 2 else 0] if self.lows else None

    @property
    def high(self) -> float | None:
        return self.highs[0 if self.count > 2 else -1] if self.highs else None

    def lie_within(self, low: float, high: float) -> bool:
        return self.low is None or self.high is None or (low <= self.low and self.high <= high)

    def converted(self, factor: float, offset: float) -> "Values":
        lows, highs = (tuple(value * factor + offset for value in ends) for ends in (self.lows, self.highs))
        return replace(self, lows=lows, highs=highs)


def values_of(column: pl.Series, sids: pl.Series, micros: pl.Series, codes: Collection[str] = ()) -> Values:
    """The rows are in the order of device and time. `codes` are numbers that measure nothing."""
    count, varies = column.count(), column.drop_nulls().n_unique() > 1
    if not column.dtype.is_numeric():
        return Values(count, varies)
    column, known = column.cast(pl.Float64), [float(code) for code in codes]
    has_negatives = bool(((column < 0) & ~column.is_in(known)).any())
    is_there = (~column.is_in([*known, *_NINES])).fill_null(False)
    values, sids = column.filter(is_there), sids.filter(is_there)
    if values.is_empty():
        return Values(count, varies)
    before, ordered, n_strays = values.shift(), values.sort(), max(0, len(values) // _ONE_IN - 1)
    follows, seconds = sids.eq_missing(sids.shift()), micros.filter(is_there) / 1e6
    n_times = max(((values / scale - seconds).abs() < 86400).sum() for scale in (1, 1e3, 1e6, 1e9))
    return Values(
        count,
        varies,
        tuple(ordered.slice(n_strays, 2)),
        tuple(ordered.head(len(values) - n_strays).tail(2)),
        has_negatives,
        n_rises=int((follows & (values > before)).sum()),
        n_falls=int((follows & (values < before)).sum()),
        n_slips=int((follows & (values < before) & (values > before / 4)).sum()),
        n_holds=int((follows & (values == before) & (values > 0)).sum()),
        is_clock=seconds[-1] > 1e8 and 2 * n_times > len(values),
    )


def words_of(name: str) -> str:
    """`WindDir_SD1` is `wind dir sd1`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def written(stated: str, words: str = "") -> str:
    """The unit for a column that states this one: without a scale, and as a label if it can't be understood."""
    if units.is_label(stated):
        return stated
    if all(each.is_far_fetched for each in units.meanings_of(stated)):
        return "{" + stated.strip() + "}"
    besides = [
        unit for pattern, unit in _MEASURED_IN.items() if len(meanings(stated)) > 1 and re.search(pattern, words)
    ]
    meant = units.meant(stated, besides[0]) if besides else None
    name = meant.name if meant else units.spelled(stated)
    return scale_of(name)[1] or name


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
    if re.search(SPREAD, words) or values.high is None:
        return UNKNOWN
    if re.search(_HUMIDITY, words) and not re.search("abs|spec|soil", words) and values.high > 2:
        return "percent" if values.lie_within(0, 110) else UNKNOWN
    return "pH" if words == "ph" and values.lie_within(0, 14) else UNKNOWN


def kind_of(column: Column, words: str, unit: str, values: Values, cadence: timedelta) -> str:
    """Scalar, total or counter."""
    processing = (column.processing or "").lower()
    if processing in {"tot", "total", "sum"}:
        return "total"
    is_depth = conversion(unit, "mm") is not None
    # A name as short as KNMI's RH says nothing of rain, and its description does.
    if is_depth and not re.search(_RAIN, words) and re.search(_RAIN, told := words_of(column.description or "")):
        words = told
    is_rain = bool(re.search(_RAIN, words)) and (unit == UNKNOWN or is_depth)
    # The rain of the past hour is each reading's own where they are an hour apart.
    words = re.sub(_PERIODS[cadence], "", words) if cadence in _PERIODS else words
    if re.search(f"{SPREAD}|{_NOT_PER_READING}", words) or not values.lie_within(0, math.inf):
        return "scalar"
    n_onward, is_named = values.n_rises + values.n_holds, re.search(_RUNNING, words)
    keeps_rising = n_onward >= 20 and values.n_slips <= 1 + n_onward // _ONE_IN
    if keeps_rising and (is_named or (is_rain and values.n_holds > 1 and 4 * values.n_falls <= n_onward)):
        return "counter"
    return "total" if is_rain and not re.search(r"cumul|accum|som\b", words) and not processing else "scalar"


def checks_for(words: str, unit: str, kind: str, values: Values) -> dict[str, Any]:
    """Bounds that the quantity doesn't cross on Earth, and that the files keep to."""
    if kind == "direction":
        return {"range": {"fail": [0 if (values.low or 0) >= 0 else -180, 360]}}
    if kind == "total" and values.has_negatives and values.lie_within(0, math.inf) and conversion(unit, "mm"):
        return {"range": {"fail": [0, math.inf]}}
    if re.search(SPREAD, words) or kind != "scalar" or units.is_difference(unit):
        return {}
    for pattern, usual, verdict, *bounds in _RANGES:
        if re.search(pattern, words) and (change := conversion(usual, unit)):
            low, high = (float(f"{bound * change[0] + change[1]:.3g}") for bound in bounds)
            return {"range": {verdict: [low, high]}} if values.lie_within(low, high) else {}
    return {}


def conversion(source: str, target: str) -> tuple[float, float] | None:
    # A humidity in percent is no other kind of share.
    if source != target and (units.is_label(target) or {source, target} & {"percent", "psu", "pH"}):
        return None
    return attempt(units.certain_conversion, source, target)
