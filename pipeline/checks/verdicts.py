"""Running checks through pandera, and reading their verdicts off the result."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..model.flags import Flag
from ..model.threads import BYTES_PER_ROW, MANY_ROWS, in_threads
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
    scores: dict[int, pl.Expr] = {}
    # The place of each limit's check, its flag, its score's column, and what it accepts.
    limits: list[tuple[int, Flag, str, pl.Expr]] = []
    for at, (check, series) in enumerate(checks):
        if check and rows[series.name].null_count() < rows.height:
            own = check.scores(series)
            for flag, limit in sorted(check.limits().items()):
                # Most checks hold one score against both limits.
                scores[id(own[flag])], column = own[flag], str(id(own[flag]))
                limits.append((at, flag, column, check.accepts(pl.col(column), limit)))
    if limits:
        named = {str(key): score for key, score in scores.items()}
        scored = rows.lazy().with_columns(**named).select(*named).collect(engine="in-memory")
        outcome: Any = as_pandera([condition for *_, condition in limits])(scored.lazy())
        refused = outcome.check_output.select((~pl.first()).arg_true()).collect(engine="in-memory").to_series()
        # pandera lets an empty score pass. Here it means that the check couldn't judge. PASS is one less than that.
        has_score = scored.select(pl.all().is_not_null())
        for at, column in {(at, column) for at, _, column, _ in limits}:
            passed = np.int8(Flag.NOT_EVALUATED.value) - has_score[column].to_numpy().view(np.int8)
            np.minimum(codes[at], passed, out=codes[at])
        nth, row = np.divmod(refused.to_numpy(), rows.height)
        each = np.split(row, np.searchsorted(nth, np.arange(1, len(limits))))
        for (at, flag, _, _), flagged in zip(limits, each, strict=True):
            codes[at, flagged] = flag.value
    for own_codes, (_, series) in zip(codes, checks, strict=True):
        if rows[series.name].has_nulls():
            own_codes[rows[series.name].is_null().to_numpy()] = Flag.MISSING.value
    return [pl.Series(each) for each in codes]
