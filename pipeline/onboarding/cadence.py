"""The time between readings, as a person would state it, and how near their stamps keep to its grid."""

from datetime import timedelta

import polars as pl

_SECOND, _HOUR = 10**9, 3600 * 10**9
_ROUND = [n * size for size in (_SECOND, 60 * _SECOND) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
_ROUND += [n * _HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
_ROUND += [n * 10**power for power in range(3, 9) for n in (1, 2, 4, 5)]
_JITTER = 0.05
# So many like steps in a row are a cadence, and no chance run of missing readings.
_SHORTEST_RUN = 4
_SUBSTANTIAL, _NEARLY_ALL = 0.2, 0.9


def steps_of(rows: pl.DataFrame, most: int | None = None) -> pl.DataFrame:
    """Each `step` between a device's distinct times, the `ts` that ends it, and whether it `holds` for a run.

    Times are in nanoseconds. Of more than `most`, a sample is kept, in which each has the `weight` of several.
    """
    step = pl.col("step")
    steps = rows.unique(["sid", "ts"]).sort("sid", "ts").select("ts", step=pl.col("ts").diff().over("sid"))
    is_new = ((step - step.shift()).abs() > 2 * _JITTER * step).fill_null(True)
    steps = steps.with_columns(holds=pl.len().over(is_new.cum_sum()) >= _SHORTEST_RUN).drop_nulls()
    # Every nth step would all be alike where stamps are early and late in turn.
    kept = steps.sample(most, seed=0) if most and steps.height > most else steps
    return kept.with_columns(weight=steps.height / max(kept.height, 1))


def cadence_of(steps: pl.DataFrame) -> tuple[timedelta, float] | None:
    """The coarsest cadence that holds for a substantial share of the time, and the share of steps that keep to it.

    A mean weighs each slot of the cadence equally, so it comes out right where a finer cadence takes over.
    """
    if steps.is_empty():
        return None
    near = _commonest(steps)
    time = pl.col("step") * pl.col("weight")
    rest = steps.filter("holds", pl.col("step") > 1.5 * near["step"][-1])
    whole = pl.concat([near, steps.filter("holds", ~_is_like(near))]).select(time.sum()).item()
    while rest.height:
        other = _commonest(rest)
        if other.select(time.sum()).item() >= _SUBSTANTIAL * whole and other["step"][0] > near["step"][0]:
            near = other
        rest = rest.filter(~_is_like(other))
    step, share = near["step"][near.height // 2], near.height / steps.height
    is_exact = near.height >= 3 and (near["step"] == step).sum() >= _NEARLY_ALL * near.height
    if not (is_exact and share > 0.8) and (grid := _grid_near(step, steps)):
        step, share = grid, _about(steps, grid).height / steps.height
    elif not is_exact:
        step = next((other for other in _ROUND if abs(step - other) <= 0.02 * other), _coarse(step))
    return timedelta(microseconds=max(1, round(step / 1000))), share


def snap_for(steps: pl.DataFrame, cadence: timedelta, stamp: str | None) -> timedelta | None:
    """For stamps that wobble around the cadence's grid, or lie just beside it in the wrong slot."""
    size = cadence // timedelta(microseconds=1) * 1000
    grid, steps = min(size, _HOUR), _about(steps, size)
    # How far each stamp, and the one before it, lies on the wrong side.
    wrong, before = (
        _offsets(times, grid) * (1 if stamp == "end" else -1) for times in (steps["ts"], steps["ts"] - steps["step"])
    )
    if steps.is_empty() or _usual_reach(wrong) > grid / 4:
        return None
    wobbles = ((wrong > 0) != (before > 0)).sum() >= max(2, (1 - _NEARLY_ALL) * steps.height)
    wrong = pl.concat([wrong, before])
    wrong = wrong.filter(wrong.is_between(1, min(grid / 4, grid if wobbles else max(_JITTER * grid, 2 * _SECOND))))
    if wrong.is_empty():
        return None
    # Later files may wobble more than these.
    allowed = sorted(each for each in _ROUND if each < grid / 2)
    snap = next((each for each in allowed if each >= 5 * wrong.sort()[-1]), allowed[-1] if allowed else 0)
    return timedelta(microseconds=snap // 1000) or None


def _commonest(steps: pl.DataFrame) -> pl.DataFrame:
    """The most steps that differ only by jitter, from the shortest."""
    steps = steps.sort("step")
    sizes = steps["step"]
    stops = sizes.cast(pl.Float64).search_sorted(sizes * (1 + 2 * _JITTER), "right")
    n_near = stops - sizes.search_sorted(sizes, "left")
    at = n_near.arg_max() or 0
    return steps.slice(at, n_near[at])


def _is_like(steps: pl.DataFrame) -> pl.Expr:
    return pl.col("step").is_between(steps["step"][0], steps["step"][-1])


def _about(steps: pl.DataFrame, size: int) -> pl.DataFrame:
    return steps.filter(pl.col("step").is_between(size / 2, size * 3 / 2, closed="none"))


def _grid_near(step: int, steps: pl.DataFrame) -> int | None:
    """The round cadence whose grid the stamps keep to, though their steps wobble too much to show it."""
    sizes = [size for size in _ROUND if size <= _HOUR and abs(step - size) <= 0.3 * size]
    reaches = {size: _usual_reach(_offsets(_about(steps, step)["ts"], size)) / size for size in sizes}
    best = min(sizes, key=lambda size: (reaches[size], abs(step - size)), default=None)
    return best if best and reaches[best] <= 0.2 else None


def _offsets(times: pl.Series, grid: int) -> pl.Series:
    return (times + grid // 2) % grid - grid // 2


def _usual_reach(offsets: pl.Series) -> float:
    return float(offsets.abs().sort()[int(_NEARLY_ALL * len(offsets))])


def _coarse(step: int) -> int:
    grain = next((size for size in (60 * _SECOND, _SECOND, 10**6) if step >= 10 * size), 1)
    return round(step / grain) * grain
