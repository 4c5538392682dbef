"""Welch's estimate over runs of samples, and the level of each band.

`scipy.signal.welch` takes one unbroken series and holds all its segments at once. This gives its result from SciPy's
transforms, a block of segments at a time, for any number of runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..model.errors import require
from ..settings.signal import WHOLE_BAND, Psd
from .groups import Floats, Mask
from .sampling import Ticks, runs

_BLOCK = 2**17
_COSINES = {
    "boxcar": (1.0,),
    "hann": (0.5, 0.5),
    "hamming": (0.54, 0.46),
    "blackman": (0.42, 0.5, 0.08),
    "blackmanharris": (0.35875, 0.48829, 0.14128, 0.01168),
    "nuttall": (0.3635819, 0.4891775, 0.1365995, 0.0106411),
    "flattop": (0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368),
}


@dataclass(frozen=True)
class Stretch:
    """The samples that came through one transfer function: its points, and which samples go on to the next."""

    linked: Mask
    transfer: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class Signal:
    """One channel of one device in one window. A value that doesn't count is NaN, and is linked to no other."""

    values: Floats
    stretches: Sequence[Stretch]
    rate: float
    psd: Psd

    @cached_property
    def n_segments(self) -> int:
        return sum(len(self._starts(stretch, self.psd.segment - self.psd.n_overlap)) for stretch in self.stretches)

    @property
    def has_transfer(self) -> bool:
        return any(stretch.transfer for stretch in self.stretches)

    def spectrum(self) -> tuple[Floats, Floats]:
        """The frequencies in Hz, rising, and the density at each."""
        if self.psd.sided == "one":
            return self._frequencies, self._folded()
        density, negative = self._density(), slice(self.psd.segment // 2, 0, -1)
        positive = slice((self.psd.segment + 1) // 2)
        return (
            np.concatenate([-self._frequencies[negative], self._frequencies[positive]]),
            np.concatenate([density[negative], density[positive]]),
        )

    def bands(self) -> list[dict[str, Any]]:
        """For each band: the RMS and the largest excursion of the signal's part in it, and its strongest frequency."""
        edges = {WHOLE_BAND: (0.0, self.rate / 2), **self.psd.bands}
        masks = {name: self._mask(*band) for name, band in edges.items()}
        # With nothing to divide out, the whole band is the samples themselves.
        filtered = {name: mask for name, mask in masks.items() if name != WHOLE_BAND or self.has_transfer}
        folded, peaks, rows = self._folded(), self._peaks(filtered), []
        for name, mask in masks.items():
            row: dict[str, Any] = {"band": name, "low": edges[name][0], "high": edges[name][1]}
            if mask.any():
                rms = float(np.sqrt(folded[mask].sum() * self.rate / self.psd.segment))
                rms, peak = (rms, peaks[name]) if name in filtered else self._levels()
                row |= {"rms": rms, "peak": peak}
                if rms > 0:
                    strongest = float(self._frequencies[mask][folded[mask].argmax()])
                    row |= {"crest_factor": peak / rms, "peak_frequency": strongest}
            rows.append(row)
        return rows

    @cached_property
    def _frequencies(self) -> Floats:
        return np.arange(self.psd.segment // 2 + 1, dtype=np.float64) * self.rate / self.psd.segment

    def _density(self) -> Floats:
        """Two-sided, at the frequencies from zero up."""
        window, total = _window(self.psd.window, self.psd.segment), np.zeros_like(self._frequencies)
        for stretch in self.stretches:
            for block in self._transforms(self._starts(stretch, self.psd.segment - self.psd.n_overlap), window):
                total += (block.real**2 + block.imag**2).sum(axis=0) / self._gain(stretch) ** 2
        return total / float(self.n_segments * self.rate * (window**2).sum())

    def _folded(self) -> Floats:
        folded = self._density()
        folded[1 : (self.psd.segment + 1) // 2] *= 2
        return folded

    def _levels(self) -> tuple[float, float]:
        values = self.values[~np.isnan(self.values)]
        lowest, highest = values.min(), values.max()
        mean = np.clip(values.mean(), lowest, highest)
        return float(np.sqrt(np.square(values - mean).mean())), float(max(highest - mean, mean - lowest))

    def _peaks(self, masks: dict[str, Mask]) -> dict[str, float]:
        """Each band is cut out of half-overlapping segments, of which the middle halves make the signal again."""
        size, peaks = self.psd.segment, dict.fromkeys(masks, 0.0)
        window, middle = _window("hann", size), slice(size // 4, size // 4 + size // 2)
        for stretch in self.stretches if masks else ():
            filters = {name: mask / self._gain(stretch) for name, mask in masks.items()}
            for block in self._transforms(self._starts(stretch, size // 2), window):
                for name, weights in filters.items():
                    part = np.abs(require("scipy.fft", "signal").irfft(block * weights, size)[:, middle])
                    peaks[name] = max(peaks[name], float((part.max(axis=0) / window[middle]).max()))
        return peaks

    def _mask(self, low: float, high: float) -> Mask:
        return (self._frequencies >= low) & ((self._frequencies < high) | (high >= self.rate / 2))

    def _gain(self, stretch: Stretch) -> Floats:
        points = np.array(stretch.transfer or [[0.0, 1.0]], np.float64)
        return np.asarray(np.interp(self._frequencies, points[:, 0], points[:, 1]))

    def _starts(self, stretch: Stretch, hop: int) -> Ticks:
        """Where the segments begin: each run is cut from its own start, and what is left over goes unused."""
        firsts, lengths = runs(stretch.linked)
        counts = np.maximum(0, (lengths - self.psd.segment) // hop + 1)
        ordinals = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.asarray(np.repeat(firsts, counts) + hop * ordinals)

    def _transforms(self, starts: Ticks, window: Floats) -> Iterator[NDArray[np.complex128]]:
        n_at_once = max(1, _BLOCK // len(window))
        for at in range(0, len(starts), n_at_once):
            segments = sliding_window_view(self.values, len(window))[starts[at : at + n_at_once]]
            segments -= segments.mean(axis=1, keepdims=True)
            segments *= window
            yield require("scipy.fft", "signal").rfft(segments)


@cache
def _window(name: str, size: int) -> Floats:
    """The periodic form, as `scipy.signal.get_window` has it. That module takes a second to import."""
    angles = np.linspace(-np.pi, np.pi, size + 1)[:-1]
    if name == "bartlett":
        return np.asarray(1 - np.abs(angles) / np.pi)
    return np.asarray(sum(weight * np.cos(k * angles) for k, weight in enumerate(_COSINES[name])))
