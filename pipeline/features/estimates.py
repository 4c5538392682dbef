"""Estimates for the holes of a series on a regular grid, each with the half-width of its 95% band.

The series is regressed on its neighbours. The regression is fitted to changes over a part of the hole's length, since
who moves together over ten minutes and who over six hours are different questions. What it misses at the two ends of
the hole is carried in, and fades as fast as such misses do elsewhere. Without neighbours that help, the estimate is a
straight line. The band is what such holes would have cost where the truth is known.

Sums are numpy's own, never those of BLAS, whose order may follow the number of threads.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model.arithmetic import FULL_TURN
from .departures import difference
from .groups import Floats, Mask
from .slots import Ints

# So many neighbours are considered, and so many of those that have a hole go into it.
_CANDIDATES, _MOST_NEIGHBOURS = 60, 20
# A neighbour must have this share of a hole, and of the readings that are learnt from.
_OF_THE_HOLE, _OF_THE_REST = 0.75, 0.5
# The fewest changes, not counting overlaps, from which a regression is fitted; and the most that are looked at.
_FEWEST, _MOST = 8, 2048
_RIDGE = 0.2


@dataclass(frozen=True)
class Points:
    """Places to estimate, each with those of the readings on either side of its hole."""

    at: Ints
    before: Ints
    after: Ints

    def __getitem__(self, which: Ints) -> "Points":
        return Points(self.at[which], self.before[which], self.after[which])

    @property
    def middles(self) -> "Points":
        return Points((self.before + self.after) // 2, self.before, self.after)


@dataclass(frozen=True)
class Estimates:
    """By point. `lenders` has, by point and neighbour, whether that went into it. An unknown `band` is NaN."""

    value: Floats
    band: Floats
    lenders: Mask


def estimate(own: Floats, others: Floats, points: Points, *, wraps: bool = False) -> Estimates:
    """`others` has a row per neighbour, and NaN stands for no reading. Directions take the shorter way round.

    A point's estimate doesn't depend on which other points are asked for.
    """
    at, before, after = points.at, points.before, points.after
    value = own[before] + difference(own[after], own[before], wraps=wraps) * (at - before) / (after - before)
    line = _line_bands(own, wraps=wraps)
    found = Estimates(value, line(points), np.zeros((len(at), len(others)), np.bool_))
    if wraps:
        return Estimates(value % FULL_TURN % FULL_TURN, found.band, found.lenders)
    lags = 2 ** np.log2(np.maximum((after - before) // 4, 1)).astype(np.int64)
    for lag in map(int, np.unique(lags)):
        alike = _most_alike(own, others, lag)
        counts = np.pad(np.cumsum(~np.isnan(others[alike]), axis=1), ((0, 0), (1, 0)))
        these = np.flatnonzero(lags == lag)
        is_there = counts[:, after[these]] - counts[:, before[these] + 1] >= _OF_THE_HOLE * (after - before - 1)[these]
        is_there &= np.cumsum(is_there, axis=0) <= min(_MOST_NEIGHBOURS, np.count_nonzero(~np.isnan(own)) // 4)
        teams, team_of = np.unique(is_there.T, axis=0, return_inverse=True)
        for number, team in enumerate(teams):
            if team.any() and (fit := _regression(own, _completed(others[alike[team]]), lag)):
                told, worse = fit
                theirs, misses = these[team_of.ravel() == number], own - told
                value, band = told[at[theirs]] + _carried(misses, points[theirs]), _regression_bands(misses, worse)
                # The neighbours are used where they narrow the band in the middle of the hole.
                helps = ~np.isnan(value) & (band(points[theirs].middles) < line(points[theirs].middles))
                theirs = theirs[helps]
                found.value[theirs], found.band[theirs] = value[helps], band(points[theirs])
                found.lenders[np.ix_(theirs, alike[team])] = True
    return found


def _changes(values: Floats, lag: int, most: int) -> Floats:
    stride = max(1, values.shape[-1] // most)
    return np.ascontiguousarray(values[..., lag::stride] - values[..., :-lag:stride])


def _most_alike(own: Floats, others: Floats, lag: int) -> Ints:
    """The neighbours whose changes go with the series' own, best first."""
    mine, theirs = _changes(own, lag, _MOST // 4), _changes(others, lag, _MOST // 4)
    both = ~np.isnan(theirs + mine)
    is_enough = both.sum(axis=1) >= _OF_THE_REST * np.count_nonzero(~np.isnan(mine))
    mine, theirs = np.where(both, mine, 0), np.where(both, theirs, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = (mine * theirs).sum(axis=1) / np.sqrt((mine**2).sum(axis=1) * (theirs**2).sum(axis=1))
    useful = np.flatnonzero(is_enough & (likeness > 0))
    return useful[np.argsort(-likeness[useful], kind="stable")[:_CANDIDATES]]


def _completed(others: Floats) -> Floats:
    """Where a neighbour has a hole of its own, it follows the rest. Else twenty would seldom all be there."""
    centred, is_there = others - np.nanmean(others, axis=1, keepdims=True), ~np.isnan(others)
    with np.errstate(invalid="ignore"):
        common = np.nansum(centred, axis=0) / is_there.sum(axis=0)
    places = np.arange(len(common))
    apart = [np.interp(places, places[has], (row - common)[has]) for row, has in zip(centred, is_there, strict=True)]
    return np.asarray(common + np.array(apart))


def _regression(own: Floats, others: Floats, lag: int) -> tuple[Floats, float] | None:
    """The series as its neighbours tell it, and how much worse that is on new data. None without enough to go on.

    A ridge regression, the stiffer the less it explains, in which large misses weigh less. Where changes this long
    are too few to learn from, it takes shorter ones.
    """
    mine, theirs = _changes(own, lag, _MOST), _changes(others, lag, _MOST)
    is_known = ~np.isnan(mine + theirs[0])
    n_apart = min(float(is_known.sum()), is_known.mean() * (len(own) - lag) / lag)
    mine, theirs = mine[is_known], np.ascontiguousarray(theirs[:, is_known])
    if n_apart < _FEWEST or not mine.any() or not theirs.any(axis=1).all():
        return _regression(own, others, lag // 2) if lag > 1 else None
    weights, unexplained = np.ones(len(mine)), 0.1
    for _ in range(4):
        weighted = theirs * weights
        products = np.array([(weighted * row).sum(axis=1) for row in theirs])
        stiff = products + np.diag((_RIDGE * unexplained + 1e-9) * np.diag(products))
        slopes = np.linalg.solve(stiff, (weighted * mine).sum(axis=1))
        misses = np.abs(mine - (slopes[:, None] * theirs).sum(axis=0))
        unexplained = float(misses.sum() / np.abs(mine).sum()) ** 2
        weights = 1 / np.maximum(misses / misses.mean(), 1) if misses.any() else weights
    # Akaike's final prediction error, with the number of parameters that the ridge leaves free.
    n_free = float(np.trace(np.linalg.solve(stiff, products)))
    if 2 * n_free > n_apart:
        return _regression(own, others, lag // 2) if lag > 1 else None
    return (slopes[:, None] * others).sum(axis=0), float(np.sqrt((n_apart + n_free) / (n_apart - n_free)))


def _carried(misses: Floats, points: Points) -> Floats:
    """What the regression misses at each point, by kriging from the two ends of its hole."""
    misses = misses - (usual := np.nanmean(misses))
    sill = float(np.nanmean(misses**2))
    lags = _lags(len(misses))
    steps = [(each[~np.isnan(each)]) for each in (misses[lag:] - misses[:-lag] for lag in lags)]
    variogram = np.fmax.accumulate([(each**2).mean() / 2 if len(each) else np.nan for each in steps])
    near, far, across = (
        np.minimum(np.interp(apart, lags, variogram), sill)
        for apart in (points.at - points.before, points.after - points.at, points.after - points.before)
    )
    first, last = misses[points.before], misses[points.after]
    with np.errstate(invalid="ignore", divide="ignore"):
        level, tilt = (2 * sill - near - far) / (2 * sill - across), (far - near) / across
    carried = np.where(across == 0, first + last, level * (first + last) + tilt * (first - last)) / 2
    return np.asarray(usual + carried)


def _regression_bands(misses: Floats, worse: float) -> Callable[[Points], Floats]:
    """Far from both ends, an estimate is as good as the regression alone."""
    line, alone = _line_bands(misses, wraps=False), _bound(misses - np.nanmean(misses))
    return lambda points: worse * np.fmin(line(points), alone)


def _line_bands(values: Floats, *, wraps: bool) -> Callable[[Points], Floats]:
    """How far a straight line is off at any points, from holes that are cut wherever the series is known."""
    lags, bounds = _lags(len(values)), []
    for lag in lags:
        first, middle, last = values[: -2 * lag], values[lag:-lag], values[2 * lag :]
        bounds.append(_bound(difference(middle, first + difference(last, first, wraps=wraps) / 2, wraps=wraps)))
    is_known = ~np.isnan(bounds)
    known, widest = lags[is_known], np.maximum.accumulate(np.array(bounds)[is_known])

    def at(points: Points) -> Floats:
        reach = np.sqrt((points.at - points.before) * (points.after - points.at))
        if not len(known):
            return np.full(len(reach), np.nan)
        # Beyond the longest hole that could be tried, the error is taken to grow in step with the length.
        return np.asarray(np.interp(reach, known, widest) * np.maximum(reach / known[-1], 1))

    return at


def _lags(n_places: int) -> Ints:
    """Powers of two, up to a quarter of the series."""
    return 2 ** np.arange((n_places // 4).bit_length(), dtype=np.int64)


def _bound(errors: Floats) -> float:
    """What 95% stay within. A sensor's resolution can make most errors zero, so it is two deviations at least."""
    sizes = np.abs(errors[~np.isnan(errors)])
    return max(float(np.quantile(sizes, 0.95)), 2 * float(np.sqrt((sizes**2).mean()))) if len(sizes) else np.nan
