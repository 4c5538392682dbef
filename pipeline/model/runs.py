"""Runs: adjacent rows with equal keys. Finding them is far cheaper than grouping, since nothing is hashed."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .truths import places


def begins(*keys: str | pl.Expr) -> pl.Expr:
    """Whether a row differs from the one before in any of these keys."""
    columns = [pl.col(key) if isinstance(key, str) else key for key in keys]
    return pl.any_horizontal(column.ne_missing(column.shift()) for column in columns)


def starts(rows: pl.DataFrame, *keys: str | pl.Expr) -> NDArray[np.intp]:
    """The first row of each run."""
    return places(rows.select(begins(*keys)).to_series())


def covered(starts: NDArray[np.int64], stops: NDArray[np.int64], n: int) -> NDArray[np.bool_]:
    """For each of `n` rows, whether it lies in any of these ranges."""
    return np.asarray((np.bincount(starts, minlength=n + 1) - np.bincount(stops, minlength=n + 1)).cumsum()[:n] > 0)


def by_runs(rows: pl.DataFrame, keys: Sequence[str], **statistics: pl.Expr) -> pl.DataFrame:
    """The keys and these statistics of each run."""
    firsts = starts(rows, *keys)
    numbers = pl.Series("_run", np.arange(len(firsts), dtype=np.uint32).repeat(np.diff(firsts, append=rows.height)))
    found = rows.with_columns(numbers.set_sorted()).group_by("_run", maintain_order=True).agg(**statistics)
    return rows.select(keys)[firsts].hstack(found.drop("_run"))
