"""How one device's readings are spaced: their unbroken runs, their rate, and how its two clocks differ."""

import numpy as np
from numpy.typing import NDArray

from .groups import Floats, Mask

Ticks = NDArray[np.int64]
# What a quartz oscillator may be off by. Within it, a device is taken at its word, so that all hours share one axis.
_TOLERANCE = 1e-4


def on_beat(steps: Ticks | Floats, joined: Mask) -> Mask:
    """Which of the joined steps are nearer to the usual one than to none or to two."""
    if not joined.any():
        return joined
    usual = np.median(steps[joined], overwrite_input=True)
    return joined & (steps > 0) & (steps >= 0.5 * usual) & (steps <= 1.5 * usual)


def runs(linked: Mask) -> tuple[Ticks, Ticks]:
    """The first row and the length of each run of two rows or more. `linked` says which rows go on to the next."""
    edges = np.flatnonzero(np.diff(linked, prepend=False, append=False))
    return edges[::2], edges[1::2] - edges[::2] + 1


def sample_rate(ticks: Ticks, linked: Mask, ticks_per_second: int, nominal: float) -> float:
    """In Hz. A cadence has whole microseconds and can't spell 44.1 kHz, so the times have the last word."""
    starts, lengths = runs(linked)
    n_steps, span = int(linked.sum()), int((ticks[starts + lengths - 1] - ticks[starts]).sum())
    measured = n_steps * ticks_per_second / span
    if (whole := round(measured)) and abs(span - n_steps * ticks_per_second / whole) <= len(starts):
        return float(whole)
    # Jitter at the two ends of each run doesn't average out.
    jitter = float(np.diff(ticks[: starts[0] + 2**16])[linked[: starts[0] + 2**16 - 1]].std())
    doubt = _TOLERANCE + 3 * jitter * len(starts) ** 0.5 / span
    return nominal if abs(measured / nominal - 1) <= doubt else float(f"{measured:.6g}")


def clock_statistics(wall: Floats, monotonic: Floats, joined: Mask) -> dict[str, float]:
    """From both clocks in seconds: the mean `interval`, each one's jitter, and how fast the wall clock runs."""
    steps = np.diff(monotonic)
    linked = on_beat(steps, joined & ~np.isnan(steps))
    if linked.sum() < 2:
        return {}
    # One slope for all runs, each with an origin of its own: the monotonic clock starts anew with the device.
    _, lengths = runs(linked)
    inside = np.append(linked, False) | np.insert(linked, 0, False)
    firsts = np.cumsum(lengths) - lengths

    def centred(values: Floats) -> Floats:
        values = values - np.repeat(values[firsts], lengths)
        return np.asarray(values - np.repeat(np.add.reduceat(values, firsts) / lengths, lengths))

    elapsed = centred(monotonic[inside])
    lead = centred(wall[inside]) - elapsed
    return {
        "interval": float(steps[linked].mean()),
        "jitter": float(steps[linked].std(ddof=1)),
        "ts_jitter": float(np.diff(wall)[linked].std(ddof=1)),
        "skew_ppm": 1e6 * float((elapsed * lead).sum() / (elapsed * elapsed).sum()),
    }
