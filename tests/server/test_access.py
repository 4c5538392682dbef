"""Who may do what."""

from serving import add_user, served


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
