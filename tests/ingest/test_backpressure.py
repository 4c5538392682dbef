import time

import pytest

from sensorlake.model.errors import SettingsError
from sites import SIGNED, SIGNED_FLAGS, at, lines, minutes


def five_files(site, **staging):
    site.configure(staging=staging)
    for sid in "abcde":
        site.deliver(sid, minutes("00:00", 60), f"{sid}.csv")
    return site


def devices(site):
    return "".join(sorted(set(site.rows("raw", "sid"))))


def n_ingests(site):
    return site.rows("commits", "kind").count("ingest")


def test_by_default_everything_goes_in_one_commit(site):
    assert five_files(site).lake.backpressure("weather") == 0
    site.run(at="01:05")
    assert (devices(site), n_ingests(site), site.query("overflow").height) == ("abcde", 1, 0)


@pytest.mark.parametrize(("capacity", "n_batches"), [(2, 3), ("4KiB", 3), ("1B", 5)])
def test_block_takes_everything_a_capacity_at_a_time_and_closes_last(site, capacity, n_batches):
    five_files(site, capacity=capacity).run(at="01:05")
    assert (devices(site), n_ingests(site), site.window("00:00").n_original) == ("abcde", n_batches, 300)


def test_backpressure_is_the_share_of_the_capacity_that_waits(site):
    assert five_files(site, capacity=2).lake.backpressure("weather") == 1
    assert site.configure(staging={"capacity": 20}).lake.backpressure("weather") == 0.25
    site.run(at="01:05")
    assert site.lake.backpressure("weather") == 0
    line = lines("a", [("01:00", 1)])
    site.configure(staging={"capacity": "1kB"}).append("a.csv", line)
    assert site.lake.backpressure("weather") == len(line) / 1000


def test_spill_leaves_the_overflow_to_later_runs_and_no_window_closes_until_it_has_drained(site):
    result = five_files(site, capacity=2, overflow="spill").run(at="01:05")
    assert "3 of the files were spilled" in result.warnings[0]
    assert site.rows("overflow", "path", "status") == [(f"inbox/{sid}.csv", "spilled") for sid in "cde"]
    site.run(at="01:06")
    assert (devices(site), site.query("windows").height) == ("abcd", 0)
    site.run(at="01:07")

    assert (site.window("00:00").n_original, site.query("amendments").height) == (300, 0)
    assert set(site.rows("overflow", "status")) == {"taken"}
    assert site.lake.status()["weather"].service_levels["p99_latency"] == 120


def test_files_without_data_or_that_vanish_do_not_hold_up_a_spill(site):
    site.write("empty-1.csv", "time,sid,temp\n").write("empty-2.csv", "time,sid,temp\n")
    five_files(site, capacity=2, overflow="spill").run(at="01:05")
    (site.inbox / "d.csv").unlink()
    site.run(at="01:06")
    assert (devices(site), site.query("windows").height) == ("abce", 1)
    assert site.rows("overflow", "status") == ["taken", "lapsed", "taken"]


@pytest.mark.parametrize(("policy", "kept", "dropped"), [("drop_oldest", "de", "abc"), ("drop_newest", "ab", "cde")])
def test_a_drop_is_on_record_stays_dropped_and_can_be_taken_later(site, policy, kept, dropped):
    five_files(site, capacity=2, overflow=policy).run(at="01:05")
    assert devices(site) == kept
    assert site.rows("overflow", "seen_ts", "path", "policy", "status") == [
        (at("01:05"), f"inbox/{sid}.csv", policy, "dropped") for sid in dropped
    ]
    again = site.run()
    assert again.commit == again.since
    assert "sensorlake readmit weather" in site.cli("status").out

    assert "Readmitted 3 files" in site.cli("readmit", "weather", *SIGNED_FLAGS).out
    site.run(at="01:10")
    assert (devices(site), site.window("00:00").n_records) == ("abcde", 300)
    assert set(site.rows("overflow", "status", "by")) == {("taken", "tester")}


def test_some_of_the_dropped_files_can_be_readmitted(site):
    five_files(site, capacity=2, overflow="drop_newest").run(at="01:05")
    refused = site.cli("readmit", "weather", "--path", "a.csv", *SIGNED_FLAGS)
    assert (refused.status, "No dropped file matches" in refused.err) == (2, True)
    assert site.lake.readmit("weather", path="[cd].csv", **SIGNED).ids == ["inbox/c.csv", "inbox/d.csv"]
    site.run()
    assert devices(site) == "abcd"


def test_a_dropped_tail_comes_with_the_next_one(site):
    site.configure(staging={"capacity": 1, "overflow": "drop_oldest"})
    site.deliver("a", minutes("00:00", 10), "a.csv").run(at="00:10")
    site.append("a.csv", lines("a", minutes("00:10", 10))).deliver("b", minutes("00:00", 20)).run(at="00:20")
    assert site.query("raw", sid="a").height == 10
    site.append("a.csv", lines("a", minutes("00:20", 10))).run(at="00:30")
    assert site.rows("deliveries", "n_new", "n_duplicate", sid="a") == [(10, 0), (20, 0)]


def test_a_rate_limit_spaces_the_batches(site, monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    five_files(site, rate_limit="60/m").run(at="01:05")
    assert (devices(site), n_ingests(site), slept) == ("abcde", 3, [2, 2])


@pytest.mark.parametrize(
    ("staging", "remedy"),
    [
        ({"overflow": "spill"}, "needs a `capacity`"),
        ({"capacity": 0}, "a number of files"),
        ({"capacity": "lots"}, "a number of files"),
        ({"rate_limit": 5}, "such as 20/s"),
        ({"rate_limit": "5/0s"}, "such as 20/s"),
        ({"rate_limit": "5/-1s"}, "such as 20/s"),
        ({"capacity": 5, "overflow": "drop"}, "drop_oldest"),
    ],
)
def test_wrong_settings_are_refused_with_their_line(site, staging, remedy):
    with pytest.raises(SettingsError, match=rf"line \d+.*{remedy}"):
        site.configure(staging=staging).run()


def test_a_file_with_an_unknown_serial_number_waits_again_once_a_device_has_that_number(site):
    site.configure(source={"sid": {"column": "sid", "serial": True}}).deliver("SN-7", minutes("00:00", 60))
    assert site.run(at="01:05").quarantined
    assert not site.run().quarantined
    site.cli("device", "set", "weather", "a", "--at", "2026-03-01T00:00Z", "--serial", "SN-7", *SIGNED_FLAGS)
    assert (site.run().n_new, devices(site)) == (60, "a")
