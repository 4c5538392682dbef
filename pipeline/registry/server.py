"""A web application on loopback, served by uvicorn."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TYPE_CHECKING, Any

from ..model.errors import SensorlakeError

if TYPE_CHECKING:
    from starlette.types import ASGIApp
    from uvicorn import Server

HOST = "127.0.0.1"


class LoopbackServer(HTTPServer):
    """Listens from the moment it is made, and leaves the answering to uvicorn. Port 0 takes any free one."""

    def __init__(self, app: "ASGIApp", port: int, path: str) -> None:
        try:
            super().__init__((HOST, port), BaseHTTPRequestHandler)
        except (OSError, OverflowError) as error:
            raise SensorlakeError(f"Can't listen on {HOST}:{port}: {error}. Choose another --port.") from error
        self._path, self._ended = path, threading.Event()
        self._app, self._server = app, _uvicorn(app)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_port}{self._path}"

    def serve_forever(self, poll_interval: float = 0.5) -> None:
        """Answers until `shutdown`, which it notices in a tenth of a second whatever the interval."""
        self._ended.clear()
        try:
            self._server.run([self.socket.dup()])
        finally:
            self._server.should_exit = False
            self._ended.set()

    def handle_request(self) -> None:
        _uvicorn(self._app, limit_max_requests=1).run([self.socket.dup()])

    def shutdown(self) -> None:
        """Ends another thread's `serve_forever`, and waits for that."""
        self._server.should_exit = True
        self._ended.wait()

    def server_close(self) -> None:
        self.socket.close()


def _uvicorn(app: "ASGIApp", **options: Any) -> "Server":
    from uvicorn import Config, Server

    return Server(Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=10, **options))
