"""The JSON of the USGS water services and of ERDDAP servers."""

import html
from collections.abc import Iterator
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ...model.time import parse_zone
from ..cells import numbered, widened
from ..limits import check_table
from ..table import Table
from .nesting import as_text

_LONG = {"device": pl.String, "time": pl.String, "name": pl.String, "value": pl.String}
_INSTANTANEOUS = "00000"


def is_usgs(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(inner := document.get("value"), dict) and "timeSeries" in inner


def is_erddap(document: Any) -> bool:
    table = document.get("table") if isinstance(document, dict) else None
    return isinstance(table, dict) and all(isinstance(table.get(key), list) for key in ("columnNames", "rows"))


def usgs(document: dict[str, Any]) -> Table:
    """A column per parameter, named by its code as in `00060`, or `00060_00003` for a daily statistic."""
    table = Table(pl.DataFrame(), time=("time",), sid="site_no", format="USGS JSON")
    try:
        rows = [row for series in document["value"]["timeSeries"] for row in _usgs_rows(series, table)]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UnreadableError(
            f"it starts like USGS JSON, but a series is not complete ({error!r}). Download it again."
        ) from None
    long = pl.DataFrame(rows, schema=_LONG, orient="row").with_columns(line=pl.int_range(pl.len()) // 2 + 1)
    frame, lines = widened(long)
    table.cells = numbered(frame.rename({"device": "site_no"}), lines)
    return table


def _usgs_rows(series: dict[str, Any], table: Table) -> Iterator[tuple[str | None, ...]]:
    """Each value and then its qualifiers. What the series says of itself goes into the table."""
    site, variable = as_text(series["sourceInfo"]["siteCode"][0]["value"]), series["variable"]
    options = [option for option in variable.get("options", {}).get("option", []) if option["name"] == "Statistic"]
    code = str(int(variable["variableCode"][0]["value"])).zfill(5)
    description = html.unescape(variable.get("variableDescription") or variable["variableName"])
    if options and options[0]["optionCode"] != _INSTANTANEOUS:
        code += f"_{options[0]['optionCode']}"
        description += f" ({options[0].get('value', 'statistic')})"
    if zone := series["sourceInfo"].get("timeZoneInfo", {}).get("defaultTimeZone", {}).get("zoneOffset"):
        table.zone = table.meta["local_zone"] = str(parse_zone(zone)).removeprefix("UTC") or "UTC"
    absent = float(variable.get("noDataValue") or "nan")
    for block in series["values"]:
        # A site may measure one parameter by several methods, such as at two depths.
        name = code if len(series["values"]) == 1 else f"{code}_{block['method'][0]['methodID']}"
        table.units[name], table.descriptions[name] = str(variable["unit"]["unitCode"]), description
        for point in block["value"]:
            time, value = as_text(point.get("dateTime")), as_text(point.get("value"))
            yield site, time, name, None if _equals(value, absent) else value
            yield site, time, f"{name}_cd", " ".join(map(str, point.get("qualifiers") or ()))


def _equals(text: str | None, number: float) -> bool:
    try:
        return float(text or "") == number
    except ValueError:
        return False


def erddap(document: dict[str, Any]) -> Table:
    given = document["table"]
    table = rows_under(given["columnNames"], given["rows"], "ERDDAP JSON")
    if isinstance(units := given.get("columnUnits"), list):
        stated = zip(table.headers, units, strict=False)
        table.units = {name: unit for name, unit in stated if unit and isinstance(unit, str)}
    table.time = ("time",) if "time" in table.headers else ()
    return table


def rows_under(header: list[Any], rows: list[Any], format: str) -> Table:
    """A table given as a list of names and a list of rows."""
    names = [as_text(name) or f"column_{at}" for at, name in enumerate(header, 1)]
    if len(set(names)) < len(names) or not names:
        raise UnreadableError("its columns don't each have a name of their own. Export it again.")
    check_table(len(rows), len(names))
    fits = [isinstance(row, list) and len(row) == len(names) for row in rows]
    good = [row for row, is_fit in zip(rows, fits, strict=True) if is_fit]
    columns = [pl.Series(name, [as_text(row[at]) for row in good], pl.String) for at, name in enumerate(names)]
    faults = [(at + 1, as_text(rows[at]) or "", "wrong number of fields") for at, fit in enumerate(fits) if not fit]
    lines = pl.Series(fits, dtype=pl.Boolean).arg_true().cast(pl.Int64) + 1
    return Table(numbered(pl.DataFrame(columns), lines, faults), format=format)
