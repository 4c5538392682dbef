"""A webhook and a mail server on loopback, which the environment names."""

import email.policy
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


@pytest.fixture
def webhook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(server.answer)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.answer, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SENSORLAKE_WEBHOOK_URL", f"{server.url}/secret-token")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def mail(monkeypatch):
    """`taken()` gives the messages since it was last asked. `answer` is the server's reply to one."""
    messages = []

    async def handle_data(server, session, envelope):
        if box.answer.startswith("250"):
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return box.answer

    def taken():
        texts = [f"{each['subject']}\n{each.get_content()}".replace("\r", "") for each in messages]
        messages.clear()
        return texts

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box = SimpleNamespace(answer="250 OK", taken=taken, handle_DATA=handle_data)
    server = Controller(
        box, "127.0.0.1", port, auth_require_tls=False, authenticator=lambda *_: AuthResult(success=True)
    )
    server.start()
    url = f"mailto://ann:secret-word@127.0.0.1:{port}?from=lake@example.org&to=ann@example.org"
    monkeypatch.setenv("SENSORLAKE_ALERTS", url)
    yield box
    server.stop()
