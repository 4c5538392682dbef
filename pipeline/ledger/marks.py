"""Marks: the small named facts of a ledger. Each is stored as JSON, and its last value stands."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypedDict, TypeVar

from ..model.time import iso

_T = TypeVar("_T")


@dataclass(frozen=True)
class Mark(Generic[_T]):
    """`unset` makes its value before any commit has given one. `load` takes it from JSON's types."""

    name: str
    unset: Callable[[], _T]
    load: Callable[[Any], _T] = lambda value: value

    def read(self, text: str | None) -> _T:
        return self.unset() if text in (None, "null") else self.load(json.loads(text or ""))

    def spell(self, value: _T) -> str:
        return json.dumps(value, default=iso)


class Listing(TypedDict):
    """When an ingest listed the inbox, as a commit, and what it found."""

    listed_at: int
    n_files: int


# The last numbers that were given out.
DELIVERY, AMENDMENT = Mark("delivery", int), Mark("amendment", int)
# Whether any reading is stored, and whether a refined one lies a little off the edge of its window.
STORED, STRAYS = Mark("stored", bool), Mark("strays", bool)
# The first closed window, and the one after the last.
CLOSED = Mark[tuple[int, int]]("closed", lambda: (0, 0), tuple)
# An ingest that has more commits to make. No window closes meanwhile.
INGESTING = Mark[Listing | None]("ingesting", lambda: None)
# Whether the last listing of the inbox failed somewhere. No window after the newest reading closes meanwhile.
UNLISTED = Mark("unlisted", bool)
# By sid, the logger's table that is read.
TABLES = Mark[dict[str, str]]("tables", dict)
# By zone, the first hour that retention has kept.
EXPIRED = Mark[dict[str, int]]("expired", dict)
# Removals recorded by this time are final, and an attempt begun before it can't commit.
SWEPT = Mark[datetime | None]("swept", lambda: None, datetime.fromisoformat)
# By number, when the commits were really made that a wrong clock has dated.
RETIMED = Mark[dict[str, str]]("retimed", dict)
# The first of them, while the windows that they closed have yet to be opened again.
LEAP = Mark("leap", int)
# Each commit that opened windows again, and the first of those.
REOPENED = Mark[list[tuple[int, int]]]("reopened", list)
# The windows whose rows a repair has replaced, and has yet to fold again.
UNFOLDED = Mark[list[int]]("unfolded", list)
# The last commit up to which a person has vouched for the clock.
TRUSTED = Mark("trusted", int)
# By name, oldest first. Each has the `commit` that it froze, and the `hours` that it covers.
RELEASES = Mark[dict[str, dict[str, Any]]]("releases", dict)


def settled(table: str) -> Mark[tuple[int, int, int] | None]:
    """The commit at which a derived table last had nothing stale, and the windows that were closed then."""
    return Mark(f"settled:{table}", lambda: None, tuple)
