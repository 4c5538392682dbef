"""The horizon, decisions, retracting and rereading."""

import pytest

from sensorlake import UsageError
from sites import SIGNED, SIGNED_FLAGS, Site, at, minutes


@pytest.fixture
def late(site):
    """An hour with 40 readings of 10 is published, and 20 readings of 40 come five days later."""
    site.deliver("a", minutes("09:00", 40, 10)).run(at="10:05")
    site.deliver("a", minutes("09:40", 20, 40)).run(at="5 00:00")
    return site


def files(site):
    return {path: path.read_bytes() for path in (site.folder / "lake").rglob("*") if path.is_file()}


def test_an_amendment_past_the_horizon_waits_outside_the_fold(late):
    assert late.rows("amendments", "status", "n_new") == [("pending", 20)]
    assert late.rows("hourly", "n", "mean") == [(40, 10)]
    assert late.query("versions")["held"].sum() == 20
    assert "sensorlake decide weather --delivery d0000002 --accept" in late.cli("status").out


@pytest.mark.parametrize(("now", "status"), [("3 10:00", "applied"), ("3 10:00:01", "pending")])
def test_the_horizon_runs_from_the_end_of_the_window(site, now, status):
    site.deliver("a", minutes("09:00", 1)).run(at="10:05")
    site.deliver("a", minutes("09:01", 1)).run(at=now)

    assert site.rows("amendments", "status") == [status]


def test_the_latest_decision_stands(late):
    for flag, expected in (("--accept", (60, 20)), ("--reject", (40, 10)), ("--accept", (60, 20))):
        assert late.cli("decide", "weather", "a0000001", flag, *SIGNED_FLAGS).status == 0
        late.run()
        assert late.rows("hourly", "n", "mean") == [expected]

    assert late.rows("amendments", "status", "decided_by", "reason") == [("accepted", "tester", "a test")]
    assert late.window("09:00").n_original == 40


def test_a_copy_of_held_rows_joins_their_amendment_which_lasts_while_any_delivery_does(late):
    late.deliver("a", minutes("09:45", 10, 40)).run()
    assert late.rows("amendments", "status") == ["pending"]

    late.lake.retract("weather", "d0000002", **SIGNED)
    late.lake.decide("weather", all=True, accept=True, **SIGNED)
    assert late.query("raw").height == 50
    late.lake.retract("weather", "d0000003", **SIGNED)
    assert late.query("amendments").is_empty()


def test_with_hold_revisions_only_what_would_replace_a_value_waits(site):
    site.configure(hold="revisions").deliver("a", minutes("09:00", 2, 1)).run(at="10:05")
    site.deliver("a", minutes("09:02", 2, 1)).deliver("a", minutes("09:03", 2, 7)).run(at="50 00:00")

    assert site.rows("amendments", "status", "n_new", "n_revised") == [("applied", 2, 0), ("pending", 1, 1)]
    assert site.rows("raw", "temp") == [1, 1, 1, 1]


def test_accept_late_applies_what_arrives_in_that_run_and_signs_it(site):
    site.deliver("a", minutes("09:00", 40, 10)).run(at="10:05")
    site.deliver("a", minutes("09:40", 20, 40)).run(at="5 00:00", accept_late=True, **SIGNED)

    assert site.rows("amendments", "status", "decided_by") == [("accepted", "tester")]
    assert site.rows("hourly", "mean") == [20]


def test_a_dry_decision_shows_what_would_move_and_writes_nothing(late):
    before = files(late)
    ended = late.cli("decide", "weather", "--all", "--accept", "--dry-run", *SIGNED_FLAGS)

    assert ["daily", "a", "2026-03-01T00:00:00Z", "temp", "mean", "10.0", "20.0", "10.0", "backlog"] in map(
        str.split, ended.out.splitlines()
    )
    assert files(late) == before


def test_a_dry_run_shows_what_would_move_and_writes_nothing(site):
    site.deliver("a", minutes("09:00", 40, 10)).run(at="10:05")
    before = files(site.deliver("a", minutes("09:40", 20, 40)))
    moves = site.run(at="12:00", dry_run=True).changes.filter(table="hourly", statistic="mean")

    assert moves.select("before", "after").rows() == [(10, 20)]
    assert files(site) == before


def test_a_retracted_delivery_is_as_if_it_never_came_and_its_bytes_are_not_taken_again(site):
    site.deliver("a", minutes("09:00", 2, 10)).deliver("b", minutes("09:00", 2, 90), name="bad.csv").run(at="11:05")
    assert site.cli("retract", "weather", "--path", "inbox/bad*", *SIGNED_FLAGS).status == 0
    site.write("copy.csv", (site.inbox / "bad.csv").read_bytes()).run()

    assert site.rows("hourly", "sid") == ["a"]
    assert site.rows("gaps", "sid") == ["a"]
    assert site.rows("network_hourly", "mean", "n_devices_expected") == [(10, 1)]
    assert site.rows("deliveries", "status") == ["ingested", "retracted", "retracted"]


def test_rereading_mends_a_wrong_zone_in_one_commit_at_the_old_rank_and_is_never_held(site):
    site.deliver("a", [("09:00", 1), ("09:30", 2)], name="wrong.csv").deliver("a", [("14:00", 7)]).run(at="30 00:00")
    (site.inbox / "wrong.csv").unlink()
    before = site.commit
    site.lake.reread("weather", "d1", timezone="-05:00", **SIGNED)

    assert site.commit == before + 1
    assert site.rows("raw", "ts", "temp") == [(at("14:00"), 7), (at("14:30"), 2)]
    site.run()
    assert site.rows("hourly", "window", "mean") == [(at("14:00"), 4.5)]
    assert site.rows("raw", "ts", as_of=before)[0] == at("09:00")


def test_rereading_uses_todays_settings(site):
    site.deliver("a", [("09:00", -77), ("09:01", 2)]).run(at="10:05")
    site.configure(source={"missing": [-77]}).lake.reread("weather", sid="a", **SIGNED)

    assert site.rows("raw", "temp") == [None, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lake: lake.retract("weather", **SIGNED), "Say which deliveries"),
        (lambda lake: lake.retract("weather", "d9", **SIGNED), "no delivery d0000009"),
        (lambda lake: lake.retract("weather", start="2026-03-01 09:00", **SIGNED), "has no zone"),
        (lambda lake: lake.reread("weather", "d1", timezone="Mars/Olympus", **SIGNED), "no time zone"),
        (lambda lake: lake.decide("weather", "a9", accept=True, **SIGNED), "no amendment a0000009"),
        (lambda lake: lake.decide("weather", "a1", all=True, accept=True, **SIGNED), "in one way"),
        (lambda lake: lake.decide("weather", all=True, accept=True, by=" ", reason="x"), "say who and why"),
    ],
)
def test_an_unclear_request_is_refused_and_commits_nothing(site, call, message):
    before = site.deliver("a", minutes("09:00", 1)).run(at="09:30").commit

    with pytest.raises(UsageError, match=message):
        call(site.lake)
    assert site.commit == before


@pytest.mark.parametrize("layout", ["packed", "per_device"])
def test_amending_within_a_small_memory_budget_gives_the_same_lake(tmp_path, layout):
    def amended(budget):
        site = Site(tmp_path / budget, layout=layout, lateness_horizon="1h")
        for sid in "ab":
            site.deliver(sid, minutes("09:00", 180), name=f"{sid}.csv")
        site.deliver("a", minutes("10:30", 60, 99.0), name="again.csv").run("12:05")
        site.deliver("b", minutes("09:50", 90, 7.0), name="late.csv").run("15:05")
        site.configure(project={"memory_budget": budget})
        site.lake.retract("weather", path="a.csv", **SIGNED)
        site.lake.decide("weather", all=True, accept=True, **SIGNED)
        site.lake.reread("weather", path="b.csv", timezone="+01:00", **SIGNED)
        site.lake.retract("weather", path="late.csv", **SIGNED)
        site.configure(project={"memory_budget": "2GiB"}).run()
        return site

    roomy, cramped = amended("2GiB"), amended("256KiB")

    expected = [("a", *row) for row in minutes("10:30", 60, 99.0)] + [("b", *row) for row in minutes("08:00", 180)]
    assert cramped.rows("raw", "sid", "ts", "temp") == expected
    for table in ("versions", "amendments", "deliveries", "windows", "gaps", "hourly"):
        assert cramped.query(table).equals(roomy.query(table)), table
    largest = [site.query("objects").filter(zone="lake_raw")["n_records"].max() for site in (cramped, roomy)]
    assert largest[0] <= 120 < largest[1]
    assert cramped.lake.verify("weather")["weather"].problems == []
