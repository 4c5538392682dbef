"""A store for dry runs."""

from ..model.errors import TakenError
from .base import Entry, Store


class OverlayStore(Store):
    """Reads another store, and keeps its own writes in a second one that is thrown away."""

    def __init__(self, below: Store, scratch: Store) -> None:
        self._below, self._scratch = below, scratch
        self._written: set[str] = set()

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        return (self._scratch if key in self._written else self._below).read(key, start, end)

    def create(self, key: str, data: bytes) -> None:
        if self._scratch.find(key) is not None:
            raise TakenError(f"{key} exists already.")
        self.replace(key, data)

    def replace(self, key: str, data: bytes) -> None:
        self._scratch.replace(key, data)
        self._written.add(key)

    def delete(self, key: str) -> None:
        self._scratch.delete(key)
        self._written.add(key)

    def entries(self, prefix: str) -> list[Entry]:
        kept = [entry for entry in self._below.entries(prefix) if entry.key not in self._written]
        return sorted(kept + self._scratch.entries(prefix), key=lambda entry: entry.key)

    def uri(self, key: str) -> str:
        return self._below.uri(key)
