"""A table as CF time series in NetCDF.

Devices that share their times are written as a station-by-time grid, which xarray indexes best. If the grid would be
mostly empty, they are written one after another, as CF's contiguous ragged array.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..model.errors import UsageError, require
from ..model.time import hour_of, iso
from ..model.version import VERSION
from ..rules.periods import periods
from ..rules.states import attach, of_state
from ..tables.catalog import DERIVED
from ..tables.devices import states_of
from . import cf
from .table import ExportTable

_LEAST_FILL = 0.25
_OWN_NAMES = {"station", "time", "obs", "sid", "lat", "lon", "precise_lat", "precise_lon", "row_size", "nv", "n_chars"}
_OWN_NAMES |= {"time_bounds", "time_device"}
_AXES = {"lat": ("latitude", "degrees_north"), "lon": ("longitude", "degrees_east")}
_STEPS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}


@dataclass(frozen=True)
class _Layout:
    """Where each row goes: `places` are its indices in an array of `shape`, flattened."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    places: Any
    times: pl.Series


def write_netcdf(table: ExportTable, path: Path) -> None:
    if table.name not in (known := (*cf.READINGS, *cf.AGGREGATES, "filled")):
        raise UsageError(f"`{table.name}` is no time series. Choose from {', '.join(known)}, or another format.")
    netcdf = require("netCDF4", "netcdf")
    if table.rows.is_empty():
        raise UsageError(f"`{table.name}` has no rows there, and CF has no empty time series. Widen the range.")
    rows, variables = cf.described(table)
    with netcdf.Dataset(path, "w") as file:
        file.setncatts(_global_attributes(table, rows))
        layout = _write_stations(file, rows)
        _write_times(file, table, rows, layout)
        coordinates = " ".join(["time", *_write_positions(file, table, rows, layout), "sid"])
        names = cf.names([variable.column for variable in variables], _OWN_NAMES)
        for variable in variables:
            attributes = variable.attributes | {"coordinates": coordinates}
            if variable.ancillary:
                attributes["ancillary_variables"] = " ".join(names[column] for column in variable.ancillary)
            _write(file, names[variable.column], rows[variable.column], layout, attributes, variable.absent)


def _global_attributes(table: ExportTable, rows: pl.DataFrame) -> dict[str, Any]:
    snapshot, (first, last) = table.snapshot, rows.select(pl.col("ts").min(), last=pl.col("ts").max()).row(0)
    return {
        "Conventions": "CF-1.11",
        "featureType": "timeSeries",
        "title": f"{snapshot.dataset_id}: {table.name}",
        "source": f"sensorlake {VERSION}",
        "history": f"{iso(snapshot.ts)} commit {snapshot.number} of {snapshot.dataset_id}, exported by sensorlake",
        "time_coverage_start": iso(first),
        "time_coverage_end": iso(last),
    }


def _write_stations(file: Any, rows: pl.DataFrame) -> _Layout:
    stations, times = rows["sid"].rle().struct.unnest(), rows["ts"].unique().sort()
    names = np.array([sid.encode() for sid in stations["value"]])
    file.createDimension("station", len(names))
    file.createDimension("n_chars", names.itemsize)
    sid = file.createVariable("sid", "S1", ("station", "n_chars"))
    sid[:] = names.view("S1").reshape(len(names), -1)
    sid.setncatts({"long_name": "device", "cf_role": "timeseries_id", "_Encoding": "utf-8"})

    shape = (len(names), len(times))
    if rows.height >= _LEAST_FILL * shape[0] * shape[1] and rows.n_unique(["sid", "ts"]) == rows.height:
        file.createDimension("time", len(times))
        places = rows["sid"].rle_id().cast(pl.Int64) * len(times) + times.search_sorted(rows["ts"])
        return _Layout(("station", "time"), shape, places.to_numpy(), times)
    file.createDimension("obs", rows.height)
    sizes = file.createVariable("row_size", "i4", ("station",))
    sizes[:] = stations["len"].to_numpy()
    sizes.setncatts({"long_name": "rows of each device", "sample_dimension": "obs"})
    return _Layout(("obs",), (rows.height,), slice(None), rows["ts"])


def _write_times(file: Any, table: ExportTable, rows: pl.DataFrame, layout: _Layout) -> None:
    """Times are whole numbers of the coarsest step that holds them all, so that they read back exactly."""
    has_offsets = "ts_device" in rows.columns and (rows["ts_device"] != rows["ts"]).any()
    ticks = pl.concat([layout.times, *([rows["ts_device"]] if has_offsets else [])]).dt.epoch("ns")
    step, size = next((step, size) for step, size in _STEPS.items() if (ticks % size == 0).all())
    origin = ticks.sort()[0] // (86_400 * 10**9) * 86_400
    since = datetime.fromtimestamp(origin, UTC)
    about = {"units": f"{step} since {since:%Y-%m-%d %H:%M:%S}", "calendar": "standard"}
    about["units_metadata"] = "leap_seconds: none"

    # Older tools know no 64-bit integers, and a double holds a whole number below 2^53 just as well.
    dtype, kind = (pl.Float64, "f8") if (ticks.sort()[-1] - origin * 10**9) // size < 2**52 else (pl.Int64, "i8")

    def counted(times: pl.Series) -> pl.Series:
        return pl.Series((times.dt.epoch("ns") - origin * 10**9) // size).cast(dtype)

    time = file.createVariable("time", kind, layout.dimensions[-1:], zlib=True)
    time[:] = counted(layout.times).to_numpy()
    time.setncatts({"standard_name": "time", "long_name": "time", "axis": "T", **about})
    if has_offsets:
        _write(file, "time_device", counted(rows["ts_device"]), layout, {"long_name": "time by the device", **about})
    if table.name in cf.AGGREGATES:
        file.createDimension("nv", 2)
        time.bounds = "time_bounds"
        edges = [counted(edge).to_numpy() for edge in (layout.times, _ends(table, layout.times))]
        file.createVariable("time_bounds", kind, (layout.dimensions[-1], "nv"))[:] = np.column_stack(edges)


def _ends(table: ExportTable, starts: pl.Series) -> pl.Series:
    first, last = starts.sort().gather([0, -1])
    each = periods(table.snapshot.settings, DERIVED[table.name].grain, range(hour_of(first), hour_of(last) + 2))
    return starts.dt.epoch("us").replace_strict(each["start"], each["end"]).cast(starts.dtype)


def _write_positions(file: Any, table: ExportTable, rows: pl.DataFrame, layout: _Layout) -> list[str]:
    """Each device's last known position and, if any has moved, that of each row. Gives the variables' names."""
    states = [] if table.mask.positions else states_of(table.snapshot)
    position = table.snapshot.settings.position("ts_device" if "ts_device" in rows.columns else "ts")
    rows = attach(rows, states, position if table.name in cf.READINGS else pl.col("ts").dt.epoch("us"))
    rows = rows.select(
        "sid",
        lat=of_state(states, lambda state: state.content.get("lat"), pl.Float64()),
        lon=of_state(states, lambda state: state.content.get("lon"), pl.Float64()),
    )
    last = rows.group_by("sid", maintain_order=True).agg(pl.col("lat", "lon").drop_nulls().last())
    has_moved = rows.drop_nulls().unique()["sid"].is_duplicated().any()
    stations = _Layout(("station",), (last.height,), slice(None), layout.times)
    for axis, (standard_name, unit) in _AXES.items():
        about = {"standard_name": standard_name, "units": unit}
        _write(file, axis, last[axis], stations, about | {"long_name": f"last {standard_name} of the device"})
        if has_moved:
            _write(file, f"precise_{axis}", rows[axis], layout, about | {"long_name": f"{standard_name} at the time"})
    return [*_AXES, *(f"precise_{axis}" for axis in _AXES if has_moved)]


def _write(
    file: Any, name: str, values: pl.Series, layout: _Layout, attributes: dict[str, Any], absent: int | None = None
) -> None:
    filler: str | float
    if values.dtype == pl.String:
        filler, kind, variable = "", object, file.createVariable(name, str, layout.dimensions)
    else:
        kind = values.head(0).to_numpy().dtype
        fill = np.nan if values.dtype.is_float() else -1 if absent is None else False
        filler = fill if absent is None else absent
        variable = file.createVariable(name, kind, layout.dimensions, zlib=True, fill_value=fill)
    array = np.full(int(np.prod(layout.shape)), filler, kind)
    array[layout.places] = values.fill_null(filler).to_numpy()
    variable[:] = array.reshape(layout.shape)
    variable.setncatts(attributes)
