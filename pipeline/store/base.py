"""What the lake asks of a store."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..model.errors import MissingError, TakenError

ZONES = ("staging", "lake_raw", "lake_refined", "lake_feature")
LAKE_FOLDERS = ("_ledger", "_work", *ZONES, "releases", "reference", "delta", "reports")


@dataclass(frozen=True, slots=True)
class Entry:
    """One listed file."""

    key: str
    size: int
    mtime_ns: int


class Store(ABC):
    """Keys to bytes. A write is whole or absent, and every failure is a `StoreError`."""

    @abstractmethod
    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """Raises `MissingError` if there is no such key."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> None:
        """Writes durably if the key is free, else raises `TakenError`. After any error it may still have landed."""

    @abstractmethod
    def replace(self, key: str, data: bytes) -> None:
        """Writes over what is there. For caches only: it may not survive a power cut."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Does nothing if the key is gone already."""

    @abstractmethod
    def entries(self, prefix: str) -> list[Entry]:
        """Everything below a folder, sorted by key."""

    @abstractmethod
    def uri(self, key: str) -> str:
        """An absolute path or URL, for outside readers."""

    def add(self, key: str, data: bytes) -> None:
        """Like `create`, for a key that names these bytes and this attempt: if it is taken, we took it."""
        with suppress(TakenError):
            self.create(key, data)

    def upload(self, key: str, path: Path) -> None:
        """Like `create`, from a file that may be larger than memory, for a key that no other writer uses."""
        self.create(key, path.read_bytes())

    def find(self, key: str) -> bytes | None:
        try:
            return self.read(key)
        except MissingError:
            return None
