"""What a channel measures, and whether its unit can express that."""

import re

from ..model import units
from ..model.errors import attempt, nearest

# Each quantity's usual units. Any other is tried against the first.
QUANTITIES = {
    "temperature": ("degC", "degF", "K"),
    "pressure": ("hPa", "Pa", "kPa", "mbar", "psi", "bar", "dbar"),
    "speed": ("m/s", "km/h", "knot", "mile/hour"),
    "length": ("m", "cm", "mm", "ft"),
    "acceleration": ("m/s^2",),
    "discharge": ("m^3/s",),
    "irradiance": ("W/m^2",),
    "voltage": ("V", "mV"),
    "current": ("A",),
    "power": ("W",),
    "energy": ("J",),
    "conductivity": ("uS/cm",),
    "concentration": ("mg/L", "ug/m^3"),
    "mass": ("kg",),
    "time": ("s",),
    "frequency": ("Hz",),
}
_IN_NAMES = {"temperature": "temperature", "temp": "temperature", "pressure": "pressure", "pres": "pressure"}
_IN_NAMES |= {"press": "pressure", "speed": "speed"}


def require_unit_of(quantity: str, unit: str) -> None:
    if quantity not in QUANTITIES:
        raise ValueError(f"`{quantity}` is no quantity that sensorlake knows. {nearest(quantity, QUANTITIES)}")
    usual = QUANTITIES[quantity]
    if units.spelled(unit) not in usual and not attempt(units.conversion, unit, usual[0]):
        raise ValueError(f"`{unit}` is no unit of {quantity}. Write one such as {usual[0]}.")


def contradiction(name: str, unit: str) -> str | None:
    """Why a channel's name and unit can't both be right, as with `air_pressure` in K.

    Names are free, so only a plain clash counts: pressures may come in metres of water, and anything in volts.
    """
    last = re.findall(r"[A-Z]?[a-z]{2,}", name)[-1:]
    named = _IN_NAMES.get(last[0].lower()) if last else None
    measured = next((each for each in set(_IN_NAMES.values()) if units.spelled(unit) in QUANTITIES[each]), None)
    if not named or not measured or named == measured:
        return None
    return (
        f"`{name}` sounds like a {named}, but `{unit}` is a unit of {measured}. "
        f"Write a unit such as {QUANTITIES[named][0]}, or add `quantity: {measured}` if it is one."
    )
