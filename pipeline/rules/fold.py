"""The fold: how the rows of many deliveries become one reading per device and time.

Rows count in the order of their delivery and line. Cell by cell, an empty cell never replaces a value, and a value
replaces another only if that cell has never had it before.
"""

from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from ..model.units import unit_column

KEY = ("sid", "ts")
RANK = (*KEY, "_delivery", "_line")
_FEW = 2000


class Role(IntEnum):
    NEW = 0
    REVISION = 1
    DUPLICATE = 2


ROLE = pl.col("_role")
COUNTS = (
    (ROLE == Role.NEW).sum().alias("n_new"),
    (ROLE == Role.REVISION).sum().alias("n_revised"),
    (ROLE == Role.DUPLICATE).sum().alias("n_duplicate"),
)
_REPEATS = ((pl.col("ts") == pl.col("ts").shift()) & (pl.col("sid") == pl.col("sid").shift())).fill_null(False)


def in_order(rows: pl.DataFrame, by: Sequence[str] = RANK) -> pl.DataFrame:
    """The rows sorted. Most come sorted already, and seeing that costs a tenth of a sort."""
    if rows.height < _FEW:
        return rows.sort(by, maintain_order=True)
    outer, inner = pl.col(by[0]), pl.col(by[1])
    goes_on = rows.select(outer.eq_missing(outer.shift())).to_series()
    firsts = rows[by[0]].filter(~goes_on)
    rises = rows.select((pl.lit(~goes_on) | (inner > inner.shift())).all()).item()
    return rows if rises and firsts.is_sorted() else rows.sort(by, maintain_order=True)


def stacked(*frames: pl.DataFrame) -> pl.DataFrame:
    """Rows that were stored under different settings, with every column that any of them has."""
    return pl.concat(frames, how="diagonal_relaxed")


def classify(rows: pl.DataFrame, channels: Sequence[str]) -> pl.DataFrame:
    """The rows in order, each with its `_role`, and `_replaces` where it puts a value in the place of another."""
    rows = in_order(rows)
    repeats = rows.select(_REPEATS).to_series()
    roles = rows.with_columns(_role=pl.lit(Role.NEW.value, pl.Int8), _replaces=False)
    if not repeats.any():
        return roles
    at = (repeats | repeats.shift(-1, fill_value=False)).arg_true()
    changes = pl.any_horizontal(False, *(_is_fresh(channel) for channel in channels))
    replaces = pl.any_horizontal(False, *(_is_fresh(channel) & _had_value(channel) for channel in channels))
    role = pl.when(~_REPEATS).then(Role.NEW.value).when(changes).then(Role.REVISION.value)
    judged = numbered(rows[at]).select(_role=role.otherwise(Role.DUPLICATE.value).cast(pl.Int8), _replaces=replaces)
    return roles.with_columns(roles[column.name].clone().scatter(at, column) for column in judged)


def fold(rows: pl.DataFrame, channels: Sequence[str]) -> pl.DataFrame:
    """One row per device and time, in that order, with the value that stands in each cell and its stated unit."""
    units = {unit_column(channel): channel for channel in channels if unit_column(channel) in rows.columns}
    rows = in_order(rows).select(*KEY, *channels, *units)
    repeats = rows.select(_REPEATS).to_series()
    if not repeats.any():
        return rows
    contested = repeats | repeats.shift(-1, fill_value=False)
    winners = (
        numbered(rows.filter(contested))
        .with_columns(pl.when(_is_fresh(channel)).then(channel).alias(channel) for channel in channels)
        .group_by("_key", maintain_order=True)
        .agg(
            pl.col(KEY).first(),
            *(pl.col(channel).drop_nulls().last() for channel in channels),
            *(pl.col(unit).filter(pl.col(channel).is_not_null()).last() for unit, channel in units.items()),
        )
        .drop("_key")
    )
    return pl.concat([rows.filter(~contested), winners]).sort(KEY)


def contested(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, in order, that share their device and time with another."""
    rows = in_order(rows)
    repeats = rows.select(_REPEATS).to_series()
    return rows.filter(repeats | repeats.shift(-1, fill_value=False))


def standing(rows: pl.DataFrame, channel: str) -> pl.DataFrame:
    """The rows in order, with `_stands` on the one that gives each reading its value of this channel."""
    last = pl.when(_is_fresh(channel)).then(pl.int_range(pl.len()))
    rows = numbered(in_order(rows)).with_columns(_at=last)
    stands = (pl.col("_at") == pl.col("_at").max().over("_key")).fill_null(False)
    return rows.with_columns(_stands=stands).drop("_at", "_key")


def numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorted rows with `_key`, which is equal where device and time are."""
    return rows.with_columns(_key=(~_REPEATS).cum_sum())


def _is_fresh(channel: str) -> pl.Expr:
    return pl.col(channel).is_not_null() & pl.struct("_key", channel).is_first_distinct()


def _had_value(channel: str) -> pl.Expr:
    last_filled = pl.when(pl.col(channel).is_not_null()).then("_key").forward_fill()
    return (last_filled.shift() == pl.col("_key")).fill_null(False)
