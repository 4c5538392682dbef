"""The JSON of the USGS water services and of ERDDAP servers."""

import html
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ...model.time import parse_zone
from ..cells import numbered
from ..limits import check_table
from ..series import Point, Series, number_in, table_of_points
from ..table import Table
from ..usgs import PARAMETERS, column_name
from .nesting import as_text

_FEATURE = {"monitoring_location_id", "parameter_code", "time", "value"}
_OF_A_SERIES = ("statistic_id", "time_series_id", "unit_of_measure")
_INSTANTANEOUS = "00000"


def is_usgs(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(inner := document.get("value"), dict) and "timeSeries" in inner


def is_erddap(document: Any) -> bool:
    table = document.get("table") if isinstance(document, dict) else None
    return isinstance(table, dict) and all(isinstance(table.get(key), list) for key in ("columnNames", "rows"))


def usgs(document: dict[str, Any]) -> Table:
    """A column per parameter, named by its code as in `00060`, or `00060_00003` for a daily statistic."""
    try:
        found = [pair for series in document["value"]["timeSeries"] for pair in _usgs_series(series)]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise _incomplete(error) from None
    return table_of_points(found, "USGS JSON", "site_no")


def _incomplete(error: Exception) -> UnreadableError:
    return UnreadableError(f"it starts like USGS JSON, but a series is not complete ({error!r}). Download it again.")


def _usgs_series(series: dict[str, Any]) -> Iterator[tuple[Series, list[Point]]]:
    site, variable = as_text(series["sourceInfo"]["siteCode"][0]["value"]), series["variable"]
    options = [option for option in variable.get("options", {}).get("option", []) if option["name"] == "Statistic"]
    code = str(int(variable["variableCode"][0]["value"])).zfill(5)
    description = html.unescape(variable.get("variableDescription") or variable["variableName"])
    if options and options[0]["optionCode"] != _INSTANTANEOUS:
        code += f"_{options[0]['optionCode']}"
        description += f" ({options[0].get('value', 'statistic')})"
    if zone := series["sourceInfo"].get("timeZoneInfo", {}).get("defaultTimeZone", {}).get("zoneOffset"):
        zone = str(parse_zone(zone)).removeprefix("UTC") or "UTC"
    unit, missing = str(variable["unit"]["unitCode"]), number_in(variable.get("noDataValue"))
    for block in series["values"]:
        # A site may measure one parameter by several methods, such as at two depths.
        name = code if len(series["values"]) == 1 else f"{code}_{block['method'][0]['methodID']}"
        points: list[Point] = [
            (as_text(point.get("dateTime")), as_text(point.get("value")), _joined(point.get("qualifiers")))
            for point in block["value"]
        ]
        yield Series(site, name, unit=unit, description=description, zone=zone or None, missing=missing), points


def _joined(words: Any) -> str:
    return " ".join(map(str, words)) if isinstance(words, list) else as_text(words) or ""


def is_usgs_features(document: Any) -> bool:
    """An answer with no readings has nothing to tell it by, and is as empty either way."""
    if not (isinstance(document, dict) and isinstance(features := document.get("features"), list)):
        return False
    said = features[0].get("properties") if features and isinstance(features[0], dict) else None
    return said.keys() >= _FEATURE if isinstance(said, dict) else not features and "numberReturned" in document


def usgs_features(document: dict[str, Any]) -> Table:
    """The GeoJSON of the Water Data APIs, under the same sids and headers as the JSON of the older services."""
    points: dict[tuple[str | None, ...], list[Point]] = defaultdict(list)
    try:
        for said in (feature["properties"] for feature in document["features"]):
            key = (said["monitoring_location_id"], said["parameter_code"], *map(said.get, _OF_A_SERIES))
            qualifiers = f"{_joined(said.get('approval_status'))} {_joined(said.get('qualifier'))}".strip()
            points[tuple(map(as_text, key))].append((as_text(said["time"]), as_text(said["value"]), qualifiers))
        is_page = any(link.get("rel") == "next" for link in document.get("links") or ())
    except (KeyError, TypeError, AttributeError) as error:
        raise _incomplete(error) from None
    found = [
        (
            Series(
                site and site.removeprefix("USGS-"), column_name(str(code), stat), id, unit, PARAMETERS.get(str(code))
            ),
            some,
        )
        for (site, code, stat, id, unit), some in points.items()
    ]
    table = table_of_points(found, "USGS GeoJSON", "site_no")
    table.warnings += ["it is one page of a longer answer: fetch its link `next` too"] * is_page
    return table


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
