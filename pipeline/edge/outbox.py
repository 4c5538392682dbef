"""Putting chunks in an inbox: whole or not at all, again after a failure, and no faster than staging takes them."""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..model.errors import SensorlakeError, StoreError, TakenError
from ..model.manifests import SUFFIX
from ..store import Store

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 10.0


class BackpressureError(SensorlakeError):
    """Staging stayed full. The writer still has the samples, and `flush` tries again."""


@dataclass(frozen=True)
class Outbox:
    store: Store
    # How full staging is, from 0 to 1.
    backpressure: Callable[[], float]
    timeout: float
    retries: int

    def put(self, key: str, data: bytes, manifest: dict[str, Any]) -> None:
        self._wait_for_room()
        # The manifest goes first, so that staging never sees a chunk without it.
        self._put(key + SUFFIX, json.dumps(manifest, indent=1).encode() + b"\n")
        self._put(key, data)

    def _wait_for_room(self) -> None:
        deadline, attempt = time.monotonic() + self.timeout, 0
        while self.backpressure() >= 1:
            if (left := deadline - time.monotonic()) <= 0:
                raise BackpressureError(
                    f"Staging has been full for {self.timeout:g} s, so nothing more was put in {self.store.uri('')}. "
                    "The samples are kept: see that the lake is running, then call `flush`."
                )
            time.sleep(min(left, _pause(attempt)))
            attempt += 1

    def _put(self, key: str, data: bytes) -> None:
        for attempt in range(self.retries + 1):
            try:
                return self._put_once(key, data)
            except StoreError as error:
                if attempt == self.retries:
                    raise StoreError(f"{error} The samples are kept, and `flush` tries again.") from error
                time.sleep(_pause(attempt))
        return None

    def _put_once(self, key: str, data: bytes) -> None:
        try:
            self.store.create(key, data)
        except TakenError:
            # The name holds the chunk's hash, so this is an earlier try, or a copy that was damaged since.
            if self.store.read(key) != data:
                self.store.replace(key, data)


def _pause(attempt: int) -> float:
    """Longer each time, and uneven, so that devices that failed together don't return together."""
    return random.uniform(0.5, 1) * min(_FIRST_PAUSE * 2.0 ** min(attempt, 20), _LONGEST_PAUSE)
