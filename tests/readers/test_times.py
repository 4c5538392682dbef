"""Times and zones as files write them."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from sensorlake.model.flags import Audit
from sensorlake.readers import read
from sites import Site
from texts import error_of, line_ends, pieces_of, read_text, request_of, rows_in_parts, rows_of, utc

BRUSSELS = "Europe/Brussels"


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("time", "2026-03-13T15:04:00+01:00"),
        ("time", "2026-03-13 09:04 EST"),
        ("time", "2026/3/13 2:04 PM"),
        ("time", "13.03.26 14:04"),
        ("time", "3/13/2026 2:04:00 p.m."),
        ("time", "13-Mar-26 14:04"),
        ("time", '"Fri, 13 Mar 2026 14:04:00 GMT"'),
        ("time", '"March 13, 2026 2:04 PM"'),
        ("time", "Fri Mar 13 14:04:00 2026"),
        ("time", "14:04 13/03/2026"),
        ("time", "2026/3/13 14:4:0"),
        ("time", "2026年3月13日 14:04"),
        ("time", "Fri Mar 13 2026 15:04:00 GMT+0100 (Central European Standard Time)"),
        ("date,time", "2026/3/13,14:4:0"),
        ("time", "13.3.2026 14.04"),
        ("time", "20260313:1404"),
        ("AAAAMMJJHHMN", "202603131404"),
        ("Data,Hora UTC", "2026/03/13,1404 UTC"),
        ("date,time,time UTC", "2026-03-13,14:04,01:04"),
        ("date,time,half", "3/13/2026,2:04:00,PM"),
        ("Instrument number   =   UTC+1  \ntime", "2026-03-13 15:04"),
        ("time", "20260313T140400Z"),
        ("time", "202603131404"),
        ("time", "2026-072T14:04"),
        ("time", "1773410640"),
        ("time", "1773410640000"),
        ("time", "1773410640000000000"),
        ("time", "46094.58611"),
        ("time", "46094.586111111108"),
        ("date,time", "2026-03-13,14:04"),
        ("time,date", "14:04,2026-03-13"),
        ("date,time", "2026-03-13 00:00:00,14:04:00"),
        ("date,time", "20260313,1404"),
        ("date,time", "46094,0.586111"),
        ("date,hour,minute", "2026-03-13,14,4"),
        ("year,month,day,hour,min,sec", "26,3,13,14,4,0"),
        ("Year,DOY,Hour", "2026,72,1404"),
        ("received_at,time", "2026-03-14 00:00,2026-03-13 14:04"),
        ("time_local,time_utc", "2026-03-13 15:04,2026-03-13 14:04"),
        ("time (GMT-05:00)", "2026-03-13 09:04"),
        ("datetime,tz_cd", "2026-03-13 10:04,EDT"),
        ("time,timezone", "2026-03-13 15:04,Europe/Brussels"),
        ("# Time zone: UTC+1\ntime", "2026-03-13 15:04"),
        ("All times are in America/New_York\ntime", "2026-03-13 10:04"),
    ],
)
def test_one_time_in_many_spellings(names, cells):
    assert rows_of(f"{names},temp\n{cells},1\n", "ts") == [utc("2026-03-13 14:04")]


def timed(*times):
    return "time,temp\n" + "".join(f"{time},{n}\n" for n, time in enumerate(times))


def test_the_edges_of_the_clock():
    written = ["2016-12-31 12:00 AM", "2016-12-31 12:00 PM", "2016-12-31 23:59:60", "2016-12-31 24:00"]
    meant = ["2016-12-31 00:00", "2016-12-31 12:00", "2016-12-31 23:59:59.999999", "2017-01-01"]

    assert rows_of(timed(*written), "ts") == list(map(utc, meant))
    assert rows_of(timed(written[2]), "ts") == [utc(meant[2])]


def test_nanoseconds_are_kept():
    for time in ("2026-03-13 14:04:00.123456789", "1773410640.123456789"):
        reading = read_text(timed(time), options={"time_unit": "ns"})
        assert reading.rows["ts"].cast(int).to_list() == [1773410640123456789]


def test_a_time_that_is_none_is_rejected():
    bad = ["2026-02-30 09:00", "2026-03-13 25:00", "2026-03-13 09:61", "2026-03-13 09:0", "9999-01-01 00:00", "0", ""]

    reading = read_text(timed("2026-03-13 09:00", *bad))

    assert reading.rejected["code"].to_list() == [Audit.NO_TIME] * len(bad)


def test_a_time_format_reads_what_nothing_else_would():
    assert rows_of(timed("13|03|26 h14"), "ts", time_format="%d|%m|%y h%H") == [utc("2026-03-13 14:00")]
    zoned = timed("13.03.2026 15:04:00.25 +0100")
    assert rows_of(zoned, "ts", time_format="%d.%m.%Y %H:%M:%S.%f %z") == [utc("2026-03-13 14:04:00.25")]


def test_a_time_format_that_fits_nothing_is_refused():
    assert 'line 2: "2026-03-13 14:00" doesn' in error_of(timed("2026-03-13 14:00"), time_format="%d/%m/%Y %H:%M")
    assert "`time_format" in error_of(timed("2026-03-13 14:00"), time_format="%Q")


def test_columns_that_only_look_like_parts_of_a_time_are_values():
    extremes, rain = "date,hour,min,max\n2026-03-13,9,12,14\n", "year,month,day,hour,mm,temp\n2026,3,13,9,2,1\n"

    assert rows_of(extremes, "ts", channels={"max": {}}) == rows_of(rain, "ts") == [utc("2026-03-13 09:00")]


def test_day_or_month_first_is_never_guessed():
    text = timed("03/04/2026 09:00")

    assert 'line 2: "03/04/2026 09:00" could be 3 April or March 4' in error_of(text) and "date_order" in error_of(text)
    assert rows_of(text, "ts", date_order="mdy") == [utc("2026-03-04 09:00")]
    assert rows_of(text.replace("time", "time (dd/mm/yyyy)"), "ts") == [utc("2026-04-03 09:00")]
    assert rows_of(timed("03/04/2026 09:00", "13/04/2026 09:00"), "ts")[0] == utc("2026-04-03 09:00")
    assert "day first" in error_of(timed("13/04/2026 09:00", "04/13/2026 09:00"))
    assert "mdy is stated" in error_of(timed("03/04/2026 09:00", "13/04/2026 09:00"), date_order="mdy")


def test_a_year_of_two_digits_that_may_be_first_is_never_guessed():
    days = timed("26/03/13 09:00", "26/03/14 09:00")

    assert "year first or last" in error_of(days) and "year first or last" in error_of(timed("26-03-13 09:00"))
    assert rows_of(days, "ts", date_order="ymd") == [utc("2026-03-13 09:00"), utc("2026-03-14 09:00")]
    assert rows_of(timed("13-03-26 09:00", "14-03-26 09:00"), "ts") == rows_of(days, "ts", date_order="ymd")


@pytest.mark.parametrize("time", [None, ["date", "time"], ["date", "time", "half"]])
def test_am_and_pm_may_have_a_column_of_their_own(time):
    clocks = ["12:30,AM", "9:00,AM", "12:30,PM", "1:00,pm", "2:00,", "13:00,AM"]

    reading = read_text("date,time,half,temp\n" + "".join(f"2026-03-13,{each},5\n" for each in clocks), time=time)

    assert reading.rows["ts"].dt.to_string("%d %H:%M").to_list() == ["13 00:30", "13 09:00", "13 12:30", "13 13:00"]
    assert reading.rejected["_line"].to_list() == [6, 7]


def test_a_first_row_without_a_time_of_day_does_not_put_the_others_at_midnight():
    reading = read_text("date,time,temp\n2026-03-13,,4\n2026-03-13,09:00,5\n")

    assert reading.rows.select("ts", "temp").rows() == [(utc("2026-03-13 09:00"), 5)]
    assert reading.rejected["_line"].to_list() == [2]


def test_a_first_row_without_its_minute_does_not_take_it_from_the_others():
    reading = read_text("date,hour,minute,temp\n2026-03-13,9,,4\n2026-03-13,9,30,5\n")

    assert reading.rows.select("ts", "temp").rows() == [(utc("2026-03-13 09:30"), 5)]


def test_seconds_or_their_parts_may_follow_in_a_column():
    assert rows_of("date,time,sec,temp\n2026-03-13,14:04,10,5\n", "ts") == [utc("2026-03-13 14:04:10")]
    assert rows_of("time,usec,temp\n1773410640,250000,5\n", "ts") == [utc("2026-03-13 14:04:00.25")]


def test_the_time_of_a_days_extreme_is_not_the_rows_time():
    assert rows_of("date,temp,Time of maximum gust,Sunrise\n2026-03-13,5,14:20,06:58\n", "ts") == [utc("2026-03-13")]
    assert rows_of("date,temp,High,Time,Low,Time\n2026-03-13,5,9,14:20,2,05:10\n", "ts") == [utc("2026-03-13")]


@pytest.mark.parametrize("zones", ["CET/CEST", "EST/EDT", "GMT/BST", "UTC+1/UTC+2"])
def test_a_header_with_a_winter_and_a_summer_zone_leaves_the_zone_to_the_setting(zones):
    text = timed("2026-03-28 12:00", "2026-03-30 12:00").replace("time", f"Date-Time ({zones})")

    assert rows_of(text, "ts", timezone=BRUSSELS) == [utc("2026-03-28 11:00"), utc("2026-03-30 10:00")]


def test_a_zone_is_never_guessed():
    assert "Set `timezone`" in error_of(timed("2026-03-13 09:00"), timezone=None)
    assert "Set `timezone`" in error_of("Exported 2026-04-01 UTC\n" + timed("2026-03-13 09:00"), timezone=None)


def test_a_stated_zone_beats_the_setting_but_not_an_override():
    text = timed("2026-03-13T09:00:00+02:00")

    assert rows_of(text, "ts", timezone="-05:00") == [utc("2026-03-13 07:00")]
    assert rows_of(text, "ts", options={"timezone": "-05:00"}) == [utc("2026-03-13 14:00")]


def autumn(minutes, start="2026-10-24 22:30", hours=4.5):
    """Instants around the change of the clocks at 01:00 UTC, and what a clock in Brussels shows at each."""
    instants = [utc(start) + timedelta(minutes=n) for n in range(0, int(hours * 60), minutes)]
    return instants, [f"{time.astimezone(ZoneInfo(BRUSSELS)):%Y-%m-%d %H:%M}" for time in instants]


@pytest.mark.parametrize(("minutes", "every"), [(20, 1), (60, 1), (45, 1), (5, 7)])
def test_the_repeated_hour_is_resolved_by_row_order_however_the_file_is_cut(minutes, every):
    instants, shown = autumn(minutes)
    text = timed(*shown)

    assert rows_of(text, "ts", timezone=BRUSSELS) == instants
    assert rows_of(timed(*shown[::-1]), "ts", timezone=BRUSSELS) == instants[::-1]
    assert rows_in_parts(text, line_ends(text)[::every], request_of(timezone=BRUSSELS), "ts") == list(zip(instants))


def test_a_file_that_starts_in_the_repeated_hour_is_resolved_once_it_has_grown():
    for start in ("2026-10-25 00:20", "2026-10-25 01:20"):
        instants, shown = autumn(20, start, hours=1.5)
        text = timed(*shown)
        assert rows_in_parts(text, line_ends(text), request_of(timezone=BRUSSELS), "ts") == list(zip(instants))


def test_each_device_in_a_file_has_its_own_row_order():
    instants, shown = autumn(30)
    text = "time,sid,temp\n" + "".join(f"{time},{sid},1\n" for time in shown for sid in "ab")

    rows = rows_in_parts(text, line_ends(text)[::3], request_of(timezone=BRUSSELS, sid=None), "sid", "ts")

    assert rows == [(sid, time) for time in instants for sid in "ab"]


def test_a_part_that_was_read_in_one_zone_can_be_read_again_in_another():
    instants, shown = autumn(20)
    text = timed(*shown)
    pieces = [piece for piece, _ in pieces_of(text, line_ends(text)[::2], request_of(timezone="UTC"))]

    assert read(pieces, request_of(options={"timezone": BRUSSELS})).rows["ts"].to_list() == instants


def test_a_reading_sent_twice_is_not_the_clocks_going_back():
    instants, shown = autumn(20)

    rows = rows_of(timed(*shown[:6], *shown[5:]), "ts", timezone=BRUSSELS)

    assert rows == [*instants[:6], *instants[5:]]


def test_a_local_time_that_stays_ambiguous_or_does_not_exist_is_rejected():
    text = timed("2026-03-29 02:30", "2026-10-25 01:30", "2026-10-25 02:30", "2026-10-25 03:30")

    rejected = read_text(text, timezone=BRUSSELS).rejected

    assert rejected.select("_line", "code").rows() == [(2, Audit.NONEXISTENT_TIME), (4, Audit.AMBIGUOUS_TIME)]


def test_a_log_that_grows_through_the_repeated_hour_makes_no_revisions(tmp_path):
    instants, shown = autumn(30)
    site = Site(tmp_path, start="2026-10-24T00:00:00Z", cadence="30m")
    site.configure(source={"timezone": BRUSSELS, "sid": {"value": "a"}})
    lines = timed(*shown).splitlines(keepends=True)

    for part in (lines[:6], lines[6:7], lines[7:]):
        site.append("log.csv", "".join(part)).run(at=utc("2026-10-25 04:00"), ingest_only=True)

    assert site.rows("raw", "ts") == instants
    assert site.rows("deliveries", "n_revised") == [0, 0, 0]
