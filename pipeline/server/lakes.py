"""The project, kept open between requests, and the gate that shares its memory out among them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from ..api import Lake
from ..api.project import project_of
from ..model.errors import nearest
from ..settings import FILE_NAME

# How many heavy requests work at once. Each has its share of `memory_budget`.
AT_ONCE = 2
_TURNS = threading.BoundedSemaphore(AT_ONCE)
_inside = threading.local()


@contextmanager
def gate() -> Iterator[None]:
    """Waits for a turn at work that reads or computes rows. It blocks, so it is not for `async` routes."""
    if getattr(_inside, "has_turn", False):
        yield
        return
    with _TURNS:
        _inside.has_turn = True
        try:
            yield
        finally:
            _inside.has_turn = False


class Lakes:
    """One `Lake` for all requests, opened anew when the settings file changes."""

    def __init__(self, home: Path, opener: Callable[[], Lake]) -> None:
        self._file, self._opener, self._lock = home / FILE_NAME, opener, threading.Lock()
        self._lake: Lake | None = None
        self._settings: bytes | None = None

    def current(self) -> Lake:
        with self._lock:
            settings = None
            with suppress(OSError):
                settings = self._file.read_bytes()
            if self._lake is None or settings != self._settings:
                self._lake, self._settings = self._opener(), settings
                project_of(self._lake).share_memory(AT_ONCE)
            project_of(self._lake).refresh()
            return self._lake


def _open_lake(request: Request) -> Lake:
    lake: Lake = request.app.state.lakes.current()
    if (name := request.path_params.get("dataset")) is not None and name not in lake.datasets:
        raise HTTPException(404, f"There is no dataset `{name}`. {nearest(name, lake.datasets)}")
    return lake


# Name it after the caller, so that a stranger learns nothing from it. A `{dataset}` in the path must exist.
OpenLake = Annotated[Lake, Depends(_open_lake)]
