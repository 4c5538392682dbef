"""Units as UDUNITS reads them, which is how CF and NetCDF's tools do."""

import re

from . import units
from .unit_spellings import reference_of, scale_of

# Symbols that mean the same to pint and to UDUNITS. Many others don't: there `nmi` is a nanomile and `gal` a galileo.
_AGREED = re.compile(
    r"[pnumcdhkMG]?(m|g|s|A|K|mol|Hz|N|Pa|J|W|V|S|ohm|L|l|bar|lx|Bq|Sv|Gy|T|rad)"
    r"|deg[CFR]|degree|percent|pp[mb]|count|min|h|hr|hour|d|day|inch|in|ft|mile|mi|knot|gallon|psi|inHg|mmHg|atm|lux|rpm"
    r"|langley|lb|tonne|nautical_mile|dB[mWVZ]"
)
_RENAMED = {"nmi": "nautical_mile", "gal": "gallon", "kn": "knot", "Wh": "(W h)", "kWh": "(kW h)"}
_RENAMED |= {"delta_degC": "K", "delta_degF": "degR"}
_WORD = re.compile(r"[^\W\d]\w*")
_ROOTS = {"meter": "m", "kilogram": "kg", "second": "s", "ampere": "A", "kelvin": "K", "mole": "mol", "candela": "cd"}
_ROOTS |= {"radian": "rad", "count": "count", "bit": "bit"}


def attributes(unit: str, beside: str | None = None) -> dict[str, str]:
    """CF's attributes for a unit. There is no `units` if UDUNITS can't express it.

    `original_units` keeps what `units` doesn't say. A unit `beside` it, of the same quantity, settles its meaning.
    """
    name, meaning = units.spelled(unit), None
    if name not in units.COMMON:
        meaning = None if units.is_label(unit) else units.meant(unit, beside)
        name = meaning.name if meaning else ""
    reference, plain = reference_of(name)
    if not plain or not (text := _agreed(plain) or (meaning and _in_base_units(meaning))):
        return {"original_units": unit.strip("{}")}
    found = {"units": text} | ({"original_units": unit} if reference or (meaning and meaning.reference) else {})
    if units.is_difference(name) or (beside and units.is_difference(beside)):
        return found | {"units_metadata": "temperature: difference"}
    is_on_scale = scale_of(name)[1] in {"degC", "degF", "K"}
    return found | ({"units_metadata": "temperature: on_scale"} if is_on_scale else {})


def _agreed(name: str) -> str | None:
    scale, rest = scale_of(name)
    text = _WORD.sub(lambda word: _RENAMED.get(word[0], word[0]), rest)
    is_plain = re.fullmatch(r"(1/)?\(?[A-Za-z]([A-Za-z_ /()]|\*(?!\*)|\^-?\d)*|1?", text)
    # UDUNITS drops the zero of a temperature that is multiplied, and can't multiply a level.
    is_shifted = re.fullmatch("deg[CF]", rest) if scale else None
    if not is_plain or is_shifted or ("dB" in rest and not name.isalpha()):
        return None
    return f"{scale or ''} {text}".strip() if all(map(_AGREED.fullmatch, _WORD.findall(text))) else None


def _in_base_units(meaning: units.Meaning) -> str | None:
    if meaning.is_logarithmic:
        return None
    zero, far = (units.registry().Quantity(x, meaning.unit).to_base_units() for x in (0.0, 2.0**40))
    powers = sorted(units.powers_in(far.units).items())
    if not all(root in _ROOTS and power.is_integer() for root, power in powers):
        return None
    factor = (far.magnitude - zero.magnitude) / 2.0**40 * float(meaning.scale)
    roots = [_ROOTS[root] + (f"^{power:g}" if power != 1 else "") for root, power in powers]
    text = " ".join([re.sub(r"\.?0*e", "e", f"{factor:.14e}"), *roots]).removeprefix("1e+00 ")
    return f"({text}) @ {zero.magnitude / factor:.15g}" if zero.magnitude else text
