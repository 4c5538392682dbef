"""How far each day lies from the days before it, in units of the usual change from day to day."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..model.arithmetic import FULL_TURN
from .groups import Floats

# For normal noise, the standard deviation over the mean size of a step.
_SIGMA_PER_STEP = np.sqrt(np.pi) / 2
# A change in the ninth digit is rounding, even in a series that never varies.
_RESOLUTION = 1e-9


@dataclass(frozen=True)
class Departures:
    """Per day. `baseline`, `size` and `sigmas` are NaN where fewer than half the baseline's days are there."""

    baseline: Floats
    size: Floats
    sigmas: Floats
    n_days: NDArray[np.int64]


def departures(
    values: Floats,
    series: NDArray[np.int64],
    days: NDArray[np.int64],
    n_baseline: int,
    median: Callable[[Floats], Floats],
    *,
    wraps: bool,
) -> Departures:
    """Holds days, sorted by series and day, against the median of the same series in the days before.

    The yardstick comes from the steps between days. A standard deviation would grow with a slow drift, and hide it.
    """
    earlier = np.arange(len(values)) - np.arange(1, n_baseline + 1)[:, None]
    at = earlier.clip(0)
    counts = (earlier >= 0) & (series[at] == series) & (days - days[at] <= n_baseline)
    past, n_days = np.where(counts, values[at], np.nan), counts.sum(axis=0)
    baseline = np.where(n_days >= max(4, n_baseline // 2), median(past), np.nan)
    # A cumulative sum adds in one order, whatever the shape.
    steps = np.nancumsum(np.abs(difference(past[1:], past[:-1], wraps=wraps)), axis=0)[-1]
    sigma = np.maximum(_SIGMA_PER_STEP * steps / np.maximum(n_days - 1, 1), _RESOLUTION * (1 + np.abs(baseline)))
    size = difference(values, baseline, wraps=wraps)
    return Departures(baseline, size, size / sigma, n_days)


def difference(one: Floats, other: Floats, *, wraps: bool) -> Floats:
    apart = one - other
    return apart - FULL_TURN * np.round(apart / FULL_TURN) if wraps else apart
