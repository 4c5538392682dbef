"""Who is asking, and whether they may."""

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from .users import ROLES, Role, User, Users, digest

_MOST_SESSIONS = 10_000


@dataclass(frozen=True)
class Caller:
    """Where there is no login, there is no `name`. `unmask` is the right to ask for what is labelled `pii`."""

    name: str | None
    role: Role
    unmask: bool

    def signature(self, by: str | None) -> str:
        """Who goes on record: the user, whatever the request says, or else the name that it gives."""
        if not (name := self.name or by):
            raise HTTPException(400, "This goes on record, so say who does it, in `by`.")
        return name

    def unmasks(self, asked: bool) -> bool:
        """Whether to unmask. Asking without the right is refused, so that nobody takes masked for missing."""
        if asked and not self.unmask:
            raise HTTPException(403, "Only a user with the right may unmask: `sensorlake user add NAME --unmask`.")
        return asked


ANYONE = Caller(None, "approver", unmask=False)


class Door:
    """Tells callers by their token, or by the cookie that it was exchanged for. Sessions end with the server."""

    def __init__(self, users: Users, is_exposed: bool) -> None:
        # A server that has had users doesn't fall open when the last one, or their file, is removed.
        self._users, self._is_locked = users, is_exposed or bool(users.all())
        self._sessions: dict[str, str] = {}
        # Browsers share cookies between ports, and so between the servers of one machine.
        self.cookie = f"sensorlake_{digest(str(users.path))[:8]}"

    def caller(self, token: str | None, session: str | None = None) -> Caller | None:
        users = self._users.all()
        self._is_locked |= bool(users)
        if not self._is_locked:
            return ANYONE
        return _holder(users, digest(token) if token else self._sessions.get(session or "", ""))

    def open_session(self, token: str) -> str:
        self._sessions[session := secrets.token_urlsafe(32)] = digest(token)
        for oldest in list(self._sessions)[:-_MOST_SESSIONS]:
            self.close_session(oldest)
        return session

    def close_session(self, session: str | None) -> None:
        self._sessions.pop(session or "", None)


def _holder(users: dict[str, User], hashed: str) -> Caller | None:
    for name, user in users.items():
        if hashed and hmac.compare_digest(user.token_sha256.encode(), hashed.encode()):
            return Caller(name, user.role, user.unmask)
    return None


def door_of(request: Request) -> Door:
    door: Door = request.app.state.door
    return door


def _identified(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Caller | None:
    door = door_of(request)
    return door.caller(bearer.credentials if bearer else None, request.cookies.get(door.cookie))


Visitor = Annotated[Caller | None, Depends(_identified)]


def unknown(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _at_least(role: Role) -> Callable[[Caller | None], Caller]:
    def admitted(caller: Visitor) -> Caller:
        if caller is None:
            raise unknown("Sign in, or send a valid token as `Authorization: Bearer TOKEN`.")
        if ROLES.index(caller.role) < ROLES.index(role):
            raise HTTPException(403, f"This takes the role {role}, and {caller.name} has the role {caller.role}.")
        return caller

    return admitted


Viewer = Annotated[Caller, Depends(_at_least("viewer"))]
Editor = Annotated[Caller, Depends(_at_least("editor"))]
Approver = Annotated[Caller, Depends(_at_least("approver"))]
