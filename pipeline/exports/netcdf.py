"""A table as CF time series in NetCDF.

Devices that share their times are written as a station-by-time grid, which xarray indexes best. If the grid would be
mostly empty, they are written one after another, as CF's contiguous ragged array.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, require
from ..model.time import hour_of, iso
from ..model.version import VERSION
from ..query.scope import Scope
from ..query.stretches import Spool, spool, stretches
from ..rules.periods import periods
from ..rules.states import attach, of_state
from ..tables.catalog import DERIVED
from ..tables.devices import states_of
from . import cf
from .destination import drafted
from .netcdf_layout import CELLS_PER_CHUNK, STEPS, Array, Block, Survey, compressed, grid, ragged
from .table import ExportTable, pooled, table

_OWN_NAMES = {"station", "time", "obs", "sid", "lat", "lon", "precise_lat", "precise_lon", "row_size", "nv", "n_chars"}
_OWN_NAMES |= {"time_bounds", "time_device"}
_AXES = {"lat": ("latitude", "degrees_north"), "lon": ("longitude", "degrees_east")}


def write_netcdf(snapshot: Snapshot, name: str, scope: Scope, max_rows: int, path: Path) -> None:
    """The lake is read once, in stretches of about so many rows, which wait on disk until the layout is known."""
    if name not in (known := (*cf.READINGS, *cf.AGGREGATES, "filled")):
        raise UsageError(f"`{name}` is no time series. Choose from {', '.join(known)}, or another format.")
    netcdf, survey, samples = require("netCDF4", "netcdf"), Survey(), []
    with spool() as kept:
        for part in stretches(snapshot, name, scope, max_rows):
            if (stretch := table(snapshot, name, part)).rows.height:
                samples.append(stretch.sample())
                survey.add(rows := _with_positions(stretch, cf.described(stretch)[0]))
                kept.add(rows)
                del stretch, rows
        if not samples:
            raise UsageError(f"`{name}` has no rows there, and CF has no empty time series. Widen the range.")
        with drafted(path) as draft, netcdf.Dataset(draft, "w") as file:
            _write(file, pooled(samples), survey, kept)


def _with_positions(table: ExportTable, rows: pl.DataFrame) -> pl.DataFrame:
    states = [] if table.mask.positions else states_of(table.snapshot)
    position = table.snapshot.settings.position("ts_device" if "ts_device" in rows.columns else "ts")
    rows = attach(rows, states, position if table.name in cf.READINGS else pl.col("ts").dt.epoch("us"))
    return rows.with_columns(
        _lat=of_state(states, lambda state: state.content.get("lat"), pl.Float64()),
        _lon=of_state(states, lambda state: state.content.get("lon"), pl.Float64()),
    ).drop("_state")


def _write(file: Any, sample: ExportTable, survey: Survey, kept: Spool) -> None:
    rows, variables = cf.described(sample)
    file.setncatts(_global_attributes(sample, survey))
    chunk = _write_stations(file, survey)
    times = _Times(file, sample, survey, chunk)
    arrays = {f"_{axis}": array for axis in _AXES if (array := _write_axis(file, axis, survey, chunk))}
    coordinates = " ".join(["time", *_AXES, *(f"precise{column}" for column in arrays), "sid"])
    names = cf.names([variable.column for variable in variables], _OWN_NAMES)
    for each in variables:
        about = each.attributes | {"coordinates": coordinates}
        if each.ancillary:
            about["ancillary_variables"] = " ".join(names[column] for column in each.ancillary)
        arrays[each.column] = Array(file, names[each.column], rows[each.column].dtype, chunk, about, each.absent)
    for block in grid(kept, survey.stations["sid"]) if survey.is_grid else ragged(kept):
        times.write(block)
        for column, array in arrays.items():
            array.write(block.rows[column], block)
        del block


def _global_attributes(table: ExportTable, survey: Survey) -> dict[str, Any]:
    snapshot = table.snapshot
    return {
        "Conventions": "CF-1.11",
        "featureType": "timeSeries",
        "title": f"{snapshot.dataset_id}: {table.name}",
        "source": f"sensorlake {VERSION}",
        "history": f"{iso(snapshot.ts)} commit {snapshot.number} of {snapshot.dataset_id}, exported by sensorlake",
        "time_coverage_start": iso(survey.first_and_last[0][0]),
        "time_coverage_end": iso(survey.first_and_last[-1][-1]),
    }


def _write_stations(file: Any, survey: Survey) -> dict[str, int]:
    """Gives the dimensions of the variables, each with the length of a chunk. No chunk is longer than a stretch."""
    names = np.array([sid.encode() for sid in survey.stations["sid"]])
    file.createDimension("station", len(names))
    file.createDimension("n_chars", names.itemsize)
    sid = file.createVariable("sid", "S1", ("station", "n_chars"))
    sid[:] = names.view("S1").reshape(len(names), -1)
    sid.setncatts({"long_name": "device", "cf_role": "timeseries_id", "_Encoding": "utf-8"})
    if survey.is_grid:
        file.createDimension("time", sum(survey.n_times))
        length = min(max(survey.n_times), CELLS_PER_CHUNK)
        return {"station": min(len(names), CELLS_PER_CHUNK // length), "time": length}
    file.createDimension("obs", n_rows := int(survey.stations["len"].sum()))
    sizes = file.createVariable("row_size", "i4", ("station",))
    sizes[:] = survey.stations["len"].to_numpy()
    sizes.setncatts({"long_name": "rows of each device", "sample_dimension": "obs"})
    return {"obs": min(n_rows, CELLS_PER_CHUNK)}


class _Times:
    """Times are whole numbers of the coarsest step that holds them all, so that they read back exactly."""

    def __init__(self, file: Any, table: ExportTable, survey: Survey, chunk: dict[str, int]) -> None:
        self._table, self._step = table, survey.step
        self._origin = min(survey.ticks) // (86_400 * 10**9) * 86_400 * 10**9
        unit = next(name for name, size in STEPS.items() if size == survey.step)
        since = datetime.fromtimestamp(self._origin // 10**9, UTC)
        about = {"units": f"{unit} since {since:%Y-%m-%d %H:%M:%S}", "calendar": "standard"}
        about["units_metadata"] = "leap_seconds: none"
        # Older tools know no 64-bit integers, and a double holds a whole number below 2^53 just as well.
        is_short = (max(survey.ticks) - self._origin) // survey.step < 2**52
        self._dtype: pl.DataType = pl.Float64() if is_short else pl.Int64()
        kind = "f8" if is_short else "i8"
        *_, axis = chunk
        self._time = compressed(file, "time", kind, {axis: chunk[axis]}, None)
        self._time.setncatts({"standard_name": "time", "long_name": "time", "axis": "T", **about})
        self._device = self._bounds = None
        if survey.has_offsets:
            about = {"long_name": "time by the device", **about}
            self._device = Array(file, "time_device", self._dtype, chunk, about, None)
        if table.name in cf.AGGREGATES:
            file.createDimension("nv", 2)
            self._time.bounds, self._bounds = "time_bounds", file.createVariable("time_bounds", kind, (axis, "nv"))

    def write(self, block: Block) -> None:
        if self._device:
            self._device.write(self._counted(block.rows["ts_device"]), block)
        if block.times is not None:
            self._time[block.at[-1]] = starts = self._counted(block.times).to_numpy()
            if self._bounds is not None:
                ends = self._counted(_ends(self._table, block.times)).to_numpy()
                self._bounds[block.at[-1]] = np.column_stack([starts, ends])

    def _counted(self, times: pl.Series) -> pl.Series:
        return pl.Series((times.dt.epoch("ns") - self._origin) // self._step).cast(self._dtype)


def _ends(table: ExportTable, starts: pl.Series) -> pl.Series:
    first, last = starts.sort().gather([0, -1])
    each = periods(table.snapshot.settings, DERIVED[table.name].grain, range(hour_of(first), hour_of(last) + 2))
    return starts.dt.epoch("us").replace_strict(each["start"], each["end"]).cast(starts.dtype)


def _write_axis(file: Any, axis: str, survey: Survey, chunk: dict[str, int]) -> Array | None:
    """Writes each device's last known latitude or longitude. If any has moved, gives the variable for each row's."""
    (standard_name, unit), stations = _AXES[axis], survey.stations

    def array(name: str, shape: dict[str, int], long_name: str) -> Array:
        about = {"standard_name": standard_name, "units": unit, "long_name": long_name}
        return Array(file, name, pl.Float64(), shape, about, None)

    last = array(axis, {"station": stations.height}, f"last {standard_name} of the device")
    last.write(stations[f"_{axis}"], Block(stations, (slice(0, stations.height),), slice(None)))
    return array(f"precise_{axis}", chunk, f"{standard_name} at the time") if survey.has_moved else None
