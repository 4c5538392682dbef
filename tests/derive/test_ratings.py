"""Channels that are read off curves."""

import math
import shutil

import polars as pl
import pytest

import sensorlake
from sites import SHARED, Site, at, minutes

CASE = SHARED / "cases" / "rating"
LINEAR = {"scale": "linear", "points": [[0, 0], [10, 100]]}


def gauge(folder, *curves):
    channels = {"stage": {"unit": "m"}, "flow": {"unit": "m^3/s", "rating": {"of": "stage", "curves": list(curves)}}}
    return Site(folder, cadence="1h", channels=channels)


def flows(site, stages, sid="a"):
    site.deliver(sid, minutes("00:00", len(stages), stages.__getitem__, every=60), columns=["stage"]).run("12:00")
    return site.rows("refined", "flow", sid=sid)


@pytest.mark.skipif(not CASE.is_dir(), reason="the sample files are not here")
def test_discharge_equals_the_agencys_to_three_significant_digits(tmp_path):
    (tmp_path / "inbox").mkdir()
    shutil.copy2(CASE / "stage.csv", tmp_path / "inbox")
    shutil.copy(CASE / "sensorlake.yaml", tmp_path)
    lake = sensorlake.Lake(tmp_path, _clock=lambda: at("00:00"))
    lake.run()

    theirs = pl.read_csv(CASE / "agency_discharge.csv", try_parse_dates=True)
    both = theirs.join(lake.query("river", "refined"), "ts", suffix="_ours")
    assert both.height == 5856
    assert [float(f"{value:.3g}") for value in both["discharge_ours"]] == both["discharge"].to_list()


def test_a_log_curve_is_a_power_law_between_its_points_and_gives_nothing_beyond_them(tmp_path):
    site = gauge(tmp_path, {"scale": "log", "offset": 1, "points": [[1, 0], [2, 3], [5, 48], [10, 72]], "by": "ann"})

    found = flows(site, [0.99, 1, 1.5, 2, 3, 5, 7.25, 10, 10.01])
    assert found == [None, 0, 1.5, 3, pytest.approx(3 * 2**2), 48, pytest.approx(24 * math.sqrt(6.25)), 72, None]
    told = site.cli("explain", "weather", "a", "flow", "--at", "2026-03-01T08:00Z").out
    assert "log curve, for 1 to 10, offset 1, by ann" in told
    assert "no value for 1 reading beyond the curve's points" in told
    assert "a has no flow from 2026-03-01T08:00:00Z" in site.cli("status").out


def test_a_shift_holds_until_the_next_or_is_prorated_toward_it(tmp_path):
    shifts = [
        {"from": "2026-03-01T01:00Z", "points": [[1, 0.4], [3, 0]]},
        {"from": "2026-03-01T03:00Z", "points": [[0, -0.4]]},
        {"from": "2026-03-01T07:00Z", "points": [[0, 0.4]], "prorate": True, "reason": "weeds"},
    ]
    site = gauge(tmp_path, LINEAR | {"shifts": shifts})

    assert flows(site, [2, 2, 0.5, 2, 2, 2, 2, 2, 9.6]) == pytest.approx([20, 22, 9, 16, 18, 20, 22, 24, 100])
    rating = site.lake.explain("weather", "a", "flow", at=at("05:00"))["computed_from"]["rating"]
    assert [shift["points"] for shift in rating["curves"][0]["shifts"]] == [[[0, -0.4]], [[0, 0.4]]]


def test_curves_are_dated_and_a_device_without_one_is_not_expected(tmp_path):
    later = {"sid": "a", "from": "2026-03-01T02:00Z", "to": "2026-03-01T03:00Z", "points": [[0, 0], [10, 50]]}
    site = gauge(tmp_path, LINEAR | later, LINEAR | {"sid": "a", "from": "2026-03-01T01:00Z"})

    assert flows(site, [2] * 4) == [None, 20, 10, 20]
    assert flows(site, [2] * 4, "b") == [None] * 4
    assert site.rows("hourly", "channel", sid="b") == ["stage"] * 4
    network = site.rows("network_hourly", "channel", "n_devices_expected", "completeness", start=at("03:00"))
    assert network == [("flow", 1, 1), ("stage", 2, 1)]


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ([LINEAR | {"points": [[2, 1], [1, 2]]}], "1 follows 2"),
        ([LINEAR | {"scale": "log", "offset": 3, "points": [[2, 1], [4, 2]]}], r"\[2, 1\] has no logarithm"),
        ([LINEAR | {"offset": 1}], "no effect on a linear scale"),
        ([LINEAR, dict(LINEAR)], "two curves for all devices begin together"),
        ([LINEAR | {"shifts": {"from": "2026-03-01T00:00Z", "points": [[0, 1]], "prorate": True}}], "earlier `from`"),
    ],
)
def test_a_curve_that_cannot_be_right_is_refused_with_its_line(tmp_path, curves, message):
    with pytest.raises(sensorlake.SettingsError, match=rf"line \d+.*{message}"):
        gauge(tmp_path, *curves).run()
