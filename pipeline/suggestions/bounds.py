"""The values that a quantity keeps to, and what a counter may do."""

import math
from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from ..checks.spans import Floats, Mask
from ..model.commands import command
from ..model.runs import covered
from .limits import end_of_tail, rounded
from .study import Options, Proposal, Study

_ALL_SEASONS = timedelta(days=300)
_LASTING, _NEAR = timedelta(days=2), 12


def of_values(study: Study) -> Iterator[Proposal]:
    """Wide bounds, since the readings that matter most are often records."""
    # What lies close to a fault is often a part of it.
    faults = np.flatnonzero(~study.sound & ~np.isnan(study.values))
    is_near = covered((faults - _NEAR).clip(0), (faults + _NEAR + 1).clip(0, len(study.values)), len(study.values))
    apart = study.sound & (study.accepted | ~is_near)
    values = study.values[apart if 2 * apart.sum() > study.sound.sum() else study.sound]
    low, middle, high = (float(each) for each in np.quantile(values, [0.1, 0.5, 0.9]))
    ticks = study.series.rows["_tick"].to_numpy()
    has_all_seasons = study.duration(np.ptp(ticks)) >= _ALL_SEASONS
    seen, room = [], []
    for sign in (-1, 1):
        away = sign * (values - middle)
        furthest = end_of_tail(np.maximum(away[away > 0], high - low), 0.8) if away.max() > 0 else 0.0
        seen.append(middle + sign * away[away <= furthest].max(initial=0))
        room.append(max(furthest, high - low) * (2 if has_all_seasons else 3))
        if _lasts(study, study.sound & (sign * (study.values - middle) > room[-1])):
            room[-1] = math.inf
    # A total that is often negative is a net amount.
    is_amount = study.kind == "total" and np.mean(values < 0) < 0.01
    has_floor = is_amount or (seen[0] >= 0 and any(low <= 0 <= high for low, high in study.rests))

    def options(factor: float) -> Options:
        below, above = (rounded(middle + sign * by * factor, by) for sign, by in zip((-1, 1), room, strict=True))
        suspect = [0 if has_floor else below, above]
        return {"suspect": suspect} | ({"fail": [0, math.inf]} if is_amount else {})

    why = f"for impossible values, as sound ones run from {max(seen[0], 0) if is_amount else seen[0]:g} to {seen[1]:g}"
    if min(room) < math.inf:
        yield Proposal("range", why if has_all_seasons else f"{why} so far", options)


def _lasts(study: Study, is_far: Mask) -> bool:
    """Whether a device lived at such a level for long, which is noted. Only a person can tell if that is real."""
    starts = study.starts(is_far)
    rows, first = study.series.rows, np.flatnonzero(starts)
    sizes = np.bincount(starts.cumsum()[is_far] - 1)
    if not len(first) or int(sizes.max()) * study.cadence < max(_LASTING, 24 * study.cadence):
        return False
    stretch = rows.slice(int(first[sizes.argmax()]), int(sizes.max()))
    sid, start, last, level = (
        stretch["sid"][0],
        stretch["ts"][0],
        stretch["ts"][-1],
        np.median(stretch[study.series.name].to_numpy()),
    )
    # Halfway to the next reading, whose stamp may wobble.
    end = last + study.cadence / 2
    study.notes.append(
        f"{sid} read about {level:.4g} for {(last - start) / timedelta(days=1):.0f} days, far from all else. "
        "`range` leaves that side open, as it may be real. If it isn't, reject it and suggest again:\n"
        + command("review", study.dataset, sid, study.series.name, from_=start, to=end, reject=True, signed=True)
    )
    return True


def of_direction(study: Study) -> Iterator[Proposal]:
    low = -180 if np.mean((study.values < 0) & (study.values >= -180)) > 0.01 else 0
    yield Proposal("range", "for codes outside the circle", lambda factor: {"fail": [low, 360]})


def of_counter(study: Study) -> Iterator[Proposal]:
    """Its level means nothing, and neither does holding still. Its rises do."""
    channel, sound = study.series.channels[study.series.name], study.sound_steps
    steps, seconds = study.steps[sound], study.series.rows["_seconds"].to_numpy()[sound]
    # A lone false reading falls once and rises once, and a reset only falls.
    is_undone = (np.roll(steps, 1) < 0) | (np.roll(steps, -1) < 0)
    rates: Floats = (steps / seconds)[(steps > 0) & ~is_undone]
    n_resets = ((steps < 0) & (np.roll(steps, -1) < -steps / 2) & (np.roll(steps, 1) < -steps / 2)).sum()
    if not (channel.restarts or channel.wraps_at or n_resets > 1):
        yield Proposal(
            "monotonic", "for falls, as it is seldom reset, if ever", lambda factor: {"suspect": 0, "fail": None}
        )
    if len(rates) >= 10:
        fastest = end_of_tail(np.maximum(rates, 4 * np.median(rates)), 0.9)
        most = rates[rates <= fastest].max() * study.cadence.total_seconds()
        yield Proposal(
            "rate_of_change",
            f"for false jumps, as it rises by up to {most:.3g} a reading",
            lambda factor: {"rises_only": True, "suspect": rounded(4 * fastest * factor)},
        )
