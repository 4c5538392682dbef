"""Structured formats, from a file in the inbox to the raw table."""

import gzip
import json
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from sensorlake import readers
from sensorlake.settings import Channel, Source
from specimens import (
    READINGS,
    RECORDS,
    SPECIMENS,
    START,
    TIMES,
    dumped,
    json_lines,
    netcdf,
    parquet,
    usgs,
    workbook,
    zipped,
)


def read(data, *channels, **source):
    """Text channels start with `$`."""
    wanted = {
        f"c{n}": Channel(**{"from": name.lstrip("$")}, **({"kind": "text"} if name[0] == "$" else {"unit": "{any}"}))
        for n, name in enumerate(channels or ["temp"])
    }
    return readers.read([readers.Piece("file", data)], readers.Request(Source(path="file", **source), wanted))


def rows(data, *channels, **source):
    reading = read(data, *channels, **source)
    assert reading.reports[0].error is None
    return reading.rows.drop("_piece", "_line").rows()


def refusal(data, **source):
    return read(data, **source).reports[0].error


def message(minute, count, temp, device="m1", port=1):
    when = (START + timedelta(minutes=minute)).isoformat()
    return {"time": when, "dev_eui": device, "fcnt": count, "port": port, "object": {"temp": temp}}


@pytest.mark.parametrize("format", SPECIMENS)
def test_a_format_is_found_by_content_and_needs_no_settings(format):
    assert rows(SPECIMENS[format](), timezone="UTC") == READINGS


@pytest.mark.parametrize("format", ["json in an envelope", "json by columns", "json by rows", "erddap", "senml"])
def test_a_line_end_does_not_make_a_document_one_record(format):
    assert rows(SPECIMENS[format]() + b"\n") == READINGS


@pytest.mark.parametrize("format", ["json lines", "line protocol", "xlsx", "parquet", "netcdf 4", "msgpack"])
def test_a_format_reads_the_same_inside_archives(format):
    assert rows(zipped(inner=gzip.compress(SPECIMENS[format]())), timezone="UTC") == READINGS


def test_nested_values_are_named_by_dotted_path():
    record = RECORDS[0] | {"a": {"b": [7, {"c": True}], "note": "né"}}

    assert rows(json_lines([record]), "a.b.0", "a.b.1.c", "$a.note") == [("m1", START, 7, 1, "né")]


def test_a_broken_line_is_rejected_and_the_others_count():
    lines = json_lines(RECORDS).splitlines(keepends=True)
    reading = read(lines[0][9:] + lines[0] + lines[1] + b'{"time": \n42\n\n' + lines[2])

    assert reading.rows.select("_line", "c0").rows() == [(2, 10.5), (3, -0.25), (7, 12.0)]
    assert reading.rejected["_line"].to_list() == [1, 4, 5]
    assert reading.rejected["text"][1] == '{"time":'
    assert "not JSON" in reading.rejected["reason"][1]


def test_records_that_where_leaves_out_are_rejected_with_the_reason():
    log = json_lines([message(0, 1, 10), message(1, 2, 99, port=3), message(2, 3, 12, port=2.0)])
    reading = read(log, where={"port": [1, 2]})

    assert reading.rows["c0"].to_list() == [10, 12]
    assert "port is not 1 or 2" in reading.rejected["reason"].item()


def test_where_with_a_path_that_a_document_lacks_is_refused():
    assert "Did you mean `temp`" in refusal(dumped(RECORDS), where={"tmp": 1})


def test_a_counter_drops_each_devices_repeats_but_not_a_count_that_comes_round_again():
    frames = [(7, "a"), (7, "b"), (7, "a"), (0, "a"), (7, "a"), (7, "b")]
    log = json_lines(message(n, count, n, device) for n, (count, device) in enumerate(frames))
    reading = read(log, counter="fcnt")

    assert reading.rows["c0"].to_list() == [0, 1, 3, 4]
    assert all("repeats frame 7" in reason for reason in reading.rejected["reason"])


def test_a_growing_json_log_delivers_only_its_tail_and_remembers_the_last_frame(site):
    site.configure(source={"sid": None, "counter": "fcnt"})
    site.write("log", json_lines([message(0, 1, 10)])).run(at="09:30")
    site.append("log", b"{broken\n").run()
    site.append("log", json_lines([message(1, 1, 10), message(2, 2, 12)])).run()

    assert site.rows("raw", "ts", "temp") == [(TIMES[0], 10), (TIMES[2], 12)]
    assert site.rows("deliveries", "n_rows", "n_rejected") == [(1, 0), (1, 1), (2, 1)]
    assert site.rows("rejected", "line") == [2, 3]


def test_growing_line_protocol_delivers_only_its_tail(site):
    first, second, third = SPECIMENS["line protocol"]().splitlines(keepends=True)
    site.write("log", first).run(at="09:30")
    site.append("log", second + third).run()

    assert site.rows("raw", "sid", "ts", "temp") == READINGS
    assert site.rows("deliveries", "n_new", "n_duplicate") == [(1, 0), (2, 0)]


@pytest.mark.parametrize("format", ["json", "gzip", "zstd", "parquet", "netcdf 3", "msgpack stream", "xlsx"])
def test_a_half_written_file_is_refused(format):
    assert "cut short" in refusal(SPECIMENS[format]()[:-7], timezone="UTC")


def test_a_half_written_document_is_taken_once_it_is_whole(site):
    document = SPECIMENS["json"]()
    assert site.write("export", document[:150]).run(at="09:30").quarantined
    site.append("export", document[150:]).run()

    assert site.rows("raw", "sid", "ts", "temp") == READINGS


def test_a_document_with_two_lists_of_records_needs_records():
    document = dumped({"inside": RECORDS[:1], "site": {"outside": RECORDS}})

    assert "records: inside" in refusal(document)
    assert rows(document, records="site.outside") == READINGS


def test_a_zone_and_units_around_the_records_hold_for_them():
    hours = {"time": ["2026-03-01T10:00"], "temp": [50]}
    document = dumped({"sid": "m1", "timezone": "Europe/Berlin", "hourly_units": {"temp": "°F"}, "hourly": hours})

    assert rows(document, timezone="UTC") == [("m1", START, 50)]
    assert read(document).reports[0].units == {"c0": "°F"}


def test_a_line_may_wrap_a_batch_of_records():
    bare = [{"time": record["time"], "temp": record["temp"]} for record in RECORDS]

    assert (
        rows(json_lines([{"sid": "m1", "batch": bare[:2]}, {"sid": "m1", "ts": 1772366400, "data": bare[2:]}]))
        == READINGS
    )


def test_line_protocol_keeps_escapes_and_keeps_measurements_apart():
    lines = (
        b"# a comment\n"
        rb'air,site=mast\ 1\,b value=1.5,note="say \"a=1, b\" \\",on=t 1772355600' + b"\n"
        rb"soil,site=mast\ 1\,b value=-3i 1772355660" + b"\n"
        rb"soil,site=mast\ 1\,b value=4u" + b"\n"
    )

    assert rows(lines, "air.value", "soil.value", "$note", "on") == [
        ("mast 1,b", TIMES[0], 1.5, None, 'say "a=1, b" \\', 1),
        ("mast 1,b", TIMES[1], None, -3, None, None),
    ]
    assert read(lines, "air.value").rejected["_line"].to_list() == [4]
    assert "soil.value" in read(lines, "value").reports[0].error


def test_senml_records_inherit_their_bases_and_share_a_row():
    pack = [
        {"bn": "urn:dev:ow:10e2:", "bt": 1772355600.5, "bu": "Cel", "bv": 0.1, "n": "temp", "v": 0.2},
        {"n": "door", "vb": True},
        {"n": "temp", "t": -60, "v": 1},
        {"bn": "other/", "bt": 0, "n": "temp", "t": -5, "v": 3},
    ]
    reading = read(dumped(pack), "temp", "door")
    half = timedelta(seconds=0.5)

    assert reading.rows.drop("_piece", "_line").rows() == [
        ("urn:dev:ow:10e2", START + half, 0.3, 1),
        ("urn:dev:ow:10e2", START + half - timedelta(minutes=1), 1.1, None),
    ]
    assert reading.reports[0].units["c0"] == "degC"
    assert "no absolute time" in reading.rejected["reason"].item()


def test_usgs_parameters_are_columns_and_sites_are_sids():
    one, other = "2026-03-01T02:00:00.000-07:00", "2026-03-01T02:01:00.000-07:00"
    document = usgs(
        ("0831", "00060", "Discharge", "ft3/s", "00000", [(one, 569), (other, -999999)]),
        ("0831", "00065", "Gage height", "ft", "00000", [(other, 3.5)]),
        ("0900", "00060", "Discharge", "ft3/s", "00000", [(one, 12)]),
    )

    assert rows(document, "00060", "00065") == [
        ("0831", TIMES[0], 569, None),
        ("0831", TIMES[1], None, 3.5),
        ("0900", TIMES[0], 12, None),
    ]


def test_a_workbook_loses_no_digit_and_joins_a_date_and_a_clock():
    sheet = [["Date", "Time", "temp"], ["2026-03-01", time(9, 0), 1.25e-12], ["2026-03-01", time(9, 1), 1 / 3]]

    assert rows(workbook(Data=sheet), timezone="UTC", sid={"value": "m1"}) == [
        ("m1", TIMES[0], 1.25e-12),
        ("m1", TIMES[1], 1 / 3),
    ]


def test_a_workbook_with_only_its_header_is_no_error():
    assert rows(workbook(Data=[["sid", "time", "temp"]])) == []


def test_a_workbook_with_two_tables_needs_table():
    book = workbook(**{name: [["sid", "time", "temp"], ["m1", START, n]] for n, name in enumerate(["Min", "Max"])})

    assert "table" in refusal(book, timezone="UTC")
    assert rows(book, timezone="UTC", table="Max") == [("m1", START, 1)]


def test_parquet_keeps_zones_structs_and_decimals():
    frame = pl.DataFrame({"sid": ["m1"], "ts": [START], "air": [{"temp": Decimal("10.25")}], "tags": [["a"]]})
    frame = frame.with_columns(pl.col("ts").dt.convert_time_zone("Asia/Tokyo"), pl.col("sid").cast(pl.Categorical))

    assert rows(parquet(frame), "air.temp", timezone="-05:00") == [("m1", START, 10.25)]


CLOCK = {"units": "minutes since 2026-03-01 09:00:00"}
STATIONS = (["station"], ["a", "b"], {"cf_role": "timeseries_id"})
LAYOUTS = {
    "orthogonal": {"time": (["time"], [0, 1], CLOCK), "temp": (["time", "station"], [[1, 3], [2, 4]], {})},
    "incomplete": {
        "time": (["station", "obs"], [[0, 1, np.nan], [0, 1, np.nan]], CLOCK),
        "temp": (["station", "obs"], [[1, 2, np.nan], [3, 4, np.nan]], {}),
    },
    "contiguous": {
        "size": (["station"], [2, 2], {"sample_dimension": "obs"}),
        "time": (["obs"], [0, 1, 0, 1], CLOCK),
        "temp": (["obs"], [1, 2, 3, 4], {}),
    },
    "indexed": {
        "which": (["obs"], [0, 1, 1, 0], {"instance_dimension": "station"}),
        "time": (["obs"], [0, 0, 1, 1], CLOCK),
        "temp": (["obs"], [1, 3, 4, 2], {}),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_netcdf_stations_are_read_in_every_cf_layout(layout):
    data = netcdf({"name": STATIONS, **LAYOUTS[layout]})

    assert sorted(rows(data)) == [("a", TIMES[0], 1), ("a", TIMES[1], 2), ("b", TIMES[0], 3), ("b", TIMES[1], 4)]
    assert read(data).rejected.is_empty()


def test_netcdf_values_are_unpacked_and_only_markers_are_missing():
    about = {"scale_factor": 0.5, "add_offset": 100.0, "_FillValue": -1, "missing_value": -2, "valid_max": 3}
    depths = (["time", "depth", "lat"], np.int16([[[4], [-1]], [[-2], [1]]]), about)
    data = netcdf({"time": (["time"], [0, 1], CLOCK), "temp": depths}, station_id="m1")

    assert rows(data, "temp.0", "temp.1") == [("m1", TIMES[0], 102, None), ("m1", TIMES[1], None, 100.5)]


@pytest.mark.parametrize(
    ("units", "count"),
    [
        ("hours since 2026-03-01 00:00:00 -6:00", 3),
        ("seconds since 2026-3-1 14:30:00 +05:30", 0),
        ("seconds since 1970-1-1 0:00:00 0:00", 1772355600),
        ("nanoseconds since 1970-01-01T00:00:00Z", 1772355600 * 10**9),
        ("days since 1900-01-01", (datetime(2026, 3, 1) - datetime(1900, 1, 1)).days + 0.375),
    ],
)
def test_netcdf_times_count_from_their_origin_in_its_zone(units, count):
    data = netcdf({"time": (["time"], [count], {"units": units}), "temp": (["time"], [1], {})}, station_id="m1")

    assert rows(data) == [("m1", datetime(2026, 3, 1, 9, tzinfo=UTC), 1)]


def test_a_model_calendar_is_refused():
    data = netcdf({"time": (["time"], [0], CLOCK | {"calendar": "360_day"}), "temp": (["time"], [1], {})})

    assert "360_day" in refusal(data)


def test_json_numbers_lose_no_digit():
    line = json.dumps({"ts": 1772355600123456789, "sid": 12345678901234567890, "temp": 0.1}).encode()
    request = readers.Request(Source(path="file"), {"temp": Channel(unit="degC")}, time_unit="ns")
    found = readers.read([readers.Piece("file", line)], request).rows

    assert found.select("sid", pl.col("ts").cast(pl.Int64)).rows() == [("12345678901234567890", 1772355600123456789)]
