"""Which arriving rows enter the fold, and which wait for a person.

A row's `_owner` is the delivery whose amendment of that window it belongs to: its own, or for a copy of held rows,
theirs. Duplicates and rows of open windows have none. Rows that are held for an approval make an amendment apart, so
that the other devices of their file need not wait with them. Its owner is minus the delivery.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from ..model.time import ALWAYS, hour_after
from .fold import KEY, ROLE, Role, classify, numbered, stacked

OUTSIDE_FOLD = ("pending", "rejected")
_GROUP = ("_delivery", "_hour")
# The `_owner` of an amendment's rows.
OWNER = pl.when(pl.col("sids").is_null()).then("delivery").otherwise(-pl.col("delivery"))
HOLD = pl.Enum(["all", "revisions", "apart"])


def late_before(now: datetime, horizon: timedelta | None) -> int:
    """The first window that is still within the horizon."""
    return ALWAYS.start if horizon is None else hour_after(now - horizon) - 1


def admit(stored: pl.DataFrame, held: pl.DataFrame, arriving: pl.DataFrame, channels: Sequence[str]) -> pl.DataFrame:
    """The stored and arriving rows, each with its `_role`, and with `_held` on those that stay outside the fold.

    An arriving row's `_hold` is `all` if its amendment must wait, `revisions` if it must where it would replace
    a value, or `apart` if it waits for an approval. A held row has the role that it would have if it alone were
    accepted.
    """
    if held.is_empty() and arriving["_hold"].null_count() == arriving.height:
        return classify(stacked(stored, arriving), channels).with_columns(_held=False)
    arriving = arriving.with_columns(_waits=pl.col("_hold").eq_missing("all"))
    while True:
        rows = _with_copies(stored, held, arriving, channels)
        entering = classify(stacked(stored, rows.filter(~pl.col("_held"))), channels)
        replacing = entering.filter(pl.col("_replaces") & pl.col("_hold").eq_missing("revisions"))
        if replacing.is_empty():
            break
        # Holding one delivery changes what later ones would replace, so each round holds only the earliest.
        earliest = replacing.group_by("sid", "_hour").agg(pl.col("_delivery").min())
        caught = pl.struct(_GROUP).is_in(earliest.select(pl.struct(_GROUP)).to_series().implode())
        arriving = arriving.with_columns(_waits=pl.col("_waits") | caught)
    waiting = rows.filter("_held").join(entering.select(KEY).unique().with_columns(_known=True), on=KEY, how="left")
    role = (
        pl.when(pl.col("_copy"))
        .then(Role.DUPLICATE.value)
        .when(pl.col("_known").is_null() & pl.struct(*KEY, "_delivery").is_first_distinct())
        .then(Role.NEW.value)
        .otherwise(Role.REVISION.value)
    )
    waiting = waiting.sort(*KEY, "_delivery", "_line").with_columns(_role=role.cast(pl.Int8))
    return stacked(entering.with_columns(_held=False), waiting)


def is_effective() -> pl.Expr:
    """Whether an admitted row changes the fold."""
    return ~pl.col("_held") & (ROLE != Role.DUPLICATE)


def _with_copies(
    stored: pl.DataFrame, held: pl.DataFrame, arriving: pl.DataFrame, channels: Sequence[str]
) -> pl.DataFrame:
    """The arriving rows with `_held`, and with `_copy` on those that bring nothing but what is held already."""
    own = pl.when(pl.col("_hold") == "apart").then(-pl.col("_delivery")).when("_waits").then("_delivery")
    rows = stacked(
        stored.with_columns(_tier=0, _owner=pl.lit(None, pl.Int64)),
        held.with_columns(_tier=1),
        arriving.with_columns(_tier=2, _owner=own),
    )
    rows = numbered(rows.sort(*KEY, "_tier", "_delivery", "_line")).with_row_index("_at")
    # A row brings its key and each of its values. Whoever brought one of them first holds it, if they wait.
    brought = [(pl.lit(True), ["_key"]), *((pl.col(name).is_not_null(), ["_key", name]) for name in channels)]
    seen = pl.all_horizontal(~has | (pl.col("_at").first().over(by) < pl.col("_at")) for has, by in brought)
    holder = pl.max_horizontal(pl.when(has).then(pl.col("_owner").first().over(by)) for has, by in brought)
    rows = rows.with_columns(_seen=seen, _holder=holder).filter(pl.col("_tier") == 2)
    owner = pl.when("_seen").then("_holder").otherwise("_owner")
    return rows.with_columns(_owner=owner, _held=owner.is_not_null(), _copy=pl.col("_seen")).drop(
        "_at", "_key", "_tier", "_seen", "_holder"
    )
