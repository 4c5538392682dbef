"""What the pages are fed. The expected values come from the files that the tests write."""

import gzip
import math

import pytest
import yaml

from sensorlake.model.time import iso, micros
from serving import add_user, served
from sites import SIGNED, Site, at, minutes

DAYS = {"from": iso(at("00:00")), "to": iso(at("40 00:00"))}
SERIES = {"sid": "a", "channel": "temp"} | DAYS
SPIKES = {1234: 90.0, 2047: -70.0, 2500: 45.0}


def ms(time):
    return micros(at(time)) / 1000


def value(i):
    return SPIKES.get(i, round(10 + 3 * math.sin(i / 50), 2))


def get(server, route, token=None, **query):
    reply = server.get(f"/workbench/weather/{route}", token, **query)
    assert reply.status == 200, reply.json
    return reply.json


def post(server, route, **body):
    reply = server.post(f"datasets/weather/{route}", SIGNED | body)
    assert reply.status == 200, reply.json
    return reply.json


def review(server, verdict, start, end, **more):
    span = {"start": iso(at(start)), "end": iso(at(end))}
    return post(server, "reviews", sid="a", channels=["temp"], verdict=verdict, **span, **more)


@pytest.fixture
def site(tmp_path):
    """Two hours of two devices, in which `a` has one reading out of range."""
    site = Site(tmp_path, start=iso(at("09:00")), cadence="10m", lateness_horizon="2h")
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 40]}}}})
    site.deliver("a", minutes("09:00", 12, lambda i: 99 if i == 4 else 10 + i, every=10), "a.csv")
    site.deliver("b", minutes("09:00", 12, 20, every=10), "b.csv").run("11:10")
    return site


@pytest.fixture
def server(site):
    with served(site) as one:
        yield one


@pytest.mark.parametrize("stamp", ["start", "end"])
def test_no_zoom_loses_a_spike_and_the_closest_has_every_reading(tmp_path, stamp):
    site, n = Site(tmp_path, cadence="20m", stamp=stamp), 40 * 72 - 1
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"suspect": [0, 40], "fail": [-50, 50]}}}})
    rows = minutes("00:20", n, value, every=20)
    site.deliver("a", rows).run("40 01:00", accept_late=True, **SIGNED)
    truth = {ms(time): value for time, value in rows}
    with served(site) as server:
        for layer in ("refined", "raw"):
            far, near = (get(server, "line", **SERIES, layer=layer, slots=slots) for slots in (20, 10_000))
            assert len(far["t"]) < 100 and set(SPIKES.values()) <= set(far["y"])
            assert dict(zip(far["t"], far["y"], strict=True)).items() <= truth.items()
            assert (near["t"], near["y"], near["starts"], near["unit"]) == ([*truth], [*truth.values()], [0], "°C")
        marks = get(server, "line", **SERIES, slots=20)["marks"]
    assert [(each["check"], each["flag"], each["y"]) for each in marks] == [("range", 3, [45]), ("range", 4, [90, -70])]


def test_a_chart_is_current_after_any_change_and_can_be_had_as_it_was(site, server):
    before, commit = get(server, "line", **SERIES), site.commit
    site.deliver("a", [("09:10", 33)]).run("11:20")
    assert get(server, "line", **SERIES)["y"] == [10, 33, *before["y"][2:]]
    review(server, "reject", "09:00", "09:10")
    assert {each["check"]: each["t"] for each in get(server, "line", **SERIES)["marks"]}["review"] == [ms("09:00")]
    assert get(server, "line", **SERIES, as_of=commit) == before


def test_taking_a_review_back_brings_back_the_one_under_it(site, server):
    review(server, "accept", "09:30", "09:50", by="first", reason="a real heat")
    was = site.rows("refined", "temp_qc", sid="a")
    review(server, "reject", "09:00", "10:00")
    (entry,) = get(server, "entries", **SERIES)["entries"]
    assert (entry["kind"], entry["start"], entry["end"]) == ("rejected", ms("09:00"), ms("10:00"))
    span = {"from": iso(at("09:00")), "to": iso(at("10:00"))}
    site.configure(channels={"air": site.dataset["channels"]["temp"] | {"was": "temp"}}).run(**SIGNED)
    pieces = get(server, "restoring", **SERIES | span | {"channel": "air"}, commit=entry["commit"])["reviews"]
    assert [each.pop("was") for each in pieces] == [None, "as first had it: a real heat", None]
    for each in pieces:
        post(server, "reviews", **each)
    assert site.rows("refined", "air_qc", sid="a") == was


def test_each_thing_to_do_is_ended_by_its_first_action(site, server):
    site.deliver("a", minutes("11:00", 30, 15, every=10)).run("16:10")
    site.deliver("a", [("09:00", 12.5)], "late.csv").write("junk.csv", "time,place\n2026-03-01 09:00,here\n").run(
        "16:20"
    )
    items = get(server, "todo")["items"]
    assert [each["kind"] for each in items if each["actions"]] == ["quarantined", "pending", "gap", "failed readings"]
    quarantined, pending = items[:2]
    assert get(server, "file", delivery=quarantined["delivery"])["lines"] == [
        [1, "time,place"],
        [2, "2026-03-01 09:00,here"],
    ]
    held = get(server, "line", **SERIES, layer="held", delivery=pending["delivery"])
    assert (held["t"], held["y"], pending["sids"]) == ([ms("09:00")], [12.5], ["a"])
    for item in filter(lambda each: each["actions"], items):
        post(server, item["actions"][0]["route"], **item["actions"][0]["body"])
        assert item["id"] not in [each["id"] for each in get(server, "todo")["items"]]
    assert site.lake.status()["weather"].ok


@pytest.mark.parametrize(("stamp", "is_left"), [("start", False), ("end", True)])
def test_a_stretch_is_to_do_as_far_as_it_is_neither_reviewed_nor_approved(tmp_path, stamp, is_left):
    """`a` is flagged from 09:50 to 10:20, and `b` at 09:00. The hour from 09:00 is approved."""
    site = Site(tmp_path, start=iso(at("08:00")), cadence="10m", stamp=stamp)
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 40]}}}})
    site.deliver("a", minutes("08:10", 18, lambda i: 99 if 10 <= i <= 13 else 10, every=10))
    site.deliver("b", minutes("08:10", 18, lambda i: 99 if i == 5 else 10, every=10)).run("11:10")
    with served(site) as server:
        review(server, "reject", "10:20", "10:30")
        post(server, "approvals", all=True, start=iso(at("09:00")), end=iso(at("10:00")), allow_flagged=True)
        first, *rest = (each for each in get(server, "todo")["items"] if each["group"] == "stretch")
    body = first["actions"][0]["body"]
    assert (first["start"], first["end"]) == (ms("09:50"), ms("10:20"))
    assert (body["start"], body["end"]) == (iso(at("09:50")), iso(at("10:20")))
    assert [each["sids"] for each in rest] == [["b"]] * is_left


@pytest.mark.parametrize("kind", ["grown", "gzip", "utf-16", "crlf"])
def test_a_reading_leads_to_its_line(site, server, kind):
    head, first, second = "time,sid,temp\n", "2026-03-01 11:00:00,c,1.5\n" * 9, "2026-03-01 11:10:00,c,2.5\n"
    if kind == "grown":
        site.write("c.csv", head + first).run("11:15")
        site.append("c.csv", second)
    else:
        text = (head + first + second).replace("\n", "\r\n" if kind == "crlf" else "\n")
        site.write(
            "c.csv", gzip.compress(text.encode()) if kind == "gzip" else text.encode(kind.replace("crlf", "ascii"))
        )
    site.run("12:10")
    found = get(server, "explanation", sid="c", channel="temp", table="refined", at=iso(at("11:10")))
    assert "2.5 degC" in found["outline"]["text"]
    (place,) = found["lines"]
    lines = dict(get(server, "file", **place)["lines"])
    assert (place["line"], lines[1], lines[11]) == (11, head.strip(), second.strip())


def test_a_trial_gives_the_flags_that_saving_gives_and_writes_nothing(site, server):
    settings, commit = site.folder / "sensorlake.yaml", site.commit
    settings.write_text(text := "# ours\n" + settings.read_text())
    edits = {"range": {"check": "range", "suspect": [0, 18.5]}, "spike": {"fail": 30}}
    query = "?sid=a&channel=temp&from=2026-03-01&to=2026-03-02"
    tried = server.post(f"/workbench/weather/checks/trial{query}", {"edits": edits}).json
    assert (tried["now"]["range"], tried["then"]["range"], tried["then"]["spike"]) == (1, 4, 3)
    assert (site.commit, settings.read_text()) == (commit, text)

    signed = SIGNED | {"seen": get(server, "checks", channel="temp")["checks"]}
    assert server.post(f"/workbench/weather/checks{query}", {"edits": edits} | signed).status == 200
    assert get(server, "line", **SERIES | {"to": "2026-03-02"})["marks"] == tried["line"]["marks"]
    assert site.query("commits").filter(kind="settings")["by", "reason"].row(-1) == tuple(SIGNED.values())
    # A colleague who has not seen that change can't undo it unawares.
    assert server.post(f"/workbench/weather/checks{query}", {"edits": {"range": None}} | signed).status == 409
    signed["seen"] = get(server, "checks", channel="temp")["checks"]
    assert server.post(f"/workbench/weather/checks{query}", {"edits": {"range": None}} | signed).status == 200
    assert settings.read_text().startswith("# ours\n")
    assert yaml.safe_load(settings.read_text())["datasets"]["weather"]["channels"]["temp"]["checks"] == {
        "spike": {"fail": 30}
    }


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"mine": {"check": "os:getcwd", "fail": 1}}, "no built-in check"),
        ({"os:getcwd": {"fail": 1}}, "no built-in check"),
        ({"range": {"fail": [40, 0]}}, "the lower bound first"),
        ({"spike": {"fail": "much"}}, "spike.fail"),
    ],
)
def test_a_check_that_cannot_be_is_refused(site, server, edits, words):
    text = (site.folder / "sensorlake.yaml").read_text()
    seen = get(server, "checks", channel="temp")["checks"]
    reply = server.post("/workbench/weather/checks?channel=temp", {"edits": edits, "seen": seen} | SIGNED)
    assert reply.status in (400, 409) and words in reply.json["error"]
    assert (site.folder / "sensorlake.yaml").read_text() == text


def test_the_pages_routes_mask_and_go_by_roles(tmp_path):
    site = Site(tmp_path, channels={"temp": {"unit": "degC"}, "pulse": {"unit": "1", "pii": True}})
    site.deliver("a", [("00:00", 10, 7351), ("00:01", 11, 7352)]).run("01:10")
    viewer, trusted = add_user(site, "v", "viewer"), add_user(site, "t", "editor", "--unmask")
    secret, reading = SERIES | {"channel": "pulse"}, {"table": "refined", "at": iso(at("00:00"))}
    asked = [("line", secret), ("line", secret | {"layer": "raw"}), ("explanation", secret | reading)]
    asked += [("file", {"delivery": "d1"})]
    with served(site) as server:
        for route, query in asked:
            assert "7351" in str(get(server, route, trusted, **query, unmask=True))
            assert "7351" not in str(get(server, route, trusted, **query))
            assert server.get(f"/workbench/weather/{route}", viewer, **query, unmask=True).status == 403
            assert server.get(f"/workbench/weather/{route}", **query).status == 401
        telling = {"edits": {"consistency": {"fail": "pulse > 7351"}}}
        for channel, edits in (("temp", telling), ("pulse", {"edits": {"range": {"fail": [0, 7351]}}})):
            query = f"sid=a&channel={channel}&from=2026-03-01&to=2026-03-02"
            assert (
                "personal data" in server.post(f"/workbench/weather/checks/trial?{query}", edits, viewer).json["error"]
            )
        assert server.post("/workbench/weather/checks?channel=temp", {"edits": {}} | SIGNED, viewer).status == 403


def test_a_file_that_feeds_another_datasets_personal_data_shows_no_line(tmp_path):
    site = Site(tmp_path).deliver("a", [("00:00", 10, 7351)], columns=["temp", "pulse"])
    private = site.dataset | {"channels": {"pulse": {"unit": "1", "pii": True}}}
    datasets = {"weather": site.dataset, "health": private}
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(site.project | {"datasets": datasets}))
    site.run("01:10")
    with served(site) as server:
        found = get(server, "file", delivery="d1")
    assert found["lines"] == [] and "masked" in found["note"]
