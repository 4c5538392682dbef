"""Small files in the formats of loggers and agencies, written by hand and with `struct` from their descriptions."""

import json
import struct
from datetime import UTC, datetime, timedelta

from sensorlake import readers
from sensorlake.readers.inspection import facts
from sensorlake.settings import Source

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
# Each of `FILES` holds these, of the station `pier` or of none.
TIMES = [NOON + timedelta(minutes=10 * n) for n in range(6)]
VALUES = [20.5, 21.0, 21.5, 22.0, 22.5, 23.0]
PAIRS = list(zip(TIMES, VALUES, strict=True))
STAMP = 4711


def described(data, path="file", **source):
    return readers.describe(path, data if isinstance(data, bytes) else data.encode(), Source(path=path, **source))


def shown(data, *columns, **source):
    """The rows that `inspect` shows, with each time as text."""
    found = described(data, **source)[0]
    return [(f"{ts:%d %H:%M:%S}", *rest) for ts, *rest in found.rows.select("ts", *columns).rows()]


def units(data, **source):
    return {column["name"]: column["unit"] for column in facts(described(data, **source)[0])["columns"]}


def since_1990(time):
    return int((time - datetime(1990, 1, 1, tzinfo=UTC)).total_seconds())


def _quoted(*rows):
    return "".join(",".join(f'"{cell}"' for cell in row) + "\r\n" for row in rows).encode()


def tob1(fields, records):
    """`fields` has a type by name, and a record is a time and the bytes of its values."""
    head = _quoted(
        ["TOB1", "pier", "CR1000", "77", "Std.32", "CPU:a.cr1", "1", "Fast"],
        ["SECONDS", "NANOSECONDS", "RECORD", *fields],
        ["SECONDS", "NANOSECONDS", "RN", *["degC"] * len(fields)],
        ["", "", "", *["Smp"] * len(fields)],
        ["ULONG"] * 3 + list(fields.values()),
    )
    packed = (
        struct.pack("<III", since_1990(time), time.microsecond * 1000, n) + values
        for n, (time, values) in enumerate(records)
    )
    return head + b"".join(packed)


def tob3(*frames, size=28, interval="10 MIN", format="TOB3", tick="Sec100Usec"):
    return _quoted(
        [format, "pier", "CR1000", "77", "Std.32", "CPU:a.cr1", "1", "2026-03-01 00:00:00"],
        ["Fast", interval, size, 100, STAMP, tick, 0, 0, 0],
        ["temp"],
        ["degC"],
        ["Smp"],
        ["IEEE4B"],
    ) + b"".join(frames)


def frame(first, count, stamp=STAMP, is_minor=False, ticks=0):
    """With `count` of the readings, from number `first` on."""
    body = struct.pack("<III", since_1990(TIMES[first]), ticks, first)
    body += struct.pack(f">{count}f", *VALUES[first : first + count])
    return body + struct.pack("<HH", 0x8000 | len(body) + 4 if is_minor else 0, stamp)


def empty_minor_frame(size):
    return b"\x55" * (size - 4) + struct.pack("<HH", 0xC000 | size, STAMP)


def smet(rows, fields="timestamp temp", **keys):
    said = {"station_id": "pier", "nodata": -999, "tz": 0, **keys, "fields": fields}
    head = "".join(f"{key} = {value}\n" for key, value in said.items() if value is not None)
    return f"SMET 1.1 ASCII\n[HEADER]\n{head}[DATA]\n" + "".join(f"{row}\n" for row in rows)


def zrxp(rows, station="pier", name="temp", more="TZUTC|*|CUNITdegC"):
    head = f"#ZRXPVERSION3014.03|*|ZRXPCREATORtest|*|\n#SANR{station}|*|CNAME{name}|*|{more}|*|\n"
    return head + "".join(f"{row}\n" for row in rows)


def ames(rows, variables=("temp (degC)",), axis="Time in UT seconds", factors=None, comments=(), comma=" "):
    lines = ["A. Person", "An institute", "A mast", "A campaign", f"1{comma}1"]
    lines += [comma.join(["2026", "03", "01", "2026", "03", "02"]), "0", axis, str(len(variables))]
    lines += [factors or comma.join(["1"] * len(variables)), comma.join(["-9999"] * len(variables)), *variables]
    lines += ["0", str(len(comments)), *comments]
    head = "\n".join(lines) + "\n"
    return f"{head.count(chr(10)) + 1}{comma}1001\n{head}" + "".join(f"{row}\n" for row in rows)


def icartt(rows, variables=("temp, degC",), comments=(), **more):
    names = ", ".join(["Time_Start", *(variable.split(",")[0] for variable in variables)])
    return ames(rows, variables, "Time_Start, seconds", comments=[*comments, names], comma=", ", **more)


def waterml1(*series):
    return f'<timeSeriesResponse xmlns="http://www.cuahsi.org/waterML/1.1/">{"".join(series)}</timeSeriesResponse>'


def series1(*blocks, site="pier", code="temp", unit="degC", zone="", statistic="00000"):
    """A block is a list of a value's attributes and its text."""
    values = "".join(
        f"<values>{''.join(f'<value {said}>{value}</value>' for said, value in block)}<method methodID='{n}'/></values>"
        for n, block in enumerate(blocks, 1)
    )
    return (
        f"<timeSeries><sourceInfo><siteCode>{site}</siteCode>{zone}</sourceInfo><variable><variableCode>{code}"
        f"</variableCode><unit><unitCode>{unit}</unitCode></unit><noDataValue>-1234.0</noDataValue><options>"
        f"<option name='Statistic' optionCode='{statistic}'/></options></variable>{values}</timeSeries>"
    )


def waterml2(*observations):
    spaces = "xmlns='http://www.opengis.net/waterml/2.0' xmlns:om='http://www.opengis.net/om/2.0'"
    spaces += " xmlns:xlink='http://www.w3.org/1999/xlink' xmlns:gml='http://www.opengis.net/gml/3.2'"
    return f"<?xml version='1.0' encoding='UTF-8'?>\n<Collection {spaces}>{''.join(observations)}</Collection>"


def observation(points, site="pier", name="temp", unit="degC", about="", kind="Continuous", id="one"):
    """A point is what its pair holds."""
    pairs = "".join(f"<point><MeasurementTVP>{point}</MeasurementTVP></point>" for point in points)
    return (
        f"<observationMember><om:OM_Observation><om:observedProperty xlink:title='{name}'/>"
        f"<om:featureOfInterest xlink:href='http://example.org/stations/{site}' xlink:title='A long name'/>"
        f"<om:result><MeasurementTimeseries gml:id='{id}'><metadata><TimeseriesMetadata>{about}</TimeseriesMetadata>"
        f"</metadata><defaultPointMetadata><DefaultTVPMeasurementMetadata><uom code='{unit}'/><interpolationType "
        f"xlink:href='http://www.opengis.net/def/waterml/2.0/interpolationType/{kind}'/></DefaultTVPMeasurementMetadata>"
        f"</defaultPointMetadata>{pairs}</MeasurementTimeseries></om:result></om:OM_Observation></observationMember>"
    )


def geojson(*readings, links=()):
    usual = {"monitoring_location_id": "USGS-pier", "parameter_code": "temp", "statistic_id": "00011"}
    usual |= {"time_series_id": "a", "unit_of_measure": "degC", "approval_status": "Provisional", "qualifier": None}
    features = [{"type": "Feature", "properties": usual | each, "geometry": None} for each in readings]
    document = {"type": "FeatureCollection", "features": features, "numberReturned": len(features), "links": links}
    return json.dumps(document | {"timeStamp": "2026-03-02T00:00:00Z"}) + "\n"


def _seconds(time):
    return time.hour * 3600 + time.minute * 60


# By format: the file, and the header of its temperature.
FILES = {
    "TOB1": (tob1({"temp": "IEEE4"}, [(time, struct.pack("<f", value)) for time, value in PAIRS]), "temp"),
    "TOB3": (tob3(frame(0, 2), frame(2, 2), frame(4, 2), size=24), "temp"),
    "SMET": (smet(f"{time:%Y-%m-%dT%H:%M} {value}" for time, value in PAIRS), "temp"),
    "ZRXP": ("".join(zrxp(f"{t:%Y%m%d%H%M%S} {v}" for t, v in half) for half in (PAIRS[:3], PAIRS[3:])), "temp"),
    "NASA Ames": (ames((f"{_seconds(time)} {value * 10:.0f}" for time, value in PAIRS), factors="0.1"), "temp"),
    "ICARTT": (icartt(f"{_seconds(time)}, {value}" for time, value in PAIRS), "temp"),
    "TOMST": ("".join(f"{n};{t:%Y.%m.%d %H:%M};4;{v};1;2;900;202;0\n" for n, (t, v) in enumerate(PAIRS)), "T1"),
    "CR10X array": ("".join(f"101,2026,60,{time:%H%M},{value},12.6\n" for time, value in PAIRS), "column_5"),
    "WaterML 1": (waterml1(series1([(f"dateTime='{time.isoformat()}'", value) for time, value in PAIRS])), "temp"),
    "WaterML 2": (waterml2(observation(f"<time>{t.isoformat()}</time><value>{v}</value>" for t, v in PAIRS)), "temp"),
    "USGS GeoJSON": (geojson(*({"time": time.isoformat(), "value": str(value)} for time, value in PAIRS)), "temp"),
}
FILES = {name: (data if isinstance(data, bytes) else data.encode(), header) for name, (data, header) in FILES.items()}
