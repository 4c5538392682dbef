"""What a column's codes and words stand for, such as `990=variable`, `-1 for <0.05 mm`, `T` or `<0.5`."""

import re
from collections.abc import Sequence

from ..model.wording import some
from ..readers import Column

_NO_VALUE = r"missing|no data|unknown|not (measured|observed)|ontbrek|fehlwert"
_NO_DIRECTION = r"calm|variab|windstil|veranderlijk|umlaufend"
_TRACE = r"(an? )?(trace|spoor|spur)"


def markers_in(column: Column) -> list[str]:
    """The codes that stand for no value. A calm has no direction, but it has a speed."""
    is_direction = re.search(r"(?i)direction|richt[iu]ng", column.description or "")
    meanings = f"{_NO_VALUE}|{_NO_DIRECTION}" if is_direction else _NO_VALUE
    return [code for code, meaning in column.codes.items() if re.match(meanings, meaning.lower())]


def traces_in(column: Column) -> list[str]:
    """The codes for an amount too small to measure. In `0 for <100 m`, a class is no trace."""
    return [
        code
        for code, meaning in column.codes.items()
        if re.match(_TRACE, meaning.lower()) or (code.startswith("-") and meaning.startswith(("<", "less than")))
    ]


def read_words(column: Column, words: Sequence[str], name: str) -> tuple[dict[str, int], str]:
    """A channel's `words`, and a remark. A trace is 0; any other number is for a person to choose."""
    is_precipitation = re.search(r"rain|prec|prcp|snow|neerslag|niederschlag|\bp ?\d", name)
    traces = [word for word in words if re.fullmatch(_TRACE + "|tr?" * bool(is_precipitation), word.lower())]
    limits = [word for word in words if re.match(r"[<≤]=? ?[\d.,]", word)]
    others = [word for word in words if word not in (*traces, *limits)]
    traces += traces_in(column)
    remarks = [f"a trace ({some(traces, 3)}) counts as 0"] if traces else []
    if limits:
        remarks.append(f"{limits[0]} is left out, which raises means: `below_limit: 0.5` counts it as half its limit")
    if others:
        remarks.append(f"{some(others, 3)}: left out, unless you add `words: {{'{others[0]}': NUMBER}}`")
    return dict.fromkeys(traces, 0), "; ".join(remarks)
