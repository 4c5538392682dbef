"""Numbers that a column's description explains as codes, such as `990=variable` or `-1 for <0.05 mm`."""

import re

_CODE = r"(?i)(?<![\w.<-])(-?\d+(?:\.\d+)?) ?(?:=|:|for|voor|für|means|is) ?(?:an? )?(?:{})"
_NO_VALUE = r"missing|no data|unknown|not (?:measured|observed)|ontbrek|fehlwert"
_NO_DIRECTION = r"calm|variab|windstil|veranderlijk|umlaufend"


def markers_in(description: str | None) -> list[str]:
    """The codes that stand for no value. A calm has no direction, but it has a speed."""
    is_direction = re.search(r"(?i)direction|richt[iu]ng", description or "")
    return _codes(f"{_NO_VALUE}|{_NO_DIRECTION}" if is_direction else _NO_VALUE, description)


def traces_in(description: str | None) -> list[str]:
    """The codes for an amount too small to measure. In `0 for <100 m`, a class is no trace."""
    return [*_codes("trace|spoor|spur", description), *(c for c in _codes("<|less than", description) if c[0] == "-")]


def _codes(meaning: str, description: str | None) -> list[str]:
    return list(dict.fromkeys(re.findall(_CODE.format(meaning), description or "")))
