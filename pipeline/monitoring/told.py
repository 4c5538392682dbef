"""What one recipient has been told of one dataset. It lies beside the ledger, which may be what is broken.

It is the last of some numbered files, each created only if absent. Whoever creates the next may send.
"""

import json
import time
from contextlib import suppress
from typing import TypedDict

from ..model.errors import TakenError
from ..store import Store

# After this, whoever claimed to be sending is taken for dead.
_LONGEST_SEND_SECONDS = 600


class Mention(TypedDict):
    kind: str
    sid: str | None
    gist: str


class Told:
    """Read it before looking at the findings, so that a claim fails if anybody has told of later ones."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix, self._claimed = store, prefix, 0.0
        self.mentions: dict[str, Mention] = {}
        self._number = max(self._numbers(), default=0)
        # A file that is damaged only has everything told again.
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads((self._number and store.find(self._key(self._number))) or "")
            self.mentions, self._claimed = dict(stored["told"]), float(stored["claimed"])

    def claim(self) -> bool:
        """Whether it is ours to send. `settle` must follow."""
        if abs(time.time() - self._claimed) < _LONGEST_SEND_SECONDS:
            return False
        # The number may be free again, because later files have replaced it.
        return self._write(self.mentions, time.time()) and max(self._numbers(), default=0) <= self._number

    def settle(self, mentions: dict[str, Mention]) -> None:
        self._write(mentions, 0)
        for number in self._numbers():
            if number < self._number:
                self._store.delete(self._key(number))

    def _write(self, mentions: dict[str, Mention], claimed: float) -> bool:
        self._number += 1
        try:
            self._store.create(self._key(self._number), json.dumps({"told": mentions, "claimed": claimed}).encode())
        except TakenError:
            return False
        return True

    def _numbers(self) -> list[int]:
        names = (entry.key.rsplit("/", 1)[1] for entry in self._store.entries(self._prefix))
        return [int(name) for name in names if name.isdecimal()]

    def _key(self, number: int) -> str:
        return f"{self._prefix}/{number}"
