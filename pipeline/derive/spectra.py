"""Gathering the inputs of the spectra and of the clock statistics, a device and an hour at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ..features import sampling
from ..features.groups import Mask
from ..features.welch import Signal, Stretch
from ..ledger import Snapshot
from ..model import units
from ..model.flags import Flag
from ..model.runs import begins
from ..model.time import TICK, hour_start, micros
from ..rules.fold import in_order
from ..rules.states import State
from ..settings import DatasetSettings
from ..settings.signal import MONOTONIC_CLOCK, Psd
from ..tables import objects
from ..tables.derived import Derived
from ..tables.devices import states_of
from ..tables.optional.spectra import density_unit

Sids = Collection[str] | None
Keys = dict[str, Any]
_T = TypeVar("_T")
_WENT_BACK = f"{MONOTONIC_CLOCK}_qc_monotonic"


def densities(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Sids) -> pl.DataFrame:
    def rows_of(keys: Keys, signal: Signal) -> pl.DataFrame:
        frequency, density = signal.spectrum()
        unit = density_unit(snapshot.settings.channels[keys["channel"]].unit or "1")
        facts = {"unit": unit, "sided": signal.psd.sided, "deconvolved": signal.has_transfer}
        return pl.DataFrame({"frequency": frequency, "psd": density, "n_segments": signal.n_segments} | keys | facts)

    parts = _of_signals(snapshot, periods, sids, rows_of)
    return _finished(pl.concat(parts), table) if parts else pl.DataFrame()


def bands(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Sids) -> pl.DataFrame:
    parts = _of_signals(snapshot, periods, sids, lambda keys, signal: [keys | band for band in signal.bands()])
    rows = [row for part in parts for row in part]
    return _finished(pl.DataFrame(rows, table.columns(snapshot.settings) | {"_hour": pl.Int64()}), table)


def clocks(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Sids) -> pl.DataFrame:
    seconds, _ = units.conversion(snapshot.settings.channels[MONOTONIC_CLOCK].unit or "s", "s")
    rows = []
    for hour in _device_hours(snapshot, periods, sids, [MONOTONIC_CLOCK, _WENT_BACK]):
        clock, wall = hour.rows[MONOTONIC_CLOCK], hour.rows["ts_device"].to_physical().to_numpy()
        if clock.count():
            found = sampling.clock_statistics(
                (wall - wall[0]) / hour.settings.ticks_per_second,
                (clock - clock.min()).to_numpy() * seconds,
                hour.same([state.series(MONOTONIC_CLOCK) if state else 0 for state in hour.states]),
            )
            n_backward = hour.rows[_WENT_BACK].is_in([Flag.SUSPECT.value, Flag.FAIL.value]).sum()
            rows.append(hour.keys | found | {"n": clock.count(), "n_backward": n_backward})
    return _finished(pl.DataFrame(rows, table.columns(snapshot.settings) | {"_hour": pl.Int64()}), table)


class _DeviceHour:
    """One device's refined rows in one window. `states` are those that its rows have; `None` is for having none."""

    def __init__(self, rows: pl.DataFrame, settings: DatasetSettings, history: list[State]) -> None:
        self.rows, self.settings = rows, settings
        self.states: list[State | None] = [None]
        if history:
            positions = rows.select(settings.device_position("ts_device")).to_series().to_numpy()
            index = np.searchsorted([micros(state.valid_from) for state in history], positions, "right")
            self.states = [None, *history][int(index.min()) : int(index.max()) + 1]
            self._state_of_row = index - index.min()

    @property
    def keys(self) -> Keys:
        return {"sid": self.rows["sid"][0], "_hour": self.rows["_hour"][0]}

    def same(self, by_state: Sequence[object]) -> Mask:
        """Whether each row and the next agree in a fact of their states."""
        if len(by_state) == 1:
            return np.ones(self.rows.height - 1, np.bool_)
        kinds = np.array([by_state.index(fact) for fact in by_state])[self._state_of_row]
        return np.asarray(kinds[1:] == kinds[:-1])

    def having(self, by_state: Sequence[object], fact: object) -> Mask:
        """Whether each row and the next both have a state with this fact."""
        if len(by_state) == 1:
            return np.full(self.rows.height - 1, by_state[0] == fact)
        holds = np.array([each == fact for each in by_state])[self._state_of_row]
        return np.asarray(holds[1:] & holds[:-1])

    @cached_property
    def beat(self) -> tuple[Mask, float]:
        """Which rows the next follows without a gap, and at what rate. Of two cadences, the commoner counts."""
        default, ticks = self.settings.cadence // TICK, self.rows["ts"].to_physical().to_numpy()
        cadences = [state.content.get("cadence", default) if state else default for state in self.states]
        joined = {cadence: self.having(cadences, cadence) for cadence in sorted(set(cadences))}
        cadence = max(joined, key=lambda each: int(joined[each].sum()))
        linked = sampling.on_beat(np.diff(ticks), joined[cadence])
        per_second = self.settings.ticks_per_second
        return linked, sampling.sample_rate(ticks, linked, per_second, 1e6 / cadence) if linked.any() else 0

    def signal(self, name: str, psd: Psd) -> Signal:
        used = ~pl.col(f"{name}_qc").is_in([*self.settings.exclude_flags, Flag.MISSING.value])
        values = self.rows.select(pl.when(used).then(name)).to_series().to_numpy()
        present, (linked, rate) = ~np.isnan(values), self.beat
        linked = linked & present[1:] & present[:-1] & self.same([s.series(name) if s else 0 for s in self.states])
        transfers = [(state and state.probe(name).get("transfer")) or [] for state in self.states]
        distinct = [transfer for at, transfer in enumerate(transfers) if transfer not in transfers[:at]]
        return Signal(values, [Stretch(linked & self.having(transfers, each), each) for each in distinct], rate, psd)


def _of_signals(
    snapshot: Snapshot, periods: pl.DataFrame, sids: Sids, compute: Callable[[Keys, Signal], _T]
) -> list[_T]:
    """Something of each signal that has a whole segment. A device's channels are worked on side by side."""
    asked = {name: channel.psd for name, channel in snapshot.settings.channels.items() if channel.psd}

    def one(hour: _DeviceHour, name: str) -> list[_T]:
        if hour.rows.height < asked[name].segment or not (signal := hour.signal(name, asked[name])).n_segments:
            return []
        return [compute(hour.keys | {"channel": name}, signal)]

    hours = _device_hours(snapshot, periods, sids, [*asked, *(f"{name}_qc" for name in asked)])
    with ThreadPoolExecutor(3) as pool:
        return [result for hour in hours for results in pool.map(partial(one, hour), asked) for result in results]


def _device_hours(snapshot: Snapshot, periods: pl.DataFrame, sids: Sids, columns: list[str]) -> Iterator[_DeviceHour]:
    settings, hours = snapshot.settings, range(periods["hour"][0], periods["hour_end"][-1])
    rows = in_order(objects.read(snapshot, "refined", hours, sids, ["ts_device", *columns]), ("sid", "ts", "ts_device"))
    histories: dict[str, list[State]] = {}
    for state in states_of(snapshot):
        histories.setdefault(state.sid, []).append(state)
    starts = rows.select(begins("sid", "_hour")).to_series().arg_true().to_list()
    for start, stop in pairwise([*starts, rows.height]):
        yield _DeviceHour(rows[start:stop], settings, histories.get(rows["sid"][start], []))


def _finished(rows: pl.DataFrame, table: Derived) -> pl.DataFrame:
    return rows.with_columns(window=hour_start(pl.col("_hour").cast(pl.Int64))).sort(table.key)
