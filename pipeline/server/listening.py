"""A socket for the application, and uvicorn to answer on it."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import FastAPI
from uvicorn import Config, Server

from ..model.errors import SensorlakeError

LOOPBACK = "127.0.0.1"


def listen(port: int, host: str = LOOPBACK, *, or_any: bool = False) -> socket.socket:
    """Port 0 is any free one. So is a port that is taken, with `or_any`."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if or_any:
            return listen(0, host)
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SensorlakeError(f"Can't listen on {host}:{port}: {cause}. Choose another --port or --host.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: FastAPI) -> Server:
    # Unlike httptools, h11 bounds the size of a request's head.
    return Server(Config(app, http="h11", ws="none", lifespan="off", log_config=None, timeout_graceful_shutdown=10))


@contextmanager
def in_background(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Answers from a thread while the block lasts."""
    server = server_of(app)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
