"""Text as loggers and people write it."""

import gzip
import io
import zipfile

import pytest

from sensorlake.formats import limits
from sensorlake.readers import Piece, read
from sensorlake.readers.layout import sniffer
from texts import error_of, line_ends, read_text, request_of, rows_in_parts, rows_of, utc

NINE, TEN = utc("2026-03-13 09:00"), utc("2026-03-13 10:00")
A, B = "2026-03-13 09:00:00", "2026-03-13 10:00:00"
PLAIN = f"time,temp\n{A},1.5\n{B},2.5\n"
TOA5 = (
    '"TOA5","mast","CR1000","4711","os","CPU:p.CR1","1","Met"\n"TIMESTAMP","RECORD","AirT_Avg"\n"TS","RN","Deg F"\n'
    f'"","","Avg"\n"{A}",0,50\n"{B}",1,"NAN"\n'
)
SAME_TABLE = {
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "a byte-order mark": "\ufeff" + PLAIN,
    "returns alone": PLAIN.replace("\n", "\r"),
    "doubled returns": PLAIN.replace("\n", "\r\r\n"),
    "windows-1252": f"Mast – north\ntime;temp [°C]\n{A};1,5\n{B};2,5\n".encode("cp1252"),
    "a sep line": f"sep=|\ntime|temp\n{A}|1.5\n{B}|2.5\n",
    "a preamble with dates": f"Station,North\nExported,2026-04-01 12:00\nRows,2\n\n{PLAIN}",
    "a long preamble": "".join(f"setting {n}: {n}\n" for n in range(300)) + PLAIN,
    "a table of notes above": f"Date and Time,Note\n2026-03-01 08:00,Reset\n2026-03-02 08:00,Reset\n\n{PLAIN}",
    "a table of numbers above": f"time,battery\n2026-03-01 08:00,12.1\n2026-03-02 08:00,12.2\n\n{PLAIN}",
    "a summary of days above": f"date,temp\n2026-03-12,9\n2026-03-13,2\n\n{PLAIN}",
    "a commented header": f"# logger 7\n# time,temp\n{A},1.5\n{B},2.5\n",
    "a unit row": f"time,temp\nUTC,degC\n{A},1.5\n{B},2.5\n",
    "a blank row and a title of separators": f"Mast,,\n,,\ntime,temp,rh\n{A},1.5,3\n{B},2.5,4\n",
    "names that look like units": f"time,A,V,temp\nUTC,mA,V,C\n{A},1,1,1.5\n{B},1,1,2.5\n",
    "a Campbell table without record numbers": f"TOA5,s,m,1,o,p,1,T\nTIMESTAMP,temp\nTS,\n,Smp\n{A},1.5\n{B},2.5\n",
    "group names above": f",Air,\ntime,temp,rh\n{A},1.5,3\n{B},2.5,4\n",
    "a name on two lines": f'time,"temp\n(°C)"\n{A},1.5\n{B},2.5\n',
    "remarks": f"time,temp\n{A},1.5\n\n,\n# wiped, time 10:00\n   \ntime,temp\n{B},2.5\nTotal,4\nEnd of file\n",
    "padding": f' Time , "TEMP" \n {A} ,  1.5\n"{B}", "2.5" \n',
    "a trailing separator": f"time,temp\n{A},1.5,\n{B},2.5,\n",
    "row names without a header": f'"time","temp"\n"1","{A}",1.5\n"2","{B}",2.5\n',
    "separators and line ends in quotes": f'time,note,temp\n{A},"wet, ""very""",1.5\n{B},"two\nlines",2.5\n',
    "aligned": f"time                 temp\n{A}   1.5\n{B}   2.5\n",
    "aligned, with spaces in names": f"Date Time            Temp (C)  Wind speed\n{A}  1.5  3\n{B}  2.5  4\n",
    "aligned, date and time apart": f"date time temp\n{A} 1.5\n{B} 2.5\n",
    "a time column of another name": f"moment,temp\n{A},1.5\n{B},2.5\n",
    "zero bytes after a power cut": f"time,temp\n{A},1.5\n{chr(0) * 600}{B},2.5\n\x1a",
    "a few zero bytes, twice": f"time,temp\n{A},1.5\n\0\0\0\0\0{B},2.5\n\0\0\0",
    "a zero byte that closes each line": PLAIN.replace("\n", "\0\n"),
    "erased flash memory": PLAIN.encode() + b"\xff" * 300,
    "aligned, with AM and PM": "date time temp\n3/13/2026 9:00:00 AM 1.5\n3/13/2026 10:00:00 AM 2.5\n",
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("dialect", SAME_TABLE)
def test_a_table_is_the_same_in_any_dialect(dialect):
    assert rows_of(SAME_TABLE[dialect], "ts", "temp") == [(NINE, 1.5), (TEN, 2.5)]


def cells(*texts, separator=";"):
    return f"time{separator}temp\n" + "".join(f"2026-03-13 09:{n:02}{separator}{t}\n" for n, t in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.234,5", "1.234", "0,5", "7,25"], [1234.5, 1234, 0.5, 7.25]),
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["9,182", "9,183"], [9.182, 9.183]),
        (["1\xa0234,5", "1'234.5"], [1234.5, 1234.5]),
        (["−1.5", "(2.5)", "3.5-", "+4", "1E3", "１２", "-  5.5"], [-1.5, -2.5, -3.5, 4, 1000, 12, -5.5]),
        (["1.234", "2.345", "3.456", "0.123"], [1.234, 2.345, 3.456, 0.123]),
        (["1", "NAN", "MM", "---", "#N/A", "1.#QNAN", "-999", "-9999.0", "-9.999e3", "", "null"], [1] + [None] * 10),
    ],
)
def test_numbers_are_read_in_their_spellings(texts, numbers):
    assert rows_of(cells(*texts), "temp") == numbers
    assert read_text(cells(*texts)).unreadable.is_empty()


def test_a_comma_that_could_be_either_is_refused_until_the_setting_settles_it():
    text = cells("1,234", "2,345", separator="\t")

    assert 'line 2: "1,234"' in error_of(text) and "`decimal" in error_of(text)
    assert rows_of(text, "temp", decimal=",") == [1.234, 2.345]
    assert rows_of(text, "temp", decimal=".") == [1234, 2345]


def test_a_stray_comma_does_not_turn_decimals_into_thousands():
    assert "`decimal" in error_of(cells("1.234", "2.345", "12,5", "3.456"))


def test_an_unreadable_cell_is_missing_and_on_record():
    reading = read_text(cells("1", "about 3", "INF", "#DIV/0!", "1.2.3", "-0.0"))

    assert str(reading.rows["temp"].to_list()) == "[1.0, None, None, None, None, 0.0]"
    assert reading.unreadable.select("_line", "text").rows() == [
        (3, "about 3"),
        (4, "INF"),
        (5, "#DIV/0!"),
        (6, "1.2.3"),
    ]


def test_markers_may_differ_by_column_and_be_switched_off():
    text, channels = f"time,temp,dir\n{A},99.0,99\n{B},-999,777\n", {"temp": {}, "dir": {}}

    found = rows_of(text, "temp", "dir", channels=channels, missing=[777], missing_in={"temp": 99}, not_missing=[-999])

    assert found == [(None, 99), (-999, None)]


def test_every_data_line_is_a_row_or_is_rejected_with_its_text():
    text = f'time,sid,temp\nnever,a,1\n{A},a,1\n{A},a\n{A},a,1,5\n{A},,1\n"2026-03-1\ngarbage\n{B},a,2\n'

    reading = read_text(text, sid=None)

    assert reading.rows["_line"].to_list() == [3, 9]
    assert reading.rejected.select("_line", "code").rows() == [(2, 1), (4, 4), (5, 4), (6, 2), (7, 7), (8, 7)]
    assert reading.rejected["text"].to_list() == [text.split("\n")[n] for n in (1, 3, 4, 5, 6, 7)]


@pytest.mark.parametrize("rest", ["", "\n"])
def test_a_number_that_a_power_cut_broke_off_is_no_value(rest):
    reading = read_text(f"time,temp\n{A},12.5\n{B},1\0\0\0{rest}")

    assert reading.rows["temp"].to_list() == [12.5, None]
    assert reading.unreadable["text"].to_list() == ["1\ufffd"]


@pytest.mark.parametrize("line", ['{"time": 177339240N, "temp": N}\n', "air temp=N 177339240N\n"])
def test_zeros_before_a_message_are_no_part_of_it(line):
    assert rows_of("".join("\0" * 40 + line.replace("N", n) for n in "12"), "temp") == [1, 2]


def test_a_short_and_a_long_line_do_not_make_up_for_each_other():
    reading = read_text(f"time,temp,rh\n{A},1,2\n{A},1\n{B},1,2,3\n")

    assert (reading.rows.height, reading.rejected["_line"].to_list()) == (1, [3, 4])


def test_rows_out_of_bounds_are_rejected_with_their_text():
    reading = read_text(PLAIN, options={"start": NINE, "end": TEN, "stamp_end": True})

    assert reading.rows["ts"].to_list() == [TEN]
    assert reading.rejected.select("code", "text", "ts").rows() == [(8, f"{A},1.5", NINE)]


def test_an_event_row_may_lack_values_and_a_reading_its_event_fields():
    names = '"#","Date Time, GMT+01:00","Temp, °C (LGR S/N: 77, SEN S/N: 77)","Stopped (LGR S/N: 77)"'
    text = f'"Plot Title: Pond"\n{names}\n1,03/13/26 10:00:00 AM,1.5\n2,03/13/26 11:00:00 AM,,Logged\n'

    assert rows_of(text, "sid", "ts", "temp", sid=None) == [("77", NINE, 1.5), ("77", TEN, None)]


@pytest.mark.parametrize("head", [TOA5[: TOA5.index(f'"{A}')], "# Site: x\ntime,temp\nUTC,degC\n"])
def test_a_head_cut_anywhere_gives_no_rows_and_no_error(head):
    reading = read([Piece("f", head[:n].encode()) for n in range(len(head) + 1)], request_of())

    assert {report.error for report in reading.reports} == {None}
    assert reading.rows.is_empty() and reading.rejected.is_empty()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (bytes(range(256)), "neither text"),
        ("<html><body>502</body></html>\n", "HTML"),
        ("garbage\n", 'its only line, "garbage"'),
        ("File is empty", "its only line"),
        ("ERROR: 503 Service Unavailable\n", "its only line"),
        ("Dear all\nthe mast is down\n", "no table"),
        (f"[{A}] temp=1.5 rh=80\n", "no table"),
        ("T=1.5;H=80\nT=1.6;H=81\nT=1.7;H=82\n", "no table"),
        ("station,lat,lon\na,51.0,3.7\n", "no column holds a time"),
        ("time,temp\nnoon,1\n", "`time_format`"),
        (f"{A},1.5\n{B},2.5\n", "`columns`"),
        (f"time,Temp,Temp\n{A},1,2\n", "`Temp #1` or `Temp #2`"),
        (f"time,temp (C),temp (F)\n{A},1,2\n", "`from`"),
        (f"time,rh\n{A},1\n", "no column feeds a channel (there are: time, rh)"),
        (PLAIN + "x" * (limits.LINE_BYTES + 1) + "\n", "line 4: it is longer than the limit"),
        (PLAIN + "\n" * (limits.EMPTY_LINES + 1), "mostly empty lines"),
        ("setting: 1\n" * limits.PREAMBLE_LINES + PLAIN, "no table of readings in its first 5,000 lines"),
        ("time" + ",x" * limits.COLUMNS + f"\n{A},1\n", "limit of 10,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, words):
    assert error_of(text).startswith("inbox/f.csv") and words in error_of(text)


@pytest.mark.parametrize(
    ("header", "wanted", "unit"),
    [
        ("AIR TEMP", "air_temp", None),
        ("Temp (°F)", "temp", "°F"),
        ("Temp [deg C]", "temp", "deg C"),
        ("Temp °C", "temp", "°C"),
        ("Temp - °F", "temp", "°F"),
        ("Rain - in", "rain", "in"),
        ("Barometer - in Hg", "barometer", "in Hg"),
        ("°F Soil Temperature", "soil_temperature", "°F"),
        ("Wind Dir (10s deg)", "wind_dir", "10s deg"),
        ("temp_f", "temp", "degF"),
        ("Temperature_Fahrenheit", "temperature", "degF"),
        ("probe_F", "probe_F", None),
        ("temp_V", "temp_V", None),
        ("Temp (max)", "Temp (max)", None),
        ("Temp, °F (LGR S/N: 2)", "Temp, °C (LGR S/N: 1)", "°F"),
    ],
)
def test_a_header_matches_without_case_unit_or_serial_and_states_its_unit(header, wanted, unit):
    reading = read_text(f'time,"{header}",Temp (min)\n{A},1,2\n', {"temp": {"from": wanted}})

    assert reading.rows["temp"].to_list() == [1]
    assert (reading.reports[0].units.get("temp"), reading.reports[0].unmapped) == (unit, ["Temp (min)"])


@pytest.mark.parametrize("units", [["1e-3", "m.s-1"], ["0.001", "degree_C"], ["1", "micromol.kg-1"], ["", "S m-1"]])
def test_erddaps_units_are_no_names_however_strange(units):
    channels = {"salinity": {}, "speed": {}}

    reading = read_text(f"time,salinity,speed\nUTC,{','.join(units)}\n{A},31.2,0.4\n", channels)

    assert (reading.rows.select(*channels).rows(), reading.rejected.height) == ([(31.2, 0.4)], 0)
    assert [reading.reports[0].units.get(name, "") for name in channels] == units


@pytest.mark.parametrize("line", ["source-1,,2", "max,,2", "end_station,2", "std01,,7", "#3,,2", "a,,1"])
@pytest.mark.parametrize("place", ["{line}\n{row}\n", "{row}\n{line}\n"])
def test_a_row_without_a_time_is_rejected_whatever_its_device_is_called(line, place):
    reading = read_text("sid,time,temp\n" + place.format(line=line, row=f"a,{A},1"), sid=None)

    assert (reading.rows.height, reading.rejected["text"].to_list()) == (1, [line])


@pytest.mark.parametrize("time", ["#VALUE!", "########", "---", "--:--", "\\N"])
def test_a_row_whose_time_is_lost_is_no_comment(time):
    assert read_text(f"{PLAIN}{time},3.5\n----,----\n").rejected["_line"].to_list() == [4]


def test_a_remark_above_a_row_that_is_too_long_is_no_header():
    text = f"sid\ttime\ttemp\na\t{A}\t1\nsid\ttime\ttemp\na\t\t1\nGenerated by the logger\na\t{B}\t1\t9\n"

    assert read_text(text, sid=None).rejected["_line"].to_list() == [4, 6]


def test_a_first_row_with_a_field_too_many_is_not_taken_for_one_of_r():
    assert read_text(f"temp,time,rh\n1,{A},80,9\n2,{B},81\n").rows.select("ts", "temp").rows() == [(TEN, 2)]


def test_a_summary_under_a_column_of_no_devices_is_a_footer():
    assert rows_of(f"No,time,temp\n1,{A},1.5\nMean,,1.5\nSource: agency,,\n", "temp") == [1.5]


ALIGNED = f"""\
time                  temp     rh   note
{A}            80   ok
{A}    2.5          wet
{A}            81   probe off
{A}   12.5     82
{A}   12.5     8
{A} 7 ok
"""


@pytest.mark.parametrize("names", ["time      ", "date  time"])
def test_a_blank_in_aligned_text_is_a_missing_value_and_moves_no_other(names):
    text, channels = names + ALIGNED[10:], {"temp": {}, "rh": {}, "note": {"kind": "text", "unit": None}}

    reading = read_text(text, channels)

    rows = [(None, 80, "ok"), (2.5, None, "wet"), (None, 81, "probe off"), (12.5, 82, None)]
    assert reading.rows.select(*channels).rows() == rows
    assert reading.rejected["_line"].to_list() == [6, 7]
    assert rows_in_parts(text, line_ends(text)[2:3], request_of(channels), *channels) == rows


@pytest.mark.parametrize(
    "head",
    [
        ",Air,Soil,Soil\ntime,temp,temp,water\n",
        ",Air,Soil,\ntime,temp,temp,water\n",
        "time,Air,Soil,Soil\n,temp,temp,water\n",
        "z6-1,Air,Soil,Soil\n# Records: 2,T12,T12,T12\nTimestamps, °C Temp, °C Temp, m³/m³ Water\n",
        f"{'':21}Air  Soil   Soil\n{'time':20}temp  temp  water\n{'-' * 37}\n",
    ],
)
def test_two_rows_of_names_are_joined_and_the_lower_will_do_where_it_is_distinct(head):
    row = f"{A},1,2,3\n" if "," in head else f"{A}    1     2      3\n"
    channels = {"air_temp": {}, "soil_temp": {}, "water": {}}

    assert rows_of(head + row + head + row, *channels, channels=channels) == [(1, 2, 3)] * 2


def test_a_unit_after_a_number_is_its_rows_and_one_of_another_kind_is_unreadable():
    reading = read_text(cells("50,5 °F", "51°F", "-- °F", "11 °C", "12 mm"))

    assert reading.rows.select("temp", "temp__unit").rows()[:4] == [(50.5, "°F"), (51, "°F"), (None, None), (11, "°C")]
    assert reading.reports[0].units == {"temp": "°F"}
    assert reading.unreadable["text"].to_list() == ["12 mm"]


def test_files_with_one_head_keep_the_units_of_their_own_rows():
    texts = [f"time,Unit,Value\n{A},{unit},1\n" for unit in "CF"] + [f"time,value\n{A},1 °{unit}\n" for unit in "CF"]

    reading = read([Piece("f", text.encode()) for text in texts], request_of({"value": {}}))

    assert [report.units["value"] for report in reading.reports] == ["C", "F", "°C", "°F"]


def test_a_file_may_declare_its_marker_but_a_count_is_none():
    text = "# Missing value: -99.9\n# NoData = 6999\n# Missing values: 3\n" + cells("-99.9", "6999", "3")

    assert rows_of(text, "temp") == [None, None, 3]
    assert rows_of(TOA5.replace(",50", ",-7999"), "AirT_Avg", channels={"AirT_Avg": {}}) == [None, None]


CHANNEL_LIST = (
    "[Logger settings]\n  Location   =Well 7\n[Channel 1]\n  Identification =LEVEL\n  Range  =17.5   m\n"
    "[Channel 2]\n  Identification =TEMP\n  Reference level =-20.0   °C\n[Data]\n2\n"
    "2026/03/13 09:00:00.0   10.345   1.500\n2026/03/13 10:00:00.0   10.351   2.500\nEND OF DATA FILE\n"
)
VARIABLE_LIST = (
    "* Sea-Bird SBE37 Data File:\n# name 0 = temp: Temperature [ITS-90, deg C]\n# name 1 = {}: Time [count]\n"
    "# start_time = Mar 13 2026 09:00:00 [first scan]\n*END*\n   1.5000 {}\n   2.5000 {}\n"
)
MAKERS = {
    "channels in sections": (CHANNEL_LIST, "°C"),
    "days of the year": (VARIABLE_LIST.format("timeJV2", "72.375000", "72.416667"), "deg C"),
    "seconds since 2000": (VARIABLE_LIST.format("timeK", 826707600, 826711200), "deg C"),
    "seconds since the start": (VARIABLE_LIST.format("timeS", "0.000", "3600.000"), "deg C"),
    "numbered channels": (f",Time,1\nS/N,,612\nType,,TG\nProperty,,Temp\n1,{A},1.5 °C\n2,{B},2.5 °C\n", "°C"),
    "a legend": (f"# temp  = Air temperature (in 0.1 degC)\n# {PLAIN}", "0.1 degC"),
    "units above the names": (f",%,degC\ntime,rh,temp\n{A},80,1.5\n{B},81,2.5\n", "degC"),
    "a serial number on one row": (f"time,temp,Serial Number\n{A},1.5,0123\n{B},2.5\n", None),
    "notes in the margin": (f"time;temp;;Period:\n{A};1.5;;March\n{B};2.5\n", None),
    "a row per entity": (f"entity_id,state,last_changed\nsensor.temp,1.5,{A}\nsensor.temp,2.5,{B}\n", None),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_makers_own_way_to_name_columns_is_read(kind):
    text, unit = MAKERS[kind]

    assert rows_of(text, "ts", "temp") == [(NINE, 1.5), (TEN, 2.5)]
    assert read_text(text).reports[0].units.get("temp") == unit
    assert rows_in_parts(text, [text.index("2.5")], request_of(), "ts", "temp") == [(NINE, 1.5), (TEN, 2.5)]


def test_a_campbell_table_tells_of_itself_and_of_its_averages():
    channels = {"temp": {"from": "AirT_Avg"}, "rh": {}}

    reading = read_text(TOA5, channels, sid=None)

    (report,) = reading.reports
    assert reading.rows.select("sid", "temp").rows() == [("mast", 50), ("mast", None)]
    assert [report.meta[key] for key in ("table", "serial", "station")] == ["Met", "4711", "mast"]
    assert (report.units, report.missing, report.unmapped) == ({"temp": "Deg F"}, ["rh"], ["RECORD"])
    assert "`stamp: instant`" in report.warnings[0]
    assert read_text(TOA5, channels, {"stamp_end": True}).reports[0].warnings == []
    assert read_text(TOA5, channels, table="Daily").reports[0].foreign


def test_two_tables_in_one_file_are_never_mixed():
    both, channels = TOA5 + TOA5.replace("Met", "Daily").replace(",50", ",60"), {"temp": {"from": "AirT_Avg"}}

    assert "`table: Met`" in error_of(both, channels=channels)
    assert rows_of(both, "temp", channels=channels, table="Daily") == [60, None]


def test_a_sid_comes_from_a_column_the_path_or_the_lines_above():
    text = f"# Mast: north\ntime,Where,temp\n{A},../007,1\n"

    assert rows_of(text, "sid", sid={"column": "where"}) == ["../007"]
    assert rows_of(text, "sid", sid={"path": r"inbox/(\w+)"}) == ["f"]
    assert rows_of(text, "sid", sid={"header": r"Mast: (\w+)$"}) == ["north"]
    assert "Set `sid`" in error_of(text, sid=None)
    assert "Did you mean `Where`?" in error_of(text, sid={"column": "were"})


def test_one_file_holds_two_loggers_by_its_headers():
    text = f'time,"Temp, °C (LGR S/N: 11)","Temp, °C (LGR S/N: 22)"\n{A},1,2\n'
    serials = [("11", NINE, TEN, "pond"), ("22", NINE, TEN, "air")]

    assert rows_of(text, "sid", "temp", sid={"header": r"S/N: (\d+)"}) == [("11", 1), ("22", 2)]
    assert rows_of(text, "sid", sid={"serial": True}, options={"serials": serials}) == ["pond", "air"]
    assert rows_of(f"time,temp_a,temp_b\n{A},1,2\n", "sid", "temp", sid={"header": "_(.)$"}) == [("a", 1), ("b", 2)]


def test_a_serial_number_is_looked_up_by_date():
    serials = [("4711", NINE, TEN, "north"), ("4711", TEN, utc("2030-01-01"), "south")]
    settings = {"channels": {"temp": {"from": "AirT_Avg"}}, "sid": {"serial": True}}

    assert rows_of(TOA5, "sid", options={"serials": serials}, **settings) == ["north", "south"]
    assert "--serial 4711" in error_of(TOA5, **settings)


def test_a_long_table_fills_a_channel_per_line():
    text = f"time,variable,value,unit\n{A},Temp,50,degF\n{A},rh,x,%\n{A},wind,3,m/s\n"

    reading = read_text(text, {"temp": {}, "rh": {"unit": "percent"}})

    assert reading.rows.select("temp", "rh").rows() == [(50, None), (None, None), (None, None)]
    assert reading.unreadable.select("channel", "text").rows() == [("rh", "x")]
    assert (reading.reports[0].units, reading.reports[0].unmapped) == ({"temp": "degF", "rh": "%"}, ["wind"])
    assert rows_of(f"time,k,v\n{A},temp,1\n", "temp", long={"variable": "k", "value": "v"}) == [1]


def test_a_file_without_a_header_is_described_in_settings_and_can_grow():
    text = "9 2026 1\n72 900 1.5\n72 1000 2.5\n73 5 3.5\n"
    request = request_of(columns=["doy", "hhmm", "temp"], year=2026, skip=1)

    rows = rows_in_parts(text, line_ends(text), request, "ts", "temp")

    assert rows == [(NINE, 1.5), (TEN, 2.5), (utc("2026-03-14 00:05"), 3.5)]


JOINED = (
    f"# Station: a\ntime,temp,rh\n{A},1,91\n# Station: b\ntime,temp,rh\n{A},2,92\n"
    f"# Station: b\nrh,time,temp\n93,{B},3\n# Station: a\ntime,temp,rh\n{B},4,94\n"
)


@pytest.mark.parametrize("cuts", [[], line_ends(JOINED), line_ends(JOINED)[2::3]])
def test_a_new_head_amid_the_rows_holds_for_the_rows_after_it(cuts):
    rows = rows_in_parts(JOINED, cuts, request_of(sid=None), "_line", "sid", "temp")

    assert rows == [(3, "a", 1), (6, "b", 2), (9, "b", 3), (12, "a", 4)]


def test_a_row_without_numbers_above_a_repeated_header_is_still_a_row():
    assert rows_of(f"temp,time\n1,{A}\nNAN,{B}\ntemp,time\n", "temp") == [1, None]


def test_rows_under_a_later_head_that_no_channel_reads_are_rejected():
    reading = read_text(f"{PLAIN}time,volts\n{B},12\n")

    assert reading.rows["temp"].to_list() == [1.5, 2.5]
    assert reading.rejected.select("_line", "text").rows() == [(5, f"{B},12")]


def test_a_later_part_keeps_the_date_order_and_decimal_mark_that_earlier_rows_showed():
    text = "time\ttemp\n31/03/2026 23:00\t7\n31/03/2026 23:30\t1,5\n01/04/2026 00:00\t1,234\n01/04/2026 01:00\t1.234\n"

    rows = rows_in_parts(text, line_ends(text), request_of(), "ts", "temp")

    assert rows[2:] == [(utc("2026-04-01 00:00"), 1.234), (utc("2026-04-01 01:00"), 1234)]


def test_an_archive_gives_the_rows_of_every_member_that_has_some():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("1.csv", PLAIN)
        members.writestr("stations.csv", "station,lat\na,51.0\n")
        members.writestr("2.csv.gz", gzip.compress(PLAIN.replace(".5", "").encode()))

    assert rows_of(archive.getvalue(), "_line", "temp") == [(2, 1.5), (3, 2.5), (5, 1), (6, 2)]


def test_a_file_is_read_the_same_whatever_else_is_in_its_batch():
    texts = [*SAME_TABLE.values(), cells("1,234", "0,5"), cells("1,234", "0.5"), cells("x"), PLAIN + "1,2,3\n"]
    texts += [f"time,temp\n{day}/2026 09:00,1\n02/01/2026 09:00,2\n" for day in ("13/01", "01/13", "01/02")]
    pieces = [Piece("f", text if isinstance(text, bytes) else text.encode()) for text in texts]

    together = read(pieces, request_of())

    for number, piece in enumerate(pieces):
        alone = read([piece], request_of())
        assert together.reports[number] == alone.reports[0]
        for name in ("rows", "rejected", "unreadable"):
            assert (
                getattr(together, name).filter(_piece=number).drop("_piece").equals(getattr(alone, name).drop("_piece"))
            )


def test_plain_files_of_one_kind_are_sniffed_once_and_parsed_together(monkeypatch):
    sniffed, find_head = [], sniffer.find_head
    monkeypatch.setattr(sniffer, "find_head", lambda *given: sniffed.append(given) or find_head(*given))
    monkeypatch.delattr("sensorlake.readers.layout.delimited.split_carefully")

    reading = read(
        [Piece(f"{n}.csv", PLAIN.replace("1.5", f"{n * 37 - 99}").encode()) for n in range(50)], request_of()
    )

    assert (len(sniffed), reading.rows.height) == (1, 100)
