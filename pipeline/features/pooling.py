"""The aggregates of a period that is too large to hold, from those of its slices.

The time that each covers weighs its mean, and the spread between slices joins the spread within them, so this is the
aggregate of the readings themselves, and no mean of means.
"""

from datetime import timedelta

import numpy as np
import polars as pl

from ..model.runs import begins
from ..model.time import HOUR
from ..settings import DatasetSettings
from .groups import Floats, Groups
from .statistics import NAMES, bearing

_ROWS_PER_SLICE = 2**21


def slice_hours(cadence: timedelta, period: timedelta) -> int:
    """How many hours of one device are held at once. Only the settings decide, so every machine gets the same bits.

    The slices of a period of many days are smaller, so that many devices fit beside each other.
    """
    most = max(1, _ROWS_PER_SLICE * min(cadence, HOUR) // HOUR)
    return most if period <= 24 * HOUR else min(most, 24 * max(1, most // 32 // 24))


def pooled(slices: pl.DataFrame, whole: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """`whole` has the period's row for each device and channel. Its keys and `n_expected` stay."""
    slices, whole = slices.sort("sid", "channel", "window"), whole.sort("sid", "channel")
    groups = Groups(slices.select(begins("sid", "channel")).to_series())
    kinds = whole["channel"].replace_strict({name: channel.kind for name, channel in settings.channels.items()})

    def each(name: str) -> Floats:
        return slices[name].cast(pl.Float64).to_numpy()

    def total(values: Floats) -> Floats:
        return np.where(groups.count(~np.isnan(values)) > 0, groups.sum(values), np.nan)

    n, lowest, highest = groups.sum(each("n")), groups.min(each("min")), groups.max(each("max"))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        # Slices at one rate are weighted by their counts alone.
        scale = each("_unit") / groups.spread_out(groups.max(each("_unit")))
        scale = np.where(groups.spread_out(groups.min(scale)) > 0.9, 1.0, scale)
        weights = scale * each("_weight")
        mean = np.clip(total(weights * each("mean")) / groups.sum(weights), lowest, highest)
        centre = np.clip(total(each("n") * each("_centre")) / n, lowest, highest)
        between = each("n") * (each("_centre") - groups.spread_out(centre)) ** 2
        std = np.sqrt(
            (groups.sum((each("n") - 1) * each("std") ** 2) + total(between)) / np.where(n > 1, n - 1, np.nan)
        )
    if (kinds == "direction").any():
        east, north = (groups.sum(scale * each(name)) for name in ("_east", "_north"))
        mean = np.where((kinds == "direction").to_numpy(), bearing(east, north, groups.sum(weights)), mean)
    found = {"mean": mean, "min": lowest, "max": highest, "std": std, "sum": total(each("sum"))}
    return whole.with_columns(
        *(pl.Series(name, found[name], nan_to_null=True) for name in NAMES),
        *(
            pl.Series(name, groups.sum(each(name))).cast(pl.Int64)
            for name in ("n", "n_suspect", "n_failed", "n_filled")
        ),
        _bands=groups.sum(each("_bands")),
        completeness=np.minimum(groups.sum(each("_covered")) / whole["_time"].to_numpy(), 1.0),
    )
