"""Every failure is answered with `{"error": ...}`, and a status that says whose turn it is."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from ..model import errors

_STATUSES = (
    (errors.SettingsError, 409),
    (errors.UsageError, 400),
    (errors.ExpiredError, 404),
    (errors.StoreError, 503),
    # The request is sound, but the lake as it stands refuses it.
    (errors.SensorlakeError, 409),
)


class Refusal(BaseModel):
    error: str = Field(description="The place, the cause and the way out.")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": message}), status, headers, "application/json")


def answer_failures(app: FastAPI) -> None:
    for kind in (errors.SensorlakeError, HTTPException, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        is_astray = error.detail in ("Not Found", "Method Not Allowed")
        astray = f"There is no {request.method} {request.url.path}. /api/v1/openapi.json lists what there is."
        return refusal(error.status_code, astray if is_astray else error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return refusal(400, " ".join(map(_problem, error.errors()[:5])))
    if isinstance(error, errors.SensorlakeError):
        return refusal(next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))
    if isinstance(error, OSError):
        return refusal(503, f"{error.filename or 'The server'}: {error.strerror or error}. Mend that, then try again.")
    return refusal(500, "This is a fault in sensorlake. The server's terminal has the details; please report them.")


def _problem(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid" or error["loc"] == ("body",):
        return "Send a JSON object, with `Content-Type: application/json`."
    name = error["loc"][1] if len(error["loc"]) > 1 else error["loc"][0]
    known = {"missing": f"`{name}` is required.", "extra_forbidden": f"`{name}` is not known here."}
    return known.get(error["type"], f"`{name}`: {error['msg'].removeprefix('Value error, ').rstrip('.')}.")
