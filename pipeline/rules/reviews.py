"""A person's verdicts, and the summary that they overrule."""

from collections.abc import Sequence

import polars as pl

from ..model.flags import Flag
from ..model.time import micros


def flag(code: int) -> pl.Expr:
    return pl.lit(int(code), pl.Int8)


def review_verdict(reviews: pl.DataFrame, channel: str, position: pl.Expr) -> pl.Expr:
    """The verdict of the latest review of each reading, or 2. A review without a channel covers them all."""
    verdict = flag(Flag.NOT_EVALUATED)
    mine = reviews.filter(pl.col("channel").is_null() | (pl.col("channel") == channel)).reverse()
    covered = [
        pl.when((pl.col("sid") == sid) & position.is_between(micros(start), micros(end), closed="left")).then(
            flag(code)
        )
        for sid, start, end, code in mine.select("sid", "start", "end", "verdict").iter_rows()
    ]
    return pl.coalesce(*covered, verdict) if covered else verdict


def summary(value: pl.Expr, verdicts: Sequence[pl.Expr], review: pl.Expr) -> pl.Expr:
    """9 for a missing value; else the review, if there is one; else the worst by the rank 4, 3, 1, 2."""
    chain = pl.when(value.is_null()).then(flag(Flag.MISSING)).when(review != Flag.NOT_EVALUATED.value).then(review)
    for code in (Flag.FAIL, Flag.SUSPECT, Flag.PASS) if verdicts else ():
        chain = chain.when(pl.any_horizontal(verdict == code.value for verdict in verdicts)).then(flag(code))
    return chain.otherwise(flag(Flag.NOT_EVALUATED))
