"""With `snap`, a stamp near the cadence's grid counts as lying on it."""

import pytest

from lakes import compact, problems
from sensorlake import SettingsError
from sites import SIGNED, Site, at

EARLY = [("00:00", 0), ("00:59:59", 1), ("02:00:01", 2), ("02:59:59", 3), ("04:00", 4), ("04:59:59", 5)]
HOURS = [at(f"0{hour}:00") for hour in range(6)]


def answers(site):
    return [
        site.rows("refined", "sid", "ts", "ts_device", "temp"),
        site.rows("hourly", "sid", "window", "mean", "n", "completeness"),
        site.rows("windows", "window", "n_records", "n_absent_now"),
        [gap for gap in site.rows("gaps", "sid", "start", "end", "status") if gap[-1] != "filled"],
    ]


def test_a_stamp_a_second_early_is_in_its_own_hour_and_keeps_the_devices_time(site):
    site.configure(cadence="1h", snap="1m").deliver("a", EARLY).run(at="06:05")

    assert site.rows("hourly", "window", "mean") == list(zip(HOURS, range(6), strict=True))
    assert site.rows("refined", "ts", "ts_device") == [(HOURS[n], at(time)) for time, n in EARLY]
    assert site.rows("raw", "ts") == [at(time) for time, _ in EARLY]
    assert (site.rows("gaps", "sid"), site.rows("windows", "n_records")) == ([], [1] * 6)
    trace = site.lake.explain("weather", "a", "temp", at=at("01:00"))
    assert [(each["raw"], each["sources"][0]["line"]) for each in trace["readings"]] == [(1, 3)]


def test_an_end_stamp_a_second_late_closes_the_hour_before(site):
    site.configure(cadence="1h", snap="1m", stamp="end")
    site.deliver("a", [("00:00:01", 0), ("01:00:01", 1), ("01:59:59", 2), ("03:01:01", 3)]).run(at="05:00")

    assert site.rows("hourly", "window", "mean") == [(HOURS[0], 1), (HOURS[1], 2), (HOURS[3], 3)]
    assert site.rows("rejected", "line") == [2]


def test_start_and_end_go_by_the_snapped_time(site):
    site.configure(cadence="1h", snap="1m", end="2026-03-01T02:00:00Z")
    site.deliver("a", [("-1 23:58:59", 0), ("-1 23:59:00", 1), ("01:58:59", 2), ("01:59:00", 3)]).run(at="05:00")

    assert site.rows("refined", "temp") == [1, 2]


def test_a_device_snaps_to_its_own_cadence_after_its_clock_offset(site):
    site.configure(cadence="10m", snap="20s").deliver("a", [("09:59:50", 1), ("10:00:58", 2)])
    site.deliver("b", [("09:29:50", 3)]).deliver("c", [("09:59:50", 4)])
    for sid, facts in {"a": {"cadence": "1m"}, "b": {"clock_offset": "30m"}, "c": {"cadence": "10s"}}.items():
        site.lake.device_set("weather", sid, at=at("00:00"), **facts, **SIGNED)
    site.run(at="12:00")

    assert site.rows("refined", "ts") == [at("10:00"), at("10:01"), at("10:00"), at("09:59:50")]


@pytest.mark.parametrize("layout", ["packed", "per_device"])
@pytest.mark.parametrize(("first", "then"), [(None, "1m"), ("1m", None)])
def test_snap_can_be_changed_later_and_gives_what_a_new_lake_would(tmp_path, layout, first, then):
    old, new = (Site(tmp_path / str(snap), cadence="1h", snap=snap, layout=layout) for snap in (first, then))
    for site in (old, new):
        site.deliver("a", [("-1 23:59:59", 9), *EARLY, ("23:59:59", 6)]).deliver("b", EARLY[1:]).deliver("a", EARLY[:2])
        site.run(at="1 02:00")
    before, commit = old.rows("hourly", "window", "mean"), old.commit
    old.configure(snap=then).run()

    if then:
        assert answers(old) == answers(new)
    assert [row[1:] for row in answers(old)[1]] == [row[1:] for row in answers(new)[1]]
    assert old.rows("hourly", "window", "mean", as_of=commit) == before
    assert all("settings" in cause for cause in old.lake.diff("weather", "hourly", since=commit)["cause"])
    for site in (old, new):
        site.lake.retract("weather", "d0000001", **SIGNED)
        compact(site, force=True)
        site.run()
    assert answers(old) == answers(new)
    assert problems(old, reproduce=True) == []


def test_held_rows_stay_held_when_snap_moves_them(site):
    site.configure(cadence="1h", lateness_horizon="1h").deliver("a", EARLY[:1]).run(at="09:00")
    site.deliver("a", [("02:59:59", 3)]).run()
    site.configure(snap="1m").run()
    site.lake.retract("weather", "d0000001", **SIGNED)
    site.run()
    assert site.rows("raw", "temp") == []

    site.lake.decide("weather", all=True, accept=True, **SIGNED)
    site.run()
    assert site.rows("hourly", "window", "mean") == [(HOURS[3], 3)]


def test_a_snap_that_would_reach_the_next_reading_is_refused(site):
    with pytest.raises(SettingsError, match="under half the `cadence`"):
        site.configure(snap="30s").run()
