"""Using the other cores for work on columns, which polars and numpy do without holding the interpreter."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# With fewer, a thread costs more than it saves.
MANY_ROWS = 200_000
# What a thread's working columns take for each row.
BYTES_PER_ROW = 64
# Batches are sized so that this many threads always fit.
_PLANNED = 2
_ROOM = ContextVar("room", default=0)


@contextmanager
def within_budget(working_memory: int) -> Iterator[None]:
    """Meanwhile, more threads than were planned for may work, as far as they all fit in a quarter of this memory."""
    token = _ROOM.set(working_memory // 4)
    try:
        yield
    finally:
        _ROOM.reset(token)


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, worthwhile: bool, bytes_each: int = 0
) -> list[_Result]:
    """The results in the order of the items. `bytes_each` is the memory that one needs while it is worked on.

    The cores are those that polars uses, which heeds a container's quota and `POLARS_MAX_THREADS`.
    """
    n_fitting = max(_PLANNED, _ROOM.get() // bytes_each) if bytes_each else len(items)
    if not worthwhile or (n_threads := min(len(items), pl.thread_pool_size(), n_fitting)) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))
