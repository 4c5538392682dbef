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
