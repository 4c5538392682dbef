"""Runs: adjacent rows with equal keys. Finding them is far cheaper than grouping, since nothing is hashed."""

from collections.abc import Sequence

import polars as pl


def begins(*keys: str | pl.Expr) -> pl.Expr:
    """Whether a row differs from the one before in any of these keys."""
    columns = [pl.col(key) if isinstance(key, str) else key for key in keys]
    return pl.any_horizontal(column.ne_missing(column.shift()) for column in columns)


def by_runs(rows: pl.DataFrame, keys: Sequence[str], **statistics: pl.Expr) -> pl.DataFrame:
    """The keys and these statistics of each run."""
    firsts = rows.select(begins(*keys)).to_series().rechunk()
    numbered = rows.with_columns(_run=firsts.cum_sum()).set_sorted("_run")
    found = numbered.group_by("_run", maintain_order=True).agg(**statistics).drop("_run")
    return rows.select(keys)[firsts.arg_true()].hstack(found)
