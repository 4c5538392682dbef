"""One channel's history while checks are being found for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..checks import Series, verdicts
from ..checks.catalog import configured
from ..checks.spans import Floats, Mask
from ..model.flags import Flag
from ..model.reach import Reach
from ..model.time import TICK

Options = dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    """A check by its name. `options` gives it with its limits widened by a factor, so that reviews can move them."""

    name: str
    why: str
    options: Callable[[float], Options]


@dataclass
class Study:
    """What each proposal flags is set aside, so that the next doesn't learn from faults."""

    dataset: str
    series: Series
    accepted: Mask
    rejected: Mask
    # What the checks that a person set have flagged, and what of it they failed.
    flagged_before: Mask
    failed_before: Mask
    uses_positions: bool
    # How much time of all devices fits into memory at once, and how much the proposals so far need.
    fitting: timedelta
    reach: Reach = field(default_factory=Reach)
    flags: dict[str, Mask] = field(default_factory=dict)
    # The bands of values at which the quantity may stay.
    rests: list[tuple[float, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def values(self) -> Floats:
        """With NaN for a missing one."""
        return np.asarray(self.series.rows[self.series.name].to_numpy())

    @cached_property
    def steps(self) -> Floats:
        """How far each reading lies above its neighbour before, or NaN."""
        return np.asarray(self.series.rows.select(self.series.above(self.series.previous)).to_series().to_numpy())

    @property
    def kind(self) -> str:
        return self.series.channels[self.series.name].kind

    @cached_property
    def cadence(self) -> timedelta:
        return self.duration(float(np.median(self.series.rows["_cadence"].to_numpy())))

    def duration(self, ticks: float) -> timedelta:
        return TICK * (ticks / self.series.ticks(1))

    @property
    def sound(self) -> Mask:
        """The readings that nothing speaks against so far."""
        doubted = np.any([self.rejected, self.failed_before, *self.flags.values()], axis=0)
        return np.asarray(~np.isnan(self.values) & (self.accepted | ~doubted))

    @property
    def sound_steps(self) -> Mask:
        sound = self.sound
        return np.asarray(sound & np.roll(sound, 1) & ~np.isnan(self.steps))

    @property
    def resting(self) -> Mask:
        inside = [(self.values >= low) & (self.values <= high) for low, high in self.rests]
        return np.asarray(np.any([np.zeros(len(self.values), np.bool_), *inside], axis=0))

    @cached_property
    def resolution(self) -> float:
        """The smallest step that is common, or 0 if the values never move."""
        return self.smallest_step(0.05)

    def smallest_step(self, but_for: float) -> float:
        moves = np.abs(self.steps[self.sound_steps])
        return float(f"{np.quantile(moves[moves > 0], but_for, method='lower'):.2g}") if moves.any() else 0.0

    def adopt(self, proposal: Proposal) -> None:
        options = proposal.options(1)
        self.flags[proposal.name] = self.flagged(proposal.name, options)
        own = (check.reach(self.cadence) for check in configured(proposal.name, options).variants)
        self.reach = Reach.widest([self.reach, *own])

    def flagged(self, name: str, options: Options) -> Mask:
        """What a run would flag under these options."""
        check, series = configured(name, options), self.series
        if check.compares_devices:
            others = [flags for other, flags in self.flags.items() if other != name]
            doubted = np.any([self.rejected, self.flagged_before, *others], axis=0)
            series = replace(series, lends=pl.Series(self.accepted | ~doubted))
        return is_flagged(verdicts(name, check, series))

    def starts(self, flags: Mask) -> Mask:
        """The first reading of each stretch of flagged ones."""
        return np.asarray(flags & ~(np.roll(flags, 1) & self.series.rows["_follows"].to_numpy()))

    def by_device(self, values: Floats, where: Mask, share: float, least: int = 200) -> dict[str, float]:
        """A quantile of some rows' numbers, for each device that has enough of them."""
        each = {sid: values[at.start : at.stop][where[at.start : at.stop]] for sid, at in self.series.devices.items()}
        return {sid: float(np.quantile(own, share, method="lower")) for sid, own in each.items() if len(own) >= least}


def is_flagged(codes: pl.Series) -> Mask:
    return np.asarray(codes.is_in([Flag.SUSPECT.value, Flag.FAIL.value]).to_numpy())
