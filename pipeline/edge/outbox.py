"""Putting chunks in an inbox: whole or not at all, again after a failure, and no faster than staging takes them."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tenacity

from ..model.errors import SensorlakeError, StoreError, TakenError
from ..model.manifests import SUFFIX
from ..store import Store

_LOG = logging.getLogger(__name__)
# From 0.05 s up to 10 s, and uneven, so that devices that failed together don't return together.
_PAUSE = tenacity.wait_exponential(0.025, max=5) + tenacity.wait_random_exponential(0.025, max=5)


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
        is_full = tenacity.Retrying(
            retry=tenacity.retry_if_result(bool),
            wait=lambda tries: max(0, min(_PAUSE(tries), self.timeout - (tries.seconds_since_start or 0))),
            stop=tenacity.stop_after_delay(self.timeout),
            retry_error_callback=lambda _: True,
        )
        if is_full(lambda: self.backpressure() >= 1):
            raise BackpressureError(
                f"Staging has been full for {self.timeout:g} s, so nothing more was put in {self.store.uri('')}. "
                "The samples are kept: see that the lake is running, then call `flush`."
            )

    def _put(self, key: str, data: bytes) -> None:
        patiently = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(StoreError),
            wait=_PAUSE,
            stop=tenacity.stop_after_attempt(self.retries + 1),
            before_sleep=lambda _: _LOG.info("Retrying %s: the store failed", self.store.uri(key)),
            reraise=True,
        )
        try:
            patiently(self._put_once, key, data)
        except StoreError as error:
            raise StoreError(f"{error} The samples are kept, and `flush` tries again.") from error

    def _put_once(self, key: str, data: bytes) -> None:
        try:
            self.store.create(key, data)
        except TakenError:
            # The name holds the chunk's hash, so this is an earlier try, or a copy that was damaged since.
            if self.store.read(key) != data:
                self.store.replace(key, data)
