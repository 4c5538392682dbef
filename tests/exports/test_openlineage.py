import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sites import Site, minutes


@pytest.fixture(scope="module")
def amended(tmp_path_factory):
    channels = {"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 20]}}}}
    site = Site(tmp_path_factory.mktemp("lineage") / "site", channels=channels)
    site.deliver("a", minutes("09:00", 10), "first.csv").run(at="10:10")
    site.deliver("a", minutes("09:10", 3, 25), "late.csv").run(at="10:20")
    return site


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            listening.posts.append((self.path, self.headers["Authorization"], body))
            self.send_response(listening.answer)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.posts, listening.answer, listening.url = [], 201, f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield listening
        listening.shutdown()


def events_of(site, table):
    done = site.cli("export", "weather", table, "--format", "openlineage")
    return [json.loads(line) for line in Path(done.out.strip()).read_text().splitlines()]


def test_each_commit_is_a_run_from_files_to_the_table(amended):
    events = events_of(amended, "hourly")
    started, completed = events[::2], events[1::2]

    assert [event["eventType"] for event in events] == ["START", "COMPLETE"] * 6
    assert [event["job"]["name"] for event in completed] == ["weather.raw", "weather.refined", "weather.hourly"] * 2
    assert [event["run"] for event in started] == [event["run"] for event in completed]
    assert len({uuid.UUID(event["run"]["runId"]) for event in events}) == 6
    raw, refined, hourly = completed[3:]
    assert [each["name"] for each in raw["inputs"]] == ["inbox/late.csv"]
    assert raw["outputs"][0]["name"] == refined["inputs"][0]["name"]
    assert refined["outputs"][0]["name"] == hourly["inputs"][0]["name"]
    assert [event["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] for event in completed[3:]] == [
        3,
        13,
        1,
    ]
    assert events_of(amended, "hourly") == events


def test_the_last_run_has_schema_and_quality_facets(amended):
    last = events_of(amended, "refined")[-1]
    facets, judged = last["outputs"][0]["facets"], last["inputs"][0]["inputFacets"]["dataQualityAssertions"]

    assert [field["name"] for field in facets["schema"]["fields"]] == amended.query("refined").columns
    assert facets["dataQualityMetrics"]["rowCount"] == 13
    first = judged["assertions"][0]
    assert (first["column"], first["assertion"], first["success"]) == ("temp", "range", False)
    assert (first["params"]["pass"], first["params"]["fail"]) == (10, 3)


def test_events_are_posted_to_a_url_with_the_key(amended, server, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_API_KEY", "made-up")
    done = amended.cli("export", "weather", "refined", "--format", "openlineage", "-o", server.url)

    assert done.out == f"{server.url}/api/v1/lineage\n"
    assert {post[:2] for post in server.posts} == {("/api/v1/lineage", "Bearer made-up")}
    assert [post[2] for post in server.posts] == events_of(amended, "refined")


def test_a_server_that_refuses_is_an_error(amended, server):
    server.answer = 401
    done = amended.cli("export", "weather", "raw", "--format", "openlineage", "-o", f"{server.url}/api/v1/lineage")

    assert (done.status, done.out) == (1, "")
    assert "answered 401" in done.err
    assert [post[0] for post in server.posts] == ["/api/v1/lineage"]
