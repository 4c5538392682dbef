"""Running a check through pandera, and reading its verdicts off the result."""

from typing import TYPE_CHECKING, Any

import polars as pl

from ..model.flags import Flag
from .base import Check
from .catalog import Configured
from .series import Series

if TYPE_CHECKING:
    import pandera.polars as pa


def as_pandera(check: Check, limit: Any, name: str) -> "pa.Check":
    """One limit of a check as a pandera check over its score."""
    # pandera takes half a second to import, and only refining needs it.
    import pandera.polars as pa

    return pa.Check(lambda data: data.lazyframe.select(check.accepts(pl.col(data.key), limit)), name=name)


def verdicts(name: str, configured: Configured, series: Series) -> pl.Series:
    """A QARTOD code for each row of the series."""
    found = _judged(name, configured.usual, series)
    for extent, check in configured.overrides:
        part, at = series.part(extent.sid) if extent.sid else (series, pl.int_range(len(found), eager=True))
        if (covered := part.rows.select(extent.covers).to_series()).any():
            found.scatter(at.filter(covered), _judged(name, check, part).filter(covered))
    return found.alias(f"{series.name}_qc_{name}")


def _judged(name: str, check: Check | None, series: Series) -> pl.Series:
    is_missing = series.rows[series.name].is_null()
    verdict: Any = pl.when(is_missing).then(_code(Flag.MISSING))
    if check and not is_missing.all():
        limits, scores = check.limits(), check.scores(series)
        # Most checks hold one score against both limits.
        columns = {id(score): score.alias(str(id(score))) for score in scores.values()}
        scored = series.rows.lazy().select(columns.values()).collect(engine="in-memory")
        for flag in sorted(limits, reverse=True):
            judge = as_pandera(check, limits[flag], f"{name}_{flag.name.lower()}")
            outcome: Any = judge(scored.lazy(), str(id(scores[flag])))
            verdict = verdict.when(~outcome.check_output.collect(engine="in-memory").to_series()).then(_code(flag))
        # pandera lets an empty score pass. Here it means that the check couldn't judge.
        verdict = verdict.when(scored.select(pl.any_horizontal(pl.all().is_not_null())).to_series()).then(
            _code(Flag.PASS)
        )
    return pl.select(verdict.otherwise(_code(Flag.NOT_EVALUATED))).to_series()


def _code(flag: Flag) -> pl.Expr:
    return pl.lit(flag.value, pl.Int8)
