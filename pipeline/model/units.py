"""Units as loggers spell them, and conversion between them."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pint

# Loading pint takes a third of a second, so a project that converts nothing is spared it.
COMMON = frozenset(
    {"degC", "degF", "K", "percent", "Pa", "hPa", "kPa", "mbar", "psi", "m", "cm", "mm", "ft", "m/s", "km/h"}
    | {"degree", "W/m^2", "V", "mV", "m/s^2", "m^3/s", "mg/L", "ug/m^3", "ppm", "count", "1", "s"}
)

# Loggers' spellings that pint doesn't know, or knows as something else (C is its coulomb).
_DEGREES = r"(deg(rees?)?|grade?n?|[°º˚*ø])[ _.]*"
_SPELLINGS = {
    rf"({_DEGREES}|o)?c(elsius)?|℃|cel": "degC",
    rf"({_DEGREES}|o)?f(ahrenheit)?|℉": "degF",
    rf"{_DEGREES}k(elvin)?|kelvin": "K",
    r"%( ?rh| ?r\.?f\.?| ?sat(uration)?| ?vol)?|(rh|vol\.?) ?%|pct|percent|prozent": "percent",
    rf"{_DEGREES}(t|true|n|north|e|east)?": "degree",
    r"(?-i:mb)|mbars?|millibars?": "mbar",
    r"hpa|hectopascals?": "hPa",
    r"kpa": "kPa",
    r"psi ?[ag]?": "psi",
    r"in(ch(es)?)?[ _]?(of )?hg": "inHg",
    r"mm ?hg": "mmHg",
    r"volts?|vdc|vac": "V",
    r"millivolts?|(?-i:mv)": "mV",
    r"amps?|amperes?": "A",
    r"met(er|re)s?": "m",
    r"kilomet(er|re)s?": "km",
    r"centimet(er|re)s?": "cm",
    r"millimet(er|re)s?": "mm",
    r"f(ee|oo)t": "ft",
    r"inch(es)?": "inch",
    r"sec(onds?|s)?": "s",
    r"(m|met(er|re)s?) ?(/| per ) ?(s|sec|second)|m[ .]?s\^?-1|mps": "m/s",
    r"(?-i:W)(atts?)? ?(/ ?m(eter)?(\^?2|²)|[ .]?m\^?-2)": "W/m^2",
    r"cfs|cubic f(ee|oo)t per second": "ft^3/s",
    r"cumecs?|cubic met(er|re)s? per second": "m^3/s",
    r"gpm": "gallon/minute",
    r"(?-i:kts?)|knots?": "knot",
    r"mph": "mile/hour",
    r"kph|kmh|km/hr": "km/h",
    r"mg/l|milligrams per lit(er|re)": "mg/L",
    r"([uµμ]s|microsiemens|[uµμ]mhos?) ?(/| per ) ?c(m|entimeter)": "uS/cm",
    r"ms/cm": "mS/cm",
    r"(u|µ|μ|micro)mol(e?s)?(/m\^?2/s|/s/m\^?2| m\^?-2 s\^?-1)": "umol/m^2/s",
    r"ohm[- ]cm": "ohm*cm",
    r"ntus?": "NTU",
    r"psu|pss(-?78)?": "psu",
    r"ph( units)?": "pH",
    r"unitless|none|dimensionless|fraction": "1",
    r"counts?": "count",
}
# `ppt` is parts per thousand on a sonde and per trillion on a gas analyser, so it converts to nothing.
_OWN_DIMENSIONS = ("NTU", "FNU", "psu", "pH", "RFU", "ppt")
_ALIASES = ("ppb = 1e-9", "micromols = micromole", "kWhr = kilowatt_hour", "Whr = watt_hour")


@cache
def spelled(unit: str) -> str:
    """The unit as pint would have it written."""
    text = unit.strip()
    if text[:1] + text[-1:] == "[]":
        text = text[1:-1].strip()
    for pattern, name in _SPELLINGS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return name
    text = text.translate({ord("µ"): "u", ord("μ"): "u", ord("²"): "^2", ord("³"): "^3", ord("·"): " "})
    return re.sub(r"(?<=[A-Za-z])(-?\d)\b", r"^\1", text.replace("⁻¹", "^-1").replace("⁻^", "^-"))


def is_label(unit: str) -> bool:
    """A unit in braces, such as `{particles/dl}`, is a label: never parsed and never converted."""
    return unit.startswith("{") and unit.endswith("}")


def is_known(unit: str) -> bool:
    return is_label(unit) or spelled(unit) in COMMON or _parsed(unit) is not None


@cache
def conversion(source: str, target: str) -> tuple[float, float]:
    """The factor and offset that turn a number in one unit into the other."""
    if spelled(source) == spelled(target) or is_label(target):
        return 1.0, 0.0
    one, other = _parsed(source), _parsed(target)
    if one is None or other is None:
        raise ValueError(f"`{source if one is None else target}` is no unit that sensorlake knows.")
    if one.dimensionality != other.dimensionality:
        raise ValueError(f"`{source}` can't be converted to `{target}`: they measure different things.")
    zero, far = (float(_registry().Quantity(x, one).to(other).magnitude) for x in (0.0, 2.0**40))
    # pint goes through base units, which leaves noise in the last digits of exact factors such as 0.01.
    return _tidy((far - zero) / 2.0**40), _tidy(zero)


def _tidy(number: float) -> float:
    short = float(f"{number:.10g}")
    return short if abs(short - number) <= 1e-14 * abs(number) else number


@cache
def _parsed(unit: str) -> "pint.Unit | None":
    text = spelled(unit)
    # pint evaluates what it parses, and units come from files: keep powers to one digit.
    if len(text) > 60 or re.search(r"(\^|\*\*)(?!\s*-?\d(?![\d.]|\s*(\^|\*\*)))", text):
        return None
    try:
        return _registry().parse_units("dimensionless" if text == "1" else text)
    except Exception:  # pint's parser raises half a dozen unrelated types.
        return None


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry(on_redefinition="ignore")
    for name in _OWN_DIMENSIONS:
        registry.define(f"{name} = [{name.lower()}]")
    for definition in _ALIASES:
        registry.define(definition)
    return registry
