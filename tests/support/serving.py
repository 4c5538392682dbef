"""A site's real server, on loopback, and a client for it."""

import http.client
import json
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from sensorlake.server.app import create_app
from sensorlake.server.listening import in_background, listen, url_of


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


@dataclass
class Served:
    """A path without a leading slash lies under `/api/v1/`."""

    url: str

    def get(self, path, token=None, headers=None, **query):
        return self.ask("GET", f"{path}?{urlencode(query, doseq=True)}" if query else path, None, token, headers)

    def post(self, path, body, token=None, headers=None):
        return self.ask("POST", path, json.dumps(body).encode(), token, headers)

    def ask(self, method, path, body=None, token=None, headers=None):
        sent = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)
        try:
            connection.request(method, path if path[0] == "/" else f"/api/v1/{path}", body, sent | (headers or {}))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()


@contextmanager
def served(site, **options):
    """Serves from a thread, by the site's clock. `options` are those of `create_app`."""
    app = create_app(site.folder, opener=lambda: site.lake, **options)
    with listen(0) as listener, in_background(app, listener):
        yield Served(url_of(listener))


def add_user(site, name, role, *flags):
    """Gives the token."""
    added = site.cli("user", "add", name, "--role", role, *flags)
    assert added.status == 0, added.err
    return added.out.strip()
