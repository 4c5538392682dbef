"""What each check says of small series whose verdicts can be worked out by hand."""

import statistics

import numpy as np
import pytest

from sensorlake.model.errors import SensorlakeError
from sites import SIGNED, at, minutes


def checked(site, kind="scalar", **checks):
    unit = "degree" if kind == "direction" else "degC"
    return site.configure(channels={"temp": {"unit": unit, "kind": kind, "checks": checks}})


def series(*values, start="09:00"):
    return minutes(start, len(values), lambda i: values[i])


def flags(site, check, sid="a"):
    return site.rows("refined", f"temp_qc_{check}", sid=sid)


def test_a_valid_neighbour_of_a_missing_value_is_not_judged_and_not_missing(site):
    checked(site, spike={"suspect": 1}, rate_of_change={"suspect": 0.1}, range={"fail": [0, 10]})
    site.deliver("a", series(5, 5, 5, None, 5, 5, 10)).run(at="11:00")

    assert flags(site, "spike") == [2, 1, 2, 9, 2, 3, 2]
    assert flags(site, "rate_of_change") == [2, 1, 1, 9, 2, 1, 1]
    assert site.rows("refined", "temp_qc") == [1, 1, 1, 9, 1, 3, 1]


def test_a_spike_on_the_edge_of_an_hour_is_found_when_the_next_hour_comes(site):
    checked(site, spike={"fail": 8})
    site.deliver("a", series(5, 5, 15, start="09:57")).run(at="10:05")
    assert flags(site, "spike") == [2, 1, 2]

    site.deliver("a", series(5, 5, start="10:00")).run(at="11:05")
    assert flags(site, "spike") == [2, 1, 4, 1, 2]


def test_flat_line_is_fooled_neither_by_repeated_stamps_nor_by_sparse_data(site):
    checked(site, flat_line={"tolerance": 0.01, "suspect": "4m", "fail": "6m"})
    site.deliver("stutters", [("09:00", 5)] * 20 + [("09:01", 5)] * 20).deliver("sparse", minutes("09:00", 5, 5, 10))
    site.deliver("uneven", [("09:00", 7), ("09:03", 5), ("09:06", 5), ("09:07", 5)])
    site.deliver("stuck", minutes("09:00", 8, 5)).run(at="11:00")

    assert flags(site, "flat_line", "stutters") == [2, 2]
    assert flags(site, "flat_line", "sparse") == [2] * 5
    assert flags(site, "flat_line", "uneven") == [2, 2, 1, 3]
    assert flags(site, "flat_line", "stuck") == [2, 2, 2, 2, 3, 3, 4, 4]


def test_the_checks_of_a_direction_go_the_short_way_round(site):
    checked(
        site,
        "direction",
        range={"suspect": [350, 10]},
        spike={"suspect": 50},
        rate_of_change={"suspect": 0.5},
        flat_line={"tolerance": 3, "suspect": "2m"},
        attenuated_signal={"span": "3m", "suspect": 2},
        step_sigma={"span": "3m", "suspect": 5},
        cross_sensor={"suspect": 10},
    )
    site.deliver("a", series(359, 1, 359, 1, 90, 1)).deliver("b", series(*[358, 4] * 3))
    site.deliver("c", series(*[2, 356] * 3)).run(at="11:00")

    assert flags(site, "range") == [1, 1, 1, 1, 3, 1]
    assert flags(site, "spike") == [2, 1, 1, 1, 3, 2]
    assert flags(site, "rate_of_change") == [2, 1, 1, 1, 3, 3]
    assert flags(site, "flat_line") == [2, 2, 3, 3, 1, 1]
    assert flags(site, "attenuated_signal") == [2, 2, 3, 3, 1, 1]
    assert flags(site, "step_sigma") == [2, 2, 2, 1, 3, 1]
    assert flags(site, "cross_sensor") == [1, 1, 1, 1, 3, 1]


def test_climatology_runs_across_new_year_in_its_own_zone_and_the_later_period_stands(site):
    periods = [{"months": [12, 2], "suspect": [-5, 5], "fail": [-20, 20]}, {"days": [365, 1], "suspect": [0, 12]}]
    checked(site, climatology={"periods": periods, "timezone": "+02:00"}).configure(start="2025-11-30T00:00:00Z")
    rows = [("-91 21:00", 10), ("-91 22:00", 10), ("-60 12:00", 10), ("-59 12:00", 30), ("-58 12:00", 30)]
    site.deliver("a", [*rows, ("-58 13:00", None), ("-1 12:00", 5), ("12:00", 5)]).run(at="14:00")

    assert flags(site, "climatology") == [2, 3, 1, 3, 4, 9, 1, 2]


def test_step_sigma_holds_a_jump_against_the_sample_deviation_of_the_span_before(site):
    values = np.random.default_rng(3).standard_t(2, 90).round(3).tolist()
    checked(site, step_sigma={"span": "7m", "suspect": 2, "fail": 4}).deliver("a", series(*values)).run(at="12:00")

    scores = [abs(values[i] - values[i - 1]) / statistics.stdev(values[i - 7 : i]) for i in range(7, 90)]
    assert flags(site, "step_sigma") == [2] * 7 + [4 if score > 4 else 3 if score > 2 else 1 for score in scores]
    assert set(flags(site, "step_sigma")) == {1, 2, 3, 4}


def test_cross_sensor_takes_the_median_of_named_or_nearby_devices_and_follows_their_backlogs(site):
    named, nearby = {"devices": ["far"], "suspect": 2}, {"radius": "2km", "min_devices": 2, "suspect": 2}
    checked(site, cross_sensor={"suspect": 2}, named={"check": "cross_sensor", **named})
    site.dataset["channels"]["temp"]["checks"]["nearby"] = {"check": "cross_sensor", **nearby}
    for sid, lat in {"a": 51.0, "b": 51.01, "c": 50.99, "far": 51.02}.items():
        site.configure().lake.device_set("weather", sid, at=at("00:00"), position=(lat, 4), **SIGNED)
    site.deliver("a", series(10, 10, 20)).deliver("b", series(11, 11, 11, start="09:00:20"))
    site.deliver("far", series(30, None, 21)).run(at="11:00")
    assert (flags(site, "cross_sensor"), flags(site, "named"), flags(site, "nearby")) == ([3, 1, 3], [3, 2, 1], [2] * 3)

    site.deliver("c", series(9, 9, 9)).run(at="12:00")
    assert (flags(site, "cross_sensor"), flags(site, "nearby")) == ([1, 1, 3], [1, 1, 3])


def test_consistency_judges_an_expression_across_channels_unless_one_is_missing(site):
    check = {"suspect": "dew <= temp", "fail": "dew <= temp + 1 and state != 'iced'"}
    dew = {"unit": "degC", "checks": {"consistency": check, "short": {"check": "consistency", "expression": "dew < 9"}}}
    site.configure(channels={"temp": {"unit": "degC"}, "dew": dew, "state": {"kind": "text"}})
    rows = [(8, 8, "ok"), (8, 8.5, "ok"), (8, 10, "ok"), (None, 5, "ok"), (8, None, "ok"), (8, 5, "iced")]
    site.deliver("a", [(f"09:0{i}", *row) for i, row in enumerate(rows)]).run(at="11:00")

    assert site.rows("refined", "dew_qc_consistency") == [1, 3, 4, 2, 9, 4]
    assert site.rows("refined", "dew_qc_short") == [1, 1, 4, 1, 9, 1]


def test_a_calibration_runs_out_and_a_new_one_does_not_inherit_its_expiry(site):
    lake = checked(site, calibration_valid={"suspect": "0s", "fail": "1m"}).lake
    calibration = {"calibration": {"temp": [0, 1]}, **SIGNED}
    lake.device_set("weather", "a", at=at("09:01"), calibration_expires=at("09:02"), **calibration)
    lake.device_set("weather", "a", at=at("09:05"), **calibration)
    lake.device_set("weather", "a", at=at("09:06"), calibration_expires=at("10:00"), **SIGNED)
    site.deliver("a", minutes("09:00", 7)).run(at="11:00")

    assert flags(site, "calibration_valid") == [2, 1, 1, 3, 4, 2, 1]
    assert "Expired calibrations: a temp (2026-03-01T10:00:00Z)" in site.cli("status").out


def test_limits_are_overridden_by_device_and_date_and_the_last_override_stands(site):
    overrides = [
        {"from": at("09:02"), "suspect": [0, 30]},
        {"sid": ["b", "absent"], "from": at("00:00").date(), "to": at("09:03"), "fail": [float("-inf"), 15]},
        {"sid": "c", "suspect": None},
    ]
    only_b = {"overrides": [{"sid": "b", "suspect": 1}]}
    checked(site, range={"suspect": [0, 10], "overrides": overrides}, rate_of_change=only_b)
    for sid in "abc":
        site.deliver(sid, minutes("09:00", 4, 20))
    site.run(at="11:00")

    assert [flags(site, "range", sid) for sid in "abc"] == [[3, 3, 1, 1], [4, 4, 4, 1], [2, 2, 2, 2]]
    assert [flags(site, "rate_of_change", sid) for sid in "ab"] == [[2, 2, 2, 2], [2, 1, 1, 1]]
    assert site.run().commit == site.run().since


OWN = """
import pandera.polars as pa
import polars as pl

warm = pa.Check.gt({limit})
rising = pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).diff() > 0))
in_sum = pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).sum() > 0))

def broken(data):
    return 1 / 0
"""


def test_a_users_own_check_gets_a_column_and_editing_its_code_judges_again(site):
    (site.folder / "mine.py").write_text(OWN.format(limit=5))
    checked(site, **{"mine:warm": None, "up": {"check": "mine:rising", "flag": "suspect", "back": "1m"}})
    site.deliver("a", series(4, 6, None, 8, 7)).deliver("b", series(9)).run(at="11:00")
    assert (flags(site, "warm"), flags(site, "up"), flags(site, "up", "b")) == ([4, 1, 9, 1, 1], [2, 1, 9, 2, 3], [2])

    (site.folder / "mine.py").write_text(OWN.format(limit=7))
    site.run()
    assert flags(site, "warm") == [4, 4, 9, 1, 4]


@pytest.mark.parametrize(
    ("attribute", "cause"),
    [("broken", "ZeroDivisionError at mine.py, line 10"), ("in_sum", "for each of 2 rows"), ("gone", "no attribute")],
)
def test_a_check_that_crashes_fails_the_run_and_publishes_no_pass(site, attribute, cause):
    (site.folder / "mine.py").write_text(OWN.format(limit=5))
    checked(site, custom=f"mine:{attribute}").deliver("a", series(4, 6))

    with pytest.raises(SensorlakeError, match=f"The check mine:{attribute} on `temp` .*{cause}"):
        site.run(at="11:00")
    assert (site.query("raw").height, site.query("refined").height, site.query("hourly").height) == (2, 0, 0)
