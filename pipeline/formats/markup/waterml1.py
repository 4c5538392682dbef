"""WaterML 1.0 and 1.1, as the USGS and CUAHSI's HydroServers answer a request for values."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from ...model.errors import UnreadableError
from ..series import Point, Series, number_in, table_of_points
from ..table import Table
from ..times.zones import zone_named
from ..usgs import column_name
from .tree import attribute, parsed, text_at

# Values that differ in one of these are of different series, even in one block.
_TELLING = (("methodID", "methodCode"), ("offsetValue",), ("qualityControlLevelCode", "qualityControlLevel"))
_CENSORED = {"lt": "<", "nd": "<", "pnq": "<", "gt": ">"}


def is_waterml1(start: str) -> bool:
    return "timeSeriesResponse" in start and "cuahsi.org/water" in start.lower()


def decode(text: str) -> Table:
    """A column per variable, named by its code. A censored value reads `<0.5`."""
    found = (pair for node in parsed(text).iter("timeSeries") for pair in _blocks(node))
    return table_of_points(found, "WaterML 1", "site_no")


def _blocks(node: Element) -> Iterator[tuple[Series, list[Point]]]:
    common = _series(node)
    keeps_summer_time = attribute(node.find("sourceInfo/timeZoneInfo"), "siteUsesDaylightSavingsTime") in ("true", "1")
    for number, block in enumerate(node.findall("values"), 1):
        method = attribute(block.find("method"), "methodID") or text_at(block, "method/methodCode") or str(number)
        points: dict[tuple[str | None, ...], list[Point]] = defaultdict(list)
        for value in block.iterfind("value"):
            told = (next(filter(None, map(value.get, names)), None) for names in _TELLING)
            time, offset = value.get("dateTime"), value.get("timeOffset")
            if not offset and (utc := value.get("dateTimeUTC")):
                time, offset = utc, "UTC"
            points[offset, *told].append((time, _value(value, common), value.get("qualifiers")))
        for (offset, own_method, *others), some in points.items():
            zone = _zone(offset) if offset else common.zone
            # Where the clocks change, the site's usual zone holds only for whole days.
            if not offset and keeps_summer_time and any(_is_bare_instant(time or "") for time, _, _ in some):
                zone = None
            yield replace(common, id="_".join(filter(None, (own_method or method, *others))), zone=zone), some


def _series(node: Element) -> Series:
    if not (code := text_at(node, "variable/variableCode", "variable/variableName")):
        raise UnreadableError("it starts like WaterML, but a series names no variable. Download it again.")
    description = text_at(node, "variable/variableDescription", "variable/variableName")
    statistic = node.find("variable/options/option[@name='Statistic']")
    name = column_name(code, attribute(statistic, "optionCode"))
    if name != code and statistic is not None and statistic.text:
        description += f" ({statistic.text.strip()})"
    unit = attribute(node.find("variable/units"), "unitsAbbreviation")
    # The USGS spells the unit in its code, where others have a number.
    unit = unit or text_at(node, "variable/unit/unitAbbreviation", "variable/unit/unitCode", "variable/units")
    return Series(
        device=text_at(node, "sourceInfo/siteCode", "sourceInfo/siteName") or None,
        name=name,
        unit=text_at(node, "variable/unit/unitName") or None if unit.isdigit() or not unit else unit,
        description=description,
        zone=_zone(node_zone) if (node_zone := _default_zone(node)) else None,
        missing=number_in(text_at(node, "variable/noDataValue", "variable/NoDataValue")),
    )


def _default_zone(node: Element) -> str:
    zone = node.find("sourceInfo/timeZoneInfo/defaultTimeZone")
    return attribute(zone, "zoneOffset") or attribute(zone, "ZoneOffset")


def _zone(offset: str) -> str:
    if (zone := zone_named(f"+{offset}" if offset[0].isdigit() else offset)) is None:
        raise UnreadableError(f"`{offset[:20]}` is no offset from UTC. Download the file again, or export it as CSV.")
    return zone


def _is_bare_instant(time: str) -> bool:
    clock = time.partition("T")[2]
    return bool(clock.strip("0:.")) and not any(sign in clock for sign in "Z+-")


def _value(value: Element, series: Series) -> str | None:
    text, sign = (value.text or "").strip(), _CENSORED.get(value.get("censorCode", ""))
    return sign + text if sign and text and number_in(text) != series.missing else text or None
