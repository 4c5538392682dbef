"""The project, kept open between requests, and the gate that shares its memory out among them."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated
from weakref import WeakKeyDictionary

from fastapi import Depends, HTTPException, Request

from ..api import Lake
from ..api.project import project_of
from ..model.errors import nearest
from ..settings import FILE_NAME

# How many heavy requests work at once. Each has its share of `memory_budget`.
AT_ONCE = 2
_TURNS = threading.BoundedSemaphore(AT_ONCE)
_EDITS = threading.Lock()
_TRUSTED_SECONDS = 5
_SOURCES: "WeakKeyDictionary[Lake, Lakes]" = WeakKeyDictionary()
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
    """One `Lake` for all requests, for as long as the settings stay the same."""

    def __init__(self, home: Path, opener: Callable[[], Lake]) -> None:
        self._file, self._opener, self._lock = home / FILE_NAME, opener, threading.Lock()
        self._lake: Lake | None = None
        self._text: bytes | None = None
        self._read_at = 0.0

    def current(self, *, exact: bool = False) -> Lake:
        """A change of the settings file shows at once. One of a check's code may take a moment, unless `exact`."""
        with self._lock:
            text = None
            with suppress(OSError):
                text = self._file.read_bytes()
            if exact or self._lake is None or text != self._text or time.monotonic() > self._read_at + _TRUSTED_SECONDS:
                fresh = self._opener()
                self._text, self._read_at = text, time.monotonic()
                if self._lake is None or _settings(fresh) != _settings(self._lake):
                    project_of(fresh).share_memory(AT_ONCE)
                    self._lake, _SOURCES[fresh] = fresh, self
            lake = self._lake
        project_of(lake).refresh()
        return lake


def _settings(lake: Lake) -> object:
    """Equal settings may still list their datasets or channels in another order."""
    settings = project_of(lake).settings
    return settings, [(name, list(each.channels)) for name, each in settings.datasets.items()]


@contextmanager
def editing(lake: Lake) -> Iterator[Lake]:
    """Waits for the edits before this one, and for a turn. Call it outside `gate`.

    It gives the lake under the settings as they are by then, since an edit puts those that it has in force.
    """
    with _EDITS, gate():
        yield _SOURCES[lake].current(exact=True)


def _open_lake(request: Request) -> Lake:
    lake: Lake = request.app.state.lakes.current(exact=request.method != "GET")
    if (name := request.path_params.get("dataset")) is not None and name not in lake.datasets:
        raise HTTPException(404, f"There is no dataset `{name}`. {nearest(name, lake.datasets)}")
    return lake


# Name it after the caller, so that a stranger learns nothing from it. A `{dataset}` in the path must exist.
OpenLake = Annotated[Lake, Depends(_open_lake)]
