"""Reading a value off dated curves, with their shifts. The rows have `sid` and a corrected `ts`."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import polars as pl

from ..model.arithmetic import divided
from ..model.time import micros
from ..settings.rating import Curve, Rating, Shift

# A stage and a shift that add up to the table's end may miss it by a rounding.
_ROUNDING = 1e-12
_TIME = pl.col("ts").dt.epoch("us")
_Points = Sequence[tuple[float, float]]


def curve_numbers(rating: Rating) -> pl.Expr:
    """The place in `curves` of the one that holds: the last to begin, and a device's own before one for all."""
    ranked = sorted(
        enumerate(rating.curves), key=lambda each: (micros(each[1].start) if each[1].start else -math.inf, each[1].sid)
    )
    return pl.coalesce(pl.when(curve.covers).then(pl.lit(number, pl.Int32)) for number, curve in reversed(ranked))


def rated(rows: pl.DataFrame, rating: Rating) -> pl.Series:
    """The result for each row. It is empty where no curve holds, and beyond the curve's points."""
    found = pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
    given = rows.select("ts", _given=rating.of, _curve=curve_numbers(rating)).with_row_index("_row").drop_nulls()
    for (number,), part in given.partition_by("_curve", as_dict=True).items():
        curve = rating.curves[number]
        found.scatter(part["_row"], _read_off(curve, part["_given"] + shifts(part, "_given", curve)))
    return found


def shifts(rows: pl.DataFrame, name: str, curve: Curve) -> pl.Series:
    """What the curve's shifts add to a column that has no empty value."""
    found = pl.repeat(0.0, rows.height, dtype=pl.Float64, eager=True)
    begun = rows.select("ts", _given=name, _begun=shifts_begun(rows, curve)).with_row_index("_row")
    for (n,), part in begun.partition_by("_begun", as_dict=True).items():
        before, after = shifts_around(curve, n)
        one = _on_lines(before.points if before else [(0, 0)], part["_given"])
        if after and (start := before.start if before else curve.start):
            share = divided((_TIME - micros(start)).cast(pl.Float64), micros(after.start) - micros(start))
            one += (_on_lines(after.points, part["_given"]) - one) * part.select(share).to_series()
        found.scatter(part["_row"], one)
    return found


def shifts_begun(rows: pl.DataFrame, curve: Curve) -> pl.Series:
    """How many of the curve's shifts have begun at each row."""
    starts = pl.Series([micros(shift.start) for shift in curve.shifts], dtype=pl.Int64)
    return starts.search_sorted(rows.select(_TIME).to_series(), side="right")


def shifts_around(curve: Curve, n_begun: int) -> tuple[Shift | None, Shift | None]:
    """The shift in force, and the one that it is prorated toward."""
    before, after = [None, *curve.shifts, None][n_begun : n_begun + 2]
    return before, after if after and after.prorate else None


def _read_off(curve: Curve, given: pl.Series) -> pl.Series:
    low, high = curve.points[0][0], curve.points[-1][0]
    slack, inside = _ROUNDING * max(abs(low), abs(high)), given.clip(low, high)
    value = _on_lines(curve.points, inside)
    if curve.scale == "log":
        # From a first point that gives 0, which has no logarithm, the line stays a straight one.
        points = [(x - curve.offset, y) for x, y in curve.points if y]
        above = inside - curve.offset
        x, y, power = _segments(points, above, lambda a, b: math.log(b[1] / a[1]) / math.log(b[0] / a[0]))
        ratio = pl.select(divided(pl.lit(above), pl.lit(x))).to_series()
        value = (y * (power * ratio.log()).exp()).zip_with(above >= points[0][0], value)
    return value.set(~given.is_between(low - slack, high + slack), None)


def _on_lines(points: _Points, given: pl.Series) -> pl.Series:
    """Linear between the points, and constant beyond them."""
    inside = given.clip(points[0][0], points[-1][0])
    x, y, slope = _segments(points, inside, lambda a, b: (b[1] - a[1]) / (b[0] - a[0]))
    return y + slope * (inside - x)


def _segments(
    points: _Points, given: pl.Series, slope: Callable[[tuple[float, float], tuple[float, float]], float]
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """For each value, the point at or below it and the slope from there, so that a point gives exactly its result."""
    xs, ys = (pl.Series(column, dtype=pl.Float64) for column in zip(*points, strict=True))
    at = xs.search_sorted(given, side="right").clip(1) - 1
    return xs.gather(at), ys.gather(at), pl.Series([*(slope(a, b) for a, b in pairwise(points)), 0.0]).gather(at)
