"""Limits that faults in the history don't move, in numbers that a person would write."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta

import numpy as np

from ..checks.spans import Floats
from ..model.time import TICK, spell_duration
from .study import Options

_SPANS = [
    *(TICK * n * 10**power for power in range(6) for n in (1, 2, 5)),
    *(timedelta(seconds=n * unit) for unit in (1, 60) for n in (1, 2, 3, 5, 10, 15, 20, 30, 45)),
    *(timedelta(hours=n) for n in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 24, 30, 36)),
]


def end_of_tail(sizes: Floats, share: float) -> float:
    """The largest size that is reached from this quantile without more than doubling. What lies beyond is detached."""
    tail = np.unique(sizes[sizes >= np.quantile(sizes, share, method="lower")])
    return float(tail[np.append(tail[1:] > 2 * tail[:-1], True).argmax()])


def rounded(number: float, scale: float | None = None) -> float:
    """To two digits of its scale, which by default is its own."""
    if not math.isfinite(number) or not (scale := abs(scale or number)):
        return number and float(number)
    found = round(float(number), 1 - math.floor(math.log10(scale)))
    return int(found) if found.is_integer() and abs(found) < 1e15 else found


def round_span(span: timedelta) -> timedelta:
    """The next round duration."""
    return next((each for each in _SPANS if each >= span), timedelta(days=math.ceil(span / timedelta(days=1))))


def spelled(span: timedelta) -> str:
    return spell_duration(round_span(span))


def graded(usual: float, by_device: Mapping[str, float], options: Callable[[float], Options]) -> Options:
    """The options for the usual scale, and overrides for the devices whose own is at least twice or half of it."""
    grades = defaultdict(list)
    for sid, scale in by_device.items():
        grades[int(round(math.log2(scale / usual), 3))].append(sid)
    common = options(usual)
    overrides = [
        {"sid": sids} | differing
        for grade, sids in sorted(grades.items())
        if grade
        for own in [options(float(np.median([by_device[sid] for sid in sids])))]
        if (differing := {key: value for key, value in own.items() if value != common.get(key)})
    ]
    return common | ({"overrides": overrides} if overrides else {})
