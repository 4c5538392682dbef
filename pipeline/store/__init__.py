"""Where bytes lie: the lake's store, and the inbox that loggers write to."""

import re
from pathlib import Path

from ..model.errors import SettingsError
from .base import Entry, Store
from .bucket import SCHEME
from .local import LocalStore
from .overlay import OverlayStore
from .s3 import S3Store

__all__ = ["Entry", "LocalStore", "OverlayStore", "S3Store", "Store", "open_store"]


def open_store(location: str, base: Path, acl: str | None = None) -> Store:
    """The store at s3://bucket/prefix, whose objects get the canned `acl`, or at a folder relative to `base`."""
    if location.startswith(SCHEME):
        return S3Store(location, acl)
    if re.match(r"\w{2,}://", location):
        raise SettingsError(f"`{location}` is no place that sensorlake can use. Give a folder, or s3://bucket/prefix.")
    return LocalStore(base / Path(location).expanduser())
