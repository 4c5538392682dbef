"""The same three readings of one device, in each structured format."""

import gzip
import io
import json
import tempfile
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgpack
import numpy as np
import polars as pl
import zstandard

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
TIMES = [START + timedelta(minutes=n) for n in range(3)]
TEMPS = [10.5, -0.25, 12.0]
READINGS = [("m1", time, temp) for time, temp in zip(TIMES, TEMPS, strict=True)]
RECORDS = [{"time": time.isoformat(), "sid": sid, "temp": temp} for sid, time, temp in READINGS]


def dumped(document, **options):
    return json.dumps(document, **options).encode()


def json_lines(records):
    return b"".join(dumped(record) + b"\n" for record in records)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def workbook(date_1904=False, **sheets):
    import xlsxwriter

    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True, "in_memory": True}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options | {"date_1904": date_1904}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def netcdf(variables, format="NETCDF4", **attributes):
    """`variables` has, by name, the dimensions, the values as they are stored, and the attributes."""
    import netCDF4

    with tempfile.TemporaryDirectory() as folder:
        with netCDF4.Dataset(path := Path(folder, "file.nc"), "w", format=format) as file:
            file.setncatts(attributes)
            for name, (dimensions, values, about) in variables.items():
                values, about = np.asarray(values), dict(about)
                for dimension, size in zip(dimensions, values.shape, strict=True):
                    if dimension not in file.dimensions:
                        file.createDimension(dimension, size)
                kind = str if values.dtype.kind == "U" else values.dtype
                variable = file.createVariable(name, kind, dimensions, fill_value=about.pop("_FillValue", None))
                variable.set_auto_maskandscale(False)
                variable.setncatts(about)
                variable[...] = values.astype(object) if kind is str else values
        return path.read_bytes()


def _netcdf(format):
    clock = (["time"], [0.0, 1, 2], {"units": "minutes since 2026-03-01 09:00:00"})
    return netcdf({"time": clock, "temp": (["time"], np.float32(TEMPS), {"units": "degC"})}, format, station_id="m1")


def usgs(*series):
    """Each series is a site, a parameter's code, description and unit, a statistic's code, and (time, value) pairs."""
    zones = {"defaultTimeZone": {"zoneOffset": "-07:00"}}
    return dumped(
        {
            "value": {
                "timeSeries": [
                    {
                        "sourceInfo": {"siteCode": [{"value": site}], "timeZoneInfo": zones},
                        "variable": {
                            "variableCode": [{"value": code}],
                            "variableDescription": description,
                            "unit": {"unitCode": unit},
                            "options": {"option": [{"name": "Statistic", "optionCode": statistic}]},
                            "noDataValue": -999999.0,
                        },
                        "values": [
                            {"value": [{"value": str(v), "qualifiers": ["A"], "dateTime": t} for t, v in points]}
                        ],
                    }
                    for site, code, description, unit, statistic, points in series
                ]
            }
        }
    )


def _xle():
    logs = "".join(
        f"<Log><Date>{time:%Y/%m/%d}</Date><Time>{time:%T}</Time><ms>0</ms><ch1>{temp}</ch1></Log>"
        for _, time, temp in READINGS
    )
    return (
        '<?xml version="1.0" ?>\n<Body_xle><Instrument_info><Serial_number>m1</Serial_number></Instrument_info>'
        "<Ch1_data_header><Identification>TEMP</Identification><Unit>°C</Unit></Ch1_data_header>"
        f"<Data>{logs}</Data></Body_xle>"
    ).encode("latin-1")


_ROWS = [list(record.values()) for record in RECORDS]
_BARE = [{"time": record["time"], "temp": record["temp"]} for record in RECORDS]
_CSV = ("time,sid,temp\n" + "".join(f"{time},{sid},{temp}\n" for time, sid, temp in _ROWS)).encode()
_PACK = [{"n": "temp", "u": "Cel", "t": 60 * n, "v": temp} for n, temp in enumerate(TEMPS)]
_PACK[0] |= {"bn": "m1/", "bt": START.timestamp()}

SPECIMENS = {
    "json": lambda: dumped(RECORDS, indent=2),
    "json in an envelope": lambda: dumped({"sid": "m1", "exported_at": "2026-04-01T00:00:00Z", "data": _BARE}),
    "json by columns": lambda: dumped({"sid": "m1", "hourly": {"time": [r[0] for r in _ROWS], "temp": TEMPS}}),
    "json under a comment": lambda: b"// Exported by hand\n" + dumped(RECORDS, indent=2),
    "json by rows": lambda: dumped([["time", "sid", "temp"], *_ROWS]),
    "json from powershell": lambda: json.dumps(RECORDS, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "json documents in a row": lambda: b"\n".join(dumped(record, indent=1) for record in RECORDS),
    "json lines": lambda: json_lines(RECORDS),
    "json lines, nested": lambda: json_lines(
        {"ids": {"device_id": sid}, "received_at": int(time.timestamp() * 1000), "payload": {"temp": temp}}
        for sid, time, temp in READINGS
    ),
    "erddap": lambda: dumped(
        {"table": {"columnNames": ["time", "station", "temp"], "columnUnits": ["UTC", None, "degree_C"], "rows": _ROWS}}
    ),
    "senml": lambda: dumped(_PACK),
    "line protocol": lambda: "".join(
        f"air,sid={sid} temp={temp},n=3i {int(time.timestamp())}000000000\n" for sid, time, temp in READINGS
    ).encode(),
    "msgpack": lambda: msgpack.packb(RECORDS),
    "msgpack stream": lambda: b"".join(
        msgpack.packb({"time": time, "sid": sid, "temp": temp}, datetime=True) for sid, time, temp in READINGS
    ),
    "xlsx": lambda: workbook(Notes=[["Read me"]], Data=[["Mast"], [], ["sid", "time", "temp"], *READINGS]),
    "parquet": lambda: parquet(pl.DataFrame(READINGS, ["sid", "ts", "temp"], orient="row")),
    "netcdf 3": lambda: _netcdf("NETCDF3_CLASSIC"),
    "netcdf 4": lambda: _netcdf("NETCDF4"),
    "xle": _xle,
    "gzip": lambda: gzip.compress(_CSV, mtime=0),
    "zstd": lambda: zstandard.compress(json_lines(RECORDS[:1])) + zstandard.compress(json_lines(RECORDS[1:])),
    "zip": lambda: zipped(**{"README": "Some words.", "a.csv": _CSV, "__MACOSX/._a.csv": b"\0\5"}),
}
