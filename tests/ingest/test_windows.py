from sites import at, minutes


def test_a_backlog_amends_its_window_and_keeps_the_original_count(site):
    site.deliver("gauge-7", minutes("09:00", 40)).run(at="10:05")
    site.deliver("gauge-7", minutes("09:40", 20)).run(at="14:10")

    window = site.window("09:00")
    assert (window.n_original, window.n_records, window.n_amendments) == (40, 60, 1)


def test_a_backlog_across_three_windows_lands_in_them_and_counts_in_the_window_of_its_arrival(site):
    site.deliver("a", minutes("08:00", 90)).run(at="12:05")
    site.deliver("a", minutes("09:30", 130)).run(at="14:10")
    site.run(at="15:05")

    counts = site.rows("windows", "n_original", "n_records", "n_amendments", start=at("09:00"), end=at("12:00"))
    assert counts == [(30, 60, 1), (0, 60, 1), (0, 40, 1)]
    assert (site.window("14:00").n_backlog_delivered, site.window("14:00").n_records) == (130, 0)
    assert site.rows("hourly", "n") == [60, 60, 60, 40]


def test_a_device_that_stops_is_absent_in_the_next_window_and_never_a_zero(site):
    site.deliver("a", minutes("00:00", 600, 5)).deliver("b", minutes("00:00", 660, 7)).run(at="11:05")

    assert site.rows("windows", "n_devices", "n_absent") == [(2, 0)] * 10 + [(1, 1)]
    assert site.rows("gaps", "sid", "start", "end", "status") == [("a", at("10:00"), at("11:00"), "ongoing")]
    assert site.rows("hourly", "sid", start=at("10:00")) == ["b"]
    network = site.window("10:00", "network_hourly")
    assert (network.mean, network.n_devices, network.n_devices_expected, network.completeness) == (7, 1, 2, 0.5)


def test_a_window_closes_only_after_its_end_and_the_wait_and_only_closed_ones_are_published(site):
    site.deliver("a", minutes("00:00", 70)).run(at="01:04:59")
    assert (site.query("raw").height, site.query("windows").height, site.query("refined").height) == (70, 0, 0)

    site.run(at="01:05")
    assert (site.query("windows").height, site.query("refined").height, site.query("daily").height) == (1, 60, 0)


def test_nothing_closes_before_the_first_reading(site):
    site.run(at="30 00:00")
    site.deliver("a", minutes("09:00", 5)).run()

    assert (site.window("09:00").n_original, site.query("amendments").height) == (5, 0)


def test_years_of_empty_windows_close_without_an_object(site):
    site.deliver("a", minutes("00:00", 5)).run(at="1 00:05")
    before = site.query("objects").height

    assert site.run(at="1826 00:05").n_closed == 1825 * 24
    assert site.query("objects").height == before


def test_a_gap_that_a_backlog_fills_stays_on_record(site):
    site.deliver("a", minutes("00:00", 60)).deliver("a", minutes("04:00", 60)).run(at="05:05")
    site.deliver("a", minutes("01:00", 120)).run()

    gaps = [(at("01:00"), at("03:00"), "filled"), (at("03:00"), at("04:00"), "ended")]
    assert site.rows("gaps", "start", "end", "status") == gaps
    assert (site.window("01:00").n_absent, site.window("01:00").n_absent_now) == (1, 0)


def test_rows_without_a_value_leave_a_gap(site):
    site.deliver("a", [("00:10", 1), ("01:10", None), ("02:10", 1)]).run(at="03:05")

    assert site.rows("gaps", "start", "status") == [(at("01:00"), "ended")]


def test_a_slow_device_is_absent_only_after_a_cadence_and_a_half(site):
    site.configure(cadence="6h").deliver("a", [("00:00", 1), ("06:00", 1)]).run(at="17:05")

    assert site.rows("gaps", "start", "end") == [(at("15:00"), at("17:00"))]


def test_silence_within_the_expected_delivery_alarms_nobody(site):
    site.configure(expect_delivery="10d").deliver("a", minutes("00:00", 5)).run(at="9 00:00")
    assert (site.rows("gaps", "status"), site.cli("status", "--check").status) == (["awaiting"], 0)

    site.run(at="11 00:00")
    assert (site.rows("gaps", "status"), site.cli("status", "--check").status) == (["ongoing"], 1)


def test_gaps_and_expected_counts_stop_at_the_start_and_the_end(site):
    site.configure(start="2026-03-01T09:30:00Z", end="2026-03-01T12:00:00Z")
    site.deliver("a", minutes("09:30", 45)).run(at="5 00:00")

    assert site.rows("hourly", "n", "n_expected", "completeness") == [(30, 30, 1), (15, 60, 0.25)]
    assert site.rows("daily", "n", "n_expected") == [(45, 150)]
    assert site.rows("gaps", "start", "end", "status") == [(at("11:00"), at("12:00"), "ended")]


def test_a_rejected_line_counts_in_the_window_of_its_neighbours(site):
    site.write("a.csv", "time,sid,temp\n2026-03-01 09:00:00,a,1\nnever,a,2\n2026-03-01 09:02:00,a,1\n").run(at="12:00")

    assert site.window("09:00").n_rejected == 1


def test_days_begin_where_their_zone_says_and_are_as_long_as_it_says(site):
    site.configure(cadence="1h", day_timezone="Europe/Brussels", start="2026-03-27T23:00:00Z")
    site.deliver("a", minutes("26 23:00", 72, 1, every=60)).run(at="40 00:00")

    assert site.rows("daily", "window", "n", "n_expected")[:3] == [
        (at("26 23:00"), 24, 24),
        (at("27 23:00"), 23, 23),
        (at("28 22:00"), 24, 24),
    ]


def test_a_day_may_begin_on_the_half_hour_and_follows_a_backlog_in_the_shared_window(site):
    site.configure(cadence="30m", day_timezone="+05:30").deliver("a", [("18:00", 1), ("19:00", 5)]).run(at="2 00:00")
    site.deliver("a", [("18:30", 7)]).run()

    assert [(str(date), mean) for date, mean in site.rows("daily", "date", "mean")] == [
        ("2026-03-01", 1),
        ("2026-03-02", 6),
    ]
    assert site.rows("network_daily", "mean") == [1, 6]
