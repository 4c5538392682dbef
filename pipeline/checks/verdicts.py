"""Running checks through pandera, and reading their verdicts off the result."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.flags import Flag
from ..model.threads import BYTES_PER_ROW, MANY_ROWS, in_threads
from ..model.truths import as_mask, places
from .base import Check
from .catalog import Configured
from .custom import Own
from .series import Series

if TYPE_CHECKING:
    import pandera.polars as pa

# A check by its name, and the series that it is to judge.
Asked = tuple[str, Configured, Series]
# A query's cost hardly grows up to so many scores, so the checks of short series share one.
_SCORES_AT_ONCE = 1_000_000


class _Limit(NamedTuple):
    """One limit of the check `at` some place in a group. It `accepts` some values of its score's `column`."""

    at: int
    flag: Flag
    score: pl.Expr
    column: str
    accepts: pl.Expr


def as_pandera(conditions: Sequence[pl.Expr]) -> "pa.Check":
    """Limits as one pandera check over their scores. Its outcomes come limit after limit."""
    # pandera takes half a second to import, and only refining needs it.
    import pandera.polars as pa

    def accepts(data: Any) -> pl.LazyFrame:
        outcomes = data.lazyframe.collect(engine="in-memory").select(c.alias(str(n)) for n, c in enumerate(conditions))
        return pl.concat(outcomes.get_columns(), rechunk=True).to_frame().lazy()  # type: ignore[no-any-return]

    return pa.Check(accepts, name="limits")


def verdicts(name: str, configured: Configured, series: Series) -> pl.Series:
    """A QARTOD code for each row of the series."""
    return all_verdicts([(name, configured, series)])[0]


def all_verdicts(asked: Sequence[Asked]) -> list[pl.Series]:
    """The same for many checks, in their order."""
    n_rows = max((series.rows.height for _, _, series in asked), default=0)
    # A user's own code is never run in threads.
    worthwhile = n_rows >= MANY_ROWS and not any(isinstance(check.usual, Own) for _, check, _ in asked)
    each = in_threads(_together, list(_groups(asked)), worthwhile=worthwhile, bytes_each=BYTES_PER_ROW * n_rows)
    return list(chain(*each))


def _groups(asked: Sequence[Asked]) -> Iterator[list[Asked]]:
    for _, members in groupby(asked, lambda each: id(each[2].rows)):
        alike = list(members)
        size = max(1, _SCORES_AT_ONCE // max(1, alike[0][2].rows.height))
        yield from (alike[at : at + size] for at in range(0, len(alike), size))


def _together(group: Sequence[Asked]) -> list[pl.Series]:
    usual = _judged([(configured.usual, series) for _, configured, series in group])
    for found, (_, configured, series) in zip(usual, group, strict=True):
        for extent, check in configured.overrides:
            part, at = series.part(extent.sid) if extent.sid else (series, pl.int_range(len(found), eager=True))
            if (covered := part.rows.select(extent.covers).to_series()).any():
                found.scatter(at.filter(covered), _judged([(check, part)])[0].filter(covered))
    return [found.alias(f"{series.name}_qc_{name}") for found, (name, _, series) in zip(usual, group, strict=True)]


def _judged(checks: Sequence[tuple[Check | None, Series]]) -> list[pl.Series]:
    """The codes of checks whose series have the same rows."""
    rows = checks[0][1].rows
    codes = np.full((len(checks), rows.height), Flag.NOT_EVALUATED.value, np.int8)
    if limits := [limit for at, (check, series) in enumerate(checks) if check for limit in _limits(at, check, series)]:
        scores = {limit.column: limit.score for limit in limits}
        scored = rows.lazy().with_columns(**scores).select(*scores).collect(engine="in-memory")
        # pandera lets an empty score pass. Here it means NOT_EVALUATED, and a score makes that one less: PASS.
        has_score = scored.select(pl.all().is_not_null())
        for at, column in {(limit.at, limit.column) for limit in limits}:
            passed = np.int8(Flag.NOT_EVALUATED.value) - as_mask(has_score[column]).view(np.int8)
            np.minimum(codes[at], passed, out=codes[at])
        for limit, beyond in zip(limits, _rows_beyond(limits, scored), strict=True):
            codes[limit.at, beyond] = limit.flag.value
    for own, (_, series) in zip(codes, checks, strict=True):
        if rows[series.name].has_nulls():
            own[places(rows[series.name].is_null())] = Flag.MISSING.value
    return [pl.Series(own) for own in codes]


def _limits(at: int, check: Check, series: Series) -> Iterator[_Limit]:
    """The worst comes last. A series without values has none."""
    if series.rows[series.name].null_count() < series.rows.height:
        scores = check.scores(series)
        for flag, limit in sorted(check.limits().items()):
            # Most checks hold one score against both limits.
            column = str(id(scores[flag]))
            yield _Limit(at, flag, scores[flag], column, check.accepts(pl.col(column), limit))


def _rows_beyond(limits: Sequence[_Limit], scored: pl.DataFrame) -> list[NDArray[np.uint32]]:
    """For each limit, the rows that pandera refuses."""
    outcome: Any = as_pandera([limit.accepts for limit in limits])(scored.lazy())
    refused = outcome.check_output.select((~pl.first()).arg_true()).collect(engine="in-memory").to_series()
    nth, row = np.divmod(refused.to_numpy(), scored.height)
    return np.split(row, np.searchsorted(nth, np.arange(1, len(limits))))
