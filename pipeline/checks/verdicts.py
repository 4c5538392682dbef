"""Running a check through pandera, and reading its verdicts off the result."""

from typing import TYPE_CHECKING, Any

import polars as pl

from ..model.flags import Flag
from .base import Check
from .series import Series

if TYPE_CHECKING:
    import pandera.polars as pa


def as_pandera(check: Check, limit: Any, name: str) -> "pa.Check":
    """One limit of a check as a pandera check over its score."""
    # pandera takes half a second to import, and only refining needs it.
    import pandera.polars as pa

    return pa.Check(lambda data: data.lazyframe.select(check.accepts(pl.col(data.key), limit)), name=name)


def verdicts(name: str, check: Check, series: Series) -> pl.Series:
    """A QARTOD code for each row of the series."""
    limits = check.limits()
    scores = series.rows.lazy().select(score.alias(flag.name) for flag, score in check.scores(series).items())
    scored = scores.collect(engine="in-memory")
    verdict = pl.when(series.rows[series.name].is_null()).then(_code(Flag.MISSING))
    for flag in sorted(limits, reverse=True):
        outcome: Any = as_pandera(check, limits[flag], f"{name}_{flag.name.lower()}")(scored.lazy(), flag.name)
        verdict = verdict.when(~outcome.check_output.collect().to_series()).then(_code(flag))  # type: ignore[assignment]
    # pandera lets an empty score pass. Here it means that the check couldn't judge.
    judged = pl.any_horizontal(pl.all().is_not_null())
    code = verdict.when(judged).then(_code(Flag.PASS)).otherwise(_code(Flag.NOT_EVALUATED))
    return scored.select(code.alias(f"{series.name}_qc_{name}")).to_series()


def _code(flag: Flag) -> pl.Expr:
    return pl.lit(flag.value, pl.Int8)
