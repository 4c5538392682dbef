"""The time between readings, as a person would state it."""

from datetime import timedelta

import polars as pl

_SECOND = 10**9
_ROUND = [n * size for size in (_SECOND, 60 * _SECOND) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
_ROUND += [n * 3600 * _SECOND for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
_ROUND += [n * 10**power for power in range(3, 9) for n in (1, 2, 4, 5)]
_JITTER = 0.05


def steps_of(rows: pl.DataFrame) -> pl.Series:
    """The nanoseconds between each device's distinct times."""
    ordered = rows.unique(["sid", "ts"]).sort("sid", "ts")
    return ordered.select(pl.col("ts").diff().over("sid")).to_series().drop_nulls()


def usual_step(steps: pl.Series) -> tuple[timedelta, float] | None:
    """The most common step, jitter aside, and the share of steps that keep to it. None if there is no step."""
    if steps.is_empty():
        return None
    steps = steps.sort()
    n_near = steps.cast(pl.Float64).search_sorted(steps * (1 + 2 * _JITTER), "right") - steps.search_sorted(
        steps, "left"
    )
    at = n_near.arg_max() or 0
    near = steps[at : at + n_near[at]]
    step = near[len(near) // 2]
    if 2 * (near == step).sum() <= len(near) or len(near) < 3:
        step = next((other for other in _ROUND if abs(step - other) <= 0.02 * other), _coarse(step))
    return timedelta(microseconds=max(1, round(step / 1000))), len(near) / len(steps)


def _coarse(step: int) -> int:
    grain = next((size for size in (60 * _SECOND, _SECOND, 10**6) if step >= 10 * size), 1)
    return round(step / grain) * grain
