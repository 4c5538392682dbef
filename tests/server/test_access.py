"""Who may do what."""

import json
import re
import signal
import subprocess
import sys

import pytest

from sensorlake import UsageError
from sensorlake.server import listening
from sensorlake.server.app import create_app
from sensorlake.server.fence import MOST_BYTES
from sensorlake.server.users import FILE_NAME
from serving import Served, add_user, served
from sites import SIGNED

HOUR = {"sid": "a", "start": "2026-03-01T09:00Z", "end": "2026-03-01T10:00Z"}
REVIEW = HOUR | SIGNED | {"verdict": "reject"}
REVIEWS, RAW = "datasets/weather/reviews", "datasets/weather/tables/raw"


def test_a_token_is_exchanged_for_a_cookie_that_signing_out_ends(site):
    token = add_user(site, "tester", "editor")
    with served(site, dagster_url="http://127.0.0.1:3000") as server:
        stranger = server.get("session").json
        assert (stranger["login_required"], stranger["role"], stranger["datasets"]) == (True, None, [])
        assert server.post("session", {"token": "wrong"}).status == 401

        signed_in = server.post("session", {"token": token})
        cookie, *attributes = signed_in.headers["Set-Cookie"].split("; ")
        assert {"HttpOnly", "SameSite=strict"} <= set(attributes) and token not in cookie
        assert server.get("session", headers={"Cookie": cookie}).json == server.get("session", token).json
        assert signed_in.json == {
            "project": "test",
            "datasets": ["weather"],
            "login_required": True,
            "user": "tester",
            "role": "editor",
            "unmask": False,
            "dagster_url": "http://127.0.0.1:3000",
        }

        server.ask("DELETE", "session", headers={"Cookie": cookie})
        assert server.get("session", headers={"Cookie": cookie}).json == stranger


def test_every_route_of_a_dataset_asks_for_its_role(site):
    tokens = {None: None} | {role: add_user(site, role, role) for role in ("viewer", "editor", "approver")}
    with served(site) as server:
        paths = server.get("openapi.json").json["paths"]
        routes = [(method.upper(), path) for path in paths if "{dataset}" in path for method in paths[path]]
        for method, path in routes:
            # Whoever is let in learns that there is no such dataset.
            statuses = [server.ask(method, re.sub("[{}]", "", path), b"{}", each).status for each in tokens.values()]
            n_refused = 0 if method == "GET" else 2 if re.search("approvals|reopenings", path) else 1
            assert statuses == [401, *[403] * n_refused, *[404] * (3 - n_refused)], path
    assert len(routes) > 15


def test_the_user_goes_on_record_and_a_removed_one_is_shut_out_at_once(site):
    with served(site) as server:
        assert server.get("session").json["login_required"] is False
        token = add_user(site, "tester two", "editor")
        assert server.get(RAW).status == 401
        assert server.post(REVIEWS, REVIEW, token).status == 200
        assert site.rows("reviews", "by") == ["tester two"]
        assert token not in (site.folder / FILE_NAME).read_text()
        assert site.cli("user", "list", "--format=csv").out == "name,role,unmask\ntester two,editor,false\n"
        assert site.cli("user", "add", "tester two").status == 2

        cookie = {"Cookie": server.post("session", {"token": token}).headers["Set-Cookie"].split(";")[0]}
        assert server.get(RAW, headers=cookie).status == 200
        site.cli("user", "remove", "tester two")
        assert [server.get(RAW, *each).status for each in ((), (token,), (None, cookie))] == [401] * 3


def test_a_damaged_file_of_users_lets_nobody_in(site):
    with served(site) as server:
        (site.folder / FILE_NAME).write_text("{")
        assert "damaged" in server.get(RAW).json["error"]


def test_only_the_right_to_unmask_shows_personal_data(site):
    site.configure(cadence="30m", channels={"temp": {"unit": "degC", "pii": True}})
    site.deliver("a", [("09:00", 36.625)]).run("10:10")
    questions = [
        f"{RAW}?format=csv",
        "datasets/weather/resample?every=1h",
        "datasets/weather/explain?sid=a&channel=temp&at=2026-03-01T09:00Z",
    ]

    def shown(token, unmask):
        replies = [server.get(f"{each}&unmask={unmask}", token) for each in questions]
        replies.append(server.post(REVIEWS, REVIEW | {"dry_run": True, "unmask": unmask}, token))
        return {(reply.status, b"36.625" in reply.content) for reply in replies}

    with served(site) as server:
        assert (shown(None, False), shown(None, True)) == ({(200, False)}, {(403, False)})
        assert "Masked as personal data: temp" in server.get(RAW).headers["Sensorlake-Notices"]
        without, trusted = add_user(site, "one", "approver"), add_user(site, "other", "editor", "--unmask")
        assert shown(without, True) == {(403, False)}
        assert (shown(trusted, False), shown(trusted, True)) == ({(200, False)}, {(200, True)})

        site.configure(source={"time": "temp"})
        rereading = {"path": "*", "dry_run": True, "reason": "a test"}
        errors = [
            server.post("datasets/weather/rereadings", rereading | {"unmask": each}, trusted).json["error"]
            for each in (False, True)
        ]
        assert ["36.625" in error for error in errors] == [False, True], errors


def test_a_foreign_host_is_refused_and_so_is_a_write_from_a_foreign_origin(site):
    with served(site) as server:
        hosts = ("localhost:1", "[::1]:1", "lake.example", "127.0.0.1.example", "192.0.2.1", "[", "")
        assert [server.get("session", headers={"Host": each}).status for each in hosts] == [200] * 2 + [403] * 5
        origins = ("http://lake.example", "http://127.0.0.1:1", "null", server.url)
        assert [server.post(REVIEWS, REVIEW, headers={"Origin": each}).status for each in origins] == [403] * 3 + [200]
    assert site.query("reviews").height == 1


def test_another_address_demands_users_before_anything_listens(site, monkeypatch):
    monkeypatch.setattr(listening, "listen", lambda *_, **__: pytest.fail("It would have listened."))

    refused = site.cli("serve", "--host", "192.0.2.1")
    assert refused.status == 2 and "sensorlake user add" in refused.err
    for host in ("lake.example", "0.0.0.0", "::", ""):
        with pytest.raises(UsageError):
            create_app(site.folder, hosts=[host])


def test_a_server_with_users_answers_to_the_names_that_it_was_given(site):
    token = add_user(site, "tester", "viewer")
    with served(site, hosts=["Lake.example"]) as server:
        hosts = ("lake.example:8400", "192.0.2.1:8400", "other.example")
        assert [server.get(RAW, token, {"Host": each}).status for each in hosts] == [200, 200, 403]


def test_a_request_is_limited_in_size_whether_or_not_it_states_one(site):
    body = json.dumps(REVIEW).encode().ljust(MOST_BYTES + 1)
    with served(site) as server:
        replies = [server.ask("POST", REVIEWS, each) for each in (body, iter([body]), body * 8)]
        assert [(reply.status, list(reply.json)) for reply in replies] == [(413, ["error"])] * 3
        assert server.ask("POST", REVIEWS, body[:-1]).status == 200


def test_the_command_serves_until_it_is_interrupted_and_loads_nothing_from_elsewhere(site):
    command = [sys.executable, "-m", "sensorlake", "-C", site.folder, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            server = Served(re.search(r"http://127.0.0.1:\d+", process.stdout.readline())[0])
            headers = server.get("session").headers
            assert "script-src 'self';" in headers["Content-Security-Policy"]
            assert headers["X-Content-Type-Options"] == "nosniff"
            assert [server.get(path).status for path in ("/docs", "/redoc")] == [404, 404]
            second = site.cli("serve", "--port", server.url.rpartition(":")[2])
            assert second.status == 1 and "Choose another --port" in second.err
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
