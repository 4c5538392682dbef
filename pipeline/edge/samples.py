"""Samples as callers have them, made a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.errors import UsageError


def as_frame(data: Any) -> pl.DataFrame:
    """From a polars, pandas or Arrow table, a dict of columns, a list of records, or an array of samples by channel."""
    if isinstance(data, np.ndarray) and data.dtype.names is None and data.ndim in (1, 2):
        data = {f"ch{at + 1}": column for at, column in enumerate(data.T if data.ndim == 2 else [data])}
    try:
        if isinstance(data, str | bytes):
            raise TypeError(type(data).__name__)
        rows = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(
            f"These samples make no table ({str(error).splitlines()[0]}). "
            "Give a data frame, or a dict of columns of equal length."
        ) from None
    if not rows.width:
        raise UsageError("These samples have no columns. Give a data frame, or a dict of columns.")
    # numpy's times have no way to state a zone, and are UTC by its own convention.
    from_numpy = [name for name in data if isinstance(data[name], np.ndarray)] if isinstance(data, Mapping) else []
    return rows.with_columns(_plain(column, is_utc=column.name in from_numpy) for column in rows)


def offsets(first: int, stop: int, rate: float) -> NDArray[np.int64]:
    """The nearest nanosecond to each of these samples, counted from sample 0, so that no rounding adds up."""
    if rate != int(rate):
        return np.asarray(np.rint(np.arange(first, stop) * (1e9 / rate)), np.int64)
    seconds, rest = np.divmod(np.arange(first, stop, dtype=np.int64), int(rate))
    return np.asarray(seconds * 10**9 + (rest * 10**9 + int(rate) // 2) // int(rate))


def column_types(rows: pl.DataFrame) -> dict[str, str]:
    return {
        name: "time" if dtype.is_temporal() else "text" if dtype == pl.String else "number"
        for name, dtype in rows.schema.items()
    }


def _plain(column: pl.Series, *, is_utc: bool) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        column = column.dt.cast_time_unit("us") if dtype.time_unit == "ms" else column
        if dtype.time_zone:
            return column.dt.convert_time_zone("UTC")
        return column.dt.replace_time_zone("UTC") if is_utc else column
    if dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if dtype == pl.Null:
        return column.cast(pl.Float64)
    if not (dtype.is_integer() or dtype.is_float() or dtype in (pl.String, pl.Boolean, pl.Date)):
        raise UsageError(f"Column `{column.name}` holds {dtype}. Make it numbers, text or times.")
    return column
