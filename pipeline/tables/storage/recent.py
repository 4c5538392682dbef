"""The rows that a run has just stored, so that its next stage need not fetch and decode them."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import polars as pl

from ..catalog import DERIVED

_SOURCES = {table.source for table in DERIVED.values()}


class Recent:
    """Rows by the key of their object, which never changes.

    It serves runs that fit in one batch. Once a table outgrows its room, all is let go, since batches need the memory.
    """

    def __init__(self, room: int) -> None:
        self._room, self._lock = room, threading.Lock()
        self._rows: dict[str, pl.DataFrame] = {}
        self._sizes: Counter[str] = Counter()

    def keep(self, table: str, key: str, rows: pl.DataFrame) -> None:
        if table not in _SOURCES or not self._room:
            return
        with self._lock:
            # A text's view takes 16 bytes, which the estimate leaves out.
            self._sizes[table] += int(rows.estimated_size()) + 16 * rows.height * rows.dtypes.count(pl.String())
            self._rows[key] = rows
            if self._sizes[table] > self._room or not self._room:
                self._room, self._rows = 0, {}

    def rows(self, key: str) -> pl.DataFrame | None:
        return self._rows.get(key)


_NOTHING = Recent(0)
_CURRENT = ContextVar("recent", default=_NOTHING)


def current() -> Recent:
    """That of the calling thread's run. Outside a run, it keeps nothing."""
    return _CURRENT.get()


@contextmanager
def kept(working_memory: int) -> Iterator[None]:
    """Meanwhile, what is stored is also kept, in up to an eighth of this memory for each table."""
    token = _CURRENT.set(Recent(working_memory // 8))
    try:
        yield
    finally:
        _CURRENT.reset(token)
