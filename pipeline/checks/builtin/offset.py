"""A stretch that a jump starts and a jump back ends."""

from datetime import timedelta

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from ...model.reach import Reach
from ...model.runs import covered
from ...model.time import TICK
from ...settings.fields import Span
from ..base import Check
from ..series import Series
from ..spans import Floats, Ints, Mask
from ..steps import Steps

# A level is regained once no more than this share of the first jump is left.
_LEFT = 1 / 3
# The share of the time around a stretch that may be spent at its level. With more, it is the calm between two faults.
_AT_ITS_LEVEL = 0.4
# How many jumps are followed from each one, either way.
_MOST_JUMPS = 12


class Offset(Check):
    """Flags every reading from a jump up to the jump that undoes it, if that comes within `longest`.

    A spike is the shortest such stretch. A jump is a step of more than so many usual ones, as for `jump`.
    """

    span: Span
    min_step: PositiveFloat
    longest: Span
    suspect: PositiveFloat | None = None
    fail: PositiveFloat | None = None

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(self.longest + self.span + max_gap, self.longest + self.span)

    def score(self, series: Series) -> pl.Expr:
        """In a stretch, just above the highest limit that both its jumps exceed; elsewhere 0."""
        steps, limits = Steps(series, self.span, self.min_step), sorted(self.limits().values())
        ratios = steps.ratios(np.abs(steps.sizes), limits[0])
        jumps, longest = np.flatnonzero(ratios > limits[0]), series.ticks(self.longest // TICK)
        times, sizes = steps.axis(self.longest)[jumps], steps.sizes[jumps]
        first, last = _returns(times, sizes, longest)
        is_kept = _is_unusual(times, sizes, longest, first, last)
        first, last = jumps[first[is_kept]], jumps[last[is_kept]]

        found, weaker = steps.on_rows(ratios * 0), np.minimum(ratios[first], ratios[last])
        for limit in limits:
            starts, stops = (steps.rows[each[weaker > limit]] for each in (first, last))
            found[covered(starts, stops, len(found))] = np.nextafter(limit, np.inf)
        return pl.lit(pl.Series(found, nan_to_null=True))


def _returns(times: Ints, sizes: Floats, longest: int) -> tuple[Ints, Ints]:
    """The jumps that are undone in time, and for each the jump that completes it."""
    firsts, level = np.arange(len(times)), sizes
    pairs = [(firsts[:0], firsts[:0])]
    for lag in range(1, _MOST_JUMPS + 1):
        lasts = np.minimum(firsts + lag, len(times) - 1)
        in_time = (firsts + lag == lasts) & (times[lasts] - times[firsts] <= longest)
        level = level + sizes[lasts]
        is_back = in_time & (np.abs(level) <= _LEFT * np.abs(sizes[firsts]))
        pairs.append((firsts[is_back], lasts[is_back]))
        firsts, level = firsts[in_time & ~is_back], level[in_time & ~is_back]
    return np.concatenate([first for first, _ in pairs]), np.concatenate([last for _, last in pairs])


def _is_unusual(times: Ints, sizes: Floats, longest: int, first: Ints, last: Ints) -> Mask:
    """Whether the series keeps away from each stretch's level, in the time within `longest` of both its ends."""
    margin, at_its_level = longest - (times[last] - times[first]), np.zeros(len(first), np.int64)
    for edge, way in ((first, -1), (last, 1)):
        level, passed = np.zeros(len(first)), np.zeros(len(first), np.int64)
        for lag in range(1, _MOST_JUMPS + 1):
            other = (edge + way * lag).clip(0, len(times) - 1)
            until = np.where(other == edge + way * lag, np.minimum(np.abs(times[other] - times[edge]), margin), margin)
            at_its_level += np.where(level / sizes[first] > 0.5, until - passed, 0)
            level, passed = level + way * sizes[other], until
    return np.asarray(at_its_level <= _AT_ITS_LEVEL * 2 * margin)
