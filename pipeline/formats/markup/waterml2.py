"""WaterML 2.0, in pairs of time and value: a collection, or the answer of a Sensor Observation Service."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from pydantic import TypeAdapter

from ...model.errors import UnreadableError
from ..series import Point, Series, table_of_points
from ..table import Table
from ..times.zones import zone_named
from .tree import attribute, parsed, text_at

_PROCESSING = {"total": "Tot", "average": "Avg", "max": "Max", "min": "Min"}
_EDGES = {"prec": "end", "succ": "start"}
_DEFAULTS = "defaultPointMetadata/*/"


def is_waterml2(start: str) -> bool:
    return "opengis.net/waterml/2" in start.lower()


def decode(text: str) -> Table:
    """A column per observed property."""
    root = parsed(text)
    by_id = {f"#{id}": node for node in root.iter() if node.attrib and (id := attribute(node, "id"))}
    observations = {child: node for node in root.iter() for child in node.findall("result/*")}
    found, edges, seen = list[tuple[Series, list[Point]]](), set[str | None](), dict[Series, set[str | None]]()
    for node in (node for node in root.iter() if re.search("(?i)timeseries(domainrange|coverage)?$", node.tag)):
        if node.find("rangeSet") is not None:
            raise UnreadableError("its series list their times and values apart. Ask for time-value pairs instead.")
        kind = _last_word(attribute(node.find(f"{_DEFAULTS}interpolationType"), "href")).lower()
        series, points = _series(node, observations.get(node, Element("")), by_id, kind), _points(node)
        times = {time for some in points.values() for time, _, _ in some}
        # A long series may come in several stretches. Two that share times are two series.
        if len(times & seen.setdefault(series, set())) > 1 or (times and times <= seen[series]):
            series = replace(series, id=attribute(node, "id") or str(len(found) + 1))
        seen.setdefault(series, set()).update(times)
        found += [(replace(series, unit=unit or series.unit), some) for unit, some in points.items()]
        edges.add(_EDGES.get(kind[-4:]))
    if not found and root.find(".//result") is not None and not edges:
        raise UnreadableError("its observations hold no time series. Ask the service for WaterML 2 time series.")
    table = table_of_points(found, "WaterML 2", "site_no")
    if len(edges) == 1 and None not in edges:
        table.meta["stamp"] = edges.pop()
    return table


def _series(node: Element, observation: Element, by_id: dict[str, Element], kind: str) -> Series:
    feature, observed = observation.find("featureOfInterest"), observation.find("observedProperty")
    site = by_id.get(attribute(feature, "href"), None if feature is None else feature.find("*"))
    procedure = observation.find("procedure")
    method = "" if procedure is None else text_at(procedure, "*/parameter/*/value")
    method = _label(procedure) or _label(None if procedure is None else procedure.find("*/processType")) or method
    return Series(
        device=_device(feature, site) or None,
        name=_label(observed) or "value",
        id="_".join(filter(None, (method, kind))) or None,
        unit=_unit(node.find(f"{_DEFAULTS}uom")),
        processing=_PROCESSING.get(kind[:-4]),
        zone=None if site is None else zone_named(text_at(site, "timeZone/*/zoneOffset")),
    )


def _device(feature: Element | None, site: Element | None) -> str:
    """The station's code where there is one, else its name."""
    if site is None:
        return _last_word(attribute(feature, "href")) or attribute(feature, "title")
    if usgs := re.match(r"USGS\D+(\d{8,15})", attribute(site, "id")):
        return usgs[1]
    code = _last_word(text_at(site, "identifier", ".//identifier"))
    return code or text_at(site, "name") or attribute(feature, "title") or attribute(site, "id")


def _label(node: Element | None) -> str:
    return attribute(node, "title") or _last_word(attribute(node, "href"))


def _last_word(address: str) -> str:
    """What an address names: the end of its path, or the telling part of its query."""
    asked = re.search(r"(?i)[?&](?:param|feature(?:id|ofinterest)?|site(?:_no)?|station(?:_?id)?)=([^&]+)", address)
    return unquote(asked[1] if asked else re.split("[/:#=]", address.rstrip("/"))[-1])


def _unit(node: Element | None) -> str | None:
    return attribute(node, "code") or attribute(node, "uom") or _label(node) or None


def _points(node: Element) -> dict[str | None, list[Point]]:
    """By the unit that they state for themselves."""
    points, usual = defaultdict(list), _qualifiers(node.find("defaultPointMetadata/*"))
    for pair, regular in zip(node.iterfind("point/*"), _regular_times(node), strict=False):
        value, about = pair.find("value"), pair.find("metadata/*")
        text = "" if value is None else "".join(value.itertext()).strip() or attribute(value, "title")
        unit = attribute(value, "uom") or None
        if about is not None:
            reason, unit = attribute(about.find("censoredReason"), "href").lower(), _unit(about.find("uom")) or unit
            text = text and ("<" if "below" in reason else ">" if "above" in reason else "") + text
        points[unit].append((text_at(pair, "time") or regular, text or None, _qualifiers(about) or usual))
    return points


def _qualifiers(about: Element | None) -> str | None:
    nodes = () if about is None else (node for node in about if node.tag in ("quality", "qualifier"))
    return " ".join(filter(None, (_label(node) or text_at(node, "*/value") for node in nodes))) or None


def _regular_times(node: Element) -> Iterator[str | None]:
    """An evenly spaced series may give its first time and its spacing, and no time with each value."""
    base, spacing = text_at(node, "metadata/*/baseTime"), text_at(node, "metadata/*/spacing")
    n_points = len(node.findall("point/*"))
    if not (base and spacing) or len(node.findall("point/*/time")) == n_points:
        return iter([None] * n_points)
    try:
        if re.match(r"P[^T]*[1-9]\d*[YM]", spacing):
            raise ValueError
        first, step = datetime.fromisoformat(base), TypeAdapter(timedelta).validate_python(spacing)
        return iter([(first + n * step).isoformat() for n in range(n_points)])
    except (ValueError, OverflowError):
        raise UnreadableError(
            f"a series is spaced by `{spacing[:20]}` from `{base[:40]}`, which is no fixed step from a known time. "
            "Export it with a time for each value."
        ) from None
