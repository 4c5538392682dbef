"""SMET, ZRXP, NASA Ames, ICARTT and TOMST."""

import re

import pytest

from loggers import FILES, ames, described, icartt, shown, smet, units, zrxp
from sensorlake import readers
from sensorlake.model.errors import UnreadableError
from sensorlake.settings import Channel, Source


def test_smet_is_scaled_and_then_offset_but_for_its_marker():
    rows = ["2026-03-01T12:00:00 -5.5 87 # a remark", "", "; another", "2026-03-01T13:00:00\t-777.0\t100", "2026-03-01"]
    keys = {"units_multiplier": "1 1 0.01", "units_offset": "0 273.15 0", "plot_unit": "time °C %"}
    data = smet(rows, "timestamp TA RH", nodata=-777, tz="+5.5", **keys)

    assert shown(data, "TA", "RH") == [("01 06:30:00", 267.65, 0.87), ("01 07:30:00", None, 1)]
    assert units(data) == {"timestamp": None, "TA": "K", "RH": "1"}
    assert described(data)[0].rejected.select("line", "text").rows() == [(15, "2026-03-01")]
    assert shown(smet(["2026-03-01T12:00 3"], units_multiplier="1 2", units_offset="0 1"), "temp")[0][1] == 7


def test_smet_may_count_julian_days_and_is_in_utc_unless_it_says_otherwise():
    data = smet(["2461101.0416667,1.5"], "julian temp", tz=None, column_delimiter=",")
    assert shown(data, "temp", timezone="Asia/Tokyo") == [("01 13:00:00", 1.5)]


def test_files_joined_end_to_end_each_keep_their_header():
    data = smet(["2026-03-01T12:00 1"]) + smet(["2026-03-01T12:00 1"], station_id="mole", tz=1, units_offset="0 1")
    request = readers.Request(Source(path="file"), {"temp": Channel(unit="degC")})
    rows = readers.read([readers.Piece("file", data.encode())], request).rows
    assert [(sid, ts.hour, temp) for _, _, sid, ts, temp in rows.rows()] == [("pier", 12, 1), ("mole", 11, 2)]


def test_each_zrxp_series_has_its_station_zone_unit_and_marker():
    data = (
        zrxp(["20260301120000 150", "202603011300 -777.0"], "A", "W", "TZMEZ|*|CUNITcm")
        + zrxp(["20260301120000 -5", "## a remark", "20260301130000 3,5"], "A", "Q", "RINVAL-5")
        + zrxp([], "C", "W")
        + zrxp(["20260301 2", "20260301010000"], "B", "W", "TZUTC-7|*|CUNITm")
    )
    assert shown(data, "station", "W", "Q") == [
        ("01 11:00:00", "A", 150, None),
        ("01 12:00:00", "A", None, 3.5),
        ("01 07:00:00", "B", 200, None),
    ]
    assert described(data)[0].rejected["text"].to_list() == ["20260301010000"]


def test_a_zrxp_layout_places_the_value_and_names_what_is_beside_it():
    data = zrxp(['20260301120000 200 1.5 "ice on it"'], more="TZUTC0|*|LAYOUT(timestamp,status,value,remark)")
    assert shown(data.replace("|*|", ";*;"), "temp", "temp_status", "temp_remark") == [
        ("01 12:00:00", 1.5, 200, "ice on it")
    ]


def test_two_zrxp_series_of_one_parameter_stay_apart():
    data = "".join(f"#TSPATH/1/A/W/{name}|*|TZUTC|*|\n20260301120000 {n}\n" for n, name in enumerate(["min", "max"]))
    assert shown(data, "station", "W_min", "W_max") == [("01 12:00:00", "A", 0, 1)]


def test_cet_in_zrxp_is_left_to_the_source():
    data = zrxp(["20260701120000 1"], more="TZCET")
    assert described(data)[0].timezone is None
    assert shown(data, timezone="Europe/Berlin") == [("01 10:00:00",)]


def test_ames_scales_what_is_not_its_marker_and_runs_past_midnight():
    data = ames(["86399.5 10176 1", "86401 -9999 1D1"], ["Pressure (hPa)", "Wind, mean (m/s)"], factors="0.1\n2 !ok")
    assert shown(data, "Pressure", "Wind, mean") == [("01 23:59:59", 1017.6, 2), ("02 00:00:01", None, 20)]


def test_ames_from_ebas_counts_days_and_names_its_station():
    variables = ["end_time of measurement, days from the file reference point", "ozone, nmol/mol", "numflag, no unit"]
    axis, comments = "days from file reference point", ["Station code: NO0002R"]
    data = ames(["0.041667 0.083333 31.5 0.000"], variables, axis, comments=comments)

    assert shown(data, "ozone") == [("01 01:00:00", 31.5)]
    assert (units(data)["ozone"], described(data)[0].meta) == ("nmol/mol", {"station": "NO0002R"})


def test_an_ames_record_may_run_over_lines_and_over_parts():
    data = ames(["60 1", "2 3", "120 4", "5 6"], ["a (m)", "b (m)", "c (m)"]).encode()
    assert shown(data, "a", "c") == [("01 00:01:00", 1, 3), ("01 00:02:00", 4, 6)]

    request = readers.Request(Source(path="file", sid={"value": "x"}), {"c": Channel(unit="m")})
    (report,) = readers.read([readers.Piece("file", data[:-4])], request).reports
    tail = readers.Piece("file", data[-4:], 0, report.last_line + 1, report.memo)
    assert readers.read([tail], request).rows["c"].to_list() == [6]


def test_an_axis_that_the_header_leaves_open_is_given_by_the_source():
    data = ames(["60.5 1"], axis="Day of year")
    assert shown(data, "temp", time_format="days since 2025-12-31") == [("01 12:00:00", 1)]


def test_icartt_flags_beyond_a_limit_of_detection_are_no_numbers():
    comments = ["ULOD_FLAG: -7777", "ULOD_VALUE: N/A", "LLOD_FLAG: -8888", "LLOD_VALUE: 0.4, N/A"]
    rows = ["0, -8888, -8888.0", "1, -7777, 5", "2, -9999, 6"]
    data = icartt(rows, ["NO, ppbv, Gas_NO, nitric oxide", "CO, ppmv"], comments).encode()
    channels = {"no": Channel(unit="ppb", below_limit=0.5), "co": Channel(unit="ppm")}

    reading = readers.read([readers.Piece("f", data)], readers.Request(Source(path="f", sid={"value": "x"}), channels))
    assert reading.rows.select("no", "co").rows() == [(0.2, None), (None, 5), (None, 6)]
    assert sorted(reading.unreadable["text"]) == ["<LOD", ">LOD"]
    assert reading.reports[0].units == {"no": "ppbv", "co": "ppmv"}


def test_icartt_gives_the_edge_that_the_dataset_stamps():
    data = icartt(["0, 60, 1.5"], ["Time_Stop, seconds", "temp, degC"]).encode()
    request = readers.Request(Source(path="f", sid={"value": "x"}), {"temp": Channel(unit="degC")}, stamp_end=True)
    assert readers.read([readers.Piece("f", data)], request).rows["ts"][0].minute == 1


def test_tomst_is_in_utc_and_named_by_its_file():
    data = "0;31.03.2026 23:45;8;11,125;-200;-200;65336;206;0\r\n1;01.04.2026;8;11;-200;-200;65336;206;0\r\n"
    assert shown(data, "T1", "T2", "signal", timezone="Europe/Prague") == [
        ("31 23:45:00", 11.125, None, None),
        ("01 00:00:00", 11, None, None),
    ]
    assert described(data, "inbox/data_91200001_2026_04_01_0.csv")[0].meta["serial"] == "91200001"


@pytest.mark.parametrize("format", ["TOMST", "CR10X array"])
@pytest.mark.parametrize("separator", [";", "\t", '"; "'])
def test_a_file_without_a_header_reads_the_same_out_of_a_spreadsheet(format, separator):
    data, header = FILES[format]
    lines = re.sub(r"(?<=\d)\.(?=[056][,;\n])", "_", data.decode()).splitlines()
    saved = "".join(re.sub("[,;]", separator, f"{line};").replace("_", ",") + "\n" for line in [*lines, ";;"])
    assert shown(saved, header) == shown(data, header)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (smet([]).replace("ASCII", "BINARY"), "line 1: this SMET file is binary"),
        (smet([], units_offset="273.15"), "line 6: `units_offset` is not a number for each of the 2 fields"),
        (smet([], tz="CET"), "line 5: `tz` is not a number"),
        (smet([], "temp"), "line 7: no `fields` name a `timestamp`"),
        (smet(["2026-03-01T12:00 1"]).replace("[DATA]\n", ""), "line 7: there is no `.DATA.`"),
        (smet(["2026-03-01T12:00 1 2"] * 2), "line 8: neither this row nor any other"),
        (zrxp([], more="LAYOUT(timestamp,forecast,member,value)"), "line 1: a series in the layout"),
        (ames([]).replace("1001", "2110"), "line 1: its format index is 2110"),
        (ames(["0 1"]).replace("15 1001", "16 1001"), "line 1: it announces 16 lines of header, but .* 15"),
        (ames([], factors="one"), "line 11: it should give 1 scale factors"),
        (ames(["0 1", "2", "3 4", "5 6"], ["a", "b"]), "line 20: its records run over several lines"),
        *(
            (ames(["1 2"], axis=axis), "set `time_format`")
            for axis in ("Altitude (km)", "Seconds since launch", "Days")
        ),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_place(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        described(data)
