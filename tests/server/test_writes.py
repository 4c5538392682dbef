"""The routes that put something on record."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from sensorlake.model.errors import StoreError
from sensorlake.model.time import iso
from sensorlake.server import writes
from serving import served
from sites import SIGNED, Site, at, minutes

HOUR = {"start": iso(at("09:00")), "end": iso(at("10:00"))}
REVIEW = {"sid": "a", "channels": ["temp"], "start": iso(at("09:30")), "end": iso(at("10:00")), "verdict": "reject"}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, cadence="30m", lateness_horizon="2h")
    site.deliver("a", [("09:00", 1), ("09:30", 3)], "a.csv").run("10:10", accept_late=True, **SIGNED)
    return site


@pytest.fixture
def server(site):
    with served(site) as one:
        yield one


def post(server, path, /, **body):
    reply = server.post(f"datasets/weather/{path}", SIGNED | body)
    assert reply.status == 200, reply.json
    return reply.json


def mean(server, channel="temp", **more):
    asked = {"channel": channel, "sid": "a", "from": HOUR["start"], "to": HOUR["end"]}
    (row,) = server.get("datasets/weather/tables/hourly", **asked, **more).json
    return row["mean"]


def test_a_review_is_foreseen_recorded_in_effect_at_once_and_taken_back(site, server):
    before = site.commit
    tried = post(server, "reviews", **REVIEW, dry_run=True)
    moves = {(row["table"], row["statistic"]): (row["before"], row["after"]) for row in tried["changes"]}
    assert (moves["hourly", "mean"], tried["n_changes"]) == ((2, 1), len(tried["changes"]))
    assert (tried["commit"], site.commit) == (before, before)

    done = post(server, "reviews", **REVIEW)
    nothing = {"changes": [], "n_changes": None, "n_periods": {}, "is_partial": False}
    assert done == {"ids": [], "commit": site.commit, "notes": [], **nothing}
    assert (mean(server), site.rows("reviews", "by", "reason")) == (1, [("tester", "a test")])

    post(server, "reviews", **REVIEW | {"verdict": "clear", "channels": "temp"})
    assert (mean(server), mean(server, as_of=done["commit"])) == (2, 1)


def test_a_long_list_of_changes_is_cut_table_by_table(server, monkeypatch):
    whole = post(server, "reviews", **REVIEW, dry_run=True)
    monkeypatch.setattr(writes, "CHANGES_PER_TABLE", 1)
    cut = post(server, "reviews", **REVIEW, dry_run=True)

    assert [row["table"] for row in cut["changes"]] == ["hourly", "network_hourly"]
    assert cut["n_changes"] == len(whole["changes"]) > 2


def test_a_glimpse_gives_the_first_days_of_what_reaches_far_and_says_so(site, server):
    site.deliver("a", [(f"{day} 09:00", day) for day in range(1, 40)]).run("40 00:10", accept_late=True, **SIGNED)
    far = REVIEW | {"start": iso(at("1 00:00")), "end": iso(at("40 00:00")), "dry_run": True}

    whole, glimpse = post(server, "reviews", **far), post(server, "reviews", **far, glimpse=True)
    near = post(server, "reviews", **far | {"end": iso(at("9 00:00"))}, glimpse=True)

    assert [(each["is_partial"], each["n_periods"]["daily"]) for each in (whole, glimpse, near)] == [
        (False, 39),
        (True, 8),
        (False, 8),
    ]
    assert glimpse["changes"] == [row for row in whole["changes"] if row["window"] < iso(at("9 00:00"))]
    refused = server.post("datasets/weather/reviews", SIGNED | REVIEW | {"glimpse": True})
    assert (refused.status, site.query("reviews").height) == (400, 0)


def test_corrections_visits_and_device_events_are_recorded_and_voided(site, server):
    (correction,) = post(server, "corrections", sid="a", channel="temp", **HOUR, offset=10, add_channel=True)["ids"]
    assert mean(server, "temp_corrected") == 12
    post(server, f"corrections/{correction}/void")

    (visit,) = post(server, "visits", sid="a", channel="temp", at=HOUR["start"], reference=6)["ids"]
    assert mean(server, "temp_corrected") == 7
    post(server, f"visits/{visit}/void")

    (event,) = post(server, "device_events", sid="a", at=HOUR["start"], calibration={"temp": [0, 2]})["ids"]
    assert mean(server) == 4
    post(server, f"device_events/{event}/void")
    assert (mean(server), mean(server, "temp_corrected")) == (2, 2)

    post(server, "device_events", sid="a", at=HOUR["end"], action="retire")
    assert "retire" in site.rows("device_events", "action")


def test_approved_numbers_refuse_an_edit_until_they_are_reopened(site, server):
    def edit():
        return server.post("datasets/weather/reviews", REVIEW | SIGNED | {"dry_run": True})

    post(server, "approvals", sid="a", **HOUR, dry_run=True)
    assert edit().status == 200
    (approval,) = post(server, "approvals", sid="a", **HOUR)["ids"]
    assert (edit().status, approval in edit().json["error"]) == (409, True)
    (reopening,) = post(server, "reopenings", all=True, **HOUR)["ids"]
    assert edit().status == 200
    post(server, f"reopenings/{reopening}/void")
    assert edit().status == 409
    post(server, f"approvals/{approval}/void")
    assert edit().status == 200


def test_held_data_is_decided_on_and_deliveries_are_reread_and_retracted(site, server):
    site.deliver("a", [("09:30", 9)], "late.csv").run("15:00")
    held = site.query("amendments").filter(status="pending")["amendment_id"].to_list()
    assert post(server, "decisions", all=True, verdict="accept")["ids"] == held
    assert mean(server) == 5

    post(server, "retractions", path="inbox/late.csv")
    assert mean(server) == 2
    post(server, "rereadings", path="inbox/a.csv", timezone="+00:30")
    assert mean(server) == 3


def test_a_finding_is_acknowledged_but_not_in_a_dry_run(site, server):
    def alarms():
        return [each["kind"] for each in server.get("datasets/weather/status").json["findings"] if each["alarm"]]

    site.write("broken.csv", b"\0\1\2" * 9).run()
    tried = post(server, "acknowledgements", findings="quarantined", dry_run=True)
    assert "quarantined" in alarms() and tried["commit"] == site.commit
    assert post(server, "acknowledgements", findings="quarantined")["ids"] == tried["ids"]
    assert "quarantined" not in alarms()


def test_dropped_files_are_readmitted(tmp_path):
    site = Site(tmp_path, staging={"capacity": 1, "overflow": "drop_newest"})
    site.deliver("a", minutes("00:00", 1), "a.csv").deliver("b", minutes("00:00", 1), "b.csv").run("00:10")
    with served(site) as server:
        assert post(server, "readmissions", path="b.csv")["ids"] == ["inbox/b.csv"]
    site.run()

    assert site.rows("raw", "sid") == ["a", "b"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("reviews", REVIEW | {"reason": "why"}, "say who"),
        ("reviews", REVIEW | SIGNED | {"reason": " "}, "empty"),
        ("reviews", REVIEW | SIGNED | {"reason": "\ud800"}, "`reason`"),
        ("reviews", REVIEW | SIGNED | {"verdict": "maybe"}, "`verdict`"),
        ("reviews", REVIEW | SIGNED | {"dryrun": True}, "`dryrun` is not known"),
        ("reviews?dry_run=true", REVIEW | SIGNED, "none in the URL"),
        ("reviews", REVIEW | SIGNED | {"start": "2026-03-01 09:00"}, "zone"),
        ("reviews", REVIEW | SIGNED | {"channels": ["tmp"]}, "Did you mean `temp`?"),
        ("reviews", [REVIEW], "JSON object"),
        ("corrections", {"sid": "a", "channel": "temp", "offset": float("nan")} | HOUR | SIGNED, "`offset`"),
        ("corrections/nonsense/void", SIGNED, "nonsense"),
        ("device_events", {"sid": "a", "at": HOUR["end"], "action": "retire", "serial": "1"} | SIGNED, "`serial`"),
        ("retractions", SIGNED, "which"),
    ],
)
def test_a_wrong_entry_is_told_why_and_leaves_no_trace(tmp_path, path, body, words):
    site = Site(tmp_path)
    with served(site) as server:
        reply = server.post(f"datasets/weather/{path}", body)

    assert reply.status == 400 and words in reply.json["error"]
    assert set(site.rows("commits", "kind")) <= {"settings"}


def test_an_entry_that_is_on_record_is_no_failure_when_recomputing_fails(site, server, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(writes, "follow_up", fail)

    (note,) = post(server, "reviews", **REVIEW)["notes"]
    assert "on record" in note and "The disk is full." in note
    assert site.query("reviews").height == 1


def test_an_edit_reaches_the_dataset_that_borrows_from_it(site):
    path = site.folder / "sensorlake.yaml"
    settings = yaml.safe_load(path.read_text())
    air = {"dataset": "weather", "sid": "a", "channel": "temp", "tolerance": "1m"}
    borrowed = {"expression": "(temp + air) / 2", "borrow": {"air": air}}
    channels = {"temp": {"unit": "degC"}, "both": {"unit": "degC", "derive": borrowed}}
    settings["datasets"]["river"] = site.dataset | {"channels": channels, "lateness_horizon": "none"}
    path.write_text(yaml.safe_dump(settings))
    site.lake.run()

    with served(site) as server:
        post(server, "device_events", sid="a", at=HOUR["start"], calibration={"temp": [10, 1]})
        assert [row["both"] for row in server.get("datasets/river/tables/refined").json] == [6, 8]


def test_edits_from_two_servers_and_beside_runs_lose_nothing(tmp_path):
    site = Site(tmp_path, cadence="10m", lateness_horizon="none")
    site.deliver("a", minutes("09:00", 6, lambda i: 2**i, every=10)).run("10:10")

    def reject(server, i):
        start, end = (iso(at(f"09:{10 * i + edge}")) for edge in (0, 5))
        post(server, "reviews", **REVIEW | {"start": start, "end": end, "by": f"person {i}"})
        return mean(server)

    def runs():
        for sid in "bc":
            site.deliver(sid, minutes("09:00", 6, 5, every=10)).run()

    with served(site) as first, served(site) as second, ThreadPoolExecutor(5) as pool:
        running, seen = pool.submit(runs), list(pool.map(reject, [first, second] * 2, range(4)))
        running.result()

    assert sorted(site.rows("reviews", "by")) == [f"person {i}" for i in range(4)]
    assert site.rows("hourly", "sid", "mean") == [("a", 24), ("b", 5), ("c", 5)]
    assert min(seen) > 63 / 6
    assert site.cli("verify").status == 0


def test_two_channels_that_are_added_at_once_both_stay(tmp_path):
    site = Site(tmp_path, cadence="30m", channels={"temp": {"unit": "degC"}, "rh": {"unit": "%"}})
    site.deliver("a", [("09:00", 1, 50)]).run("10:10")

    def correct(channel):
        post(server, "corrections", sid="a", channel=channel, **HOUR, offset=1, add_channel=True)

    with served(site) as server, ThreadPoolExecutor(2) as pool:
        list(pool.map(correct, ["temp", "rh"]))

    assert site.rows("refined", "temp_corrected", "rh_corrected") == [(2, 51)]
