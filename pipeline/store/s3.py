"""A store in an S3 bucket."""

import threading
from contextlib import suppress
from pathlib import Path

from ..model.errors import SensorlakeError, StoreError, TakenError
from .base import Entry, Store
from .bucket import Bucket, locate
from .drafts import draft_name


class S3Store(Store):
    """Creates by conditional write, and before its first write makes sure that the server honours the condition."""

    def __init__(self, url: str, acl: str | None = None) -> None:
        name, prefix = locate(url)
        self._bucket, self._acl = Bucket(name), acl
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._is_trusted, self._probing = False, threading.Lock()

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        return self._bucket.get(self._prefix + key, start, end)

    def create(self, key: str, data: bytes) -> None:
        self._trust(key)
        self._bucket.put(self._prefix + key, data, only_if_free=True, acl=self._acl)

    def upload(self, key: str, path: Path) -> None:
        self._bucket.upload(self._prefix + key, path, self._acl)

    def replace(self, key: str, data: bytes) -> None:
        self._trust(key)
        self._bucket.put(self._prefix + key, data, only_if_free=False, acl=self._acl)

    def delete(self, key: str) -> None:
        self._bucket.delete(self._prefix + key)

    def entries(self, prefix: str) -> list[Entry]:
        folder = f"{prefix.strip('/')}/".lstrip("/")
        found = (version.entry for version in self._bucket.versions(self._prefix + folder))
        return sorted(
            (Entry(entry.key.removeprefix(self._prefix), entry.size, entry.mtime_ns) for entry in found),
            key=lambda entry: entry.key,
        )

    def uri(self, key: str) -> str:
        return self._bucket.url(self._prefix + key).rstrip("/")

    def _trust(self, key: str) -> None:
        with self._probing:
            if not self._is_trusted:
                self._probe(key)
                self._is_trusted = True

    def _probe(self, beside: str) -> None:
        # Beside the key that is about to be written, since a policy may allow no other place.
        key = f"{self._prefix}{beside[: beside.rfind('/') + 1]}{draft_name()}"
        with suppress(TakenError):
            self._bucket.put(key, b"", only_if_free=True, acl=self._acl)
        try:
            self._bucket.put(key, b"", only_if_free=True, acl=self._acl)
        except TakenError:
            return
        finally:
            with suppress(StoreError):
                self._bucket.delete(key)
        raise SensorlakeError(
            f"{self.uri('')} ignores conditional writes (`If-None-Match`), so two writers could overwrite each other's "
            "commits. Nothing was stored. Upgrade the server, or keep the lake on AWS S3, MinIO or a local disk."
        )
