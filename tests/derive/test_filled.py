"""Estimates stand in a table of their own, marked, and depend on the readings alone."""

import math
import random
from datetime import timedelta
from pathlib import Path

import netCDF4
import polars as pl
import pytest

from lakes import answers, compact, problems
from sensorlake.ledger.dataset import Dataset
from sites import SIGNED, Site, at, minutes

FILL = {"fill": {"up_to": "3h"}}
HOLE = range(100, 115)


def filling(site, **channel):
    return site.configure(cadence="10m", channels={"temp": {"unit": "degC", **FILL, **channel}})


def ramp(n, without=(), value=float):
    return [row for i, row in enumerate(minutes("00:00", n, value, every=10)) if i not in without]


def estimates(site, **options):
    return site.query("filled", **options).filter(pl.col("method") != "measured")


def network(n=200):
    """Weather that no line follows, seen by four devices with their own gain, offset and noise."""
    rng = random.Random(3)
    weather = [5 * math.sin(i / 3) + rng.gauss(0, 1) for i in range(n)]
    return {
        sid: ramp(n, value=lambda i, k=k: round((1 + k / 10) * weather[i] + k + rng.gauss(0, 0.05), 2))
        for k, sid in enumerate("abcd")
    }


def test_a_lone_device_gets_a_straight_line_even_through_hours_without_a_reading(site):
    filling(site).deliver("a", ramp(30, without=range(5, 20))).run(at="05:05")

    assert site.rows("filled", "ts", "value") == ramp(30)
    assert site.rows("filled", "method") == ["measured"] * 5 + ["linear"] * 15 + ["measured"] * 10
    assert (site.query("refined").height, sum(site.rows("hourly", "n")), site.query("stale").height) == (15, 15, 0)


def test_a_hole_is_filled_whole_or_not_at_all_and_only_once_it_has_ended(site):
    filling(site).deliver("a", ramp(60, without=[*range(2, 20), *range(30, 49)])).run(at="12:05")
    assert estimates(site)["value"].to_list() == list(range(2, 20))

    site.deliver("a", [("12:30", 75)]).run(at="13:05")

    assert estimates(site, start=at("10:00"))["value"].to_list() == list(range(60, 75))


def test_neighbours_tell_what_no_line_could_and_the_band_holds_the_truth(site):
    truth = network()
    for sid, rows in truth.items():
        filling(site).deliver(sid, [row for i, row in enumerate(rows) if sid != "a" or i not in HOLE])
    site.run(at="1 12:05")

    found = estimates(site)
    errors = (found["value"] - pl.Series([truth["a"][i][1] for i in HOLE])).abs()

    assert set(found.select("method", "neighbours").rows()) == {("neighbours", "b, c, d")}
    assert errors.max() < 0.2
    assert (errors <= found["uncertainty"]).sum() >= 13
    assert found["uncertainty"].max() < 0.3


def test_the_estimates_are_the_same_whatever_the_arrival_and_the_batches(tmp_path, monkeypatch):
    holes = {"a": HOLE, "b": range(108, 112), "c": (3, 190), "d": ()}
    rows = {sid: [row for i, row in enumerate(each) if i not in holes[sid]] for sid, each in network().items()}
    once, bit_by_bit = (filling(Site(tmp_path / name, lateness_horizon="none")) for name in ("once", "bit"))
    for sid, each in rows.items():
        once.deliver(sid, each)
    once.run(at="1 12:05")

    bit_by_bit.deliver("d", rows["d"][:100]).deliver("a", rows["a"][:100]).run(at="19:05")
    bit_by_bit.deliver("c", rows["c"]).deliver("a", rows["a"][100:]).run(at="1 12:05")
    monkeypatch.setattr(Dataset, "rows_per_batch", 300)
    bit_by_bit.deliver("b", rows["b"]).deliver("d", rows["d"][100:]).run()
    compact(bit_by_bit, force=True)

    assert estimates(once).height == 21
    assert answers(bit_by_bit, ["filled"]) == answers(once, ["filled"])
    assert problems(bit_by_bit, reproduce=True) == []


def test_a_backlog_replaces_its_estimates_and_the_past_keeps_them(site):
    before = filling(site).deliver("a", ramp(12, without=[4])).run(at="02:05").commit
    site.deliver("a", [("00:40", 9)]).run()

    changes = site.lake.diff("weather", "filled", since=before).filter(statistic="value")

    assert estimates(site).is_empty()
    assert estimates(site, as_of=before)["value"].to_list() == [4]
    assert changes.select("ts", "before", "after", "cause").rows() == [(at("00:40"), 4, 9, "backlog")]
    site.configure(channels={"temp": {"unit": "degC"}}).run()
    assert site.query("filled").is_empty()


def test_resample_counts_the_estimates_of_missing_and_of_rejected_values(site):
    filling(site, accuracy=0.1, checks={"range": {"fail": [0, 50]}})
    site.deliver("a", ramp(24, without=range(6, 12), value=lambda i: 99 if i == 14 else i)).run(at="04:05")

    plain, filled = (site.lake.resample("weather", "1h", filled=each) for each in (False, True))

    assert plain["n"].to_list() == [6, 5, 6]
    assert filled.select("mean", "n", "n_filled", "n_failed", "completeness").rows() == [
        (2.5, 6, 0, 0, 1),
        (8.5, 6, 6, 0, 1),
        (14.5, 6, 1, 1, 1),
        (20.5, 6, 0, 0, 1),
    ]
    assert filled.drop("n_filled").row(0) == plain.row(0)


def test_rain_and_counters_get_no_estimate_and_a_direction_turns_the_shorter_way(site):
    kinds = {"rain": ("mm", "total"), "tips": ("count", "counter"), "wind": ("degree", "direction")}
    channels = {name: {"unit": unit, "kind": kind, **FILL} for name, (unit, kind) in kinds.items()}
    rows = [(time, 1, i, (340 + 4 * i) % 360) for time, i in ramp(12, without=[4, 5, 6])]
    veering = [(time, 1, i, 170 * i % 360 * (i % 3)) for time, i in ramp(12, without=[4, 5, 6])]
    site.configure(cadence="10m", channels=channels).deliver("a", rows).deliver("b", veering).run(at="02:05")

    assert estimates(site).select("sid", "channel", "value").rows() == [("a", "wind", value) for value in (356, 0, 4)]


@pytest.mark.parametrize("event", ["swap", "suspension"])
def test_nothing_is_estimated_across_a_new_instrument_or_while_a_device_is_away(site, event):
    filling(site).deliver("a", ramp(18, without=[3, 8, 9, 10, 15])).run(at="03:05")
    if event == "swap":
        site.lake.device_set("weather", "a", at=at("01:30"), serial="2", **SIGNED)
    else:
        site.lake.device_suspend("weather", "a", at=at("01:15"), **SIGNED)
        site.lake.device_resume("weather", "a", at=at("01:45"), **SIGNED)
    site.run()

    assert estimates(site)["value"].to_list() == [3, 15]


@pytest.mark.parametrize("stamp", ["instant", "end"])
def test_the_grid_is_that_of_each_device_and_a_wobbling_stamp_makes_no_hole(site, stamp):
    wobbling = [
        (time + timedelta(seconds=3 * (-1) ** i), i) for i, (time, _) in enumerate(minutes("01:00", 7, every=10))
    ]
    filling(site).configure(stamp=stamp).deliver("a", wobbling).deliver(
        "slow", [("01:00", 0), ("01:30", 1), ("02:30", 3)]
    )
    site.now = at("03:05")
    site.lake.device_set("weather", "slow", at=at("00:00"), cadence="30m", **SIGNED)
    site.run()

    assert site.rows("filled", "ts", "value", sid="a") == minutes("01:00", 7, float, every=10)
    assert estimates(site).select("sid", "ts", "value").rows() == [("slow", at("02:00"), 2)]


def test_a_regression_stays_within_what_the_quantity_can_be(site):
    def light(i):
        return 300 + 200 * math.sin(i / 3) if i not in HOLE else 0 if i < 108 else 900

    site.configure(cadence="10m", channels={"sun": {"unit": "W/m^2", "checks": {"range": {"fail": [-5, 950]}}, **FILL}})
    site.deliver("a", ramp(200, HOLE, lambda i: 2 * light(i) - 150)).deliver("b", ramp(200, value=light))
    site.run(at="1 12:05")

    assert set(estimates(site)["value"]) == {0, 950}


def test_an_estimate_explains_itself_and_leaves_the_lake_with_its_method(site):
    filling(site).deliver("a", ramp(12, without=[4, 5]), "a.csv").run(at="02:05")

    trace = site.lake.explain("weather", "a", "temp", at=at("00:40"), table="filled")
    said = site.cli("explain", "weather", "a", "temp", "--table=filled", "--at=2026-03-01T00:40Z").out
    site.lake.create_release("weather", "v1", **SIGNED)

    assert [reading["value"] for reading in trace["readings"]] == [3, 6]
    assert "estimated by a straight line" in said
    assert pl.read_parquet(next(Path(site.folder).rglob("filled/part-*.parquet"))).equals(site.query("filled"))
    with netCDF4.Dataset(site.lake.export("weather", "filled", "netcdf")) as file:
        assert file["temp_method"][0, 3:7].tolist() == [0, 1, 1, 0]


def test_a_dataset_that_asks_for_no_estimates_computes_none(site):
    site.deliver("a", minutes("09:00", 5)).run(at="10:05")

    assert "filled" not in site.rows("objects", "table")
    assert "`fill: {up_to" in site.cli("explain", "weather", "a", "temp", "--table=filled", "--at=2026-03-01").err
