"""The statistics that suit each kind of channel."""

import numpy as np

from .groups import Floats, Groups

NAMES = ("mean", "min", "max", "std", "sum")


def statistics(kind: str, groups: Groups, values: Floats) -> dict[str, Floats]:
    """Per group. For a counter, `values` are its steps."""
    n = groups.count(~np.isnan(values))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if kind == "direction":
            east, north = groups.sum(np.sin(np.radians(values))), groups.sum(np.cos(np.radians(values)))
            return {"mean": bearing(east, north, n.astype(np.float64)), "_east": east, "_north": north}
        total = np.where(n > 0, groups.sum(values), np.nan)
        if kind == "counter":
            return {"sum": total}
        lowest, highest = groups.min(values), groups.max(values)
        # Rounding can put the mean of equal values just beside them.
        mean = np.clip(total / n, lowest, highest)
        std = np.sqrt(groups.sum((values - groups.spread_out(mean)) ** 2) / np.where(n > 1, n - 1, np.nan))
    return {"mean": mean, "min": lowest, "max": highest, "std": std} | ({"sum": total} if kind == "total" else {})


def bearing(east: Floats, north: Floats, n: Floats) -> Floats:
    """The mean direction of `n` unit vectors with these sums."""
    # Rounded, so that the mean of 359 and 1 is 0 and not a hair below 360. Opposite directions have no mean.
    mean = np.round(np.degrees(np.arctan2(east, north)), 10) % 360
    return np.where(np.hypot(east, north) > 1e-12 * n, mean, np.nan)
