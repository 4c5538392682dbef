"""Using a second core for work on columns, which polars and numpy do without holding the interpreter."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# With fewer, a thread costs more than it saves.
MANY_ROWS = 200_000


def in_threads(work: Callable[[_Item], _Result], items: Sequence[_Item], *, worthwhile: bool) -> list[_Result]:
    """The results in the order of the items. Two at a time, since each holds columns of its own in memory."""
    if not worthwhile or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))
