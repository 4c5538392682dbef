"""Abbreviations of zones, the zones that agencies take for granted, and which edge of an interval is the time."""

import pytest

from sensorlake.readers import describe
from sensorlake.settings import Source
from texts import error_of, line_ends, read_text, request_of, rows_in_parts, rows_of, utc

PLACES = {
    "cell": "time,temp\n{time} {zone},1\n",
    "column": "time,tz,temp\n{time},{zone},1\n",
    "header": "time ({zone}),temp\n{time},1\n",
    "preamble": "Time zone: {zone}\ntime,temp\n{time},1\n",
}
NDBC = "#YY  MM DD hh mm WDIR temp\n#yr  mo dy hr mn degT degC\n2026 07 01 12 00  280  3.0\n"
DWD = "STATIONS_ID;MESS_DATUM;QN;temp;eor\n  1766;{};3;1.5;eor\n"
KNMI = "# STN,YYYYMMDD,   {},  temp\n  260,20260701,    1,  100\n  260,20260701,   24,  101\n"
FLUX = "TIMESTAMP_START,TIMESTAMP_END,temp\n202603080200,202603080230,1\n202607011200,202607011230,2\n"


def doubts_of(text, **settings):
    return " ".join(read_text(text, **settings).reports[0].meta.get("doubts", ()))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("day", "zone", "timezone", "hour"),
    [
        ("03-01", "CST", "Asia/Shanghai", "04:00"),
        ("03-01", "CST", "+08:00", "04:00"),
        ("03-01", "CST", "America/Chicago", "18:00"),
        ("03-01", "CST", "America/New_York", "18:00"),
        ("03-01", "CST", "America/Havana", "17:00"),
        ("07-01", "CDT", "America/Havana", "16:00"),
        ("03-01", "PST", "Asia/Manila", "04:00"),
        ("03-01", "IST", "Asia/Kolkata", "06:30"),
        ("07-01", "IST", "Europe/Dublin", "11:00"),
        ("03-01", "BST", "Asia/Dhaka", "06:00"),
        ("07-01", "BST", "Europe/London", "11:00"),
        ("03-01", "AST", "Asia/Riyadh", "09:00"),
        ("07-01", "EST", "America/New_York", "17:00"),
    ],
)
def test_an_abbreviation_means_what_it_does_where_the_source_stands(place, day, zone, timezone, hour):
    text = PLACES[place].format(time=f"2026-{day} 12:00", zone=zone)

    assert rows_of(text, "ts", timezone=timezone) == [utc(f"2026-{day} {hour}")]
    assert doubts_of(text, timezone=timezone) == ""


def test_the_sources_own_abbreviations_tell_the_two_passes_of_the_repeated_hour_apart():
    text = "time,temp\n2026-04-05 02:30 ACST,1\n2026-04-05 02:30 ACDT,2\n"

    assert rows_of(text, "ts", timezone="Australia/Adelaide") == [utc("2026-04-04 17:00"), utc("2026-04-04 16:00")]


@pytest.mark.parametrize(("zone", "timezone"), [("CST", "Asia/Tokyo"), ("CST", "-05:00"), ("IST", "America/Denver")])
def test_an_abbreviation_that_the_sources_zone_does_not_settle_is_refused_unless_it_is_overridden(zone, timezone):
    text = f"time,temp\n2026-03-01 12:00 {zone},1\n"

    assert f"in {zone}" in error_of(text, timezone=timezone) and "`timezone`" in error_of(text, timezone=timezone)
    assert rows_of(text, "ts", timezone=timezone, options={"timezone": "+02:00"}) == [utc("2026-03-01 10:00")]


@pytest.mark.parametrize(("place", "zone"), [("cell", "CST"), ("cell", "MSK"), ("column", "IST"), ("header", "CET")])
def test_an_abbreviation_that_utc_leaves_open_is_a_doubt(place, zone):
    assert zone in doubts_of(PLACES[place].format(time="2026-03-01 12:00", zone=zone))


def test_the_abbreviations_of_the_usgs_are_american():
    text = "agency_cd\tdatetime\ttz_cd\ttemp\nUSGS\t2026-03-01 12:00\tCST\t1\n"

    assert rows_of(text, "ts", timezone="Asia/Shanghai") == [utc("2026-03-01 18:00")]
    assert doubts_of(text) == ""


@pytest.mark.parametrize("text", ["time,temp\n2026-03-01 12:00 CST,1\n", FLUX])
def test_a_zone_that_leans_on_the_setting_does_not_pass_for_stated(text):
    (found,) = describe("f", text.encode(), Source(path="f", timezone="Asia/Shanghai"))

    assert (found.timezone, found.zone_is_stated) == ("Asia/Shanghai", False)


@pytest.mark.parametrize(
    "text",
    [
        NDBC,
        "YYYY MM DD hh WD WSPD temp\n2026 07 01 12 280 4.0 3.0\n",
        DWD.format("2026070112"),
        DWD.format("202607011200"),
        "STN,YYYYMMDD,HH,temp\n260,20260701,12,1\n",
        "sensor_id;sensor_type;location;lat;lon;timestamp;temp\n7;DHT22;3;48.1;9.2;2026-07-01T12:00:00;1\n",
        "STATION,DATE,REPORT_TYPE,QUALITY_CONTROL,WND,temp\n7,2026-07-01T12:00:00,FM-15,V020,x,1\n",
        "# name 0 = temp: T [deg C]\n# name 1 = timeS: Time\n# start_time = Jul 01 2026 12:00:00 [System UTC, header]\n"
        "*END*\n 1.5 0.000\n",
    ],
)
def test_a_format_in_utc_needs_no_zone_and_takes_none_but_an_override(text):
    assert rows_of(text, "ts", timezone=None) == rows_of(text, "ts", timezone="-04:00") == [utc("2026-07-01 12:00")]
    assert rows_of(text, "ts", options={"timezone": "-04:00"}) == [utc("2026-07-01 16:00")]


def test_a_zone_that_the_format_overrules_is_pointed_out():
    assert "`timezone: America/New_York`" in read_text(NDBC, timezone="America/New_York").reports[0].warnings[0]
    assert read_text(NDBC, timezone="UTC").reports[0].warnings == []


def test_a_time_in_ndbcs_parts_does_not_make_a_file_ndbcs():
    assert rows_of("YYYY MM DD hh temp\n2026 07 01 12 3.0\n", "ts", timezone="-04:00") == [utc("2026-07-01 16:00")]


def test_the_dwds_mez_is_an_hour_ahead_in_summer_too():
    named = DWD.format("2026070112").replace("MESS_DATUM", "MESS_DATUM (MEZ)")
    minutes = DWD.format("199907011200") + "1766;200007011200;3;1.5;eor\n"

    for text in (named, "Zeitangaben in MEZ\n" + DWD.format("2026070112")):
        assert rows_of(text, "ts", timezone="Europe/Berlin") == [utc("2026-07-01 11:00")]
    assert rows_of(minutes, "ts", timezone=None) == [utc("1999-07-01 11:00"), utc("2000-07-01 12:00")]


def test_the_dwds_old_hours_are_in_doubt_until_the_source_names_their_zone():
    text = DWD.format("1990070112")

    assert "Metadaten_Parameter" in doubts_of(text, timezone=None)
    assert doubts_of(text, timezone="UTC") == doubts_of(text, timezone="+01:00") == ""
    assert rows_of(text, "ts", timezone="+01:00") == [utc("1990-07-01 11:00")]


@pytest.mark.parametrize("hour", ["HH", "H"])
def test_knmis_hours_end_their_interval(hour):
    text = KNMI.format(hour)

    assert rows_of(text, "ts", timezone="Europe/Amsterdam") == [utc("2026-07-01 01:00"), utc("2026-07-02 00:00")]
    assert describe("f", text.encode())[0].stamp == read_text(text).reports[0].meta["stamp"] == "end"
    assert "`stamp: end`" in doubts_of(text) and doubts_of(text, options={"stamp_end": True}) == ""


@pytest.mark.parametrize("text", [FLUX, "Date/Time (LST),temp\n2026-03-08 02:00,1\n2026-07-01 12:00,2\n"])
def test_local_standard_time_has_no_daylight_saving(text):
    meant = [utc("2026-03-08 07:00"), utc("2026-07-01 17:00")]

    assert rows_of(text, "ts", timezone="America/New_York") == meant
    assert rows_of(text, "ts", options={"timezone": "America/New_York"}) == meant
    assert rows_of(text, "ts", timezone="Europe/Dublin") == [utc("2026-03-08 02:00"), utc("2026-07-01 12:00")]
    assert "Set `timezone`" in error_of(text, timezone=None)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("TIMESTAMP_START,TIMESTAMP_END", "202603012330,202603020000"),
        ("EndTime,StartTime", "2026-03-02 00:00,2026-03-01 23:30"),
        ("valid_from,valid_to", "2026-03-01 23:30,2026-03-02 00:00"),
        ("date_to,date_from", "2026-03-02 00:00,2026-03-01 23:30"),
        ("MESS_DATUM_BEGINN,MESS_DATUM_ENDE", "202603012330,202603020000"),
        ("Start Date,Start Time,End Date,End Time", "2026-03-01,23:30,2026-03-02,00:00"),
        ("Date,Start,End", "2026-03-01,23:30,00:00"),
        ("Start Date,Start Time,End Time", "2026-03-01,23:30,24:00"),
    ],
)
def test_of_a_start_and_an_end_the_time_is_the_one_that_the_dataset_stamps(names, cells):
    text = f"{names},temp\n{cells},1\n{cells},2\n"

    for edge, time in (("stamp_start", "2026-03-01 23:30"), ("stamp_end", "2026-03-02 00:00")):
        request = request_of(options={edge: True})
        assert rows_in_parts(text, line_ends(text), request, "ts") == [(utc(time),)] * 2
        assert doubts_of(text, options={edge: True}) == ""


def test_a_time_that_the_source_names_stands_but_is_doubted_at_the_wrong_edge():
    settings = {"time": "TIMESTAMP_START", "options": {"stamp_end": True}}

    assert rows_of(FLUX, "ts", **settings)[0] == utc("2026-03-08 02:00")
    assert "`stamp: start`" in doubts_of(FLUX, **settings)
