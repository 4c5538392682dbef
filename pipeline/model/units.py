"""What units mean, and conversion between them."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from .unit_spellings import literal, meanings, reference_of, scale_of
from .unit_spellings import spelled as spelled

if TYPE_CHECKING:
    import pint

# What `init` writes where the files state no unit.
UNKNOWN = "{unknown}"
# Loading pint takes a third of a second, so a project that converts nothing is spared it.
COMMON = frozenset(
    {"degC", "degF", "K", "percent", "Pa", "hPa", "kPa", "mbar", "psi", "m", "cm", "mm", "ft", "m/s", "km/h"}
    | {"degree", "W/m^2", "V", "mV", "m/s^2", "m^3/s", "mg/L", "ug/m^3", "ppm", "count", "1", "s"}
    | {"delta_degC", "delta_degF", "psia", "psig"}
)

# `ppt` is parts per thousand on a sonde and per trillion on a gas analyser, so it has no scale.
_OWN_DIMENSIONS = ("NTU", "FNU", "psu", "pH", "RFU", "ppt", "dBA", "dBC", "dBZ", "dBV", "dBmV", "dBuV")
_ALIASES = ("ppb = 1e-9", "micromols = micromole", "kWhr = kilowatt_hour", "Whr = watt_hour")
# CF writes salinity as a pure number.
_SALINITIES = [{own, number} for own in ("psu", "ppt") for number in ("1e-3", "0.001", "permille")] + [{"psu", "1"}]
# What each level is of, and how many decibels its zero lies above one watt or volt.
_LEVELS = {"dBW": ("W", 0.0), "dBm": ("W", -30.0), "dBV": ("V", 0.0), "dBmV": ("V", -60.0), "dBuV": ("V", -120.0)}
_LOGARITHMIC = r"decibel\w*|neper|octave|decade"
# pint reads nearly any few letters as a unit. No logger means these.
_FAR_FETCHED = re.compile(
    r"^(peta|exa|zetta|yotta|ronna|quetta|atto|zepto|yocto|ronto|quecto)|^(mega|giga|tera)(siemens|molar|tesla)$"
    r"|(barn|constant|charge|light|light_year|parsec|fermi|debye|number_meter|mass_unit)$|^tera(?!watt|joule|byte|hertz)"
    r"|^(pico|nano|milli|centi|deci|hecto|kilo|mega|giga)(inch|mile\w*|year|day|hour|minute|metric_ton)$"
)
# The rounding error of a few operations, as a share of the numbers that went into them.
ROUNDING = 2.0**-49
_TURNS = r"turn|revolutions_per_\w+|\w*hertz"


@dataclass(frozen=True)
class Meaning:
    """One way to read a unit: `scale` times a unit of pint's."""

    name: str
    unit: "pint.Unit"
    scale: Fraction
    # For a pressure: absolute, gauge or differential.
    reference: str | None = None
    # Only pint would read it so.
    is_literal: bool = False

    @property
    def parts(self) -> list[str]:
        return list(powers_in(self.unit))

    @property
    def is_far_fetched(self) -> bool:
        return self.is_literal or any(map(_FAR_FETCHED.search, self.parts))

    @property
    def is_logarithmic(self) -> bool:
        return self.has(_LOGARITHMIC)

    def has(self, names: str) -> bool:
        return any(re.fullmatch(names, part) for part in self.parts)

    def power_of(self, root: str) -> float:
        """Of radian, count or bit, which to pint are all the pure number 1."""
        return powers_in(registry().get_root_units(self.unit)[1]).get(root, 0.0)


class _Conversion(NamedTuple):
    factor: float = math.nan
    offset: float = math.nan
    doubt: str | None = None


def is_label(unit: str) -> bool:
    """A unit in braces, such as `{particles/dl}`, is a label: never parsed and never converted."""
    return unit.startswith("{") and unit.endswith("}")


def is_known(unit: str) -> bool:
    return is_label(unit) or spelled(unit) in COMMON or bool(meanings_of(unit))


def is_difference(unit: str) -> bool:
    """Whether it is one of two temperatures, which converts by the factor alone."""
    return re.fullmatch(r"delta_deg\w+", scale_of(spelled(unit))[1]) is not None


def conversion(source: str, target: str) -> tuple[float, float]:
    """The factor and offset between two units of one dimension: NaN where no one pair is right.

    It refuses no more than stored settings were held to. Readings are converted by `certain_conversion`.
    """
    return _conversion(source, target)[:2]


def certain_conversion(source: str, target: str, *, of_difference: bool = False) -> tuple[float, float]:
    """The factor and offset that turn a number in one unit into the other. Raises a ValueError if in any doubt."""
    factor, offset, doubt = _conversion(source, target)
    if doubt:
        raise ValueError(f"`{source}` can't be converted to `{target}`: {doubt}")
    return factor, 0.0 if of_difference else offset


def unit_column(channel: str) -> str:
    """The column with the unit that a value's file stated. It is absent where no file stated one."""
    return f"{channel}__unit"


def noise_column(channel: str) -> str:
    """The column with the rounding error that calibrating and converting may have left in a value, if they did."""
    return f"{channel}__noise"


def meant(unit: str, beside: str | None = None) -> Meaning | None:
    """The unit's meaning. Of several, the one that converts to the unit `beside` it, or else the standard one."""
    found = [each for each in meanings_of(unit) if not each.is_far_fetched]
    if len(found) > 1 and beside and spelled(beside) != spelled(unit):
        pairs = _nearest([pair for pair in _alike(unit, beside) if pair[0] in found])
        if pairs:
            return pairs[0][0]
    return found[0] if found and found[0].name == spelled(unit) else None


@cache
def _conversion(source: str, target: str) -> _Conversion:
    one, other = spelled(source), spelled(target)
    if one.removeprefix("delta_") == other.removeprefix("delta_") or is_label(target) or {one, other} in _SALINITIES:
        return _Conversion(1.0, 0.0)
    if one in _LEVELS and other in _LEVELS and _LEVELS[one][0] == _LEVELS[other][0]:
        return _Conversion(1.0, _LEVELS[one][1] - _LEVELS[other][1])
    if reference_of(one)[1] == reference_of(other)[1]:
        return _Conversion(1.0, 0.0, _other_reference(reference_of(one)[0], reference_of(other)[0]))
    if unknown := [unit for unit in (source, target) if not meanings_of(unit)]:
        raise ValueError(f"`{unknown[0]}` is no unit that sensorlake knows.")
    if not (pairs := _alike(source, target)):
        raise ValueError(f"`{source}` can't be converted to `{target}`: they measure different things.")
    if not (likely := [pair for pair in pairs if not any(each.is_far_fetched for each in pair)]):
        odd = next(each for each in pairs[0] if each.is_far_fetched)
        return _Conversion(doubt=f"`{odd.name}` would have to mean {odd.unit}. Write the unit that is meant in full.")
    if nearest := _nearest(likely):
        return _between(*nearest[0])
    names = next(names for side in zip(*likely, strict=True) if len(names := sorted({str(m.unit) for m in side})) > 1)
    return _Conversion(doubt=f"one of them may mean {' or '.join(names)}. Write which.")


def _alike(source: str, target: str) -> list[tuple[Meaning, Meaning]]:
    pairs = product(meanings_of(source), meanings_of(target))
    return [(one, other) for one, other in pairs if one.unit.dimensionality == other.unit.dimensionality]


def _nearest(pairs: list[tuple[Meaning, Meaning]]) -> list[tuple[Meaning, Meaning]]:
    """Of several meanings, those within a thousandfold of the other unit: nobody wants nanometres in kilometres."""
    return pairs if len(pairs) < 2 else [pair for pair in pairs if 1e-3 <= _between(*pair).factor <= 1e3]


def _between(one: Meaning, other: Meaning) -> _Conversion:
    if one.is_logarithmic or other.is_logarithmic:
        if one.unit != other.unit:
            return _Conversion(doubt="a level is a logarithm. Keep its unit, and `derive` another channel from it.")
        return _Conversion(float(one.scale / other.scale), 0.0)
    if one.has(r"delta_\w+") or other.has(r"delta_\w+"):
        one, other = _as_difference(one), _as_difference(other)
    try:
        zero, far = (float(registry().Quantity(x, one.unit).to(other.unit).magnitude) for x in (0.0, 2.0**40))
    except Exception:  # As with its parser, pint's types of error have no common base.
        return _Conversion(doubt="no factor and offset lead from one to the other. `derive` a channel instead.")
    factor = (far - zero) / 2.0**40
    if doubt := _other_reference(one.reference, other.reference):
        return _Conversion(_tidy(factor), 0.0, doubt)
    angles = one.power_of("radian") - other.power_of("radian")
    if abs(angles) == 1 and (one.has(_TURNS) or other.has(_TURNS)):
        # A hertz is one turn a second, where pint has one radian.
        factor, angles = factor / math.tau**angles, 0
    is_pure = one.unit.dimensionless
    kinds = ("radian", "bit", "count") if is_pure else ("bit",)
    if (angles or any(one.power_of(kind) != other.power_of(kind) for kind in kinds)) and _tidy(factor) != 1:
        return _Conversion(doubt="angles, counts and shares are different things. Give both the same kind of unit.")
    return _Conversion(_scaled(_tidy(factor), one.scale / other.scale), _scaled(_tidy_offset(zero), 1 / other.scale))


def _other_reference(one: str | None, other: str | None) -> str | None:
    if not one or not other or one == other:
        return None
    return f"{one} and {other} pressure differ by another pressure. Keep the unit, and `derive` a channel with both."


def _as_difference(meaning: Meaning) -> Meaning:
    delta = _parsed(f"delta_{meaning.unit}") if len(meaning.parts) == 1 else None
    return meaning if delta is None else replace(meaning, unit=delta)


def _tidy(number: float) -> float:
    """pint goes through base units, which leaves noise in the last digits of exact factors such as 0.01."""
    short = float(f"{number:.10g}")
    return short if abs(short - number) <= 1e-14 * abs(number) else number


def _tidy_offset(number: float) -> float:
    """The zeros of the temperature scales are simple fractions of each other's degrees, such as -160/9."""
    simple = float(Fraction(number).limit_denominator(1000))
    return simple if math.isclose(simple, number, rel_tol=1e-14) else _tidy(number)


def _scaled(number: float, scale: Fraction) -> float:
    simple = Fraction(number).limit_denominator(1000)
    return float((simple if float(simple) == number else Fraction(repr(number))) * scale)


@cache
def meanings_of(unit: str) -> tuple[Meaning, ...]:
    """What loggers mean by it, and last what pint alone would make of it."""
    found = []
    for name in meanings(unit):
        scale, rest = scale_of(name)
        reference, rest = reference_of(rest)
        if (parsed := _parsed(rest)) is not None:
            found.append(Meaning(name, parsed, Fraction(scale or 1), reference))
    parsed = _parsed(literal(unit))
    if parsed is not None and all(parsed != each.unit for each in found):
        found.append(Meaning(literal(unit), parsed, Fraction(1), is_literal=True))
    return tuple(found)


def _parsed(text: str) -> "pint.Unit | None":
    # pint evaluates what it parses, and units come from files: keep powers to one digit.
    if len(text) > 60 or re.search(r"(\^|\*\*)(?!\s*-?\d(?![\d.]|\s*(\^|\*\*)))", text):
        return None
    try:
        found = registry().parse_units("dimensionless" if text == "1" else text)
        # In a product, pint takes any unit with an offset for a difference, but has no differences of levels.
        return registry().parse_units(text, as_delta=False) if re.search(_LOGARITHMIC, f"{found:C}") else found
    except Exception:  # pint's parser raises half a dozen unrelated types.
        return None


def powers_in(unit: Any) -> dict[str, float]:
    """The power of each name in a unit of pint's."""
    powers: Any = registry().Quantity(1, unit).unit_items()
    return {name: float(power) for name, power in powers}


@cache
def registry() -> "pint.UnitRegistry[Any]":
    import pint

    made: pint.UnitRegistry[Any] = pint.UnitRegistry(on_redefinition="ignore")
    for name in _OWN_DIMENSIONS:
        made.define(f"{name} = [{name.lower()}]")
    for definition in _ALIASES:
        made.define(definition)
    return made
