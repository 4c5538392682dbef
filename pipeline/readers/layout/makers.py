"""What a head's maker or agency takes for granted: its zone, its stamp and its markers of a missing value."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...formats.campbell.conventions import logger_in, markers_of
from ...formats.times.zones import STANDARD, zone_in_preamble
from ..headers import label
from ..time_columns import TimeColumns
from .fields import split
from .layout import Layout, Pairs, is_toa5
from .preambles import device_in, legend_in, markers_in, units_in

# NDBC fills a field with nines. A wind from 99 degrees, a pressure of 999 hPa and sunshine of 999 W/m2 are true.
_NDBC = {
    r"WSPD\d*|SPD|GST|GSP|GMN|WVHT|H0|[DA]PD|AVP|(?:Sw|WW)[HP]|VIS|TIDE|PTDY|[AWO]TMP|DEWP|CHILL|HEAT|ICE|ACCUM"
    r"|SAL|O2PPM|CLCON|TURB|PH|EH": ("99", "999", "9999"),
    r"WDIR|WD|DIR\d*|MWD|GDR|(?:Sw|WW)D|SPD\d+|COND|O2%|LWRAD|RATE|PCT|SDEV|\d*\.\d+": ("999", "9999"),
    r"PRES|BARO?|[GPW]TIME|SRAD\d|SWRAD|DEPTH|DEP\d+|HEIGHT": ("9999",),
}
# Why the USGS has no value: ice, a fault of the equipment, a seasonal gauge, backwater, and so on.
_USGS = ("Ice", "Eqp", "Ssn", "Bkw", "Dis", "Dry", "Fld", "Mnt", "Pmp", "Pr", "Rat", "Tst", "Zfl")
# By agency: its zone, the header of its time, and further headers that tell its files.
_ZONES = {
    "AmeriFlux and FLUXNET": (STANDARD, "timestamp[_ ](?:start|end)", ()),
    "DWD": ("UTC", r"mess_datum(?:_beginn|_ende)?(?:\W*_?\(?mez\)?)?", ("stations_id",)),
    "KNMI": ("UTC", "yyyymmdd", ("stn",)),
    "MeteoSwiss": ("UTC", "reference_timestamp", ("station_abbr",)),
    "NOAA ISD": ("UTC", "date", ("report_type", "quality_control", "wnd")),
    "NOAA LCD": (STANDARD, "date", ("report_type", "hourlydrybulbtemperature")),
    "Sensor.Community": ("UTC", "timestamp", ("sensor_id", "sensor_type", "location", "lat", "lon")),
}


def with_preamble(layout: Layout, preamble: Sequence[str], row: str) -> tuple[Layout, dict[str, Any]]:
    """Adds what the lines above the names say, and the conventions of a known maker. `row` is the first one."""
    if about := next((line for line in reversed(preamble) if is_toa5(line)), None):
        return _toa5(layout, about)
    text = "\n".join(line[:500] for line in preamble)
    serials = [serial for header in layout.headers if (serial := label(header).serial)]
    meta = ({"serial": serials[0]} if serials else {}) | device_in(text)
    layout = replace(layout, zone=zone_in_preamble(text), missing=_in_all(layout, markers_in(text)))
    if _is_ndbc(layout):
        return _ndbc(layout), meta
    if "agency_cd" in layout.headers:
        return _usgs(layout, text), meta
    if any("LGR S/N" in header for header in layout.headers):
        layout = replace(layout, format="HOBO")
    if layout.zone is None:
        layout = _in_agency_zone(layout, text, row)
    if _is_knmi_hourly(layout):
        meta["stamp"] = "end"
    units, legend = (tuple(said(text, layout.headers).items()) for said in (units_in, legend_in))
    return replace(layout, units=units + layout.units, descriptions=legend + layout.descriptions), meta


def _toa5(layout: Layout, about: str) -> tuple[Layout, dict[str, Any]]:
    units = tuple(pair for pair in layout.units if pair[1] not in {"TS", "RN"})
    meta = logger_in(split(about, layout.separator))
    markers = markers_of(meta.get("model", ""))
    missing = tuple(pair for pair in _in_all(layout, markers) if pair[0] != "RECORD")
    return replace(layout, format="TOA5", units=units, missing=missing), meta


def _nines(header: str) -> tuple[str, ...]:
    return next((nines for names, nines in _NDBC.items() if re.fullmatch(names, header)), ())


def _is_ndbc(layout: Layout) -> bool:
    """Others write their times in such parts too, so most of the further names must be NDBC's."""
    if layout.headers[1:4] != ("MM", "DD", "hh"):
        return False
    others = [header for header in layout.headers[4:] if header not in {"mm", "ss"}]
    return dict(layout.units).get("DD") == "dy" or 2 * sum(bool(_nines(header)) for header in others) >= len(others)


def _ndbc(layout: Layout) -> Layout:
    missing = tuple((header, nines) for header in layout.headers if (nines := _nines(header)))
    layout = replace(layout, format="NDBC", missing=missing)
    return layout if layout.zone else replace(layout, zone="UTC", agency="NDBC")


def _in_agency_zone(layout: Layout, preamble: str, row: str) -> Layout:
    if layout.time is None:
        return layout
    headers, timed = {header.lower() for header in layout.headers}, layout.time.headers[0]
    for agency, (zone, time, others) in _ZONES.items():
        if re.fullmatch(time, timed.lower()) and headers.issuperset(others):
            # Only the flux networks' own spelling of a time shows that these names are theirs.
            if not others and not re.search(r"\b\d{12}\b", row):
                break
            if agency == "DWD" and re.search(
                r"(?<![A-Z])MEZ(?![A-Z])", said := f"{timed} {dict(layout.units).get(timed)} {preamble}"
            ):
                # Beside MESZ it is the local time of all the year, which the source must name.
                return layout if "MESZ" in said else replace(layout, zone="+01:00", agency=agency)
            layout = replace(layout, zone=zone, agency=agency)
            return _with_knmi_hour(layout, timed) if agency == "KNMI" else layout
    return layout


def _with_knmi_hour(layout: Layout, date: str) -> Layout:
    """Some of KNMI's exports call the hour `H`, which elsewhere is a height or a heat flux."""
    if layout.headers[layout.time_at + 1 :][:1] == ("H",):
        return replace(layout, time=TimeColumns((("date", date), ("hour", "H"))))
    return layout


def _is_knmi_hourly(layout: Layout) -> bool:
    """KNMI's hour 1 runs from 00:00 to 01:00."""
    timed = layout.time.headers if layout.time else ()
    return "STN" in layout.headers and timed in (("YYYYMMDD", "HH"), ("YYYYMMDD", "H"))


def _in_all(layout: Layout, markers: tuple[str, ...]) -> Pairs:
    return tuple((header, markers) for header in layout.headers if markers)


def _usgs(layout: Layout, preamble: str) -> Layout:
    """The comments describe each column, by its codes: `01  00060  00003  Discharge, cubic feet per second (Mean)`."""
    described = {
        "_".join(codes.split()): text.strip()
        for codes, text in re.findall(r"(?m)^#\s+((?:\d+\s+){2,3})([A-Za-z].*)$", preamble)
    }
    described = {header: text for header, text in described.items() if header in layout.headers}
    plain = {
        header: re.sub(r" \((?:Mean|Maximum|Minimum|Median|Sum)\).*| ?,? \[.*", "", text)
        for header, text in described.items()
    }
    units = tuple((header, text.rpartition(", ")[2]) for header, text in plain.items() if ", " in text)
    missing = _in_all(layout, (*markers_in(preamble), *_USGS))
    return replace(layout, format="USGS RDB", missing=missing, units=units, descriptions=tuple(described.items()))
