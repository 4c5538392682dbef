"""`POST /v1/resolve`, as an application that any ASGI server can run or mount. It only reads."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ..generations.checksums import Json
from ..model.errors import DamagedError, SensorlakeError, SettingsError, UsageError
from .publisher import UnpublishedError
from .server import HOST

PATH = "/v1/resolve"
MOST_BYTES = 4096
_KEYS = {"dataset", "expected_scale", "scale"}
_USAGE = 'Send JSON such as {"dataset": "ratings", "expected_scale": "small"}.'
_STATUSES = (
    (SettingsError, HTTPStatus.INTERNAL_SERVER_ERROR),
    (UsageError, HTTPStatus.BAD_REQUEST),
    (UnpublishedError, HTTPStatus.NOT_FOUND),
    (DamagedError, HTTPStatus.CONFLICT),
    (SensorlakeError, HTTPStatus.SERVICE_UNAVAILABLE),
)


def resolver(resolve: Callable[[str, str | None], Json]) -> Starlette:
    async def answer(request: Request) -> Response:
        if _is_foreign(request):
            raise HTTPException(HTTPStatus.FORBIDDEN)
        if "Content-Length" not in request.headers:
            raise HTTPException(HTTPStatus.LENGTH_REQUIRED, "State the request's Content-Length.")
        if int(request.headers["Content-Length"]) > MOST_BYTES:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request has {MOST_BYTES:,} bytes at most.")
        try:
            return _reply(HTTPStatus.OK, await run_in_threadpool(resolve, *_question(await request.body())))
        except ClientDisconnect:
            return _reply(HTTPStatus.BAD_REQUEST, {"error": "The request was cut short."})
        except SensorlakeError as error:
            return _reply(next(status for kind, status in _STATUSES if isinstance(error, kind)), {"error": str(error)})

    app = Starlette(routes=[Route(PATH, answer, methods=["POST"])], exception_handlers={HTTPException: _refusal})
    app.router.redirect_slashes = False
    return app


def _is_foreign(request: Request) -> bool:
    """A web page can point its own name at loopback; the Host header gives it away."""
    return request.headers.get("Host", HOST).partition(":")[0].lower() not in {HOST, "localhost"}


async def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    # Closing on unread bytes can cost the client the reply.
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(1):
            async for _ in request.stream():
                pass
    if _is_foreign(request):
        return _reply(HTTPStatus.FORBIDDEN, {"error": f"Address this server as {HOST} or localhost."})
    is_astray = error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
    return _reply(error.status_code, {"error": f"There is only POST {PATH}." if is_astray else error.detail})


def _reply(status: int, content: Json) -> Response:
    return Response(json.dumps(content), status, {"Allow": "POST"}, "application/json")


def _question(body: bytes) -> tuple[str, str | None]:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        raise UsageError(f"The request is not JSON. {_USAGE}") from None
    is_shaped = isinstance(asked, dict) and "dataset" in asked and asked.keys() < _KEYS
    if not is_shaped or not all(isinstance(value, str) and value for value in asked.values()):
        raise UsageError(f"The request must name a dataset and at most one scale. {_USAGE}")
    return asked["dataset"], asked.get("expected_scale") or asked.get("scale")
