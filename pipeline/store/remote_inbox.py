"""Inbox files that lie in S3 buckets."""

import errno
import io
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from ..model.errors import MissingError, TakenError
from .base import Entry
from .bucket import Bucket, DeniedError, Version, is_archived, locate

# Most logger files fit, and so cost one request.
_BUFFER = 2**20
_SECOND = 10**9


class RemoteInbox:
    """A file's key is its whole s3:// address. One that is gone or forbidden raises `OSError`, as a local file does."""

    def __init__(self) -> None:
        self._buckets: dict[str, Bucket] = {}
        self._looked: dict[str, Version] = {}

    def entries(self, prefix: str, *, deep: bool) -> Iterator[Entry]:
        bucket, key = self._locate(prefix)
        for version in bucket.versions(key, deep=deep):
            yield replace(version.entry, key=bucket.url(version.entry.key))

    def look(self, url: str) -> Entry:
        version = self._version(url)
        # Where times are whole seconds, a rewrite within the same second would never show. So let that second pass.
        if version.entry.mtime_ns % _SECOND == 0 and 0 <= (age := time.time_ns() - version.entry.mtime_ns) < _SECOND:
            time.sleep(1 - age / _SECOND)
            version = self._version(url)
        self._looked = {url: version}
        return replace(version.entry, key=url)

    def open(self, url: str) -> BinaryIO:
        """The file as it was last looked at. If it has been replaced since, it counts as gone until the next run."""
        version = self._looked.get(url) or self._version(url)
        return io.BufferedReader(_Object(self._locate(url)[0], version), _BUFFER)

    def _version(self, url: str) -> Version:
        # A listing, since asking for the object itself gives a coarser time than `entries` has seen.
        bucket, key = self._locate(url)
        version = next(bucket.versions(key, page_size=1), None)
        if version is None or version.entry.key != key:
            raise FileNotFoundError(errno.ENOENT, "No such file", url)
        return version

    def _locate(self, url: str) -> tuple[Bucket, str]:
        name, key = locate(url)
        return self._buckets.setdefault(name, Bucket(name)), key


class _Object(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, bucket: Bucket, version: Version) -> None:
        self._bucket, self._entry, self._etag, self._position = bucket, version.entry, version.etag, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._entry.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._entry.size, self._position + len(buffer))
        try:
            data = self._bucket.get(self._entry.key, self._position, end, self._etag)
        except (MissingError, TakenError):
            raise FileNotFoundError(errno.ENOENT, "No such file", self._entry.key) from None
        except DeniedError as error:
            cause = "it is archived" if is_archived(error) else "Permission denied"
            raise PermissionError(errno.EACCES, cause, self._entry.key) from None
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
