"""NetCDF-4: a variable per column, along the dimension `obs`. A missing float is NaN there."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...model import udunits
from ...model.errors import UnreadableError, UsageError, require
from ...model.units import is_difference

_EPOCHS = {"us": "microseconds since 1970-01-01T00:00:00", "ns": "nanoseconds since 1970-01-01T00:00:00"}
_TYPES: dict[str, pl.DataType] = {
    "days since 1970-01-01": pl.Date(),
    **{text + z: pl.Datetime(unit, "UTC" if z else None) for unit, text in _EPOCHS.items() for z in ("Z", "")},  # type: ignore[arg-type]
}


def write(rows: pl.DataFrame, units: Mapping[str, str], level: int) -> bytes:
    netcdf4 = require("netCDF4", "netcdf")
    # A file made in memory is padded, and forgets the order of its variables.
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as folder:
        with netcdf4.Dataset(path := Path(folder, "samples.nc"), "w") as file:
            file.createDimension("obs", rows.height)
            for column in rows:
                try:
                    _add(file, column, units.get(column.name), level)
                except RuntimeError as error:
                    raise UsageError(f"NetCDF can't hold column `{column.name}`: {error}. Rename it.") from None
        return path.read_bytes()


def read(data: bytes) -> pl.DataFrame:
    with require("netCDF4", "netcdf").Dataset("samples.nc", memory=data) as file:
        if "obs" not in file.dimensions:
            raise UnreadableError("it has no dimension `obs`. `sensorlake inspect` reads NetCDF from other programs.")
        file.set_auto_maskandscale(False)
        return pl.DataFrame([_column(name, variable) for name, variable in file.variables.items()])


def _add(file: Any, column: pl.Series, unit: str | None, level: int) -> None:
    if "/" in column.name:
        raise RuntimeError("a slash would make it a group")
    packing = {"zlib": level > 0, "complevel": level}
    if column.dtype == pl.String:
        text = np.array(column.fill_null("").cast(pl.Binary).to_numpy(), "S")
        width = file.createDimension(f"{column.name}_strlen", text.itemsize)
        variable = file.createVariable(column.name, "S1", ("obs", width.name), **packing)
        variable[:] = text.view("S1").reshape(len(text), text.itemsize)
        variable._Encoding = "utf-8"
        return
    numbers = column.cast(pl.Int8) if column.dtype == pl.Boolean else column.to_physical()
    kind = numbers.clear().to_numpy().dtype
    fill = np.nan if numbers.dtype.is_float() else _unused(numbers, kind) if numbers.has_nulls() else False
    variable = file.createVariable(column.name, kind, ("obs",), fill_value=fill, **packing)
    variable[:] = (numbers if fill is False else numbers.fill_null(fill)).to_numpy()
    if epoch := next((text for text, dtype in _TYPES.items() if dtype == column.dtype), None):
        variable.setncatts({"units": epoch, "standard_name": "time"})
    elif column.dtype == pl.Boolean:
        variable.setncattr("dtype", "bool")
    elif unit:
        # A lake that reads the file would take a difference in K for a temperature.
        variable.setncatts({"original_units": unit} if is_difference(unit) else udunits.attributes(unit))


def _unused(numbers: pl.Series, kind: Any) -> int:
    """A fill value that no sample has."""
    for edge in (np.iinfo(kind).max, np.iinfo(kind).min):
        if not (numbers == edge).any():
            return int(edge)
    raise UsageError(f"Column `{numbers.name}` leaves NetCDF no number to mark a missing one with. Widen its type.")


def _column(name: str, variable: Any) -> pl.Series:
    values, stated = variable[:], variable.__dict__
    if values.dtype.kind in "UO":
        return pl.Series(name, values, pl.String).replace("", None)
    column = pl.Series(name, values, nan_to_null=True)
    if "_FillValue" in stated and column.dtype.is_integer():
        column = column.replace(int(stated["_FillValue"]), None)
    dtype = pl.Boolean() if stated.get("dtype") == "bool" else _TYPES.get(stated.get("units"))
    return column.cast(dtype) if dtype else column
