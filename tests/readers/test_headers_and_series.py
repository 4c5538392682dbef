"""The header is the header, rows are whole or rejected, and series stay apart, wherever a file is cut."""

import csv
import io
import json
from math import fsum

import pytest
import yaml

import sensorlake
from sites import SHARED, SIGNED, cli, needs_samples
from texts import error_of, line_ends, pieces_of, read_text, request_of, rows_in_parts, rows_of


def rows(pattern, n=6, first=0):
    return "".join(pattern.format(t=f"2026-03-01 09:{i:02}", i=i) + "\n" for i in range(first, first + n))


def inspected(tmp_path, text):
    (tmp_path / "f.csv").write_text(text)
    return sensorlake.inspect(tmp_path / "f.csv", timezone="UTC")


def started(tmp_path, content, *options):
    """The settings that `init` writes, and the rows that `run` then stores."""
    (tmp_path / "f.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = cli("init", tmp_path, "--from", tmp_path / "f.csv", "--name", "d", "--timezone", "UTC", *options)
    assert done.status == 0, done.err
    settings = yaml.safe_load((tmp_path / "sensorlake.yaml").read_text())["datasets"]["d"]
    reading = read_text(
        content,
        {name: {"unit": None} | c for name, c in settings["channels"].items()},
        **{"sid": None} | settings["sources"][0],
    )
    assert reading.reports[0].error is None
    return settings, reading.rows


@pytest.mark.parametrize(
    "stray",
    [
        "time not set,1.5,40\n",
        "time not set,NaN,boot\n",
        "Daily data,,\n",
        "".join(f"{n}s since boot time,1.5,4{n}\n" for n in range(9)),
    ],
)
@pytest.mark.parametrize("n_before", [0, 3])
def test_a_row_without_a_time_is_never_the_header(stray, n_before):
    text = "time,temp,rh\n" + rows("{t},1{i},50", n_before) + stray + rows("{t},1{i},50", 4, n_before)
    assert read_text(text).rows["temp"].to_list() == list(range(10, 14 + n_before))


NOTES_ON_TIME = ["Time sync,ok,gps", "Export date,today,by ann", "Download time,Monday,Ann", "Time,local,auto"]
TITLES = ["Time series of mast 1, hourly", "Station Pier,Gent,Belgium", "Data by date,,", "time not set,1.5,40"]
TITLES += [*NOTES_ON_TIME[:3], "Sample time,10 min", "Sample time,10 min,", "Logging time,continuous", "Date,today"]
TITLES += ["Survey date,Monday,Ann"]


@pytest.mark.parametrize("note", NOTES_ON_TIME)
@pytest.mark.parametrize("n_before", [0, 2])
@pytest.mark.parametrize("names", ["time,temp,rh", "Sample time,temp,x"])
def test_a_note_under_the_names_or_amid_the_rows_is_a_rejected_line(names, note, n_before):
    text = f"{names}\n" + rows("{t},1,50", n_before) + f"{note}\n" + rows("{t},2,50", 2, n_before)
    reading, expected = read_text(text), [1] * n_before + [2, 2]
    assert (reading.rows["temp"].to_list(), reading.rejected["_line"].to_list()) == (expected, [n_before + 2])
    assert rows_in_parts(text, line_ends(text), request_of(), "temp") == [(value,) for value in expected]


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_never_the_header(title):
    headerless = f"{title}\n" + rows("{t},1.{i},50")
    assert "there is no header above the data" in error_of(headerless)
    assert "there is no header above the data" in error_of(f"{title}\n" + rows("{t},a,1.{i}"))
    assert read_text(headerless, columns=["time", "temp"]).rows["temp"].to_list()[:2] == [1, 1.1]
    for time in ("Moment", "time", "Sample time"):
        assert rows_of(f"{title}\n{time},temp,rh\n" + rows("{t},1{i},50", 2), "temp") == [10, 11]


@pytest.mark.parametrize(
    ("head", "setting", "settled"),
    [
        ("Survey date,spring,Ann\nMoment,a,b\n", "`skip: 1`", {"skip": 1}),
        ("Date,spring,Ann\nMoment,a,rh\n", "`skip: 1`", {"skip": 1}),
        ("Date,today,by ann\nMoment,a,b\n", "`skip: 1`", {"skip": 1}),
        ("time,a,b\nTime fix,good,gps\n", "as `time`", {"time": "time"}),
        ("Sample time,a,b\nBattery,changed,Ann\n", "`time: [Sample time]`", {"time": "Sample time"}),
        ("Sample time,10 min,60 min\n", "`time: [Sample time]`", {"time": "Sample time"}),
    ],
)
def test_where_two_readings_of_a_head_are_as_likely_the_refusal_names_the_setting(head, setting, settled):
    text, channels = head + rows("{t},1{i},50", 2), {"a": {"from": ["a", "10 min"]}}
    assert setting in error_of(text, channels=channels)
    assert read_text(text, channels, **settled).rows["a"].to_list() == [10, 11]


@pytest.mark.parametrize("title", ["Plot 4 north\n", "Sample time;15 min;;;;;;;\n\n", "Export date;today;by ann\r\n"])
def test_a_tomst_file_is_known_under_a_title(title):
    text = title + "".join(f"{n};2026.03.01 09:{15 * n:02};4;1{n},5;8;7;1200;202;0\n" for n in range(4))
    expected = [(10.5,), (11.5,), (12.5,), (13.5,)]
    for cuts in ([], line_ends(text)[1:]):
        assert rows_in_parts(text, cuts, request_of({"T1": {}}), "T1") == expected
    assert read_text(text, {"T1": {}}).rejected.is_empty()


@pytest.mark.parametrize("title", ["", "Mast,Pier,Gent\n", "Survey date,Monday,Ann\n"])
@pytest.mark.parametrize("names", ["time,on,off", "Date,10 min,60 min"])
def test_names_that_look_like_answers_are_names_beside_a_plain_time(tmp_path, title, names):
    assert inspected(tmp_path, f"{title}{names}\n" + rows("{t},1,2")).headers == tuple(names.split(","))


def test_numbers_may_be_names_or_units(tmp_path):
    depths = inspected(tmp_path, "Mast,Pier,Gent\nSample time,0.5,1.0\n" + rows("{t},1,2"))
    assert depths.headers == ("Sample time", "0.5", "1.0")
    erddap = inspected(tmp_path, "time,sal,co2\nUTC,1e-3,.000001\n" + rows("{t},35,400"))
    assert [(column.name, column.unit) for column in erddap.columns] == [("sal", "1e-3"), ("co2", ".000001")]


def test_two_aligned_rows_of_names_are_joined_though_a_phrase_is_wider_than_its_column(tmp_path):
    head = (
        "                  Temp     Hi   Solar Hi Solar     In\n  Date    Time     Out   Temp    Rad.     Rad.   Temp\n"
    )
    found = inspected(tmp_path, head + "13/02/21   0:10    8.2    8.4       0        1   11.1\n")
    assert found.headers[2:] == ("Temp Out", "Hi Temp", "Solar Rad.", "Hi Solar Rad.", "In Temp")


def test_rows_that_leave_off_their_last_fields_by_habit_are_read_wherever_the_file_is_cut():
    short, torn = "{t},{i}.5,50.5", "2026-03-01 09:30,1\n2026-03-01 09:31,1.5,50.5,3\n2026-03-01 09:32,1.5,5.\n"
    text = "time,temp,rh,volt,inside\n" + rows(short + ",3.6,20", 1) + "<TIME: 01.03.2026>\n" + rows(short, 5, 1) + torn
    text += rows(short + ",3.6,20", 1, 6) + rows(short, 1, 7)
    expected, ends = [(n + 0.5,) for n in range(8)], line_ends(text)

    assert read_text(text).rejected["_line"].to_list() == [9, 10, 11]
    for cuts in ([], ends, ends[3:4], ends[4::3]):
        assert rows_in_parts(text, cuts, request_of(), "temp") == expected
    assert sum(reading.rows.height for _, reading in pieces_of(text, ends, request_of())) == 8


def test_lines_that_are_torn_now_and_then_are_no_habit():
    text = "time,temp,rh\n" + "".join(rows("{t},12.25,50", 4, n) + rows("{t},12.2", 1, n + 4) for n in range(0, 30, 5))
    reading = read_text(text)
    assert (set(reading.rows["temp"]), reading.rejected.height) == ({12.25}, 6)


def test_a_lake_stores_the_rows_that_a_later_delivery_shows_to_be_whole(site):
    lines = rows("{t},a,1{i}", 5) + '2026-03-01 09:05,a,15,"three\n1,2\nlines"\n'
    for line in ("time,sid,temp,note\n" + lines).splitlines(keepends=True):
        site.append("a.csv", line).run(at="09:30")
    site.run(at="11:00")
    assert site.rows("raw", "temp") == [10, 11, 12, 13, 14, 15]
    assert site.cli("verify").status == 0
    assert (site.rows("rejected", "line"), site.window("09:00").n_rejected_now) == ([], 0)
    assert "rejected" not in site.cli("status").out

    site.lake.reread("weather", path="*", **SIGNED)
    assert site.rows("rejected", "line") == []
    site.lake.retract("weather", "d0000004", **SIGNED)
    assert site.rows("rejected", "line") == [2, 3, 4]


NOTES = ["one\n\ntwo", 'say "hi"\n# no comment\ntime,note\n1,2,3,4', "\n".join("x" * 30), "ok"]


@pytest.mark.parametrize("order", ["time a temp b", "a b time temp"])
def test_valid_csv_with_cells_of_many_lines_is_read_unaltered_wherever_it_is_cut(order):
    writer = csv.DictWriter(out := io.StringIO(), order.split())
    writer.writeheader()
    expected = [(a, n, b) for n, (a, b) in enumerate(zip(NOTES, NOTES[1:] + NOTES[:1], strict=True))]
    writer.writerows({"time": f"2026-03-01 09:0{n}", "a": a, "temp": n, "b": b} for a, n, b in expected)
    text, channels = out.getvalue(), {"temp": {}} | {name: {"kind": "text", "unit": None} for name in "ab"}

    assert rows_of(text, "a", "temp", "b", channels=channels) == expected
    assert rows_in_parts(text, line_ends(text)[8::5], request_of(channels), "a", "temp", "b") == expected


def test_a_quote_that_a_torn_line_left_open_swallows_no_row():
    text = "time,note,temp\n" + rows("{t},ok,1", 1) + '2026-03-01 09:01,"to, 7\n' + rows("{t},ok,2", 1, 2)
    reading = read_text(text + '2026-03-01 09:03,5",3\n')
    assert (reading.rows["temp"].to_list(), reading.rejected["_line"].to_list()) == ([1, 2, 3], [3])


def influx(measurement="air", *tags):
    head = "#group,false,false,false,false,true,true,true,true\n"
    head += "#datatype,string,long,dateTime:RFC3339,double,string,string,string,string\n#default,_result,,,,,,,\n"
    head += ",result,table,_time,_value,_field,_measurement,room,shelf\n"
    return "\n".join(head + rows(f",,{n},{{t}}:00Z,{n + 1}.5,temp,{measurement},{tag}") for n, tag in enumerate(tags))


def usgs(site, number, zone):
    names = "".join(f"\t{number}_{code}\t{number}_{code}_cd" for code in ("00060", "00065", "00010"))
    head = f"# Data provided for site {site}\nagency_cd\tsite_no\tdatetime\ttz_cd{names}\n5s\t15s\t20d\t6s"
    return head + "\t14n\t10s" * 3 + "\n" + rows(f"USGS\t{site}\t{{t}}\t{zone}" + f"\t{number}.{{i}}\tP" * 3)


@pytest.mark.parametrize(
    ("text", "channels", "first"),
    [
        ("time,what,amount\n" + rows("{t},temperature,1.5\n{t},humidity,50"), ["temperature", "humidity"], {"f": 1.5}),
        (
            "time,plek,wat,getal\n" + rows("{t},zoo,temp,1.5\n{t},zoo,rh,50\n{t},pier,temp,2.5\n{t},pier,rh,60"),
            ["temp", "rh"],
            {"zoo": 1.5, "pier": 2.5},
        ),
        (
            "time,station,depth,temp\n" + rows("{t},a,0.5,1.{i}\n{t},a,1.5,2.{i}\n{t},b,0.5,3.{i}"),
            ["temp"],
            {"a-0.5": 1, "a-1.5": 2, "b-0.5": 3},
        ),
        ("Station: Pier\ntime,probe,temp\n" + rows("{t},top,1.{i}\n{t},bed,2.{i}"), ["temp"], {"top": 1, "bed": 2}),
        (influx("air", "hall,x", "lab,y"), ["temp"], {"hall": 1.5, "lab": 2.5}),
        (influx("air", "hall,x", "hall,y", "lab,x"), ["temp"], {"hall-x": 1.5, "hall-y": 2.5, "lab-x": 3.5}),
        ("time,sensor,type,value\n" + rows("{t},x,temp,1\n{t},x,rh,5\n{t},y,temp,2"), ["temp", "rh"], {"x": 1, "y": 2}),
        (
            "time,gauge,q\n" + rows("{t}-05:00,a,1.{i}") + rows("{t}-07:00,b,2.{i}").replace(" 09", " 07"),
            ["q"],
            {"a": 1, "b": 2},
        ),
        (
            "#group,false,false,false,true,true,false\n,result,table,_time,_measurement,room,temp\n"
            + rows(",,0,{t}Z,air,hall,1.{i}")
            + rows(",,1,{t}Z,air,lab,2.{i}", 6, 10).replace("2.10", "2"),
            ["temp"],
            {"hall": 1, "lab": 2},
        ),
    ],
    ids=range(9),
)
def test_init_finds_the_columns_that_tell_series_apart(tmp_path, text, channels, first):
    settings, read = started(tmp_path, text)
    assert list(settings["channels"]) == channels
    assert dict(read.drop_nulls(channels[0]).unique("sid", keep="first").select("sid", channels[0]).rows()) == first


def test_two_usgs_sites_keep_their_own_zones_and_columns(tmp_path):
    settings, read = started(tmp_path, usgs("01646500", 11, "EST") + usgs("09380000", 22, "MST"))
    assert len(settings["channels"]) == 6
    assert [(sid, ts.hour) for sid, ts in read.select("sid", "ts").rows()[::6]] == [("01646500", 14), ("09380000", 16)]


def test_a_file_whose_series_would_overwrite_each_other_is_refused_with_the_setting():
    text = "time,station,depth,temp\n" + rows("{t},a,0.5,1.{i}\n{t},a,1.5,2.{i}")
    assert "`sid: {columns: [station, depth]}`" in error_of(text, sid=None)
    assert "`sid: {column: depth}`" in error_of(text)
    assert len(rows_of(text, "temp", sid={"columns": ["station", "depth"]})) == 12


def test_rows_that_are_sent_again_or_fill_other_cells_are_no_series(tmp_path):
    assert len(rows_of("time,batch,temp\n" + rows("{t},x,1.{i}\n{t},y,1.{i}"), "temp")) == 12
    assert inspected(tmp_path, "time,record type,temp,rh\n" + rows("{t},T,1.{i},\n{t},H,,5{i}")).sid is None


def test_inspect_says_which_lines_are_header_and_footer(tmp_path):
    (tmp_path / "f.csv").write_text("Mast 1\ntime,temp\n" + rows("{t},1", 2) + "\nEnd of file\n")
    told = cli("inspect", tmp_path / "f.csv").out
    assert "header  lines 1-2: Mast 1" in told
    assert "footer  line 6: End of file" in told


@needs_samples
@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("aquameasure.csv", "temperature"),
        ("davis_downld02.txt", "temp_out"),
        ("geoprecision_fg2.csv", "ch_1"),
        ("influx_export.csv", "temperature"),
    ],
)
def test_real_files_give_the_facts_that_were_computed_without_us(tmp_path, name, channel):
    folder = SHARED / "corpus/second-set"
    facts = json.loads((folder / "FACTS.json").read_text())["files"][name]
    _, read = started(tmp_path, (folder / name).read_bytes())
    values = read[channel].drop_nulls()

    assert sensorlake.inspect(folder / name).rows.height == facts["data_rows"]
    assert (len(values), fsum(values)) == (facts["column"]["non_missing"], pytest.approx(facts["column"]["sum"]))
    assert f"{read['ts'].max():%Y-%m-%dT%H:%M:%S}" == facts["latest"].removesuffix("Z")
