"""Looking at one file, with no project."""

import json

import pytest

import sensorlake
from sites import cli
from texts import utc

TEXT = (
    "Harbour mast\nDatum;Zeit;Ort;Temp [°C]\n13.03.2026;10:00;Kai;1,5\n13.03.2026;10:00;Mole;-9999\n"
    "13.03.2026;09:00;Kai;-2,25\n13.03.2026;09:00;Mole;kalt\n13.03.2026;;Kai;4\n"
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mast.csv").write_text(TEXT, "cp1252")
    return tmp_path / "mast.csv"


def test_json_gives_the_facts_of_each_column(file):
    facts = json.loads(cli("inspect", file, "--timezone", "+01:00", "--format", "json").out)

    assert (facts["rows"], facts["timezone"], facts["sid"]) == (4, "+01:00", "Ort")
    assert (facts["earliest"], facts["latest"]) == ("2026-03-13T08:00:00Z", "2026-03-13T09:00:00Z")
    assert [column["type"] for column in facts["columns"]] == ["time", "time", "text", "number"]
    told = {"name": "Temp [°C]", "unit": "°C", "count": 2, "min": -2.25, "max": 1.5, "sum": -0.75, "unreadable": 1}
    assert facts["columns"][3].items() >= told.items()


def test_rows_are_clean_csv_and_what_was_left_out_is_told(file):
    done = cli("inspect", file, "--timezone", "UTC", "--rows")

    assert done.out.splitlines()[:3] == [
        "ts,Ort,Temp [°C]",
        "2026-03-13T10:00:00Z,Kai,1.5",
        "2026-03-13T10:00:00Z,Mole,",
    ]
    assert "line 7: no usable time: 13.03.2026;;Kai;4" in done.err


def test_without_a_zone_times_are_shown_as_written(file):
    done = cli("inspect", file)

    assert (done.status, "2026-03-13T09:00:00\n" in done.out, "--timezone" in done.err) == (0, True, True)


def test_an_ambiguous_file_is_refused_until_a_setting_settles_it(file):
    file.write_text("time,temp\n03/04/2026 09:00,1\n")

    refused = cli("inspect", file)

    assert (refused.status, "date_order" in refused.err) == (1, True)
    assert "2026-04-03T09:00:00" in cli("inspect", file, "--set", "date_order=dmy").out


@pytest.mark.parametrize("flags", [["--timezone", "Mars"], ["--set", "date_ordr=dmy"], ["--set", "decimal"]])
def test_a_wrong_flag_is_wrong_usage(file, flags):
    assert cli("inspect", file, *flags).status == 2


def test_a_file_that_is_absent_is_wrong_usage_and_an_empty_one_has_no_rows(file):
    file.write_text("")

    assert cli("inspect", file.with_name("absent.csv")).status == 2
    assert json.loads(cli("inspect", file, "--format", "json").out)["rows"] == 0


def test_python_gets_a_long_table_as_a_frame_with_a_column_per_variable(file):
    file.write_text("time,variable,value\n2026-03-13 09:00,temp,1\n2026-03-13 09:00,rh,80\n2026-03-13 10:00,rh,81\n")

    rows = sensorlake.inspect(file, timezone="UTC").rows

    assert rows.columns == ["ts", "temp", "rh"]
    assert rows.rows() == [(utc("2026-03-13 09:00"), 1, 80), (utc("2026-03-13 10:00"), None, 81)]


def test_rows_that_would_replace_each_other_are_pointed_out_by_inspect_and_init(tmp_path):
    (file := tmp_path / "a.csv").write_text("date,slot,temp\n" + "".join(f"2026-03-13,{n},{n}.5\n" for n in range(4)))

    for done in (cli("inspect", file), cli("init", tmp_path / "site", "--from", file, "--timezone", "UTC")):
        assert "3 of its 4 rows would replace another" in done.err
