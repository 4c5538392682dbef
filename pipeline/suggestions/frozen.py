"""How long a living signal holds still, and at which values it may rest."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from ..model.time import TICK
from .limits import end_of_tail, graded, round_span, rounded, spelled
from .study import Options, Proposal, Study

_LEAST_HOLDS, _LEAST_CADENCES = 30, 12
# A run recomputes as far as a check reaches, so no span is proposed above this, but for slow devices.
_LONGEST = timedelta(days=2)
_DURATION, _VALUE = pl.col("duration"), pl.col("value")


def proposals(study: Study) -> Iterator[Proposal]:
    tolerance = rounded(study.smallest_step(0.001) / 2)
    holds = _holds(study, tolerance)
    study.rests = _rests(study, holds)
    is_rest = pl.any_horizontal(False, *(_VALUE.is_between(*band) for band in study.rests))
    moving, resting = holds.filter(~is_rest), holds.filter(is_rest)
    longest = max(_LONGEST, 3 * _LEAST_CADENCES * study.cadence)
    if moving.height < _LEAST_HOLDS or (span := _limit(study, moving)) > longest:
        study.notes.append("It changes too seldom to tell a frozen sensor from a calm.")
        return

    def options(factor: float) -> Options:
        def spans(slowness: float) -> Options:
            suspect = round_span(min(span * factor * slowness, 2 * longest))
            return {"suspect": spelled(suspect), "fail": spelled(2 * suspect) if 2 * suspect <= longest else None}

        found = {"tolerance": tolerance} | graded(1, _slowness(moving), spans)
        rests = [0 if low == high == 0 else [low, high] for low, high in study.rests]
        return {key: value for key, value in (found | {"rests_at": rests}).items() if value}

    usual = study.duration(np.quantile(moving["duration"].to_numpy(), 0.99, method="lower"))
    why = f"for a frozen sensor, as 99% of values change within {spelled(usual)}"
    places = " and ".join(f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in study.rests)
    yield Proposal("stuck", f"{why}; it may rest at {places}" if places else why, options)

    if resting.height >= _LEAST_HOLDS and study.kind == "scalar":
        rest = study.duration(end_of_tail(resting["duration"].to_numpy(), 0.9))
        if (limit := max(2 * rest, 2 * span, timedelta(days=1))) <= longest:
            yield Proposal(
                "stuck_at_rest",
                f"for a sensor that is frozen at rest, as rests end within {spelled(rest)}",
                lambda factor: {"check": "stuck", "tolerance": tolerance, "suspect": spelled(limit * factor)},
            )


def _holds(study: Study, tolerance: float) -> pl.DataFrame:
    """A row each time a value is taken, so that a sensor frozen for a month counts once.

    `is_gentle` says that an ordinary step leads both into it and out of it.
    """
    # What another check failed stays in: without its end, a freeze would pass for a long calm.
    sound, sizes, rows = ~np.isnan(study.values) & ~study.rejected, np.abs(study.steps), study.series.rows
    goes_on = sound & np.roll(sound, 1) & (sizes < tolerance)
    first, last = np.flatnonzero(sound & ~goes_on), np.flatnonzero(sound & ~np.roll(goes_on, -1))
    is_ordinary = sizes <= np.quantile(sizes[study.sound_steps & ~goes_on], 0.95)
    ticks = rows["_tick"].to_numpy()
    return pl.DataFrame(
        {
            "sid": rows["sid"].gather(first),
            "value": study.values[first],
            "n": last + 1 - first,
            "duration": (ticks[last] - ticks[first] + rows["_cadence"].to_numpy()[first]).astype(np.float64),
            "is_gentle": is_ordinary[first] & np.roll(is_ordinary, -1)[last],
        }
    )


def _limit(study: Study, holds: pl.DataFrame) -> timedelta:
    """Well beyond the holds of a living signal.

    A short history has its faults in any high quantile, and a long one has them in the tail's every length. So it is
    the lower of both bounds.
    """
    durations = holds["duration"].to_numpy()
    limit = min(
        3 * float(np.quantile(durations, 0.999)), 2 * end_of_tail(np.maximum(durations, 4 * durations.min()), 0.95)
    )
    return max(study.duration(limit), _LEAST_CADENCES * study.cadence)


def _rests(study: Study, holds: pl.DataFrame) -> list[tuple[float, float]]:
    """The ends of its range that it comes to and leaves gently, again and again: a calm, a night, fog or ice."""
    is_edge = (_VALUE <= _VALUE.quantile(0.02).over("sid")) | (_VALUE >= _VALUE.quantile(0.98).over("sid"))
    edges, inner = holds.filter(is_edge, "is_gentle", pl.col("n") > 1), holds.filter(~is_edge)
    found = [(0.0, 0.0)] if study.kind == "total" or (edges["value"] == 0).sum() > 1 else []
    if inner.height < _LEAST_HOLDS or study.kind == "counter":
        return found
    long = edges.filter(_DURATION >= study.series.ticks(_limit(study, inner) // TICK) / 2)
    band = (_VALUE.diff() > 3 * study.resolution).fill_null(True).cum_sum()
    bands = long.sort("value").group_by(band=band).agg(low=_VALUE.min(), high=_VALUE.max(), n=pl.len())
    wide = bands.filter(pl.col("n") >= 3).select("low", "high").rows()
    return sorted(wide if any(low <= 0 <= high for low, high in wide) else found + wide)


def _slowness(holds: pl.DataFrame) -> dict[str, float]:
    """The devices that hold their values longer than the others, as a coarse or slow one does, and by how much."""
    each = holds.group_by("sid").agg(_DURATION.quantile(0.95), n=pl.len()).filter(pl.col("n") >= 10 * _LEAST_HOLDS)
    slow = each.select("sid", _DURATION / _DURATION.median()).filter(_DURATION > 2)
    return dict(slow.sort("sid").rows())
