"""What `init` makes of names, legends, words and stamps."""

import math
import random
from datetime import UTC, date, datetime, timedelta

import pytest

import sensorlake
from specimens import START
from starts import Start, _now, table  # noqa: F401

MIDNIGHT = datetime(2026, 2, 27, tzinfo=UTC)


@pytest.fixture
def start(tmp_path):
    return Start(tmp_path)


def directions(channels):
    return {name: each.get("speed") for name, each in channels.items() if each.get("kind") == "direction"}


def daily(start, channel):
    lake = sensorlake.open(start.home)
    (name,) = lake.datasets
    assert not lake.run()[name].quarantined
    return lake.query(name, "daily", channel=channel).to_dicts()


@pytest.mark.parametrize(
    ("header", "found"),
    [
        ("WindDir,WindSpeed,WindGust", {"winddir": "windspeed"}),
        ("WD,WS", {"wd": "ws"}),
        ("WDIR (degT),WSPD (m/s),GST (m/s),GDR (degT),MWD (degT)", {"wdir": "wspd", "gdr": "gst", "mwd": None}),
        ("DD,FH,FF,FX", {"dd": "ff"}),
        ("DDVEC,FHVEC,FG", {"ddvec": "fhvec"}),
        ("QN_3,F,D", {"d": "f"}),
        ("FF_10,DD_10,FX_10,DX_10", {"dd_10": "ff_10", "dx_10": "fx_10"}),
        ("drct,sknt,gust", {"drct": "sknt"}),
        (
            "wind_from_direction (degrees_true),wind_speed (m s-1),wind_speed_of_gust (m s-1)",
            {"wind_from_direction": "wind_speed"},
        ),
        ("WS_ms_Avg,WS_ms_S_WVT,WindDir_D1_WVT,WindDir_SD1_WVT", {"winddir_d1_wvt": "ws_ms_s_wvt"}),
        ("WS_ms_S_WVT,WS_ms_U_WVT,WindDir_DU_WVT,WindDir_SDU_WVT", {"winddir_du_wvt": "ws_ms_u_wvt"}),
        (
            "wind_speed,wind_dir,current_speed,current_direction",
            {"wind_dir": "wind_speed", "current_direction": "current_speed"},
        ),
        ("wind_speed,wave_direction,heading (deg)", {"wave_direction": None, "heading": None}),
        ("ws_10m,ws_50m,wd_50m,wd_10m,wd_100m", {"wd_10m": "ws_10m", "wd_50m": "ws_50m", "wd_100m": None}),
        ("Spd80m,Spd60m,Dir78m,Dir58m,Dir78mStd", {"dir78m": "spd80m", "dir58m": "spd60m"}),
        ("wd,ws_2m,ws_10m", {"wd": None}),
        ("north_wd,south_wd,north_ws", {"north_wd": "north_ws", "south_wd": None}),
        ("Windrichtung,Windgeschwindigkeit", {"windrichtung": "windgeschwindigkeit"}),
        ("Dirección del viento (°),Velocidad del viento (km/h)", {"direccion_del_viento": "velocidad_del_viento"}),
        ("风向,风速", {"风向": "风速"}),
        ("wind_dir (rad),rain rate (mm/h)", {"wind_dir": None}),
        ("wd_std (deg),sigma_theta (deg),tilt (deg),lat (deg),temp (deg),SW_dir,D,nadir (deg)", {}),
    ],
)
def test_directions_and_their_speeds_are_found_by_name(start, header, found):
    rows = table(f"time,{header}", lambda n: ",".join([str(30 * n + 5)] * (header.count(",") + 1)))
    channels = start.put({"a.csv": rows}).dataset()["channels"]

    assert directions(channels) == found
    assert {channels[name]["unit"] for name in found} <= {"degree"}


def test_an_unnamed_wind_vector_has_its_direction_second_whatever_unit_the_logger_gives_it(start):
    head = '"TOA5","Mast","CR1000","77","os","p","1","T"\n"TIMESTAMP","WS_WVc(1)","WS_WVc(2)"\n'
    head += '"TS","m/s","m/s"\n"","WVc","WVc"'
    channels = start.put({"a.dat": table(head, lambda n: f"2,{(350, 30)[n % 2]}", start=MIDNIGHT)}).dataset()[
        "channels"
    ]

    assert directions(channels) == {"ws_wvc_2": "ws_wvc_1"}
    assert daily(start, "ws_wvc_2")[-1]["mean"] == pytest.approx(10, abs=2)


@pytest.mark.parametrize("odd", [360.4, 990, -5, 6553.5, -8888])
@pytest.mark.parametrize("place", [0, 17])
def test_one_odd_value_changes_no_kind_unit_or_check(tmp_path, odd, place):
    def channels(name, stray):
        def row(n):
            values = [
                (350, 10)[n % 2],
                2,
                n % 7 // 5,
                100 + n // 4,
                60 + n % 5,
                7.5,
                20,
                int(START.timestamp()) + 600 * n,
            ]
            return ",".join(str(stray if stray and n == place else value) for value in values)

        text = table("time,wind_dir,wind speed (m/s),rain (mm),precip (mm),RH,pH,air temp (degC),uptime", row, n=40)
        return Start(tmp_path / name).put({"a.csv": text}).dataset()["channels"]

    clean, found = channels("clean", None), channels("odd", odd)

    assert [each.get("kind") for each in clean.values()] == ["direction", None, "total", "counter", None, None, None]
    assert found["rain"].pop("checks", None) == ({"range": {"fail": [0, math.inf]}} if odd < 0 else None)
    assert found == clean


def test_an_odd_value_in_a_file_of_one_reading_changes_nothing(start):
    files = {
        f"a_2026-03-01T{n:02}.csv": table(
            "time,wind_dir", lambda _, n=n: 400 if n == 3 else 30 * n, start=MIDNIGHT + timedelta(hours=n), n=1
        )
        for n in range(9)
    }

    assert directions(start.put(files).dataset()["channels"]) == {"wind_dir": None}


def test_rain_that_comes_in_like_tips_is_no_counter(start):
    rows = table("time,rain (mm)", lambda n: (0.2, 0.2, 0)[n % 3], n=60)

    assert start.put({"a.csv": rows}).dataset()["channels"]["rain"]["kind"] == "total"


def test_a_unit_of_two_meanings_is_settled_by_the_name_and_a_far_fetched_one_is_a_label(start):
    rows = table("time,VIS [nm],wavelength [nm],Pressure [db],baro [MB],x [PC],salt [1e-3]", lambda _: "1,2,3,4,5,6")
    channels = start.put({"a.csv": rows}).dataset()["channels"]

    assert [each["unit"] for each in channels.values()] == ["nmi", "nm", "dbar", "mbar", "{PC}", "1e-3"]
    daily(start, "vis")
    assert sensorlake.open(start.home).query("data", "refined").select(list(channels)).row(0) == (1, 2, 3, 4, 5, 6)


LEGENDS = {
    "english": (
        "Mean wind direction (in degrees; 360=north, 0=calm, 990=variable)",
        "Mean wind speed (in 0.1 m/s)",
        "Temperature (in 0.1 degrees Celsius)",
        "Hourly precipitation amount (in 0.1 mm) (-1 for <0.05 mm)",
    ),
    "dutch": (
        "Windrichting (in graden) van het afgelopen uur (360=noord, 90=oost, 0=windstil 990=veranderlijk)",
        "Windsnelheid (in 0.1 m/s) van het afgelopen uur",
        "Temperatuur (in 0.1 graden Celsius) op 1.50 m hoogte",
        "Uursom van de neerslag (in 0.1 mm) (-1 voor <0.05 mm)",
    ),
}


@pytest.mark.parametrize("language", LEGENDS)
def test_a_legend_gives_scales_codes_and_kinds(start, language):
    head = "".join(
        f"# {name:<9} : {text}\n" for name, text in zip(["DD", "FF", "T", "RH"], LEGENDS[language], strict=True)
    )
    rows = "".join(
        f"  260,2026022{day},{hour:5},{(990, 90, 0)[hour % 3]:5},   20,  123,{5 if hour == 24 else -(hour % 2):5}\n"
        for day in (6, 7)
        for hour in range(1, 25)
    )
    dataset = start.put({"a.txt": f"{head}# STN,YYYYMMDD,   HH,   DD,   FF,    T,   RH\n{rows}"}).dataset(zone=None)
    first = {name: daily(start, name)[0] for name in dataset["channels"]}

    assert (dataset["stamp"], "timezone" in dataset["sources"][0]) == ("end", False)
    assert [each["unit"] for each in dataset["channels"].values()] == ["degree", "m/s", "degC", "mm"]
    assert (first["rh"]["date"], first["rh"]["n"], first["rh"]["sum"]) == (date(2026, 2, 26), 24, 0.5)
    assert (first["dd"]["n"], first["dd"]["mean"], first["t"]["max"]) == (8, pytest.approx(90), 12.3)
    assert directions(dataset["channels"]) == {"dd": "ff"}


def test_points_of_the_compass_are_a_direction_and_a_column_of_units_is_no_channel(start):
    def row(n):
        return f"{('NNE', 'ENE')[n % 2]},3,NE,{('20,C', '68,F')[n % 2]}"

    rows = table("time,Wind Dir,Wind Speed (m/s),state,temp,temp_unit", row, start=MIDNIGHT)
    channels = start.put({"a.csv": rows}).dataset()["channels"]

    assert (list(channels), directions(channels)) == (["wind_dir", "wind_speed", "temp"], {"wind_dir": "wind_speed"})
    assert [daily(start, name)[0]["mean"] for name in ("wind_dir", "temp")] == [pytest.approx(45), 20]


def test_a_trace_counts_as_zero_and_a_detection_limit_is_left_to_a_person(start):
    rows = table("time,rain (mm),nitrate (mg/L)", lambda n: ("T,<0.5", "T,<0.5", "2,0.6")[n % 3], start=MIDNIGHT)
    said = start.put({"a.csv": rows}).init().out
    text = (start.home / "sensorlake.yaml").read_text()

    assert "nitrate: <0.5 is left out" in said
    assert "`below_limit: 0.5`" in text
    assert "a trace (T) counts as 0" in text
    assert [(day["n"], day["min"]) for name in ("rain", "nitrate") for day in daily(start, name)] == [(12, 0), (4, 0.6)]


def stamped(start, seconds, header="time"):
    rows = "".join(f"{MIDNIGHT + timedelta(seconds=each):%Y-%m-%d %H:%M:%S},1\n" for each in seconds)
    return start.put({"a.csv": f"{header},v\n{rows}"}).dataset()


@pytest.mark.parametrize(
    ("every", "wobble", "cadence", "snap"),
    [
        (600, lambda n: (-1, 1)[n % 2], "10m", "5s"),
        (3600, lambda n: -(n % 2), "1h", "5s"),
        (3600, lambda n: -2, "1h", "10s"),
        (10, lambda n: (-1, 1)[n % 2], "10s", "4s"),
        (300, lambda n: random.Random(n).randint(-20, 20), "5m", "2m"),
        (3 * 3600, lambda n: 3600 - n % 2, "3h", "5s"),
        (600, lambda n: 0, "10m", None),
        (600, lambda n: n % 3, "10m", None),
        (600, lambda n: 420 + (-1, 1)[n % 2], "10m", None),
        (3600, lambda n: 51 * 60, "1h", None),
        (420, lambda n: 180, "7m", None),
    ],
)
@pytest.mark.parametrize("n", [8, 4500])
def test_stamps_are_snapped_only_if_they_fall_just_into_the_wrong_slot(start, every, wobble, cadence, snap, n):
    dataset = stamped(start, [every * i + wobble(i) for i in range(n)])

    assert (dataset["cadence"], dataset.get("snap"), dataset["future"]) == (cadence, snap, "reject")
    assert dataset["start"] <= MIDNIGHT + timedelta(seconds=wobble(0))


@pytest.mark.parametrize(("late", "snap"), [(1, "5s"), (-1, None)])
def test_the_wrong_side_of_a_stamp_that_ends_its_interval_is_after_the_grid(start, late, snap):
    dataset = stamped(start, [600 * n + late for n in range(1, 30)], "time_end")

    assert (dataset["stamp"], dataset.get("snap")) == ("end", snap)


@pytest.mark.parametrize(
    ("seconds", "cadence"),
    [
        ([*range(0, 43_200, 600), *range(43_200, 86_400, 60)], "10m"),
        ([*range(0, 3600, 600), *range(3600, 86_400, 60)], "1m"),
        ([*range(0, 3600, 60), *range(80_000, 86_400, 60)], "1m"),
        ([60 * n for n in range(1440) if random.Random(n).random() < 0.6], "1m"),
    ],
    ids=["half a day", "an hour", "an outage", "lost readings"],
)
def test_the_cadence_is_the_coarsest_that_holds_for_long(start, seconds, cadence):
    assert stamped(start, seconds)["cadence"] == cadence
