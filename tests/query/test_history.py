"""Staleness, the past on demand, and why a number changed."""

import dataclasses
import json
from unittest import mock

import pytest

from sensorlake import UsageError
from sensorlake.query.catalog import TABLES
from sensorlake.tables.catalog import DERIVED
from sites import SIGNED, at, minutes

SPIKE = {"temp": {"unit": "degC", "checks": {"spike": {"fail": 5}}}}


@pytest.fixture
def published(site):
    """Two devices read 10 from 08:00 to 12:00, but `a` lacks 10:00 to 10:30. The day is published."""
    site.configure(channels=SPIKE).deliver("a", minutes("08:00", 120, 10) + minutes("10:30", 90, 10))
    site.deliver("b", minutes("08:00", 240, 10)).run(at="1 01:00")
    return site


def causes(site, since, table="hourly", statistic="mean"):
    rows = site.lake.diff("weather", table, since=since).filter(statistic=statistic)
    return rows.select("sid", "window", "before", "after", "cause").rows()


def test_a_backlog_makes_only_the_hours_within_its_reach_stale_and_their_day(published):
    published.deliver("a", minutes("10:00", 30, 12)).run(ingest_only=True)
    stale = published.rows("stale", "table", "window", "cause")

    assert [row[1:] for row in stale if row[0] == "refined"] == [(at("09:00"), "neighbour"), (at("10:00"), "backlog")]
    assert ("daily", at("00:00"), "backlog") in stale
    assert published.run().recomputed["refined"] == 2
    assert published.query("stale").is_empty()


def test_an_identical_result_keeps_its_cutoff_adds_no_object_and_makes_nothing_stale(published):
    objects, cutoffs = published.rows("objects", "uri"), published.rows("hourly", "cutoff")
    looser = {"temp": {"unit": "degC", "checks": {"spike": {"fail": 6}}}}
    recomputed = published.configure(channels=looser).run().recomputed

    assert (recomputed["refined"], recomputed["hourly"]) == (4, 0)
    assert (published.rows("objects", "uri"), published.rows("hourly", "cutoff")) == (objects, cutoffs)


def test_every_table_reads_as_it_did_at_an_earlier_commit_or_time(published):
    commit, before = published.commit, {table: published.query(table) for table in TABLES}
    published.deliver("a", minutes("10:00", 30, 12)).deliver("c", minutes("09:00", 5)).run(at="1 05:00")
    published.lake.retract("weather", "d2", **SIGNED)
    published.run()

    for table, rows in before.items():
        assert published.query(table, as_of=commit).equals(rows), table
    assert published.query("hourly", as_of="2026-03-02T04:59:59Z").equals(before["hourly"])
    assert published.query("hourly", as_of="2020-01-01T00:00:00Z").is_empty()


def test_as_of_a_time_between_commits_a_gap_reads_as_it_did_then(site):
    site.configure(expect_delivery="5h").deliver("a", [("00:30", 1)]).run(at="02:10")
    site.now = at("09:00")

    statuses = [site.rows("gaps", "status", as_of=when) for when in (site.commit, at("05:59"), "2026-03-01T06:01Z")]
    assert statuses == [["awaiting"], ["awaiting"], ["ongoing"]]


def test_commit_times_never_go_backward_and_say_when_the_clock_was_set(published):
    published.deliver("a", minutes("10:00", 1)).run(at="20:00")

    assert published.query("commits")["ts"].is_sorted()
    assert published.query("commits")["clock_set"].all()


def test_each_device_gets_its_own_cause_even_within_one_recomputation(published):
    since = published.commit
    published.deliver("a", minutes("10:00", 30, 12)).deliver("b", minutes("10:00", 60, 11)).run()

    assert causes(published, since) == [("a", at("10:00"), 10, 11, "backlog"), ("b", at("10:00"), 10, 11, "revision")]
    assert causes(published, since, "network_hourly") == [(None, at("10:00"), 10, 11, "backlog+revision")]


def test_a_number_moved_by_the_next_hour_says_neighbour(site):
    since = (
        site.configure(channels=SPIKE)
        .deliver("a", [("09:57", 10), ("09:58", 10), ("09:59", 19)])
        .run(at="10:05")
        .commit
    )
    site.deliver("a", [("10:00", 10)]).run(at="10:06")

    assert causes(site, since) == [("a", at("09:00"), 13, 10, "neighbour")]


def test_rows_that_vanish_or_appear_are_listed_but_not_those_of_newly_closed_windows(published):
    since = published.commit
    published.lake.retract("weather", "d2", **SIGNED)
    published.deliver("c", minutes("13:00", 1, 7) + minutes("1 02:00", 1, 7)).run(at="1 05:00")

    vanished = [("b", at(f"{hour}:00"), 10, None, "retraction") for hour in range(8, 12)]
    assert causes(published, since) == [*vanished, ("c", at("13:00"), None, 7, "backlog")]


def test_the_causes_of_several_steps_are_joined(published):
    since = published.commit
    published.lake.device_set("weather", "b", at=at("11:00"), calibration={"temp": [2, 1]}, **SIGNED)
    published.run()
    published.lake.review("weather", "b", start=at("08:00"), end=at("10:00"), reject=True, **SIGNED)
    published.run()

    assert causes(published, since, "daily") == [("b", at("00:00"), 10, 11, "device_state+review")]


def test_an_old_revision_is_no_cause_of_what_a_new_clock_offset_moves(site):
    site.deliver("a", [("08:30", 1), ("10:30", 2)]).run(at="11:10")
    site.deliver("a", [("10:30", 3)]).run(at="11:20")
    before = site.commit
    site.lake.device_set("weather", "a", at=at("10:00"), clock_offset="-2h", **SIGNED)
    site.run(at="11:30")

    assert causes(site, before) == [
        ("a", at("08:00"), 1, 2, "device_state"),
        ("a", at("10:00"), 3, None, "device_state"),
    ]
    assert site.lake.diff("weather", "network_hourly", since=before, sid="a").filter(statistic="mean").height == 2
    for ends in ({"since": "monday"}, {"since": before, "until": "friday"}):
        with pytest.raises(UsageError, match=f"--{list(ends)[-1]} takes a commit number"):
            site.lake.diff("weather", "hourly", **ends)


def test_changed_settings_and_a_new_algorithm_are_causes_too(published):
    since = published.commit
    published.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 5]}}}}).run()
    assert {row[-1] for row in causes(published, since)} == {"settings"}

    with mock.patch.dict(DERIVED, daily=dataclasses.replace(DERIVED["daily"], algorithm=99)):
        published.run(ingest_only=True)
        assert ("daily", "pipeline") in published.rows("stale", "table", "cause")


def test_raw_and_refined_can_be_compared_reading_by_reading(published):
    since = published.commit
    published.deliver("b", [("09:30", 30)]).run()

    assert causes(published, since, "raw", "value") == [("b", at("09:00"), 10, 30, "revision")]
    assert [row[2:] for row in causes(published, since, "refined", "qc_spike")] == [(1, 4, "revision")] * 3


def test_an_aggregate_explains_itself_down_to_files_lines_and_verdicts(published):
    published.deliver("a", [("10:30", 50)], name="fix.csv").deliver(
        "a", minutes("10:00", 30, 10), name="card.csv"
    ).run()
    ended = published.cli("explain", "weather", "a", "temp", "--at", "2026-03-01T10:15Z", "--format", "json")
    trace = json.loads(ended.out)

    assert trace["number"]["n"] == sum(reading["used"] for reading in trace["readings"]) == 57
    assert trace["cutoff"]["commit"] == published.window("10:00", "hourly", sid="a").cutoff
    assert [(w["version"], w["n_original"], w["n_records"]) for w in trace["windows"] if not w["neighbour"]] == [
        (2, 90, 120)
    ]
    revised = trace["readings"][30]
    assert (revised["value"], revised["verdicts"]["spike"], revised["used"]) == (50, 4, False)
    assert [(s["path"], s["line"], s["stands"]) for s in revised["sources"]] == [
        ("inbox/a-0.csv", 122, False),
        ("inbox/fix.csv", 2, True),
    ]
    tree = published.cli("explain", "weather", "a", "temp", "--at", "2026-03-01T10:15Z", "--table", "daily").out
    assert "inbox/card.csv, lines 2 to 31" in tree
    assert "backlog+revision" in tree


@pytest.mark.parametrize(
    ("sid", "time", "table", "message"),
    [
        ("aa", "09:00", "hourly", "Did you mean `a`"),
        ("a", "15:00", "hourly", "no reading then"),
        ("a", "1 03:00", "hourly", "only closed windows"),
        ("a", "10:20", "refined", "nearest reading is at 2026-03-01T10:30:00Z"),
    ],
)
def test_explain_says_why_there_is_no_number(published, sid, time, table, message):
    with pytest.raises(UsageError, match=message):
        published.lake.explain("weather", sid, "temp", at=at(time), table=table)
