"""What every request passes first: its Host, its Origin and its size. Every answer gets the browser's safeguards."""

from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .refusals import refusal

MOST_BYTES = 2**20
_TOO_LARGE = f"A request has {MOST_BYTES:,} bytes at most."
_SAFEGUARDS = {
    # plotly sets styles inline, and saves pictures by way of blobs.
    "Content-Security-Policy": "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


class Fence:
    """`names` are those that the server answers to, besides loopback's. If there are any, so are all addresses."""

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self._app, self._names = app, {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        n_bytes = 0

        async def counted() -> Message:
            nonlocal n_bytes
            message = await receive()
            if (n_bytes := n_bytes + len(message.get("body", b""))) > MOST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFEGUARDS.items():
                    headers.setdefault(name, value)
            await send(message)

        objection = self._objection(scope["method"], Headers(scope=scope))
        await (refusal(*objection) if objection else self._app)(scope, counted, guarded)

    def _objection(self, method: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A web page can point its own name at this machine; the Host header gives it away.
        if not self._is_ours(host):
            return 403, "This server doesn't answer to that name. `sensorlake serve --allow-host NAME` adds one."
        if method not in ("GET", "HEAD") and origin is not None and origin.lower().partition("://")[2] != host:
            return 403, "A page from elsewhere may not write here."
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return 413, _TOO_LARGE
        return None

    def _is_ours(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return is_loopback(name) or name in self._names or bool(self._names and ip_address(name))
        return False
