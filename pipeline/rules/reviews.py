"""A person's verdicts, and the summary that they overrule."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl

from ..model.flags import Flag


@cache
def flag(code: int) -> pl.Expr:
    return pl.lit(int(code), pl.Int8)


def review_verdict(reviews: pl.DataFrame, channel: str, times: pl.Series, devices: Mapping[str, range]) -> pl.Expr:
    """The verdict of the latest review of each reading, or 2. A review without a channel covers them all.

    `devices` says where each one's rows lie among the times, which ascend there.
    """
    mine = reviews.filter(
        pl.col("channel").is_null() | (pl.col("channel") == channel), pl.col("sid").is_in(list(devices))
    )
    if mine.is_empty():
        return flag(Flag.NOT_EVALUATED)
    micros, found = times.dt.epoch("us").to_numpy(), np.full(len(times), Flag.NOT_EVALUATED.value, np.int8)
    for sid, start, end, code in mine.select("sid", pl.col("start", "end").dt.epoch("us"), "verdict").iter_rows():
        rows = devices[sid]
        first, stop = rows.start + np.searchsorted(micros[rows.start : rows.stop], [start, end])
        found[first:stop] = code
    return pl.lit(pl.Series(found))


def in_effect(reviews: pl.DataFrame) -> pl.DataFrame:
    """The reviews that accept or reject, but for those that a later one has wholly cleared."""
    numbered, is_clear = reviews.with_row_index("_review"), pl.col("verdict") == Flag.NOT_EVALUATED.value
    cleared = numbered.join(numbered.filter(is_clear), "sid", suffix="_later").filter(
        pl.col("_review_later") > pl.col("_review"),
        pl.col("channel_later").is_null() | (pl.col("channel_later") == pl.col("channel")),
        pl.col("start_later") <= pl.col("start"),
        pl.col("end_later") >= pl.col("end"),
    )
    return numbered.filter(~is_clear).join(cleared, "_review", "anti").drop("_review")


def summary(value: pl.Expr, verdicts: Sequence[pl.Expr], review: pl.Expr | None = None) -> pl.Expr:
    """9 for a missing value; else the review, if there is one; else the worst by the rank 4, 3, 1, 2."""
    chain = pl.when(value.is_null()).then(flag(Flag.MISSING))
    if review is not None:
        chain = chain.when(review != Flag.NOT_EVALUATED.value).then(review)  # type: ignore[assignment]
    for code in (Flag.FAIL, Flag.SUSPECT, Flag.PASS) if verdicts else ():
        chain = chain.when(pl.any_horizontal(each == code.value for each in verdicts)).then(flag(code))  # type: ignore[assignment]
    return chain.otherwise(flag(Flag.NOT_EVALUATED))
