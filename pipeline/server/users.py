"""Who may sign in. The file lies beside the settings, and holds only the hashes of the tokens."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..model.errors import SensorlakeError, UsageError, nearest
from ..model.ids import sha256
from ..store.drafts import whole_file

FILE_NAME = "sensorlake-users.json"
Role = Literal["viewer", "editor", "approver"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


class User(BaseModel, frozen=True, extra="forbid", strict=True):
    role: Role
    unmask: bool
    token_sha256: str


_BY_NAME = TypeAdapter(dict[str, User])


def digest(token: str) -> str:
    """A token is too long to guess, so a slow or salted hash would add nothing."""
    return sha256(token.strip().encode(errors="replace"))


class Users:
    """Read at each question, so that a change holds from the next request on."""

    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME

    def all(self) -> dict[str, User]:
        try:
            return _BY_NAME.validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SensorlakeError(f"{self.path} can't be read: {error.strerror}. Mend its permissions.") from None
        except ValidationError:
            raise SensorlakeError(f"{self.path} is damaged. Restore it, or delete it and add users again.") from None

    def add(self, name: str, role: Role, unmask: bool) -> str:
        """Gives the new user's token, which is kept nowhere."""
        if not name.strip() or not name.isprintable():
            raise UsageError("A user's name goes on record, so it must be one line of text, and not empty.")
        token = f"sl_{secrets.token_urlsafe(32)}"
        with self._edited() as users:
            if name in users:
                raise UsageError(f"There is a user `{name}` already. For a new token or role, remove that one first.")
            users[name] = User(role=role, unmask=unmask, token_sha256=digest(token))
        return token

    def remove(self, name: str) -> None:
        with self._edited() as users:
            if users.pop(name, None) is None:
                raise UsageError(f"There is no user `{name}`. {nearest(name, users)}")

    @contextmanager
    def _edited(self) -> Iterator[dict[str, User]]:
        from filelock import FileLock

        with FileLock(self.path.with_name(f".{FILE_NAME}.lock")):
            yield (users := self.all())
            with whole_file(self.path) as draft:
                draft.touch(0o600)
                with open(draft, "wb") as file:
                    file.write(_BY_NAME.dump_json(users, indent=2) + b"\n")
                    file.flush()
                    os.fsync(file.fileno())
