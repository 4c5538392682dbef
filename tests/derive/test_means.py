"""Means and completeness are over time, and directions are vectors."""

import math
import random
import statistics
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sites import SIGNED, Site, at, minutes


def wobbling(n, off, every=10):
    return [(time + timedelta(seconds=off(i)), 1) for i, (time, _) in enumerate(minutes("00:00", n, every=every))]


@pytest.mark.parametrize("is_recorded", [False, True])
def test_half_a_day_read_ten_times_as_often_weighs_half_a_day(site, is_recorded):
    site.configure(cadence="10m").deliver("a", minutes("00:00", 72, 10, every=10) + minutes("12:00", 720, 20))
    if is_recorded:
        site.lake.device_set("weather", "a", at=at("12:00"), cadence="1m", **SIGNED)
    site.run(at="1 01:00")

    day = site.window("00:00", "daily")
    assert (day.mean, day.n, day.completeness) == (pytest.approx(15), 792, 1)
    assert day.std == pytest.approx(statistics.stdev([10] * 72 + [20] * 720))


def test_half_a_day_without_readings_is_half_missing_whatever_its_cadence(site):
    site.configure(cadence="10m").deliver("a", minutes("00:00", 72, every=10))
    site.lake.device_set("weather", "a", at=at("12:00"), cadence="1m", **SIGNED)
    site.run(at="1 01:00")

    assert site.rows("daily", "n", "n_expected", "completeness") == [(72, 792, 0.5)]


def test_a_slot_that_a_new_cadence_cuts_short_weighs_what_is_left_of_it(site):
    site.configure(cadence="30m").deliver("a", [("09:00", 0), ("09:30", 0), *minutes("09:45", 15, 8)])
    site.lake.device_set("weather", "a", at=at("09:45"), cadence="1m", **SIGNED)
    site.run(at="11:00")

    assert site.rows("hourly", "mean", "completeness") == [(pytest.approx(2), 1)]


@pytest.mark.parametrize("every", [1, 4, 7, 10, 20])
def test_an_even_series_has_its_plain_mean_at_any_rate(site, every):
    rows = minutes("09:00", math.ceil(60 / every), lambda i: i * i, every)
    site.configure(cadence="10m").deliver("a", rows).run(at="11:00")

    assert site.rows("hourly", "mean") == [sum(value for _, value in rows) / len(rows)]


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(-40, 40), st.sets(st.integers(1, 539), max_size=30)), min_size=12, max_size=12))
def test_a_mean_does_not_move_when_a_part_of_its_period_is_sampled_more_densely(tmp_path_factory, slots):
    site = Site(tmp_path_factory.mktemp("dense"), cadence="10m", end="2026-03-01T02:00:00Z")
    rows = [
        (at("00:00") + timedelta(minutes=10 * n, seconds=second), value)
        for n, (value, more) in enumerate(slots)
        for second in (0, *sorted(more))
    ]
    site.deliver("a", rows).run(at="03:00")

    values = [value for value, _ in slots]
    assert site.rows("hourly", "mean") == pytest.approx([statistics.mean(values[:6]), statistics.mean(values[6:])])
    assert site.rows("daily", "mean", "completeness") == [(pytest.approx(statistics.mean(values)), 1)]


@pytest.mark.parametrize("stamp", ["instant", "end"])
@pytest.mark.parametrize(("every", "seconds"), [(10, [-1, 1]), (10, range(-9, 10)), (1, range(-2, 3))])
def test_a_clock_that_wobbles_lowers_no_completeness_and_hides_no_loss(site, stamp, every, seconds):
    dice, per_hour = random.Random(every), 60 // every
    rows = wobbling(50 * per_hour, lambda i: dice.choice(seconds), every)
    # The reading of 30:00 is lost, which belongs to the hour after it or, as an end, to the one before.
    del rows[30 * per_hour]
    site.configure(cadence=f"{every}m", stamp=stamp, start="2026-02-28T00:00:00Z", day_timezone="-01:00")
    for part, now in ((rows[: 7 * per_hour], "08:00"), (rows[7 * per_hour :], "2 03:00")):
        site.deliver("a", part).run(at=now)

    lacking = at("1 06:00" if stamp == "instant" else "1 05:00")
    hours = dict(site.rows("hourly", "window", "completeness", start=at("01:00"), end=at("2 01:00")))
    assert {hour: share for hour, share in hours.items() if share != 1} == {lacking: (per_hour - 1) / per_hour}
    days = site.rows("daily", "completeness", start=at("01:00"))
    assert days == [1, (24 * per_hour - 1) / (24 * per_hour)]


def test_a_wobbling_reading_has_a_whole_slots_weight(site):
    rows = [(time, i) for i, (time, _) in enumerate(wobbling(6, lambda i: 1 - i % 2 * 2))]
    site.configure(cadence="10m").deliver("a", [*rows[:3], *rows[5:]]).run(at="02:00")

    assert site.rows("hourly", "mean", "completeness") == [(2, 4 / 6)]


def wind(site, **direction):
    channels = {"ws": {"unit": "m/s"}, "wd": {"unit": "degree", "kind": "direction", **direction}}
    return site.configure(cadence="10m", channels=channels)


def test_a_direction_is_weighted_by_its_speed_and_calms_are_left_out(site):
    pairs = [(0, 0)] * 4 + [(6, 200), (6, 160)] + [(3, 0), (4, 90), (None, 180)] + [(0, 0)] * 9
    wind(site, speed="ws").deliver("a", [(time, *pairs[i]) for time, i in minutes("09:00", 18, int, 10)])
    site.run(at="13:00")

    assert site.rows("hourly", "mean", "n", "completeness", channel="wd") == [
        (180, 2, 1),
        (pytest.approx(math.degrees(math.atan2(4, 3))), 2, 1),
        (None, 0, 1),
    ]


def test_a_rejected_speed_weighs_nothing(site):
    wind(site, speed="ws").deliver("a", [("09:00", 2, 90), ("09:10", 99, 270)])
    site.lake.review("weather", "a", "ws", start=at("09:10"), end=at("09:11"), reject=True, **SIGNED)
    site.run(at="11:00")

    assert site.rows("hourly", "mean", channel="wd") == [90]


def test_a_code_is_never_averaged_as_a_direction_not_even_once_it_is_turned(site):
    turned = {"corrects": "wd", "corrections": {"offset": 5, **SIGNED}}
    wind(site).configure(channels=site.dataset["channels"] | {"true": turned})
    values = [80, 100, 990, 400, -888, 999]
    site.deliver("a", [(time, 1, values[i]) for time, i in minutes("09:00", 6, int, 10)], columns=["ws", "wd"])
    site.lake.review("weather", "a", start=at("09:00"), end=at("10:00"), accept=True, **SIGNED)
    site.run(at="11:00")

    assert site.rows("hourly", "mean", "n", channel=["wd", "true"]) == [(95, 2), (90, 2)]
    trace = site.lake.explain("weather", "a", "wd", at=at("09:00"))
    assert [reading["used"] for reading in trace["readings"]] == [True, True, False, False, False, False]


def test_a_bearing_that_is_signed_or_that_a_calibration_turns_past_north_still_counts(site):
    wind(site).deliver("signed", [("09:00", 1, -20), ("09:10", 1, 0)]).deliver("turned", [("09:00", 1, 355)])
    site.lake.device_set("weather", "turned", at=at("00:00"), calibration={"wd": [15, 1]}, **SIGNED)
    site.run(at="11:00")

    assert site.rows("hourly", "mean", channel="wd") == [350, 10]
