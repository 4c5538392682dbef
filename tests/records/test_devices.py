"""Device history: what a recorded event does to readings, and what it leaves alone."""

import polars as pl
import pytest

from sensorlake.model.errors import UsageError
from sites import SIGNED, SIGNED_FLAGS, at, minutes

T = "2026-03-01T09:02:00Z"


def state(site, time, sid="a", **facts):
    return site.lake.device_set("weather", sid, at=at(time), **facts, **SIGNED)


@pytest.mark.parametrize(("stamp", "values"), [("instant", [11, 11, 12, 12]), ("end", [11, 11, 11, 12])])
def test_a_reading_exactly_on_a_boundary_has_one_state_and_appears_once(site, stamp, values):
    site.configure(stamp=stamp).deliver("a", minutes("09:10", 4, 10))
    state(site, "09:00", calibration={"temp": [1, 1]})
    state(site, "09:12", calibration={"temp": [2, 1]})
    site.run(at="11:00")

    ids = site.rows("device_states", "state_id")
    assert site.rows("refined", "temp", "state_id") == [(value, ids[value - 11]) for value in values]


def test_a_late_calibration_rederives_only_what_it_touches_and_the_past_stays_readable(site):
    site.configure(channels={"temp": {"unit": "degC", "source_unit": "K"}})
    before = site.deliver("a", minutes("09:00", 3, 3, every=60)).run(at="13:00").commit
    done = site.cli(
        "device", "set", "weather", "a", "--at", "2026-03-01T10:00Z", "--calibration", "temp=264,2,1", *SIGNED_FLAGS
    )

    assert (done.status, site.run().recomputed["refined"]) == (0, 2)
    assert site.rows("hourly", "mean") == pytest.approx([-270.15, 5.85, 5.85])
    assert site.rows("hourly", "mean", as_of=before) == pytest.approx([-270.15] * 3)
    assert set(site.lake.diff("weather", "hourly", since=before)["cause"]) == {"device_state"}


def test_a_clock_offset_moves_refined_rows_and_voiding_it_moves_them_back(site):
    site.deliver("a", [("09:59", 1), ("10:01", 2)]).run(at="13:00")
    (event,) = state(site, "10:00", clock_offset="-2m").ids
    site.run()
    assert site.rows("refined", "ts", "ts_device") == [(at("09:59"), at("09:59")), (at("09:59"), at("10:01"))]
    assert site.rows("hourly", "window", "n") == [(at("09:00"), 2)]

    assert site.cli("device", "void", "weather", event, *SIGNED_FLAGS).status == 0
    site.run()
    assert site.rows("hourly", "window", "n") == [(at("09:00"), 1), (at("10:00"), 1)]
    assert site.rows("device_events", "action", "clock_offset", "voided_by") == [
        ("set", "-2m", "e0000002"),
        ("void", None, None),
    ]
    with pytest.raises(UsageError, match="voided already"):
        site.lake.device_void("weather", event, **SIGNED)


def test_a_replaced_instrument_is_not_spliced_into_its_predecessors_series(site):
    site.configure(channels={"temp": {"unit": "degC", "checks": {"rate_of_change": {"fail": 0.01}}}})
    site.deliver("a", minutes("09:00", 4, 10))
    state(site, "08:00", serial="A", firmware="1.0", calibration=["temp=5,1"], clock_offset="1s")
    replaced = site.cli("device", "set", "weather", "a", "--at", T, "--serial", "B", *SIGNED_FLAGS)
    site.run(at="11:00")

    assert "drops the calibration of temp and the clock offset" in replaced.err
    assert site.rows("refined", "temp", "temp_qc_rate_of_change") == [(15, 2), (15, 1), (10, 2), (10, 1)]
    assert site.rows("device_states", "serial", "firmware", "calibration", "clock_offset") == [
        ("A", "1.0", "temp=5,1", "1s"),
        ("B", "1.0", None, None),
    ]


def test_a_probe_has_a_history_of_its_own(site):
    each = {"unit": "degC", "checks": {"rate_of_change": {"fail": 1}}}
    site.configure(channels={"air": each, "soil": dict(each)}).deliver("a", [(f"09:0{i}", 10, 10) for i in range(4)])
    state(site, "08:00", serial="logger", calibration={"air": [1, 1]}, ref_cond={"temperature": 20})
    state(site, "08:00", channel="soil", serial="P1", height=-0.1, calibration=[2, 1])
    state(site, "09:02", channel="soil", calibration=[3, 1])
    state(site, "09:02", channel="soil", serial="P2")
    state(site, "09:03", ref_cond=["pressure=1013"])
    site.run(at="11:00")

    assert site.rows("refined", "air", "air_qc", "soil", "soil_qc") == [
        (11, 2, 12, 2),
        (11, 1, 12, 1),
        (11, 1, 13, 2),
        (11, 1, 13, 1),
    ]
    assert site.rows("device_states", "probes", "ref_cond")[-1] == (
        "soil=serial P2, height -0.1",
        "temperature=20; pressure=1013",
    )


def test_a_suspended_or_retired_device_leaves_no_gap(site):
    site.deliver("a", [("00:00", 1)])
    for verb, hour in (("suspend", "02"), ("resume", "04"), ("retire", "05")):
        assert site.cli("device", verb, "weather", "a", "--at", f"2026-03-01T{hour}:00Z", *SIGNED_FLAGS).status == 0
    site.run(at="08:00")

    assert site.rows("gaps", "start", "end") == [(at("01:00"), at("02:00")), (at("04:00"), at("05:00"))]


def test_a_table_of_events_is_recorded_whole_or_not_at_all_and_only_once(site):
    table = site.folder / "history.csv"
    good = f'sid,at,action,serial,lat,lon,calibration,by\n007,{T},,0042,51.2,4.4,"temp=0.5,1",ann\n'
    table.write_text(f"{good}007,2026-03-02 00:00,retire,,,,,\n")
    refused = site.cli("device", "import", "weather", table)
    assert (refused.status, site.query("device_states").height) == (2, 0)
    assert "history.csv, line 3, column `at`: `2026-03-02 00:00` has no zone" in refused.err

    table.write_text(f"{good}007,2026-03-02 00:00Z,retire,,,,,bob\n")
    assert [site.lake.device_import("weather", table).n_entries for _ in range(2)] == [2, 0]
    assert site.rows("device_states", "sid", "serial", "lat", "calibration", "status", "by") == [
        ("007", "0042", 51.2, "temp=0.5,1", "active", "ann"),
        ("007", "0042", 51.2, "temp=0.5,1", "retired", "bob"),
    ]
    site.lake.device_void("weather", "e0000002", **SIGNED)
    assert site.lake.device_import("weather", table).n_entries == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Nothing is set"),
        (("--position", "95,4"), "--position: write LAT,LON"),
        (("--calibration", "tmp=0,1"), "no channel `tmp`. Did you mean `temp`?"),
        (("--calibration", "temp=0.5"), "for an offset, write C0,1"),
        (("--calibration", "temp=0,nan"), "--calibration: this should be a finite number"),
        (("--calibration", "0,1"), "Say which channel"),
        (("--clock-offset", "90"), "--clock-offset: `90` is no duration"),
        (("--channel", "temp", "--cadence", "5m"), "belong to a whole device"),
        (("--transfer", "temp=10"), "pairs of Hz and gain"),
    ],
)
def test_an_event_that_makes_no_sense_is_refused(site, options, message):
    refused = site.cli("device", "set", "weather", "a", "--at", T, *options, *SIGNED_FLAGS)
    assert refused.status == 2
    assert message in refused.err


def toa5(serial, columns, units, *rows):
    header = f'"TOA5","mast","CR1000","{serial}","OS","CPU:a.CR1","1","Met"\n"TIMESTAMP","RECORD",{columns}\n'
    body = "".join(f'"2026-03-01 {time}:00",{n},{values}\n' for n, (time, values) in enumerate(rows))
    return f'{header}"TS","RN",{units}\n"","",{",".join(["Smp"] * len(units.split(",")))}\n{body}'


def test_status_reports_a_changed_serial_number_until_it_is_on_record(site):
    site.configure(source={"sid": None}).write("1.dat", toa5(111, "temp", "degC", ("09:00", 1)))
    site.write("2.dat", toa5(222, "temp", "degC", ("09:30", 1))).run(at="10:10")

    (finding,) = (each for each in site.lake.status()["weather"].findings if each.kind == "serial")
    assert "serial number 222 from 2026-03-01T09:30:00Z, where it was 111" in finding.text
    assert site.cli(*finding.command.replace("WHO", "ann").replace("WHY", "swapped").split()[1:]).status == 0
    assert "serial" not in {each.kind for each in site.lake.status()["weather"].findings}


def test_a_logger_program_may_change_its_columns_units_and_interval(site):
    site.configure(source={"sid": None}, cadence="30m", channels={"temp": {"unit": "degC"}, "rh": {"unit": "percent"}})
    site.write("1.dat", toa5(1, "temp,rh", "degC,%", ("09:00", "10,50"), ("09:30", "10,50")))
    site.write("2.dat", toa5(1, "wind,temp", "m/s,degF", *((f"10:{m}0", "3,50") for m in range(3))))
    state(site, "10:00", "mast", cadence="10m")
    site.run(at="11:10")

    assert site.rows("hourly", "mean", channel="temp") == pytest.approx([10, 10])
    assert site.rows("hourly", "n_expected", "completeness", channel="temp") == [(2, 1.0), (6, 0.5)]
    assert site.rows("hourly", "n", channel="rh") == [2, 0]
    assert all(words in site.cli("status").out for words in ("No column feeds rh", "No channel reads"))


def test_no_event_review_or_correction_changes_raw(site):
    def stored():
        return site.query("raw").rows(), site.query("objects").filter(pl.col("zone") == "lake_raw").rows()

    site.deliver("a", minutes("09:00", 5)).run(at="11:00")
    before, lake = stored(), site.lake
    (event,) = state(site, "09:00", serial="1", calibration=["temp=1,2"], clock_offset="1h", cadence="5m").ids
    for verb in (lake.device_suspend, lake.device_resume, lake.device_retire):
        verb("weather", "a", at=T, **SIGNED)
    lake.device_import("weather", pl.DataFrame({"sid": ["a"], "at": [at("09:03")], "height": [2.0]}))
    lake.review("weather", "a", start=at("00:00"), end=at("12:00"), reject=True, **SIGNED)
    site.configure(
        channels={"temp": {"unit": "degC"}, "fixed": {"corrects": "temp", "corrections": {"offset": 1} | SIGNED}}
    )
    site.run()
    assert stored() == before

    site.lake.device_void("weather", event, **SIGNED)
    site.run()
    assert stored() == before
