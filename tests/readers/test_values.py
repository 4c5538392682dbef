"""Cells that are more than a number: words, codes, markers, and units that rows state for themselves."""

import polars as pl
import pytest
from pydantic import ValidationError

from sensorlake.readers import Piece, describe, read
from sensorlake.settings import Channel
from specimens import dumped, json_lines, netcdf, parquet, workbook
from texts import as_bytes, error_of, line_ends, pieces_of, read_text, request_of, rows_of


def table(names, *rows, separator=","):
    lines = [f"2026-03-01T09:{n:02}:00Z{separator}{row}\n" for n, row in enumerate(rows)]
    return f"time{separator}{names}\n" + "".join(lines)


def records(cells):
    return [{"time": f"2026-03-01T09:{n:02}:00Z", "temp": cell} for n, cell in enumerate(cells)]


def columns_of(text):
    return {column.header: column for column in describe("f", as_bytes(text))[0].columns}


def toa5(units, processing, *cells, model="CR1000"):
    rows = "".join(f'"2026-03-01 09:{n:02}:00",{7999 + n},{cell}\n' for n, cell in enumerate(cells))
    return f"TOA5,m,{model},1,x,p,1,T\nTIMESTAMP,RECORD,temp\nTS,RN,{units}\n,,{processing}\n{rows}"


FORMATS = {
    "text": lambda cells: table("temp", *cells),
    "long": lambda cells: table("variable,value", *(f"temp,{cell}" for cell in cells)),
    "json lines": lambda cells: json_lines(records(cells)),
    "parquet": lambda cells: parquet(pl.DataFrame(records(cells))),
    "xlsx": lambda cells: workbook(Data=[["time", "temp"], *(list(each.values()) for each in records(cells))]),
}
WORDS = {
    "words": ({"words": {"<0.5": 0.25, "T": 0.01, "ND": 0}}, ["< 0.5", "t", "nd", "0.6"], [0.25, 0.01, 0, 0.6]),
    "codes": (
        {"words": {-1: 0.25, 990: None, -999: 0}},
        ["-1.0", "990", "-999", "-9999", "1"],
        [0.25, None, 0, None, 1],
    ),
    "limits": ({"below_limit": 0.5, "words": {"<9": 1}}, ["<0.5", "< 2", "<9", "<=1", "3"], [0.25, 1, 1, 0.5, 3]),
    "only words": ({"words": {"dry": 0, True: 1}}, ["Dry", "ON"] * 20, [0, 1] * 20),
    "compass": (
        {"kind": "direction", "unit": "degree"},
        ["N", "nne", "WSW", "North-West", "CALM", "VRB", "17"],
        [0, 22.5, 247.5, 315, None, None, 17],
    ),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", WORDS)
def test_a_channel_gives_numbers_to_words_in_any_format(kind, format):
    channel, cells, numbers = WORDS[kind]

    reading = read_text(FORMATS[format](cells), {"temp": channel})

    assert reading.rows["temp"].to_list() == numbers
    assert reading.unreadable.is_empty()


def test_a_code_is_found_in_a_column_of_nothing_but_numbers():
    assert rows_of(table("temp", -1, 5), "temp", channels={"temp": {"words": {-1: 0.25}}}) == [0.25, 5]


def test_a_limit_is_read_with_the_files_decimal_mark_and_other_words_stay_unreadable():
    reading = read_text(table("temp", "0,7", "<0,5", ">9", "<1 x", separator=";"), {"temp": {"below_limit": 0.5}})

    assert reading.rows["temp"].to_list() == [0.7, 0.25, None, None]
    assert reading.unreadable["text"].to_list() == [">9", "<1 x"]


def test_two_channels_read_one_column_each_with_its_own_words():
    channels = {"low": {"from": "temp", "below_limit": 0}, "high": {"from": "temp", "below_limit": 1}}

    assert rows_of(table("temp", "<2"), "low", "high", channels=channels) == [(0, 2)]


def test_points_of_the_compass_are_in_the_files_unit():
    channels = {"temp": {"kind": "direction", "unit": "degree", "source_unit": "radian"}}

    assert rows_of(table("temp", "S"), "temp", channels=channels) == [pytest.approx(3.14159265)]


def test_one_word_can_not_have_two_numbers():
    with pytest.raises(ValidationError, match="one word"):
        Channel(unit="mm", words={"T": 0, "t": 1})


def test_a_description_tells_compass_points_and_limits_from_text():
    found = columns_of(table("wind,side,no3,rain,ok", "NNE,N,<0.5,T,T", "CALM,S,<0.5,T,F", "SW,N,<0.1,0.2,T"))

    assert [name for name, column in found.items() if column.is_compass] == ["wind"]
    assert [name for name, column in found.items() if column.type == "number"] == ["no3", "rain"]
    assert (found["no3"].words, found["rain"].words) == (("<0.5", "<0.1"), ("T",))


def test_the_codes_of_a_legend_are_told_and_doubted_until_the_channel_has_words_for_them():
    text = (
        "# DD : Mean wind direction (in degrees; 360=north, 0=calm 990=variable)\n"
        "# RH : Hourly precipitation amount (in 0.1 mm) (-1 for <0.05 mm)\n" + table("DD,RH", "990,-1")
    )
    rain = {"unit": "{0.1 mm}"}

    assert columns_of(text)["DD"].codes == {"360": "north", "0": "calm", "990": "variable"}
    assert columns_of(text)["RH"].codes == {"-1": "<0.05 mm"}
    assert "`words" in read_text(text, {"rh": rain}).reports[0].meta["doubts"][0]
    assert "doubts" not in read_text(text, {"rh": rain | {"words": {-1: 0}}}).reports[0].meta


def test_a_campbell_loggers_markers_are_missing_but_not_its_record_numbers():
    text = toa5("", "Smp", 7999, -7999, -2147483648, 6999)

    assert rows_of(text, "temp") == [None, None, None, 6999]
    assert rows_of(text, "record", channels={"record": {}})[0] == 7999
    assert rows_of(text, "temp", not_missing=[7999])[0] == 7999
    assert rows_of(toa5("", "Smp", 6999, model="CR10X"), "temp") == [None]


def test_ndbcs_nines_are_missing_only_at_their_columns_width():
    true = {"PRES": 999.0, "WDIR": 99, "O2%": 99.0, "SRAD1": 999.0, "COND": 40.1, "TURB": 3, "EH": 9.0, "SwH": 9.0}
    nines = "9999.0 999 999.0 9999.0 999.00 99 99.00 99.0"
    text = f"#YY MM DD hh mm {' '.join(true)}\n2026 03 01 00 00 {' '.join(map(str, true.values()))}\n"

    rows = describe("f", f"{text}2026 03 01 01 00 {nines}\n".encode())[0].rows.drop("ts").rows()

    assert rows == [tuple(true.values()), (None,) * len(true)]


def test_netcdfs_default_fills_are_missing_in_text_however_they_are_rounded():
    text = table("temp", "9.96921e+36", "9.969209968386869E36", "9.97e36", -32767, -2147483647, "9e36")

    assert rows_of(text, "temp") == [None] * 5 + [9e36]
    assert rows_of(text, "temp", not_missing=["9.96921e36", -32767])[:4] == [
        9.96921e36,
        9.969209968386869e36,
        9.97e36,
        -32767,
    ]
    assert rows_of(parquet(pl.DataFrame(records([-32767]))), "temp") == [-32767]


def test_a_usgs_column_that_is_mostly_ice_is_one_of_numbers():
    text = "agency_cd\t" + table("1_00060\t1_00060_cd", "Ice\tP", "Eqp\tIce", "Ssn\tP", "12.5\tP", separator="\t")
    text = text.replace("\n2026", "\nUSGS\t2026")

    (found,) = describe("f", text.encode())

    assert found.rows.select("1_00060", "1_00060_cd").rows() == [(None, "P"), (None, "Ice"), (None, "P"), (12.5, "P")]
    assert rows_of(text, "q", channels={"q": {"from": "1_00060", "words": {"Ice": 0}}}) == [0, None, None, 12.5]


CLOCK = (["time"], [0], {"units": "hours since 2026-03-01"})
SPREAD = {"units": "K", "cell_methods": "time: standard_deviation"}


@pytest.mark.parametrize(
    ("text", "header", "unit"),
    [
        (toa5("Deg F", "Std", 0.9), "temp", "delta_degF"),
        (toa5("degC", "Std", 0.9), "temp", "delta_degC"),
        (toa5("Deg F", "Avg", 0.9), "temp", "Deg F"),
        (toa5("m/s", "Std", 0.9), "temp", "m/s"),
        (table("AirT_Std (°F)", 0.9), "AirT_Std (°F)", "delta_degF"),
        (table("Temp Std Dev [F]", 0.9), "Temp Std Dev [F]", "delta_degF"),
        (table("temp_diff,unit", "0.9,F"), "temp_diff", "delta_degF"),
        (lambda: netcdf({"time": CLOCK, "temp": (["time"], [0.9], SPREAD)}), "temp", "delta_degC"),
    ],
    ids=range(8),
)
def test_a_spread_of_temperatures_is_a_difference(text, header, unit):
    text = text() if callable(text) else text

    assert read_text(text, {"x": {"from": header}}).reports[0].units == {"x": unit}
    assert columns_of(text)[header].unit == unit


@pytest.mark.parametrize(("stated", "unit"), [("%", "1"), ("/", "1"), ("%RH", "percent"), ("/100", "percent")])
def test_senmls_percent_sign_is_a_ratio(stated, unit):
    assert columns_of(dumped([{"bn": "m1/", "n": "rh", "t": 1772355600, "u": stated, "v": 0.5}]))["rh"].unit == unit


MIXED = {
    "a unit column": table("temp,unit", "20,C", "68,F"),
    "before the values": table("UOM,note,temp", "C,ok,20", "F,ok,68"),
    "named for its column": table("temp,dew,tempUnit", "20,3,C", "68,4,F"),
    "named almost": table("temp,rh,temperature_units", "20,3,C", "68,4,F"),
    "one after each column": table("rh,unit,temp,unit", "80,%,20,C", "80,%,68,F"),
    "beside a value and a position": table("value,lat,unit", "20,51.2,C", "68,51.2,F"),
    "after each number": table("temp", "20 C", "68 F"),
    "long": table("variable,value,unit", "temp,20,C", "temp,68,F"),
    "long, by another name": table("variable,value,unit_of_measurement", "temp,20,C", "temp,68,F"),
    "nested": json_lines(records([{"value": 20, "unit": "C"}, {"value": 68, "unit": "F"}])),
}
TEMP = {"temp": {"from": ["temp", "temp.value"]}}


@pytest.mark.parametrize("kind", MIXED)
def test_each_row_has_the_unit_that_it_states(kind):
    reading = read_text(MIXED[kind], {"temp": {"from": "value"}} if "position" in kind else TEMP)

    assert reading.rows.select("temp", "temp__unit").rows() == [(20, "C"), (68, "F")]
    assert reading.reports[0].row_units == {"temp": ["C", "F"]}
    assert [h for h in reading.reports[0].unmapped if "u" in h.lower() and h != "unit #1"] == []


@pytest.mark.parametrize("kind", MIXED)
def test_a_description_shows_such_rows_in_one_unit_and_no_column_of_units(kind):
    (found,) = describe("f", as_bytes(MIXED[kind]))

    (column,) = [column for column in found.columns if column.unit == "C"]
    assert (column.row_units, found.rows[column.name].to_list()) == (("C", "F"), [20, 20])
    assert [column.header for column in found.columns if column.type == "text"] in ([], ["note"])


def test_units_of_unclear_columns_are_refused_where_that_matters_until_the_setting_names_them():
    text, channels = table("temp,dew,unit", "20,5,C", "68,41,F"), {"temp": {}, "dew": {}}

    assert "`temp` or `dew`" in error_of(text, channels=channels) and "`unit_columns" in error_of(text)
    assert rows_of(text.replace("F", "C"), "temp", channels=channels) == [20, 68]
    assert rows_of(text, "dew__unit", channels=channels, unit_columns={"unit": ["temp", "dew"]}) == ["C", "F"]
    assert read_text(text, channels, unit_columns={"unit": []}).reports[0].row_units == {}
    assert rows_of(text, "temp__unit", channels=channels | {"dew": {"unit": "percent"}}) == ["C", "F"]


@pytest.mark.parametrize("names", [("A", "B", "C"), ("1", "2", "3"), ("AHU-1", "A1", "north")])
def test_a_unit_that_names_a_machine_is_none(names):
    (report,) = read_text(table("temp,unit", *(f"20,{name}" for name in names))).reports

    assert (report.error, report.units, report.row_units, report.unmapped) == (None, {}, {}, ["unit"])


def test_a_letter_after_some_numbers_is_a_flag_and_no_unit():
    assert read_text(table("temp", 20, "21 F", "70 °F")).rows["temp"].to_list() == [20, None, 70]


def test_a_row_without_a_unit_has_the_files_only_one_and_is_doubted_among_several():
    text = table("temp,unit", "68,F", "69,", "20,C", "70,")

    reports = [reading.reports[0] for _, reading in pieces_of(text, line_ends(text), request_of())][1:]

    assert [report.units for report in reports] == [{"temp": "F"}] * 2 + [{}] * 2
    assert ["doubts" in report.meta for report in reports] == [False] * 3 + [True]


def test_files_with_and_without_units_are_read_together_as_they_are_alone():
    texts = [table("temp,unit", "68,F"), table("temp,unit", "20,pump"), table("temp", 20)]

    reading = read([Piece("f", text.encode()) for text in texts], request_of())

    assert reading.rows["temp__unit"].to_list() == ["F", None, None]


def test_rows_in_two_units_are_stored_as_sent_and_average_in_the_channels(site):
    site.configure(source={"sid": {"value": "a"}}).write("f.csv", table("temp,unit", "20,C", "68,F")).run(at="11:00")

    assert site.rows("raw", "temp") == [20, 68]
    assert site.window("09:00", "hourly").mean == pytest.approx(20)


@pytest.mark.parametrize(
    ("channel", "unit"), [({"unit": "degC"}, "mm"), ({"unit": "{any}"}, "F"), ({"unit": "K", "source_unit": "C"}, "F")]
)
def test_a_rows_unit_that_would_not_be_converted_quarantines_its_file(site, channel, unit):
    site.configure(source={"sid": {"value": "a"}}, channels={"temp": channel})

    (error,) = (
        site.write("f.csv", table("temp,unit", "20,C", "20,C", f"68,{unit}")).run(at="11:00").quarantined.values()
    )

    assert "the file gives channel `temp` in" in error


def test_a_tenth_in_a_header_is_a_scale_unless_it_is_a_depth(site):
    site.configure(channels={"rain": {"unit": "mm"}, "soil": {"unit": "degC", "from": "soil (0.1 m)"}})
    site.deliver("a", [("09:00", 25, 7)], columns=["rain (0.1 mm)", "soil (0.1 m)"]).run(at="11:00")

    assert site.rows("refined", "rain", "soil") == [(2.5, 7)]
