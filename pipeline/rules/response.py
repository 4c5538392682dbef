"""What an instrument does to a signal, to be undone after `lake_raw`: its transfer function, and its surroundings."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import polars as pl

from ..settings import Channel
from .states import State, of_state

# Points of a frequency in Hz and the gain |H(f)| there, by rising frequency.
Transfer = list[list[float]]


def transfer_function(given: str | Mapping[float, float] | Iterable[Sequence[float]]) -> Transfer:
    """Reads `0:1,100:0.98,400:0.7`, or pairs of frequency and gain. `none` gives no points: a flat response."""
    if isinstance(given, str):
        words = [] if given.strip().lower() == "none" else re.split(r"[,;\s]+", given.strip())
        pairs: Iterable[Sequence[str | float]] = [word.split(":") for word in words]
    else:
        pairs = given.items() if isinstance(given, Mapping) else given
    try:
        points = sorted([float(frequency), float(gain)] for frequency, gain in pairs)
    except (TypeError, ValueError):
        raise ValueError("a transfer function is pairs of Hz and gain. Write it like 0:1,100:0.98,400:0.7.") from None
    if not all(0 <= frequency < math.inf and 0 < gain < math.inf for frequency, gain in points):
        raise ValueError("a transfer function needs frequencies from 0 and gains above 0. Give ratios, not decibels.")
    if any(one[0] == other[0] for one, other in pairwise(points)):
        raise ValueError("the transfer function has two gains for one frequency. Remove one.")
    return points


def corrected(channels: Mapping[str, Channel], states: Sequence[State]) -> list[pl.Expr]:
    """The channels that have a `correction`, as at their reference conditions, for calibrated rows with states.

    A value whose condition is missing can't be corrected, and is missing too.
    """
    return [_corrected(name, channel, states) for name, channel in channels.items() if channel.correction]


def _corrected(name: str, channel: Channel, states: Sequence[State]) -> pl.Expr:
    value, sensitivity = pl.col(name), pl.lit(1.0)
    for condition, influence in sorted(channel.correction.items()):
        departure = pl.col(condition) - _reference(condition, states, influence.reference)
        value, sensitivity = value - influence.offset * departure, sensitivity + influence.gain * departure
    return pl.when(sensitivity > 0).then(value / sensitivity).alias(name)


def _reference(condition: str, states: Sequence[State], default: float) -> pl.Expr:
    def stated(state: State) -> float | None:
        try:
            return float(state.content["ref_cond"][condition])
        except (KeyError, TypeError, ValueError):
            return None

    return of_state(states, stated, pl.Float64(), default)
