"""Times that are bare numbers, or counts from an origin."""

import re
from datetime import UTC, datetime, time, timedelta

import cf_units
import msgpack
import polars as pl
import pytest

from specimens import dumped, json_lines, netcdf, parquet, workbook
from texts import error_of, line_ends, read_text, request_of, rows_in_parts, rows_of, utc


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setenv("SENSORLAKE_NOW", "2026-06-01T00:00:00Z")


def timed(*numbers, header="time"):
    return f"{header},temp\n" + "".join(f"{number},1\n" for number in numbers)


def records(numbers):
    return [{"time": number, "temp": 1} for number in numbers]


def unix(*seconds):
    return [datetime.fromtimestamp(each, UTC) for each in seconds]


def during(start, latest):
    return {"options": {"start": utc(start), "latest": utc(latest)}}


FORMATS = {
    "text": lambda numbers: timed(*numbers),
    "json lines": lambda numbers: json_lines(records(numbers)),
    "msgpack": lambda numbers: msgpack.packb(records(numbers)),
    "parquet": lambda numbers: parquet(pl.DataFrame(records(numbers))),
    "xlsx": lambda numbers: workbook(Data=[["time", "temp"], *([number, 1] for number in numbers)]),
    "senml": lambda numbers: dumped([{"n": "temp", "t": number, "v": 1} for number in numbers]),
    "line protocol": lambda numbers: "".join(f"air temp=1 {number}\n" for number in numbers),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("first", "n"), [(1801010400, 1), (1801010400, 3), (1901010400, 3), (2001010400, 3)])
def test_unix_seconds_that_look_like_hours_are_seconds(format, first, n):
    seconds = range(first, first + 600 * n, 600)

    assert rows_of(FORMATS[format](seconds), "ts", timezone="-05:00") == unix(*seconds)


@pytest.mark.parametrize("scale", [10**3, 10**6, 10**9])
def test_finer_epochs_are_no_calendar_digits(scale):
    assert rows_of(timed(1801010400 * scale, 2001010400 * scale), "ts") == unix(1801010400, 2001010400)


def test_a_number_that_may_be_either_is_settled_by_the_datasets_years_a_header_or_a_setting():
    text, hour, second = timed(2001010400), [utc("2001-01-04 00:00")], unix(2001010400)

    assert "line 2" in error_of(text) and "`time_format`" in error_of(text, **during("2000-01-01", "2034-01-01"))
    assert rows_of(text, "ts", **during("2000-01-01", "2026-01-01")) == hour
    assert rows_of(text, "ts", **during("2026-01-01", "2034-01-01")) == second
    assert rows_of(timed(2001010400, header="MESS_DATUM"), "ts") == rows_of(text, "ts", time_format="%Y%m%d%H") == hour
    assert rows_of(timed(2001010400, header="unix_time"), "ts") == second
    assert rows_of(text, "ts", time_format="seconds since 1970-01-01", timezone="+01:00") == second
    assert (
        rows_of(FORMATS["senml"]([2001010400]), "ts") == rows_of(FORMATS["line protocol"]([2001010400]), "ts") == second
    )


@pytest.mark.parametrize(
    ("first", "hours"),
    [("1893-01-01 20:00", range(9)), ("2001-01-04 00:00", range(0, 72, 6)), ("2026-03-01 09:00", [0])],
)
def test_hours_in_ten_digits_are_hours(first, hours):
    times = [utc(first) + timedelta(hours=n) for n in hours]

    assert rows_of(timed(*(f"{each:%Y%m%d%H}" for each in times)), "ts") == times
    assert rows_of(timed(*(f"{each:%Y%m%d%H}.0" for each in times)), "ts") == times


def test_a_few_numbers_that_are_neither_way_of_the_present_are_read_by_their_step_and_doubted():
    for numbers, last in (
        ((2015030109, 2015030110), utc("2015-03-01 10:00")),
        ((2001010400, 2001011000), *unix(2001011000)),
    ):
        reading = read_text(timed(*numbers))
        assert reading.rows["ts"][-1] == last and "`time_format`" in reading.reports[0].meta["doubts"][0]


def test_a_header_that_speaks_of_dates_does_not_make_minutes_into_months():
    assert "`time_format`" in error_of(timed(43200, 43260, 43320, header="datetime"))


def test_a_damaged_hour_is_rejected_and_does_not_become_a_second():
    reading = read_text(timed(*range(2026022720, 2026022724), 2026023100, *range(2026022800, 2026022804)))

    assert (reading.rows.height, reading.rejected["_line"].to_list()) == (8, [6])


def test_a_later_part_is_read_like_the_first():
    seconds, hours = timed(2001009800, 2001010400), timed(2001010322, 2001010323, 2001010400, 2001010401)

    assert rows_in_parts(seconds, line_ends(seconds), request_of(), "ts") == list(zip(unix(2001009800, 2001010400)))
    assert rows_in_parts(hours, line_ends(hours)[3:], request_of(), "ts")[-1] == (utc("2001-01-04 01:00"),)


@pytest.mark.parametrize(
    "numbers",
    [
        (43200, 43260, 43320),
        (46080, 46090, 46100),
        (36000, 36001, 36002),
        (46080.1, 46080.2, 46080.3),
        (43200.123456, 43260.123999),
        (43200,),
        (61100.04167, 61100.08333),
        (2603011200, 2603011210),
        (1703011240, 1703011250, 1703011300, 1703011310),
        (260301120000, 260301121000),
        (123456789, 123457789),
        (3855200400, 3855200460),
    ],
    ids=str,
)
def test_numbers_whose_years_or_steps_are_no_clocks_are_refused(numbers):
    assert "`time_format`" in error_of(timed(*numbers))


def test_a_spreadsheets_days_are_read_and_doubted_only_where_they_could_be_seconds():
    days = [utc("2026-03-13"), utc("2026-03-14")]

    assert rows_of(timed(46094, 46095), "ts") == rows_of(timed(46094, 46095, header="date"), "ts") == days
    assert "`time_format`" in read_text(timed(46094, 46095)).reports[0].meta["doubts"][0]
    assert read_text(timed(36526, 36557, header="date")).reports[0].meta == {}
    assert rows_of(timed("36526.041667", "36540.5"), "ts") == [utc("2000-01-01 01:00"), utc("2000-01-15 12:00")]


def test_seconds_beside_a_date_are_no_hours_and_minutes():
    def clocks(header, *numbers):
        text = timed(*(f"2026-03-13,{number}" for number in numbers), header=f"date,{header}")
        return [f"{each:%H:%M}" for each in rows_of(text, "ts")]

    assert clocks("time", 43200, 43260, 43320, 43380) == ["12:00", "12:01", "12:02", "12:03"]
    assert clocks("time", 43200, 43300, 43400) == ["04:32", "04:33", "04:34"]
    assert clocks("seconds_of_day", 0, 600) == clocks("time (s)", 0, 600) == ["00:00", "00:10"]


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        (timed(43200), "seconds since 2026-03-01"),
        (timed(1772366400, header="time (seconds since 1/1/1970)"), None),
        (timed("2026-03-01,1772366400", header="date,time_s"), None),
        (timed(20513.5, header="time (days since 1970-01-01)"), None),
        (timed(46082.5), "days since 1899-12-30"),
        (timed(27818.5, header="time (days since 1950-01-01)"), None),
        (timed(825681600, header="time [seconds since 2000-01-01 00:00:00]"), None),
        ("time,temp\nseconds since 2000-01-01T00:00:00Z,degC\n825681600,1\n", None),
    ],
)
def test_a_count_runs_from_the_origin_that_the_file_or_the_source_states(text, time_format):
    assert rows_of(text, "ts", time_format=time_format) == [utc("2026-03-01 12:00")]


def counted(units, count=1, **about):
    return netcdf({"time": (["time"], [count], {"units": units, **about}), "temp": (["time"], [1], {})})


@pytest.mark.parametrize(
    "units",
    [
        *(f"hours since 2026-07-01{rest}" for rest in (" 6", "T06Z", " 06 UTC", " 0630", "Z", " 6:30:15.5", " 6 2")),
        *(f"hours since 2026-07-01 06:00{rest}" for rest in (" -6", "-0600", " 530", " +5:30", ":00 GMT")),
        *(
            "days since 20260701T0600",
            "min after 2026-7",
            "s @ 2026",
            "weeks from 2026-07-01",
            "Hours Since 2026-07-01",
        ),
    ],
)
def test_a_netcdf_origin_is_read_as_udunits_reads_it(units):
    seconds = cf_units.Unit(re.sub("after|from|@", "since", units)).convert(
        1.0, cf_units.Unit("seconds since 2026-01-01")
    )

    assert rows_of(counted(units), "ts") == [utc("2026-01-01") + timedelta(seconds=round(seconds, 3))]


@pytest.mark.parametrize(
    ("zone", "hour"),
    [("EST", "11:00"), ("CEST", "04:00"), ("Europe/Brussels", "04:00"), ("CST", "22:00"), ("UTC+1", "05:00")],
)
def test_a_netcdf_origin_may_name_its_zone(zone, hour):
    (found,) = rows_of(
        counted(f"days since 2026-07-01 06:00 {zone}", 180), "ts", timezone="Asia/Shanghai" if zone == "CST" else None
    )

    assert f"{found:%H:%M}" == hour


@pytest.mark.parametrize(
    "units",
    [
        "months since 2026-07-01",
        *(
            f"hours since 2026-07-01{rest}"
            for rest in (" 06:00 local", " 06:00 XYT", " -06:00", " 25:00", " 6.5", "/2")
        ),
        "hours since 2026-02-30",
    ],
)
def test_a_netcdf_origin_that_is_not_understood_is_refused(units):
    assert f"`{units}`" in error_of(counted(units))


def test_an_origin_before_the_reform_is_julian_unless_the_calendar_is_proleptic():
    # NCEP's reanalysis counts so, and starts in 1948.
    units, count = "hours since 1-1-1 00:00:0.0", 17067072

    assert rows_of(counted(units, count), "ts") == [utc("1948-01-01")]
    assert rows_of(counted(units, count, calendar="proleptic_gregorian"), "ts") == [utc("1948-01-03")]


@pytest.mark.parametrize(
    "sheet",
    [
        [["time", "temp"], [datetime(2026, 3, 1, 9, 10), 1]],
        [["time", "temp"], [44620 + 55 / 144, 1]],
        [["date", "time", "temp"], [datetime(2026, 3, 1), time(9, 10), 1]],
        [["date", "time", "temp"], [44620, 55 / 144, 1]],
    ],
)
def test_a_workbook_may_count_its_days_from_1904(sheet):
    assert rows_of(workbook(date_1904=True, Data=sheet), "ts") == [utc("2026-03-01 09:10")]
