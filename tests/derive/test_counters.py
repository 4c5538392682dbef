"""What a running total has gained, whatever else it shows."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sites import SIGNED, Site, at, minutes


def gauge(site, cadence="10m", dataset=None, **channel):
    channels = {"x": {"unit": "mm", "kind": "counter", **channel}}
    return site.configure(cadence=cadence, channels=channels, **dataset or {})


def series(values, start="00:00", every=10):
    return minutes(start, len(values), values.__getitem__, every)


def gained(site, values, **options):
    site.deliver("a", series(values, **options)).run(at="1 01:00")
    (total,) = site.rows("daily", "sum")
    assert sum(filter(None, site.rows("hourly", "sum"))) == pytest.approx(total)
    return total


@pytest.mark.parametrize(
    ("values", "expected"),
    {
        "a dip": ([250.0, 250.2, 250.1, 250.1, 250.4, 250.4], 0.4),
        "a dip of hours": ([250.0, 250.2, *[250.1] * 30, 250.15, 250.4], 0.4),
        "noise": ([250.0, 250.1, 250.0, 250.1, 250.0, 250.1, 250.1, 250.0, 250.0, 250.3], 0.3),
        "a dip of a small count": ([3, 4, 5, 5, 4, 4, 5, 6], 3),
        "a lone zero": ([250.0, 250.2, 0, 250.4, 250.4], 0.4),
        "a lone zero, then a dip": ([250.0, 250.2, 0, 250.1, 250.4], 0.4),
        "a lone low reading": ([250.0, 250.2, 100, 250.4], 0.4),
        "a lone high reading": ([250.0, 250.2, 9999, 250.4], 0.4),
        "a lone reading a little high": ([10, 11, 17, 12, 13], 3),
        "a lone negative reading": ([250.0, -50, 250.4], 0.4),
        "a bad last reading": ([250.0, 250.2, 250.4, 100], 0.4),
        "two high readings": ([250.0, 250.2, 9999, 9999, 250.4, 250.4], 0.4),
        "two zeros": ([250.0, 0, 0, 250.4], 0.4),
        "zeros for hours": ([250.0, 250.2, *[0] * 20, 250.4, 250.6], 0.6),
        "zeros twice": ([250.0, 250.2, 0, 0, 250.4, *[0] * 9, 250.6], 0.6),
        "a step down and back": ([250.0, 250.2, *[180] * 9, 250.4], 0.4),
        "a reset": ([250.0, 250.2, 0, 0.2, 0.4], 0.6),
        "a reset amid rain": ([250.0, 250.2, 0.4, 0.6], 0.8),
        "a reset as the last reading": ([100, 102, 104, 1], 5),
        "a reset, then more than before": ([0, 1, 2, 0, 1, 2, 3], 5),
        "two resets": ([5, 8, 0, 0, 4, 6, 0, 2], 11),
        "one shower, then a reset": ([0, 0, 5, 5, 0, 0], 5),
        "a downpour": ([10, 10.2, 25, 40, 40.2], 30.2),
        "a bucket emptied to its antifreeze": ([600, 600.2, 600.4, 150, 150.2, 150.5], 0.9),
        "a bucket emptied in part": ([250, 250, 170, 170, 170.2, 170.5], 0.5),
    }.values(),
)
def test_only_what_really_fell_is_summed(site, values, expected):
    assert gained(gauge(site), values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([120, 124, 126, 3, 5, 5], 13),
        ([120, 127, 0], 8),
        ([120, 126, 125, 125, 3], 11),
        ([100, 101, 0, 102], 2),
        ([10, 11, 100, 12], 2),
        ([126, 1, 127, 127, 2], 4),
        ([n * 100 % 128 for n in range(8)], 700),
        ([40, 50, 0, 2], 12),
    ],
)
def test_a_counter_that_wraps_counts_on_and_may_still_dip_or_be_reset(site, values, expected):
    assert gained(gauge(site, wraps_at=128), values) == expected


def test_it_wraps_at_the_files_number_whatever_the_calibration_and_unit(site):
    gauge(site, wraps_at=128, source_unit="inch")
    site.lake.device_set("weather", "a", at=at("00:00"), calibration={"x": [0, 0.01]}, **SIGNED)

    assert gained(site, [120, 124, 126, 3, 5]) == pytest.approx(13 * 0.254)


def test_a_total_that_restarts_after_each_report_counts_each_period_whole(site):
    gauge(site, "1h", {"stamp": "end"}, restarts={"every": "1h", "at": "51m"})
    site.deliver("a", [("00:51", 0), ("01:10", 1), ("01:30", 3), ("01:51", 4), ("02:51", 5), ("03:51", 3)])
    site.deliver("a", [("04:10", 4)]).run(at="1 01:00")

    assert site.rows("hourly", "sum") == [0, 4, 5, 3, 4]


@pytest.mark.parametrize("midnight", [[3, 4], [0, 4], [3, 3, 0, 4]], ids=["before", "after", "late"])
def test_a_daily_total_restarts_by_the_local_clock_before_or_after_its_reading_of_midnight(site, midnight):
    gauge(site, dataset={"day_timezone": "Europe/Brussels"}, restarts="1d")
    # Clocks go forward on 29 March, and the next day begins at 22:00 UTC.
    site.deliver("a", series([1, 3, *midnight, 4], "28 21:40")).run(at="30 01:00")

    assert site.rows("daily", "sum") == [3, 4]


def test_a_total_of_the_month_restarts_on_the_first(site):
    gauge(site, "6h", restarts="1mo").deliver("a", series([2, 3, 7, 8], "30 15:00", 360)).run(at="32 01:00")

    assert site.rows("hourly", "sum") == [None, 1, 7, 1]


def test_a_reading_is_judged_again_when_the_next_hour_shows_it_to_be_bad(site):
    gauge(site).deliver("a", series([250, 250.25, 900], "09:30")).run(at="10:05")
    site.deliver("a", series([250.5, 250.5], "10:00")).run(at="11:05")

    assert site.rows("hourly", "sum") == [0.25, 0.25]


def test_settings_of_counters_are_refused_on_other_kinds_and_with_odd_periods(site):
    site.configure(channels={"x": {"unit": "mm", "wraps_at": 128}})
    assert "only a counter has `wraps_at`" in site.cli("run").err
    assert "`every` is a day" in gauge(site, restarts="7h").cli("run").err


@settings(max_examples=4)
@given(st.lists(st.sampled_from([0, 0, 0.25, 1, -0.25, -500, 500, "reset"]), min_size=90, max_size=90), st.randoms())
def test_steps_do_not_depend_on_how_the_readings_were_batched(tmp_path_factory, moves, random):
    level, rows = 300, []
    for n, move in enumerate(moves):
        level = 0 if move == "reset" else level + move * (abs(move) < 2)
        rows.append((at("00:00") + n * timedelta(minutes=10), level + (move if move in (-500, 500) else 0)))
    options = {"counter_gap": "90m", "lateness_horizon": "none"}
    whole, pieces = (gauge(Site(tmp_path_factory.mktemp("gauge")), dataset=options) for _ in range(2))
    whole.deliver("a", rows).run(at="16:00")
    for first in random.sample(range(0, 90, 15), 6):
        pieces.deliver("a", rows[first : first + 15]).run(at="16:00")

    assert pieces.rows("hourly", "window", "sum") == whole.rows("hourly", "window", "sum")
