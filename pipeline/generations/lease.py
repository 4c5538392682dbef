"""A lease keeps a second publisher from fetching what the first is fetching. Safety rests on the pointer alone."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..model.errors import ConflictError, DamagedError, StoreError, TakenError
from ..store import Store
from .checksums import Json, seal, unseal

LEASE = "_lease.json"
# By the real clock. A holder renews three times in a term.
TERM_SECONDS = 30.0
PATIENCE_SECONDS = 45.0
_POLL_SECONDS = 0.1


@contextmanager
def lease(store: Store, folder: str, tell: Callable[[str], None]) -> Iterator[None]:
    """Holds the folder's lease. It waits a while for a living holder, and takes over from a dead one."""
    held = _Lease(store, f"{folder}/{LEASE}")
    held.acquire(tell)
    done = threading.Event()
    renewer = threading.Thread(target=held.renew_until, args=(done,), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        held.release()


class _Lease:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self._holder = {"id": secrets.token_hex(8), "host": socket.gethostname(), "pid": os.getpid()}

    def acquire(self, tell: Callable[[str], None]) -> None:
        deadline, has_told = time.monotonic() + PATIENCE_SECONDS, False
        while not self._claim():
            holder = self._read()
            if time.monotonic() > deadline:
                who = f"process {holder['pid']} on {holder['host']}" if holder else "another process"
                raise ConflictError(
                    f"{self._store.uri(self._key)}: {who} is publishing this. Run again when it has finished; "
                    f"if it has died, its lease ends within {TERM_SECONDS:.0f} seconds."
                )
            if holder is None or holder["until"] < time.time() or _has_died(holder):
                self._store.delete(self._key)
            else:
                if not has_told:
                    tell(f"Waiting for process {holder['pid']} on {holder['host']}, which is publishing the same.")
                has_told = True
                time.sleep(_POLL_SECONDS)

    def renew_until(self, done: threading.Event) -> None:
        while not done.wait(TERM_SECONDS / 3):
            with suppress(StoreError):
                if self._is_ours():
                    self._store.replace(self._key, self._term())

    def release(self) -> None:
        with suppress(StoreError):
            if self._is_ours():
                self._store.delete(self._key)

    def _claim(self) -> bool:
        try:
            self._store.create(self._key, self._term())
        except StoreError as error:
            if self._is_ours():
                return True
            if isinstance(error, TakenError) or self._read():
                return False
            raise
        return True

    def _term(self) -> bytes:
        return seal(self._holder | {"until": time.time() + TERM_SECONDS})

    def _is_ours(self) -> bool:
        return (self._read() or {}).get("id") == self._holder["id"]

    def _read(self) -> Json | None:
        with suppress(DamagedError):
            return unseal(self._store.find(self._key) or b"", self._key)
        return None


def _has_died(holder: Json) -> bool:
    import psutil

    return holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])
