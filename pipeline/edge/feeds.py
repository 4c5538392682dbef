"""The feed that a plan is made for: as a file shows it, or simulated from its figures."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..features import sampling
from ..model.errors import UsageError
from ..model.time import TIME
from ..readers.inspection import inspect
from .samples import offsets

_N_VALUES = 2**19


@dataclass(frozen=True)
class Feed:
    """`rows` are some samples of one device: `ts`, and a column per channel."""

    rows: pl.DataFrame
    origin: str
    channels: int
    bits: int
    rate: float
    devices: int = 1

    @property
    def entropy_bits(self) -> float:
        """Per sample, on average over the channels. The twelfth is the variance of rounding to a step."""
        spreads = [values.var() / _step(values) ** 2 for values in _channels(self.rows)]
        return statistics.fmean(0.5 * math.log2(2 * math.pi * math.e * (spread + 1 / 12)) for spread in spreads)


def simulated(channels: int | None, bits: int, rate: float | None, noise: float | None) -> Feed:
    """A slow tone at a quarter of full scale, with Gaussian noise: by default, in the lowest quarter of the bits."""
    if channels is None or rate is None:
        raise UsageError("Give --channels and --rate (and --bits, if not 16), or a sample file.")
    full = 2.0 ** (min(bits, 53) - 1)
    if not 0 <= (noise := 2.0 ** (bits // 4) if noise is None else noise) < math.inf:
        raise UsageError("--noise is a standard deviation in counts, from 0.")
    n, random = max(2**12, _N_VALUES // channels), np.random.default_rng(0)
    tone = full / 4 * np.sin(np.arange(n) * 0.0173)
    counts = np.rint(tone + random.normal(0, noise, (min(channels, 128), n))).clip(-full, full - 1)
    columns = {f"ch{at}": each.astype(np.int32 if bits <= 32 else np.int64) for at, each in enumerate(counts)}
    times = offsets(0, n, rate) // 1000 if rate >= 1 else np.arange(n) * round(1e6 / rate)
    rows = pl.DataFrame({"ts": pl.Series(times).cast(TIME), **columns})
    return Feed(rows, f"a simulated tone with {noise:g} counts of noise", channels, bits, rate)


def sampled(path: Path, bits: int | None) -> Feed:
    """From the device with the most rows. Unless they are given, the bits are the whole bytes that its values need."""
    rows, devices = _read(path)
    rows = rows.select("ts", *(c for c in rows if c.dtype.is_numeric() and c.count())).drop_nulls("ts").sort("ts")
    ticks = rows["ts"].dt.epoch("ns").to_numpy()
    linked = sampling.on_beat(np.diff(ticks), np.diff(ticks) > 0)
    if rows.width < 2 or not linked.any():
        raise UsageError(f"{path} has no series of numbers to plan from. Give another file, or --channels and --rate.")
    usual = max(1, round(float(np.median(np.diff(ticks)[linked])) / 1000))
    rate = sampling.sample_rate(ticks, linked, 10**9, 1e6 / usual)
    levels = max(np.ptp(values) / _step(values) + 1 for values in _channels(rows))
    needed = min(64, 8 * max(1, math.ceil(math.log2(levels) / 8)))
    return Feed(rows.head(8 * _N_VALUES), str(path), rows.width - 1, bits or needed, rate, devices)


def _read(path: Path) -> tuple[pl.DataFrame, int]:
    """One device's rows, and how many devices the file has. Only the spacing of its times matters, so any zone does."""
    found = inspect(path, timezone="UTC")
    sid = next((column.name for column in found.columns if column.header == found.sid), None)
    rows = found.rows.drop(column.name for column in found.columns if column.is_index and column.name != sid)
    if sid is None or not rows[sid].count():
        return rows, 1
    return rows.filter(pl.col(sid) == rows[sid].drop_nulls().mode().sort()[0]).drop(sid), rows[sid].n_unique()


def _channels(rows: pl.DataFrame) -> list[np.typing.NDArray[np.float64]]:
    return [column.drop_nulls().cast(pl.Float64).to_numpy() for column in rows.drop("ts") if column.count()]


def _step(values: np.typing.NDArray[np.float64]) -> float:
    """The converter's step, as far as the samples show it."""
    steps = np.diff(np.unique(values))
    return float(steps.min()) if len(steps) else 1.0
