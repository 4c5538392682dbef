"""Sparing a command the import of a library that it has no use for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Absent:
    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == self._package:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def as_if_absent(package: str) -> Iterator[None]:
    """A package that has not been imported yet can't be, for a while."""
    finder = _Absent(package)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
