"""The statistics that suit each kind of channel."""

import numpy as np

from .groups import Floats, Groups

NAMES = ("mean", "min", "max", "std", "sum")


def statistics(kind: str, groups: Groups, values: Floats, weights: Floats | None = None) -> dict[str, Floats]:
    """Per group. For a counter, `values` are its steps. Only the mean is weighted.

    The names with `_` are what it takes to pool groups.
    """
    is_given = ~np.isnan(values)
    n = groups.count(is_given)
    weight = n.astype(np.float64) if weights is None else groups.sum(np.where(is_given, weights, np.nan))

    def weighted(each: Floats) -> Floats:
        return groups.sum(each if weights is None else each * weights)

    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if kind == "direction":
            east, north = weighted(np.sin(np.radians(values))), weighted(np.cos(np.radians(values)))
            return {"mean": bearing(east, north, weight), "_east": east, "_north": north, "_weight": weight}
        total = np.where(n > 0, groups.sum(values), np.nan)
        if kind == "counter":
            return {"sum": total}
        lowest, highest = groups.min(values), groups.max(values)
        # Rounding can put the mean of equal values just beside them.
        centre = np.clip(total / n, lowest, highest)
        mean = centre if weights is None else np.clip(weighted(values) / weight, lowest, highest)
        std = np.sqrt(groups.squared_deviations(values, centre) / np.where(n > 1, n - 1, np.nan))
    found = {"mean": mean, "min": lowest, "max": highest, "std": std, "_centre": centre, "_weight": weight}
    return found | ({"sum": total} if kind == "total" else {})


def bearing(east: Floats, north: Floats, weight: Floats) -> Floats:
    """The direction of vectors with these sums, whose lengths add up to `weight`."""
    # Rounded, so that the mean of 359 and 1 is 0 and not a hair below 360. Opposite directions have no mean.
    mean = np.round(np.degrees(np.arctan2(east, north)), 10) % 360
    return np.where(np.hypot(east, north) > 1e-12 * weight, mean, np.nan)
