"""Signing in and out, and what a client needs to know first."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from ..api.project import project_of
from .access import ANYONE, Caller, Visitor, door_of, unknown
from .users import Role

routes = APIRouter(prefix="/session", tags=["session"])


class Session(BaseModel):
    """Until the caller has signed in where that is required, it tells nothing else."""

    project: str | None = None
    datasets: list[str] = []
    login_required: bool = True
    user: str | None = None
    role: Role | None = None
    unmask: bool = False
    dagster_url: str | None = None


class Login(BaseModel, extra="forbid"):
    token: str


@routes.get("")
def session(request: Request, caller: Visitor) -> Session:
    """The project, and who the caller is."""
    return _session(request, caller)


@routes.post("")
def sign_in(request: Request, response: Response, login: Login) -> Session:
    """Exchanges a token for a cookie."""
    door = door_of(request)
    if (caller := door.caller(login.token)) is None:
        raise unknown("No user has this token. `sensorlake user add` makes one.")
    if caller.name:
        is_secure = request.headers.get("origin", "").startswith("https:") or request.url.scheme == "https"
        cookie = door.open_session(login.token)
        response.set_cookie(door.cookie, cookie, httponly=True, samesite="strict", secure=is_secure)
    return _session(request, caller)


@routes.delete("")
def sign_out(request: Request, response: Response) -> Session:
    """Ends the cookie's session."""
    door = door_of(request)
    door.close_session(request.cookies.get(door.cookie))
    response.delete_cookie(door.cookie, httponly=True, samesite="strict")
    return _session(request, door.caller(None))


def _session(request: Request, caller: Caller | None) -> Session:
    if caller is None:
        return Session()
    lake = request.app.state.lakes.current()
    return Session(
        project=project_of(lake).settings.project,
        datasets=lake.datasets,
        login_required=caller is not ANYONE,
        user=caller.name,
        role=caller.role,
        unmask=caller.unmask,
        dagster_url=request.app.state.dagster_url,
    )
