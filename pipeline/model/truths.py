"""Columns of truths for numpy. polars keeps them as bits, and is slow to spread those into bytes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def places(holds: pl.Series) -> NDArray[np.intp]:
    """The rows in which it is true."""
    return holds.arg_true().to_numpy().astype(np.intp)


def as_mask(holds: pl.Series) -> NDArray[np.bool_]:
    """It has no nulls. Most things hold for nearly all rows or nearly none, so only the exceptions are placed."""
    is_usual = 2 * holds.sum() > len(holds)
    mask = np.full(len(holds), is_usual)
    mask[places(holds.not_() if is_usual else holds)] = not is_usual
    return mask
