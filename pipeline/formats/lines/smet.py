"""SMET, the station format of MeteoIO and SNOWPACK."""

import math
import re

import polars as pl

from ...model.errors import UnreadableError
from ..cells import unique_names
from ..limits import PREAMBLE_LINES
from ..table import LINE, TEXT, Table
from ..times.abbreviations import offset_of
from .rows import FIELDS, Found, by_section, cells_of, scaled, text_of_lines

_SIGNATURE = r"^\s*SMET\s+\d+\.\d+\s+(ASCII|BINARY)"
_MEND = "Mend the header, or export the file again."
# The units that the specification gives its fields, once multiplier and offset are applied.
_KNOWN = {
    "P": ("Pa", "air pressure"),
    "TA": ("K", "air temperature"),
    "TD": ("K", "dew point temperature"),
    "TSS": ("K", "snow surface temperature"),
    "TSG": ("K", "ground surface temperature"),
    "RH": ("1", "relative humidity"),
    "VW": ("m/s", "wind speed"),
    "VW_MAX": ("m/s", "maximum wind speed"),
    "DW": ("degree", "wind direction"),
    "ISWR": ("W/m^2", "incoming short wave radiation"),
    "RSWR": ("W/m^2", "reflected short wave radiation"),
    "OSWR": ("W/m^2", "reflected short wave radiation"),
    "ILWR": ("W/m^2", "incoming long wave radiation"),
    "OLWR": ("W/m^2", "outgoing long wave radiation"),
    "PINT": ("mm/h", "precipitation intensity"),
    "PSUM": ("mm", "precipitation"),
    "HS": ("m", "snow height"),
}
_JULIAN_1970 = 2_440_587.5
# By key: its line and its value.
_Keys = dict[str, tuple[int, str]]


def is_smet(start: str) -> bool:
    return re.match(_SIGNATURE, start) is not None


def decode(lines: pl.DataFrame) -> Found:
    return by_section(lines, pl.col(TEXT).str.contains(_SIGNATURE), _station)


def _station(lines: pl.DataFrame) -> Found:
    if "BINARY" in lines[TEXT][0]:
        raise UnreadableError(f"line {lines[LINE][0]}: this SMET file is binary. Have MeteoIO write it as ASCII.")
    lines = lines.with_columns(said=pl.col(TEXT).str.replace("[#;].*", "").str.strip_chars())
    keys, n_head = _keys(lines)
    head = lines[TEXT][:n_head].to_list()
    if n_head is None:
        return [], head
    names = unique_names(keys.get("fields", (0, ""))[1].split())
    time = next((name for name in ("timestamp", "julian") if name in names), None)
    if time is None:
        raise UnreadableError(f"line {lines[LINE][n_head - 1]}: no `fields` name a `timestamp` or `julian`. {_MEND}")
    delimiter, said = keys.get("column_delimiter", (0, ""))[1], pl.col("said")
    fields = said.str.split(delimiter) if delimiter else said.str.extract_all(r"\S+")
    cells = cells_of(lines[n_head:].filter(said != "").with_columns(fields.alias(FIELDS)), names)
    table = Table(cells, time=(time,), preamble=text_of_lines(head), format="SMET")
    _convert(table, keys)
    if time == "julian":
        seconds = ((pl.col(time).cast(pl.Float64, strict=False) - _JULIAN_1970) * 86_400).round().clip(-1e12, 1e12)
        table.cells = table.cells.with_columns((seconds * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms")))
    elif "julian" in names:
        table.cells = table.cells.drop("julian")
    (hours,) = _numbers(keys, "tz", 1, 0)
    if abs(hours) > 14:
        raise UnreadableError(f"line {keys['tz'][0]}: `tz` is no number of hours east of Greenwich. {_MEND}")
    table.zone, table.agency = offset_of(hours), None if "tz" in keys else "SMET"
    table.meta = {"station": station[1]} if (station := keys.get("station_id") or keys.get("station_name")) else {}
    return [table], head


def _keys(lines: pl.DataFrame) -> tuple[_Keys, int | None]:
    """And how many lines the header has, if it is finished."""
    keys: _Keys = {}
    for at, (line, said) in enumerate(lines[1:PREAMBLE_LINES].select(LINE, "said").iter_rows(), 2):
        key, is_pair, value = said.partition("=")
        if said.upper() == "[DATA]":
            return keys, at
        if is_pair and value.strip():
            keys[key.strip().lower()] = line, value.strip()
        elif said[:1].isdigit():
            raise UnreadableError(f"line {line}: there is no `[DATA]` above this row. {_MEND}")
    if lines.height > PREAMBLE_LINES:
        raise UnreadableError(f"there is no `[DATA]` in its first {PREAMBLE_LINES:,} lines. {_MEND}")
    return keys, None


def _convert(table: Table, keys: _Keys) -> None:
    names = table.headers
    (nodata,) = _numbers(keys, "nodata", 1, -999)
    factors, offsets = _numbers(keys, "units_multiplier", len(names), 1), _numbers(keys, "units_offset", len(names), 0)
    units, descriptions = _words(keys, "plot_unit", len(names)), _words(keys, "plot_description", len(names))
    columns = []
    for name, factor, offset, unit, description in zip(names, factors, offsets, units, descriptions, strict=True):
        if name == "timestamp":
            continue
        columns.append(scaled(table.cells[name], nodata, factor, offset))
        usual, meaning = _KNOWN.get(name, ("", ""))
        # Scaling is there to give the usual unit, whichever is used for plots.
        unit = (usual or unit) if (factor, offset) != (1, 0) else (unit or usual)
        table.units |= {name: unit} if unit and name != "julian" else {}
        table.descriptions |= {name: meaning or description.replace("_", " ")} if meaning or description else {}
    table.processing = {"PSUM": "Tot"} if "PSUM" in names else {}
    table.cells = table.cells.with_columns(columns)


def _numbers(keys: _Keys, key: str, count: int, default: float) -> list[float]:
    if key not in keys:
        return [default] * count
    line, value = keys[key]
    numbers = pl.Series(value.split()).cast(pl.Float64, strict=False).fill_null(math.nan).to_list()
    if len(numbers) != count or (key != "nodata" and not all(map(math.isfinite, numbers))):
        wanted = "a number" if count == 1 else f"a number for each of the {count} fields"
        raise UnreadableError(f"line {line}: `{key}` is not {wanted}. {_MEND}")
    return numbers


def _words(keys: _Keys, key: str, count: int) -> list[str]:
    """A word for each field, or none if they can't be told apart."""
    words = keys.get(key, (0, ""))[1].split()
    return ["" if word == "-" else word for word in words] if len(words) == count else [""] * count
