"""Who is expected when, and who was absent. Everything here is *spans*: rows of `sid`, `hour` and `hour_end`."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from ..model.runs import by_runs
from ..model.time import ALWAYS, HOUR, HOUR_US, hour_after, hour_of
from ..settings import DatasetSettings
from .states import State, attach, cadence_of

SPANS = pl.Schema({"sid": pl.String, "hour": pl.Int64, "hour_end": pl.Int64})


def expected(first_values: pl.DataFrame, states: Sequence[State], hours: range) -> pl.DataFrame:
    """A device is expected from the hour of its first state or value, but for hours wholly retired or suspended."""
    stated = [(s.sid, hour_of(s.valid_from), ALWAYS.stop) for s in states if s.status == "active"]
    valued = first_values.drop_nulls("hour").select("sid", "hour", hour_end=pl.lit(ALWAYS.stop, pl.Int64))
    away: list[tuple[str, int, int]] = []
    for before, state in zip([None, *states], states, strict=False):
        if state.status != "active":
            goes_on = before is not None and before.sid == state.sid and before.status != "active"
            away.append(
                (state.sid, away.pop()[1] if goes_on else hour_after(state.valid_from), hour_of(state.valid_to))
            )
    return clip(subtract(pl.concat([valued, _spans(stated)]), _spans(away)), hours)


def covered(readings: pl.DataFrame, states: Sequence[State], settings: DatasetSettings) -> pl.DataFrame:
    """The spans in which a device counts as present, each with its `newest` value.

    A value counts for its window, and at a slow cadence for those soon after it.
    """
    position = settings.device_position("newest")
    valued = attach(readings.drop_nulls("newest"), states, position)
    cadence = cadence_of(states, settings.cadence)
    until = pl.when(cadence > HOUR_US).then((position + cadence * 3 // 2) // HOUR_US).otherwise(0)
    spans = valued.select("sid", "hour", "newest", hour_end=pl.max_horizontal(until, pl.col("hour") + 1))
    return merged(spans, newest=pl.max("newest"))


def merged(spans: pl.DataFrame, **statistics: pl.Expr) -> pl.DataFrame:
    """Those of a device that touch or overlap as one, with these statistics of its parts."""
    reached = pl.col("hour_end").cum_max().shift().over("sid")
    spans = spans.sort("sid", "hour").with_columns(_span=(pl.col("hour") > reached).fill_null(True).cum_sum())
    return by_runs(spans, ["_span", "sid"], hour=pl.min("hour"), hour_end=pl.max("hour_end"), **statistics).drop(
        "_span"
    )


def hours_of_cover(cadence: timedelta) -> int:
    """How many windows back a value may lie and still count."""
    return -(-cadence * 3 // 2 // HOUR) + 1 if cadence > HOUR else 0


def subtract(spans: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return _combine(spans, others, pl.col("other") == 0)


def intersect(spans: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return _combine(spans, others, pl.col("other") > 0)


def clip(spans: pl.DataFrame, hours: range) -> pl.DataFrame:
    clipped = spans.with_columns(pl.col("hour", "hour_end").clip(hours.start, max(hours.start, hours.stop)))
    return clipped.filter(pl.col("hour") < pl.col("hour_end"))


def count_by_hour(spans: pl.DataFrame, hours: range) -> pl.Series:
    """How many spans hold each of the hours."""
    each = pl.int_range(hours.start, hours.stop, eager=True)
    begun, ended = (spans[edge].sort().search_sorted(each, side="right") for edge in ("hour", "hour_end"))
    return begun.cast(pl.Int64) - ended.cast(pl.Int64)


def _spans(rows: list[tuple[str, int, int]]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=SPANS, orient="row").filter(pl.col("hour") < pl.col("hour_end"))


def _combine(spans: pl.DataFrame, others: pl.DataFrame, keep: pl.Expr) -> pl.DataFrame:
    """Sweeps over the edges of both, and gives the longest spans within the first where `keep` holds."""
    edges = pl.concat(
        frame.select("sid", at=edge, own=pl.lit(step * own), other=pl.lit(step * (1 - own)))
        for frame, own in ((spans, 1), (others, 0))
        for edge, step in (("hour", 1), ("hour_end", -1))
    )
    levels = edges.group_by("sid", "at").sum().sort("sid", "at").with_columns(pl.col("own", "other").cum_sum())
    inside = (pl.col("own") > 0) & keep
    turns = levels.filter(inside != inside.shift(fill_value=False))
    return turns.select("sid", hour="at", hour_end=pl.col("at").shift(-1)).gather_every(2)
