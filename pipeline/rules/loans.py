"""Which of a lender's readings stand for the time of another device's, and the value that they give there."""

import numpy as np
import polars as pl

from ..model.arithmetic import bearing, divided, turned
from ..model.time import TICK
from ..settings.computed import Loan


def lending_rows(lender: pl.DataFrame, times: pl.Series, loan: Loan) -> pl.DataFrame:
    """For each time, the lender's row `before` and the one `after`: the same one unless it interpolates, or none.

    `lender` has one device's rows, sorted by `ts`. A missing value is passed over. Of two as near, the earlier lends.
    """
    rows = np.flatnonzero(lender[loan.channel].is_not_null().to_numpy())
    if not len(rows):
        return pl.DataFrame(schema={"before": pl.Int64, "after": pl.Int64}).clear(len(times))
    theirs, ours = lender["ts"].cast(times.dtype).cast(pl.Int64).to_numpy()[rows], times.cast(pl.Int64).to_numpy()
    tolerance = loan.tolerance // TICK * (1000 if times.dtype == pl.Datetime("ns", "UTC") else 1)
    at, never = np.searchsorted(theirs, ours), np.iinfo(np.int64).max
    before, after = (at - 1).clip(0), at.clip(max=len(rows) - 1)
    back, ahead = np.where(at > 0, ours - theirs[before], never), np.where(at < len(rows), theirs[after] - ours, never)
    if loan.interpolate:
        before, apart = np.where(ahead == 0, after, before), np.where(ahead == 0, 0, np.maximum(back, ahead))
    else:
        before = after = np.where(back <= ahead, before, after)
        apart = np.minimum(back, ahead)
    found = pl.DataFrame({"before": rows[before], "after": rows[after]})
    return found.select(pl.when(pl.lit(pl.Series(apart <= tolerance))).then(pl.all()))


def lent_values(lender: pl.DataFrame, lending: pl.DataFrame, times: pl.Series, loan: Loan, wraps: bool) -> pl.Series:
    """The value at each time. Directions, which `wraps` says that they are, go the shorter way round."""
    if not loan.interpolate:
        return lender[loan.channel].gather(lending["before"])
    ticks = lender["ts"].cast(times.dtype).cast(pl.Int64)
    sides = pl.DataFrame(
        {side: lender[loan.channel].gather(lending[side]) for side in ("before", "after")}
        | {"gone": times.cast(pl.Int64) - ticks.gather(lending["before"])}
        | {"span": ticks.gather(lending["after"]) - ticks.gather(lending["before"])}
    )
    step, share = pl.col("after") - pl.col("before"), divided(pl.col("gone").cast(pl.Float64), pl.col("span"))
    between = bearing(pl.col("before") + turned(step) * share) if wraps else pl.col("before") + step * share
    return sides.select(pl.when(pl.col("span") == 0).then("before").otherwise(between)).to_series()
