"""What the lines above a table say of its device and its columns."""

import re
from collections.abc import Collection

_KEYS = {
    "station": r"(?:station|site|location)(?:[ _]?(?:id|name|code))?",
    "serial": r"(?:(?:logger|device|instrument) )?(?:serial(?:[ _]?(?:number|no\.?))?|s/n)|\S+ registration number",
}
# Only a number that can't be a count of the missing values.
_MISSING = re.compile(
    r"""(?imx) \b(?:missing(?:[ _](?:value|data))?s?|no[ _]?data|fill[ _]?value|bad[ _]flag)
    (?:[ _](?:value|code|marker|flag|indicator))? [\ "]*[:=,;\t][\ \t"]*
    (-[1-9]\d*(?:\.\d+)?(?:e[-+]?\d+)?|[6-9]99+(?:\.9+)?) [\ \t,;"]*$"""
)


def device_in(preamble: str) -> dict[str, str]:
    """Its `station` and `serial`, as far as they are stated."""
    return {key: value for key, pattern in _KEYS.items() if (value := _value_of(pattern, preamble))}


def _value_of(key: str, preamble: str) -> str | None:
    """From `Key: value` or `Key,value`, or from the line after a bare `Key:`."""
    match = re.search(
        rf'(?im)^[#\s,;"]{{0,9}}(?:{key})"? *(?:[:=]"?[ ,;\t]*\n(?![^\n]*:)|[:=,;\t]+)[ \t,;"]*([^\n,;\t"]*)', preamble
    )
    return match[1].strip() or None if match else None


def markers_in(preamble: str) -> tuple[str, ...]:
    """The numbers that are declared to stand for a missing value."""
    return tuple(_MISSING.findall(preamble))


def legend_in(preamble: str, headers: Collection[str]) -> dict[str, str]:
    """By header, the words of a line such as `# T = Temperature (in 0.1 degrees Celsius)`."""
    lines = re.findall(r"(?m)^#? *(\w+) +[=:] +([^\W\d]{2}.* .*)$", preamble)
    return {name: text.strip(" ;") for name, text in lines if name in headers}


def units_in(preamble: str, headers: Collection[str]) -> dict[str, str]:
    """By header, from its legend or from a line `UNIT: m` under its name."""
    legend = legend_in(preamble, headers).items()
    units = {name: unit[1] for name, text in legend if (unit := re.search(r"\(in ([^()]{1,30})\)", text))}
    named = re.findall(r"(?im)^(\w[^\n,;]*)[,;]*\nunit: *([^\n,;]+)", preamble)
    return units | {name: unit.strip() for name, unit in named if name in headers}
