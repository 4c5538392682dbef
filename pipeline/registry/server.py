"""`POST /v1/resolve` on loopback. It only reads."""

import json
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from ..generations.checksums import Json
from ..model.errors import DamagedError, SensorlakeError, SettingsError, UsageError
from .publisher import UnpublishedError

HOST, PATH = "127.0.0.1", "/v1/resolve"
MOST_BYTES = 4096
# So much of a refused body is read and dropped: closing on unread bytes can cost the client the reply.
_MOST_DRAINED = 32 * 2**20
_KEYS = {"dataset", "expected_scale", "scale"}
_USAGE = 'Send JSON such as {"dataset": "ratings", "expected_scale": "small"}.'
_STATUSES = (
    (SettingsError, HTTPStatus.INTERNAL_SERVER_ERROR),
    (UsageError, HTTPStatus.BAD_REQUEST),
    (UnpublishedError, HTTPStatus.NOT_FOUND),
    (DamagedError, HTTPStatus.CONFLICT),
    (SensorlakeError, HTTPStatus.SERVICE_UNAVAILABLE),
)


class Resolver(ThreadingHTTPServer):
    """Listens from the moment it is made; `serve_forever` answers. Port 0 takes any free one."""

    def __init__(self, resolve: Callable[[str, str | None], Json], port: int) -> None:
        self.resolve = resolve
        try:
            super().__init__((HOST, port), _Handler)
        except (OSError, OverflowError) as error:
            raise SensorlakeError(f"Can't listen on {HOST}:{port}: {error}. Choose another --port.") from error

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_port}{PATH}"


class _Handler(BaseHTTPRequestHandler):
    server: Resolver
    timeout = 10

    def _respond(self) -> None:
        length = self.headers.get("Content-Length", "")
        self._unread = int(length) if length.isascii() and length.isdigit() and len(length) < 19 else None
        status, reply = self._answer()
        body = json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Allow", "POST")
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))
            self.rfile.read(min(self._unread or 0, _MOST_DRAINED))

    do_POST = do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = _respond

    def _answer(self) -> tuple[HTTPStatus, Json]:
        # A web page can point its own name at loopback; the Host header gives it away.
        if self.headers.get("Host", HOST).partition(":")[0].lower() not in {HOST, "localhost"}:
            return HTTPStatus.FORBIDDEN, {"error": f"Address this server as {HOST} or localhost."}
        if urlsplit(self.path).path != PATH:
            return HTTPStatus.NOT_FOUND, {"error": f"There is only POST {PATH}."}
        if self.command != "POST":
            return HTTPStatus.METHOD_NOT_ALLOWED, {"error": f"There is only POST {PATH}."}
        if self._unread is None:
            return HTTPStatus.LENGTH_REQUIRED, {"error": "State the request's Content-Length."}
        if self._unread > MOST_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": f"A request has {MOST_BYTES:,} bytes at most."}
        body, self._unread = self.rfile.read(self._unread), 0
        try:
            return HTTPStatus.OK, self.server.resolve(*_question(body))
        except SensorlakeError as error:
            return next(status for kind, status in _STATUSES if isinstance(error, kind)), {"error": str(error)}

    def log_message(self, format: str, *args: object) -> None:
        """Requests go unlogged: each reply says what went wrong."""


def _question(body: bytes) -> tuple[str, str | None]:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        raise UsageError(f"The request is not JSON. {_USAGE}") from None
    is_shaped = isinstance(asked, dict) and "dataset" in asked and asked.keys() < _KEYS
    if not is_shaped or not all(isinstance(value, str) and value for value in asked.values()):
        raise UsageError(f"The request must name a dataset and at most one scale. {_USAGE}")
    return asked["dataset"], asked.get("expected_scale") or asked.get("scale")
