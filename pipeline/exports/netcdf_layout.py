"""Where rows go in a NetCDF file, and writing its variables a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ..model.runs import begins
from ..query.stretches import Spool
from ..rules.fold import stacked

_LEAST_FILL = 0.25
STEPS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
# What is compressed as one, and what is laid out in memory at once.
CELLS_PER_CHUNK, _CELLS_PER_BLOCK = 2**16, 2**22


@dataclass
class Survey:
    """What the file's layout goes by, gathered stretch by stretch. Ticks are nanoseconds since 1970."""

    # By sid, the number of rows and the last position.
    stations: pl.DataFrame = field(default_factory=pl.DataFrame)
    positions: pl.DataFrame = field(default_factory=pl.DataFrame)
    # How many distinct times each stretch has.
    n_times: list[int] = field(default_factory=list)
    first_and_last: list[pl.Series] = field(default_factory=list)
    ticks: list[int] = field(default_factory=list)
    step: int = 10**9
    has_repeats: bool = False
    has_offsets: bool = False

    def add(self, rows: pl.DataFrame) -> None:
        times, last = rows["ts"].unique().sort(), pl.col("_lat", "_lon").drop_nulls().last()
        own = rows.group_by("sid").agg(pl.len().cast(pl.Int64), last)
        self.stations = stacked(self.stations, own).group_by("sid").agg(pl.col("len").sum(), last).sort("sid")
        self.positions = stacked(self.positions, rows.select("sid", "_lat", "_lon").drop_nulls()).unique()
        self.n_times.append(len(times))
        self.first_and_last.append(times.gather([0, -1]))
        self.has_repeats |= rows.select(~begins("sid", "ts")).to_series()[1:].any()
        if "ts_device" in rows.columns and (rows["ts_device"] != rows["ts"]).any():
            self.has_offsets, times = True, pl.concat([times, rows["ts_device"]])
        ticks = times.dt.epoch("ns").to_numpy()
        self.ticks += [int(ticks.min()), int(ticks.max())]
        self.step = next(size for size in STEPS.values() if size <= self.step and not (ticks % size).any())

    @property
    def is_grid(self) -> bool:
        n_cells = self.stations.height * sum(self.n_times)
        return not self.has_repeats and self.stations["len"].sum() >= _LEAST_FILL * n_cells

    @property
    def has_moved(self) -> bool:
        return self.positions["sid"].is_duplicated().any()


@dataclass(frozen=True)
class Block:
    """Rows and the part `at` of each variable that they fill. `places` are their indices in that part, flattened.

    The first block of a span of time has its `times`, which belong at the last of `at`.
    """

    rows: pl.DataFrame
    at: tuple[slice, ...]
    places: Any
    times: pl.Series | None = None


class Array:
    """A variable that is written block by block. `absent` stands where there is no value, or else the fill value."""

    def __init__(
        self, file: Any, name: str, dtype: pl.DataType, chunk: dict[str, int], about: dict[str, Any], absent: int | None
    ) -> None:
        self._filler: str | float
        if dtype == pl.String:
            self._filler, self._kind, self._variable = "", np.dtype(object), file.createVariable(name, str, list(chunk))
        else:
            fill = np.nan if dtype.is_float() else -1 if absent is None else False
            self._filler, self._kind = fill if absent is None else absent, pl.Series(dtype=dtype).to_numpy().dtype
            self._variable = compressed(file, name, self._kind, chunk, fill)
        self._variable.setncatts(about)

    def write(self, values: pl.Series, block: Block) -> None:
        array = np.full([part.stop - part.start for part in block.at], self._filler, self._kind)
        array.reshape(-1)[block.places] = values.fill_null(self._filler).to_numpy()
        self._variable[block.at] = array


def grid(kept: Spool, sids: pl.Series) -> Iterator[Block]:
    """Stretch by stretch, and as many stations at once as fit: where few have readings, the rest take room too."""
    done = 0
    for rows in kept.as_added():
        times, stations = rows["ts"].unique().sort(), sids.search_sorted(rows["sid"]).cast(pl.Int64)
        places, span = (stations * len(times) + times.search_sorted(rows["ts"])), slice(done, done + len(times))
        for first in range(0, len(sids), n_stations := max(1, _CELLS_PER_BLOCK // len(times))):
            stop = min(first + n_stations, len(sids))
            own = slice(*stations.search_sorted(pl.Series([first, stop])))
            at = (slice(first, stop), span)
            yield Block(rows[own], at, places[own].to_numpy() - first * len(times), None if first else times)
        done = span.stop
        del rows


def ragged(kept: Spool) -> Iterator[Block]:
    done = 0
    for rows in kept.in_order():
        yield Block(rows, (slice(done, done := done + rows.height),), slice(None), rows["ts"])
        del rows


def compressed(file: Any, name: str, kind: Any, chunk: dict[str, int], fill: float | None) -> Any:
    """Left to itself, the library would keep many megabytes of each variable in memory."""
    sizes, cache = list(chunk.values()), 16 * CELLS_PER_CHUNK
    return file.createVariable(name, kind, list(chunk), zlib=True, chunksizes=sizes, fill_value=fill, chunk_cache=cache)
