"""The readings that other devices have nearest in time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.arithmetic import FULL_TURN
from ..settings.extents import Peers
from .series import Series
from .spans import Floats, Ints

_EARTH_RADIUS = 6_371_008.8
_CELLS_AT_ONCE = 2_000_000


class Neighbours:
    """A channel's values in all devices. One that is missing, or isn't lent, is passed over."""

    def __init__(self, series: Series) -> None:
        self.series = series = series.whole or series
        is_there = series.rows[series.name].is_not_null()
        self._rows = (
            (is_there if series.lends is None else is_there & series.lends).arg_true().to_numpy().astype(np.int64)
        )
        self._device = series.rows["_device"].to_numpy()[self._rows].astype(np.int64)
        self._tick = series.rows["_tick"].to_numpy()[self._rows]
        # Ranks keep the key of device and time small, where nanoseconds would overflow.
        self._times, rank = np.unique(self._tick, return_inverse=True)
        self._key = self._device * (len(self._times) + 1) + rank

    def number(self, sid: str) -> int:
        """A device's `_device`, or -1 if it has no row here."""
        rows = self.series.devices.get(sid)
        return int(self.series.rows["_device"][rows.start]) if rows else -1

    def nearest(self, devices: Ints, ticks: Ints, tolerance: Ints | int) -> Ints:
        """By device and tick, the row of that device's nearest value, or -1. Of two as near, the earlier."""
        found, wanted = np.full((len(devices), len(ticks)), -1), devices[:, None]
        after = np.searchsorted(self._key, wanted * (len(self._times) + 1) + np.searchsorted(self._times, ticks))
        least = np.broadcast_to(tolerance, found.shape)
        for side in (after, after - 1) if len(self._key) else ():
            at = side.clip(0, len(self._key) - 1)
            apart = np.abs(self._tick[at] - ticks)
            is_nearer = (self._device[at] == wanted) & (apart <= least) & (at == side)
            found, least = np.where(is_nearer, self._rows[at], found), np.where(is_nearer, apart, least)
        return found


def peer_medians(series: Series, peers: Peers, tolerance: Ints) -> tuple[pl.Series, pl.Series]:
    """For each row, the median of what its peers have nearest in time, and how many of them have a value."""
    values = (series.whole or series).rows[series.name].to_numpy()
    medians, counts = np.full(series.rows.height, np.nan), np.zeros(series.rows.height, np.int64)
    for part, rows, counted in _nearest_rows(series, peers, tolerance):
        medians[part], counts[part] = median(np.where(counted, values[rows], np.nan), series.wraps), counted.sum(0)
    return pl.Series(np.where(counts >= peers.min_devices, medians, np.nan), nan_to_null=True), pl.Series(counts)


def peer_maxima(series: Series, peers: Peers, tolerance: Ints, of: pl.Expr) -> pl.Series:
    """For each row, the most of something positive in the rows that its peers lend; 0 without any."""
    values, found = (series.whole or series).rows.select(of).to_series().to_numpy(), np.zeros(series.rows.height)
    for part, rows, counted in _nearest_rows(series, peers, tolerance):
        found[part] = np.where(counted, values[rows], 0.0).max(0)
    return pl.Series(found)


def _nearest_rows(series: Series, peers: Peers, tolerance: Ints) -> Iterator[tuple[slice, Ints, NDArray[np.bool_]]]:
    """For each stretch of rows: by peer and row, its nearest row in the whole series, and whether that counts."""
    neighbours = Neighbours(series)
    whole, ticks = neighbours.series, series.rows["_tick"].to_numpy()
    places = _places(whole, peers).with_columns(place=pl.struct(pl.all()).rle_id())
    place_of, each = places["place"].to_numpy(), places.unique("place", maintain_order=True)
    is_named = each["_device"].is_in([*map(neighbours.number, peers.devices)]) if peers.devices else pl.Series([True])
    for stay, device, lat, lon in _stays(_places(series, peers)):
        is_peer = ((each["_device"] != device) & is_named).to_numpy() & _is_near(each, lat, lon, peers.radius)
        if not len(devices := np.unique(each["_device"].to_numpy()[is_peer]).astype(np.int64)):
            continue
        for start in stay[:: max(1, _CELLS_AT_ONCE // len(devices))]:
            part = slice(start, min(stay.stop, start + max(1, _CELLS_AT_ONCE // len(devices))))
            rows = neighbours.nearest(devices, ticks[part], tolerance[part])
            yield part, rows, (rows >= 0) & is_peer[place_of[rows]]


def median(values: Floats, wraps: bool = False) -> Floats:
    """Down each column, with NaN for no value. Directions are first laid out around their rough vector mean."""
    if wraps:
        # Whole numbers add up the same in any order.
        east, north = (np.nansum(np.round(side(np.radians(values)) * 1e6), axis=0) for side in (np.sin, np.cos))
        values = values - FULL_TURN * np.round((values - np.degrees(np.arctan2(east, north))) / FULL_TURN)
    ordered, n = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    low, high = (np.take_along_axis(ordered, middle[None], axis=0)[0] for middle in ((n - 1) // 2, n // 2))
    return np.asarray((low + high) / 2)


def places_of(series: Series) -> pl.DataFrame:
    """`_device`, `lat` and `lon` of each row. A probe's own position stands before its device's."""

    def coordinate(name: str) -> pl.Expr:
        def known(state: dict[str, Any]) -> Any:
            return state.get("probes", {}).get(series.name, {}).get(name, state.get(name))

        return series.fact(known, pl.Float64()).alias(name)

    return series.rows.select("_device", coordinate("lat"), coordinate("lon"))


def _places(series: Series, peers: Peers) -> pl.DataFrame:
    nowhere = pl.lit(None, pl.Float64)
    return places_of(series) if peers.radius else series.rows.select("_device", lat=nowhere, lon=nowhere)


def _stays(places: pl.DataFrame) -> Iterator[tuple[range, int, float | None, float | None]]:
    """Each stretch of rows in which a device stood in one place."""
    runs = places.select(pl.struct(pl.all()).rle().alias("run")).unnest("run").unnest("value")
    for (start, stop), (_, device, lat, lon) in zip(
        pairwise([0, *runs["len"].cum_sum()]), runs.iter_rows(), strict=True
    ):
        yield range(start, stop), device, lat, lon


def _is_near(places: pl.DataFrame, lat: float | None, lon: float | None, radius: float | None) -> NDArray[np.bool_]:
    """A device with no position is near nothing."""
    if radius is None or lat is None or lon is None:
        return np.full(places.height, radius is None)
    return distances(places, lat, lon) <= radius


def distances(places: pl.DataFrame, lat: float, lon: float) -> Floats:
    """In metres, along a great circle."""
    lats, lons = (np.radians(places[name].to_numpy()) for name in ("lat", "lon"))
    lat, lon = np.radians([lat, lon])
    chord = np.sin((lats - lat) / 2) ** 2 + np.cos(lat) * np.cos(lats) * np.sin((lons - lon) / 2) ** 2
    return np.asarray(2 * _EARTH_RADIUS * np.arcsin(np.sqrt(chord.clip(0, 1))))
