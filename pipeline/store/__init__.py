"""Where bytes lie: the lake's store, and the inbox that loggers write to."""

from pathlib import Path

from .base import Entry, Store
from .local import LocalStore
from .overlay import OverlayStore

__all__ = ["Entry", "LocalStore", "OverlayStore", "Store", "open_store"]


def open_store(location: str, base: Path) -> Store:
    """The store at a folder, relative to `base`."""
    return LocalStore(base / Path(location).expanduser())
