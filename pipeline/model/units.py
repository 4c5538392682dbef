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
_SPELLINGS = {
    r"(deg(rees?)?[ _.]*|[°º*])?c(elsius)?|℃|cel": "degC",
    r"(deg(rees?)?[ _.]*|[°º*])?f(ahrenheit)?|℉": "degF",
    r"deg(rees?)?[ _]*k|kelvin": "K",
    r"%( ?rh| ?sat)?|rh ?%|pct|percent": "percent",
    r"deg(rees?)?([ _]?(t|true|north))?|[°ºø]": "degree",
    r"mb|millibars?": "mbar",
    r"hpa": "hPa",
    r"volts?": "V",
    r"cfs": "ft^3/s",
    r"kts?|knots?": "knot",
    r"mph": "mile/hour",
    r"kph|km/hr": "km/h",
    r"unitless|none|dimensionless|fraction": "1",
    r"counts?": "count",
}
_OWN_DIMENSIONS = ("NTU", "FNU", "psu", "pH", "RFU")


def spelled(unit: str) -> str:
    """The unit as pint would have it written."""
    text = unit.strip()
    for pattern, name in _SPELLINGS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return name
    text = text.replace("µ", "u").replace("μ", "u").replace("²", "^2").replace("³", "^3")
    return re.sub(r"(?<=[A-Za-z])(-?\d)\b", r"^\1", text)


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
    registry.define("ppb = 1e-9")
    registry.define("micromols = micromole")
    return registry
