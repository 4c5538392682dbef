"""Aggregates that suit each kind of channel, and that show what they lack."""

from sites import SIGNED, at, minutes


def of_kind(site, kind, unit="mm", **dataset):
    return site.configure(channels={"x": {"unit": unit, "kind": kind}}, **dataset)


def test_359_and_1_degrees_average_to_north_in_a_device_and_in_the_network(site):
    of_kind(site, "direction", "degree").deliver("a", [("09:00", 359), ("09:01", 1), ("10:00", 350)])
    site.deliver("b", [("09:00", 90), ("09:01", 270), ("10:00", 10)]).run(at="12:00")

    assert site.rows("hourly", "mean", "min", "std") == [(mean, None, None) for mean in (0, 350, None, 10)]
    assert site.rows("network_hourly", "mean") == [0, 0]


def test_a_rain_counter_may_reset_be_swapped_or_fall_silent(site):
    of_kind(site, "counter", counter_gap="2h")
    site.deliver("a", [("08:59", 100), ("09:00", 101), ("09:30", 103), ("09:40", 1), ("09:50", 2)])
    site.deliver("a", [("10:00", 900), ("10:10", 904), ("13:00", 950), ("13:10", 951)])
    site.lake.device_set("weather", "a", at=at("09:55"), channel="x", serial="spare", **SIGNED)
    site.run(at="1 01:00")

    assert site.rows("hourly", "sum", "mean") == [(None, None), (5, None), (4, None), (1, None)]
    assert site.rows("daily", "sum") == [10]


def test_a_gauge_that_was_swapped_and_put_back_between_two_readings_makes_their_step_unknown(site):
    of_kind(site, "counter").lake.device_set("weather", "a", at=at("00:00"), serial="own", **SIGNED)
    site.deliver("a", [("09:00", 1), ("11:00", 50), ("11:01", 51)]).run(at="13:00")
    for time, serial in (("10:10", "spare"), ("10:20", "own")):
        site.lake.device_set("weather", "a", at=at(time), serial=serial, **SIGNED)
    site.run()

    assert site.rows("hourly", "sum") == [None, 1]


def test_readings_shuffled_by_a_clock_offset_are_no_reset(site):
    of_kind(site, "counter").deliver("a", [("09:10", 500), ("09:11", 500), ("09:12", 501)])
    site.lake.device_set("weather", "a", at=at("09:12"), clock_offset="-90s", **SIGNED)
    site.run(at="11:00")

    assert site.rows("hourly", "sum") == [1]


def test_a_total_is_summed_and_text_is_only_counted(site):
    site.configure(channels={"rain": {"unit": "mm", "kind": "total"}, "sky": {"kind": "text"}})
    site.deliver("a", [("09:00", 0.5, "fog"), ("09:01", 1.5, None)]).run(at="11:00")

    assert site.rows("hourly", "channel", "sum", "mean", "n") == [("rain", 2, 1, 2), ("sky", None, None, 1)]


def test_minus_999_enters_no_mean_whether_it_is_declared_missing_or_fails_a_range(site):
    channels = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-60, 60]}}}}
    site.configure(source={"missing": [-999]}, channels=channels)
    site.deliver("a", [("09:00", 10), ("09:01", -999), ("09:02", "-999.0"), ("09:03", -888), ("09:04", 20)])
    site.run(at="11:00")

    assert site.rows("refined", "temp_qc") == [1, 9, 9, 4, 1]
    assert site.rows("hourly", "mean", "n") == [(15, 2)]


def test_a_mean_from_one_sample_in_six_says_so_and_a_burst_fills_only_its_own_slot(site):
    site.configure(cadence="10m").deliver("one", [("09:20", 5)]).deliver("burst", minutes("09:00", 6)).run(at="11:00")

    assert site.rows("hourly", "sid", "n", "n_expected", "completeness") == [
        ("burst", 6, 6, 1 / 6),
        ("one", 1, 6, 1 / 6),
    ]


def test_a_reading_dated_decades_ahead_does_not_make_a_dead_device_look_fresh(site):
    site.deliver("a", [("00:00", 1), ("15000 00:00", 2)]).run(at="06:00")

    status = site.lake.status()["weather"]
    assert (status.newest_reading, status.ok) == (at("00:00"), False)
    assert site.rows("gaps", "start", "status") == [(at("01:00"), "ongoing")]
