"""Sparing a command the import of libraries that it has no use for.

No late import can do this: pandera imports pandas as it loads, and pyarrow at its first array, wherever pandas is
installed. Nor can `sys.modules["pandas"] = None`, since pandera forgives only the words "No module named".
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def as_if_absent(*packages: str) -> Iterator[None]:
    """Packages that have not been imported yet can't be, for a while."""

    def find_spec(name: str, *_: object) -> None:
        if name in packages:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    finder = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
