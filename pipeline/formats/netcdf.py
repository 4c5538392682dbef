"""NetCDF time series: one station or several, in any of the CF layouts."""

import math
import re
import threading
import warnings
from typing import Any

import numpy as np
import polars as pl

from ..model.errors import SensorlakeError, UnreadableError, require
from .cells import apart
from .limits import LIST_ITEMS, UNFINISHED, check_growth, check_table
from .table import Table
from .times.origins import COUNT, origin_of
from .times.zones import is_abbreviation, offset_seconds

_STATION_ATTRIBUTES = ("station_id", "station", "station_name", "platform_code", "site_code", "wmo_platform_code")
_STATION_DIMENSIONS = {"station", "stations", "timeseries", "site", "sid", "device", "location"}
# The HDF5 library may be entered by one thread at a time.
_ONE_AT_A_TIME = threading.Lock()


def decode(data: bytes) -> Table:
    """A row per station and time. A variable with a further dimension, such as depth, has a column per index."""
    try:
        library = require("netCDF4", "netcdf")
    except SensorlakeError as error:
        raise UnreadableError(f"it is NetCDF. {error}") from None
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), library.Dataset("inbox", memory=data) as file:
            file.set_auto_maskandscale(False)
            file.set_auto_chartostring(False)
            return _table(file)
    # The library reports damage as any of these.
    except (OSError, RuntimeError, ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableError(f"this NetCDF file is cut short or damaged ({cause}). {UNFINISHED}") from None


def _table(file: Any) -> Table:
    clock, namer = _clock(file), _namer(file)
    rows = _Rows(file, clock, namer)
    name, (times, zone) = clock.name, _times(clock)
    table = Table(pl.DataFrame(), time=(name,), zone=zone, format="NetCDF", meta=_about(file, clock))
    columns = [rows.column(clock, times).alias(name)]
    if namer is not None and set(_dimensions(namer)) <= rows.index.keys():
        table.sid = namer.name
    for variable in file.variables.values():
        if variable is clock or variable.name == _text(clock, "bounds"):
            continue
        if variable.name == table.sid or clock.dimensions[-1] in _dimensions(variable):
            for column in rows.columns(variable, len(columns)):
                columns.append(column)
                _describe(table, column.name, variable)
    table.cells = apart(pl.DataFrame(columns))
    if clock.ndim > 1:  # A station with fewer readings than the others is padded.
        table.cells = table.cells.filter(pl.any_horizontal(pl.exclude([table.sid or ""]).is_not_null()))
    return table


class _Rows:
    """For each row of the table, its index along each dimension that a row has."""

    def __init__(self, file: Any, clock: Any, namer: Any) -> None:
        along = list(clock.dimensions)
        station = next(iter(_dimensions(namer)), None) if namer is not None else None
        counts, members = _having(file, "sample_dimension"), _having(file, "instance_dimension")
        if station and station not in along and counts is None and members is None:
            along.insert(0, station)
        shape = [len(file.dimensions[name]) for name in along]
        self.height = math.prod(shape)
        check_table(self.height, 4)
        self.index = dict(zip(along, np.indices(shape).reshape(len(shape), self.height), strict=True))
        if counts is not None and _text(counts, "sample_dimension") in along:
            sizes = _array(counts)
            if sizes.min(initial=0) < 0 or sizes.sum() != self.height:
                raise ValueError(f"`{counts.name}` doesn't add up to the number of readings")
            self.index[counts.dimensions[0]] = np.repeat(np.arange(len(sizes)), sizes)
        elif members is not None and members.dimensions == clock.dimensions:
            self.index[_text(members, "instance_dimension")] = _array(members).astype(np.uint64)

    def columns(self, variable: Any, n_before: int) -> list[pl.Series]:
        """None for a variable that is no series, such as a grid."""
        further = [size for name, size in _sizes(variable) if name not in self.index]
        if math.prod(further) > LIST_ITEMS or not _is_plain(variable):
            return []
        check_table(self.height, n_before + math.prod(further))
        values = _values(variable)
        return [
            self.column(variable, values, at).alias(
                ".".join([variable.name, *(str(i) for i, size in zip(at, further, strict=True) if size > 1)])
            )
            for at in np.ndindex(*further)
        ]

    def column(self, variable: Any, values: pl.Series, further: tuple[int, ...] = ()) -> pl.Series:
        fixed, position = iter(further), np.zeros(self.height, np.int64)
        for name, size in _sizes(variable):
            index = self.index[name] if name in self.index else next(fixed)
            if np.any(index >= size):
                raise ValueError(f"an index lies outside `{name}`")
            position = position * size + np.asarray(index, np.int64)
        return values.gather(position)


def _clock(file: Any) -> Any:
    found = [v for v in file.variables.values() if v.ndim and COUNT.match(_text(v, "units"))]
    if not found:
        raise UnreadableError(
            "it has no time series: no variable has units such as `seconds since 1970-01-01`. Exclude it in the source."
        )
    return max(
        found,
        key=lambda v: (
            _text(v, "standard_name") == "time" or _text(v, "axis") == "T",
            v.name.lower() in {"time", "ts"},
            v.dimensions == (v.name,),
        ),
    )


def _namer(file: Any) -> Any:
    """The variable that names the stations, if there is one."""
    by_role = (v for v in file.variables.values() if _text(v, "cf_role") == "timeseries_id")
    names = {*_STATION_DIMENSIONS, *_STATION_ATTRIBUTES}
    by_name = (v for v in file.variables.values() if v.name.lower() in names and len(_dimensions(v)) < 2)
    return next(by_role, next(by_name, None))


def _times(clock: Any) -> tuple[pl.Series, str]:
    """The times and their zone. That is UTC, unless the origin's is an abbreviation that the source must settle."""
    unit, calendar = _text(clock, "units"), _text(clock, "calendar").lower() or "standard"
    if calendar not in {"standard", "gregorian", "proleptic_gregorian"}:
        raise UnreadableError(
            f"its times are in the calendar `{calendar}`, which no clock keeps. Export it with real times."
        )
    origin, counts = origin_of(unit, is_proleptic=calendar == "proleptic_gregorian"), _values(clock, as_written=False)
    whole, zone = counts.floor().cast(pl.Int64, strict=False), origin.zone or "UTC"
    times = origin.times(whole, counts - whole)
    if is_abbreviation(zone):
        return times.cast(pl.Datetime("ns")), zone
    return (times - (offset_seconds(zone) or 0) * 10**9).cast(pl.Datetime("ns", "UTC")), "UTC"


def _values(variable: Any, *, as_written: bool = True) -> pl.Series:
    """All values in one row, unpacked. Those outside `valid_range` stay: judging them is the checks' work."""
    array = _array(variable)
    if array.dtype.kind == "S":
        width = array.shape[-1] if len(_dimensions(variable)) < array.ndim else 1
        words = np.ascontiguousarray(array).reshape(-1, width).view(f"S{width}").ravel()
        return pl.Series(words, dtype=pl.Binary).cast(pl.String, strict=False).str.strip_chars(" \0")
    if array.dtype.kind in "OU":
        return pl.Series(array.ravel().tolist(), dtype=pl.String)
    array = array.ravel().astype(array.dtype.newbyteorder("="))
    is_absent = np.isin(array, _markers(variable, array.dtype)) | (array != array)
    if _text(variable, "_Unsigned").lower() == "true" and array.dtype.kind == "i":
        array = array.view(f"u{array.dtype.itemsize}")
    values = pl.Series(array).scatter(np.flatnonzero(is_absent), None)
    if values.dtype == pl.Float32:
        # The shortest decimal that gives the same single-precision number is what the instrument said.
        values = (values.cast(pl.String) if as_written else values).cast(pl.Float64)
    scale, offset = (_text(variable, name) for name in ("scale_factor", "add_offset"))
    return values.cast(pl.Float64) * float(scale or 1) + float(offset or 0) if scale or offset else values


def _markers(variable: Any, kind: np.dtype[Any]) -> list[Any]:
    from netCDF4 import default_fillvals

    given = {name: variable.getncattr(name) for name in ("_FillValue", "missing_value") if name in variable.ncattrs()}
    if "_FillValue" not in given and kind.itemsize > 1:
        given["_FillValue"] = default_fillvals[kind.str[1:]]
    markers = [marker for value in given.values() for marker in np.ravel(value)]
    numbers = [
        float(m) if isinstance(m, str) else m for m in markers if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", str(m))
    ]
    return [kind.type(number) if kind.kind == "f" else number for number in numbers]


def _describe(table: Table, header: str, variable: Any) -> None:
    if unit := _text(variable, "original_units") or _text(variable, "units"):
        table.units[header] = unit
    if description := _text(variable, "long_name") or _text(variable, "standard_name").replace("_", " "):
        table.descriptions[header] = description
    if re.search(r"time: *sum", _text(variable, "cell_methods")):
        table.processing[header] = "Tot"
    said = " ".join(_text(variable, name) for name in ("cell_methods", "units_metadata", "standard_name"))
    if re.search(r": *(?:standard_deviation|range|difference)\b|standard_error|_anomaly|_difference", said):
        table.processing[header] = "Diff"


def _about(file: Any, clock: Any) -> dict[str, str]:
    """The station, and whether a time is the start or the end of its bounds."""
    site = "".join(_text(file, name).partition(":")[0] for name in ("site_id", "facility_id"))
    about = {"station": next(filter(None, (_text(file, name) for name in _STATION_ATTRIBUTES)), site)}
    bounds = file.variables.get(_text(clock, "bounds"))
    if bounds is not None and bounds.shape == (*clock.shape, 2) and clock.size:
        edges, times = _array(bounds), _array(clock)
        about["stamp"] = "end" if (edges[..., 1] == times).all() else "start" if (edges[..., 0] == times).all() else ""
    return {key: value for key, value in about.items() if value}


def _array(variable: Any) -> np.ndarray[Any, Any]:
    check_table(math.prod(variable.shape), 1)
    if variable.dtype is str:
        # Each text that was never written is a copy of this one.
        check_growth(math.prod(variable.shape) * len(_text(variable, "_FillValue")))
    return np.asarray(variable[...])


def _is_plain(variable: Any) -> bool:
    return variable.dtype is str or (isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "iufS")


def _dimensions(variable: Any) -> tuple[str, ...]:
    """Text of fixed width has its characters along a last dimension, which doesn't count."""
    names: tuple[str, ...] = variable.dimensions
    is_text = variable.dtype is not str and variable.dtype.kind == "S"
    return names[:-1] if is_text and names[-1:] not in (("time",), ("obs",)) else names


def _sizes(variable: Any) -> list[tuple[str, int]]:
    return list(zip(_dimensions(variable), variable.shape, strict=False))


def _having(file: Any, attribute: str) -> Any:
    return next((variable for variable in file.variables.values() if attribute in variable.ncattrs()), None)


def _text(holder: Any, attribute: str) -> str:
    return str(holder.getncattr(attribute)).strip() if attribute in holder.ncattrs() else ""
