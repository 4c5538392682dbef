"""From files to settings that read them."""

import json
import math
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import sensorlake
from sensorlake.model import units
from sensorlake.onboarding.cadence import cadence_of, steps_of
from sites import SHARED, cli, needs_samples
from specimens import READINGS, SPECIMENS, START, json_lines, parquet, usgs, workbook
from starts import Start, _now, table  # noqa: F401

CORPUS = SHARED / "corpus"


def toa5(name, every):
    head = (
        f'"TOA5","Mast","CR1000","77","os","prog","1","{name}"\n"TIMESTAMP","RECORD","AirT_Avg","Rain_Tot","WindDir"\n'
    )
    return table(
        head + '"TS","RN","Deg C","mm","Deg"\n"","","Avg","Tot","WVc"', lambda n: f"{n},5,0.2,90", n=3, every=every
    )


@pytest.fixture
def start(tmp_path):
    return Start(tmp_path)


def test_two_commands_lead_from_files_to_hourly_means(start):
    start.put({"north.csv": table(), "south.csv": table(row=lambda n: 2 * n)})
    made = cli("init", start.home, "--from", *start.data.iterdir(), "--timezone", "+01:00", "--name", "air")

    assert (made.status, cli("-C", start.home, "run").status) == (0, 0)
    assert f"sensorlake -C {start.home} run" in made.out
    hourly = sensorlake.open(start.home).query("air", "hourly")
    assert hourly.select("sid", pl.col("window").dt.hour(), "mean").rows() == [
        ("north", 8, 2.5),
        ("north", 9, 8.5),
        ("south", 8, 5),
        ("south", 9, 17),
    ]


@pytest.mark.parametrize("format", ["json by columns", "senml", "line protocol", "xlsx", "netcdf 3", "zip"])
def test_init_in_python_opens_a_project_that_reads_the_file(start, format):
    start.put({"file": SPECIMENS[format]()})
    sensorlake.init(start.home, start.data / "file", timezone="UTC")

    assert start.raw().select("sid", "ts", "temp").rows() == READINGS


def test_settings_that_exist_are_left_alone(start):
    start.put({"a.csv": table()}).init()
    (start.home / "sensorlake.yaml").write_text("mine")
    again, shown = start.init(), start.init("--dry-run")

    assert (again.status, shown.status) == (2, 0)
    assert "exists already" in again.err
    assert "cadence: 10m" in shown.out
    assert (start.home / "sensorlake.yaml").read_text() == "mine"


def test_a_missing_zone_or_date_order_is_asked_for_and_nothing_is_written(start):
    start.put({"a.csv": table(clock="%d/%m/%Y %H:%M", start=datetime(2026, 2, 3))})

    assert "--date-order" in start.init().err
    assert "--timezone" in start.init("--date-order", "dmy", zone=None).err
    assert not start.home.exists()
    assert start.init("--date-order", "dmy").status == 0
    assert start.raw()["ts"][0] == datetime(2026, 2, 3, tzinfo=UTC)


def test_one_file_settles_the_date_order_for_files_like_it(start):
    days = {f"{day}.csv": table(clock="%d/%m/%Y %H:%M", start=datetime(2026, 2, day)) for day in (3, 25)}

    assert start.put(days).dataset()["sources"][0]["date_order"] == "dmy"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--name", "my data"), "my_data"),
        (("--timezone", "Mars"), "no time zone"),
        (("--from", "nope"), "no such file"),
    ],
)
def test_a_wrong_option_is_named(start, options, words):
    done = start.put({"a.csv": table()}).init(*options)

    assert (done.status, words in done.err) == (2, True)


def test_each_logger_table_is_a_dataset_with_its_stamp_and_totals(start):
    datasets = start.put({"a.dat": toa5("Quarter", 900), "b.dat": toa5("Hour", 3600)}).datasets(zone="-05:00")
    quarter = datasets["quarter"]

    assert {name: each["cadence"] for name, each in datasets.items()} == {"quarter": "15m", "hour": "1h"}
    assert (quarter["stamp"], quarter["day_timezone"], quarter["sources"][0]["table"]) == ("end", "-05:00", "Quarter")
    assert quarter["start"] == datetime(2026, 3, 1, 13, tzinfo=UTC)
    kinds = {name: (channel["unit"], channel.get("kind")) for name, channel in quarter["channels"].items()}
    assert kinds == {"airt_avg": ("degC", None), "rain_tot": ("mm", "total"), "winddir": ("degree", "direction")}


def test_only_files_that_stopped_months_ago_get_an_end(start):
    old = table("time,level (m)", start=datetime(2025, 6, 1), n=7)
    datasets = start.put({"old.csv": old, "new.csv": table()}).datasets()

    assert datasets["old"]["end"] == datetime(2025, 6, 1, 2, tzinfo=UTC)
    assert "end" not in datasets["new"]


@pytest.mark.parametrize(
    ("files", "sids"),
    [
        ({"north_2026-03-01.csv": 0, "north_2026-03-02.csv": 1, "south_2026-03-01.csv": 0}, ["north", "south"]),
        ({"north20260301.csv": 0, "south20260301.csv": 0}, ["north", "south"]),
        ({"20260301_a.csv": 0, "20260301_b.csv": 0}, ["a", "b"]),
        ({"a/2026-03-01.csv": 0, "a/2026-03-02.csv": 1, "b/2026-03-01.csv": 0}, ["a", "b"]),
        ({"a/log.csv": 0, "b/log.csv": 0}, ["a", "b"]),
        ({"2026-03-01.csv": 0, "2026-03-02.csv": 1}, ["data"]),
        ({"LOG001.csv": 0, "LOG002.csv": 1}, ["LOG"]),
        ({"mast1.csv": 0, "mast2.csv": 0}, ["mast1", "mast2"]),
        ({"sn_20481234.csv": 0, "sn_20481235.csv": 0}, ["sn_20481234", "sn_20481235"]),
        ({"it's [a] #1: *.csv": 0}, ["it's [a] #1: *"]),
    ],
)
def test_devices_are_named_by_the_part_of_the_path_that_tells_them_apart(start, files, sids):
    for number, (name, hour) in enumerate(files.items()):
        start.put({name: table(row=lambda n, base=number: base + n / 10, start=START + timedelta(hours=hour), n=6)})
    start.dataset()
    raw = start.raw()

    assert (raw["sid"].unique().sort().to_list(), raw.height) == (sids, 6 * len(files))


def test_a_clock_that_was_reset_does_not_start_the_lake_in_1970(start):
    assert start.put({"a.csv": table() + "1970-01-01 00:00:05,3\n"}).dataset()["start"] == START


def test_a_folder_takes_later_files_and_leaves_out_what_holds_no_readings(start):
    done = start.put({"a.csv": table(), "b.csv": table(), "stations.csv": "name,lat\na,51.2\n"}).init()
    start.put({"c.csv": table()})

    assert "stations.csv" in done.err
    assert start.raw()["sid"].unique().sort().to_list() == ["a", "b", "c"]


def test_a_file_that_is_named_alone_is_read_alone_even_inside_the_project(start):
    start.put({"a.csv": table(), "b.csv": table()}).home = start.data
    sensorlake.init(start.home, [start.data / "a.csv"], timezone="UTC")

    assert start.raw()["sid"].unique().to_list() == ["a"]


def test_sheets_side_by_side_are_devices_and_sheets_in_turn_are_one(tmp_path):
    def sids(hours):
        rows = {name: [[START + timedelta(hours=hour), ord(name)]] for name, hour in zip("AB", hours, strict=True)}
        book = workbook(**{name: [["time", "temp"], *each] for name, each in rows.items()})
        start = Start(tmp_path / str(hours[1])).put({"book.xlsx": book})
        start.dataset()
        return start.raw()["sid"].to_list()

    assert (sids([0, 0]), sids([0, 1])) == (["A", "B"], ["book", "book"])


def test_awkward_headers_become_channels_that_read_their_own_columns(start):
    headers = ["Füllstand [m]", "T (degC)", "T (degF)", "hour", "a_qc", "null", "0.3um [specks/dl]", "温度", "x: #y"]
    start.put({"a.csv": table(",".join(["time", *headers]), lambda _: "1,2,3,4,5,6,7,8,9")})
    channels = start.dataset()["channels"]

    assert channels["ch_0_3um"]["unit"] == "{specks/dl}"
    assert start.raw().select(list(channels)).row(0) == (1, 2, 3, 4, 5, 6, 7, 8, 9)


def test_checks_catch_the_impossible_and_are_dropped_where_the_values_disagree(start):
    header = "time,air temp (degF),oven temp (degC),temperature,air temp std (degC)"
    rows = table(header, lambda n: f"{7999 if n == 5 else 50 + math.sin(n):.2f},400,70,0.1", n=300, every=1)
    channels = start.put({"a.csv": rows}).dataset()["channels"]

    assert channels.pop("air_temp")["checks"] == {"range": {"fail": [-130, 140]}}
    assert not any("checks" in channel for channel in channels.values())
    assert channels["temperature"]["unit"] == "{unknown}"


def test_rain_is_a_total_or_a_counter_by_how_its_values_move(start):
    rows = table(
        "time,rain (mm),precip (mm),rain rate (mm/h)", lambda n: f"{n % 7 // 5},{n % 30 // 4},1", n=60, every=60
    )
    channels = start.put({"a.csv": rows}).dataset()["channels"]

    assert [channel.get("kind") for channel in channels.values()] == ["total", "counter", None]


def test_rain_of_the_past_hour_is_not_added_up_and_labels_get_no_channel(start):
    start.put({"a.csv": table("time,Year,Month,Climate ID,Temp Flag,Hourly Rain(mm)", lambda n: f"2026,3,61,,{n % 3}")})

    assert start.dataset()["channels"] == {"hourly_rain": {"unit": "mm"}}


def test_a_year_in_front_is_asked_about(start):
    start.put({"a.csv": table(clock="%y-%m-%d %H:%M")})

    assert "--date-order ymd" in start.init().err
    assert start.init("--date-order", "ymd").status == 0
    assert start.raw()["ts"][0] == START


def test_messages_get_channels_for_their_payload_and_a_counter_for_repeats(start):
    log = json_lines(
        {"time": f"2026-03-01T09:{minute:02}:00Z", "devEUI": "a1", "fCnt": n, "rssi": -minute, "object": {"tempC": n}}
        for n in range(6)
        for minute in (10 * n, 10 * n + 3)
    )
    dataset = start.put({"log": log}).dataset(zone=None)

    assert (dataset["cadence"], list(dataset["channels"])) == ("10m", ["temp_c"])
    assert start.raw()["temp_c"].to_list() == [0, 1, 2, 3, 4, 5]


def test_line_protocol_series_that_share_a_device_are_kept_apart(start):
    start.put({"log": "".join(f"soil,device=a,depth={depth} temp={depth} 1772355600\n" for depth in (5, 20))}).dataset()

    assert start.raw().select("sid", "temp").rows() == [("20-a", 20), ("5-a", 5)]


def test_a_fast_feed_is_laid_out_per_device(start):
    ticks = pl.int_range(500, eager=True) * 20_000 + int(START.timestamp()) * 10**9 + pl.Series([0, 1] * 250)
    frame = pl.DataFrame({"sid": "a", "ts": ticks.cast(pl.Datetime("ns", "UTC")), "x": 1.0})
    dataset = start.put({"chunk.parquet": parquet(frame)}).dataset(zone=None)

    assert (dataset["cadence"], dataset["layout"]) == ("20us", "per_device")
    assert start.raw()["ts"].cast(pl.Int64).equals(ticks)


def test_a_file_without_a_header_gets_its_columns_guessed(start):
    start.put({"a.dat": "".join(f"101,2026,60,{900 + 10 * n},{n}.5\n" for n in range(6))}).dataset()

    assert start.raw().select("ts", "column_5").row(1) == (START + timedelta(minutes=10), 1.5)


@pytest.mark.parametrize(
    ("seconds", "cadence"),
    [
        ([607, 606.9, 607.2, 1214, 606], 600),
        ([3600] * 2 + [900] * 6 + [1], 900),
        ([420] * 5, 420),
        ([1 / 44_100] * 5, 23e-6),
    ],
)
def test_the_cadence_is_the_most_common_step_without_its_jitter(seconds, cadence):
    times = pl.Series([0, *(round(step * 1e9) for step in seconds)]).cum_sum()

    assert cadence_of(steps_of(pl.DataFrame({"sid": "a", "ts": times})))[0] == timedelta(seconds=cadence)


@pytest.mark.parametrize(
    ("written", "unit", "factor"),
    [
        ("Grad C", "degC", 1),
        ("*C", "degC", 1),
        ("meters/second", "km/h", 3.6),
        ("ms-1", "m/s", 1),
        ("Wm-2", "W/m^2", 1),
        ("mW/m2", "W/m^2", 0.001),
        ("cubic feet per second", "m^3/s", 0.3048**3),
        ("[m3/h]", "l/s", 1 / 3.6),
        ("µS/cm", "mS/cm", 0.001),
        ("psi a", "hPa", 68.94757),
        ("kWhr/m^2", "MJ/m^2", 3.6),
        ("degrees_north", "degree", 1),
    ],
)
def test_units_convert_as_loggers_spell_them(written, unit, factor):
    assert units.conversion(written, unit) == (pytest.approx(factor), 0)


def daily_means(home, *files):
    lake = sensorlake.init(home, files, name="river")
    lake.run()
    return dict(lake.query("river", "daily", channel="discharge").select(pl.col("date").cast(pl.String), "mean").rows())


def test_days_begin_where_the_gauge_stands(start):
    points = [(f"2025-06-0{day}T{hour:02}:00:00.000-07:00", 10 * day + hour) for day in (1, 2) for hour in range(24)]
    start.put({"flow": usgs(("0831", "00060", "Discharge, cubic feet per second", "ft3/s", "00000", points))})

    assert daily_means(start.home, start.data) == {"2025-06-01": 21.5, "2025-06-02": 31.5}


@needs_samples
def test_daily_means_of_a_usgs_gauge_are_the_agencys_own(tmp_path):
    published = json.loads((CORPUS / "usgs/USGS_08313000_Jan2019_daily.json").read_text())
    theirs = {p["dateTime"][:10]: float(p["value"]) for p in published["value"]["timeSeries"][0]["values"][0]["value"]}

    assert len(theirs) == 31
    assert daily_means(tmp_path, CORPUS / "usgs/USGS_08313000_Jan2019_instantaneous.json") == pytest.approx(
        theirs, abs=1
    )
