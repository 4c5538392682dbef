"""Sizes and digests of files, and JSON documents that show when they have been changed."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ..model.errors import DamagedError, SensorlakeError
from ..model.ids import sha256
from ..model.version import FORMAT_VERSION

CHUNK = 8 * 2**20
Json = dict[str, Any]
Read = Callable[[int], bytes]


@dataclass(frozen=True)
class Checksum:
    """What identifies some bytes."""

    size_bytes: int
    sha256: str

    def __str__(self) -> str:
        return f"{self.size_bytes:,} bytes with SHA-256 {self.sha256}"

    @classmethod
    def of(cls, chunks: Iterable[bytes], copy: BinaryIO | None = None) -> "Checksum":
        """Of a stream, which is written to `copy` as it passes."""
        digest, size = hashlib.sha256(), 0
        for chunk in chunks:
            digest.update(chunk)
            size += len(chunk)
            if copy is not None:
                copy.write(chunk)
        return cls(size, digest.hexdigest())

    @classmethod
    def of_file(cls, path: Path) -> "Checksum":
        with open(path, "rb") as file:
            return cls.of(chunks_of(file.read))

    @classmethod
    def stated_in(cls, entry: Json) -> "Checksum":
        return cls(entry["size_bytes"], entry["sha256"])


def chunks_of(read: Read, limit: int = sys.maxsize) -> Iterator[bytes]:
    """A stream's bytes. With a `limit`, it stops one byte past it, which is enough to show that there are too many."""
    left = limit + 1
    while left and (chunk := read(min(CHUNK, left))):
        left -= len(chunk)
        yield chunk


def fingerprint(value: Any) -> str:
    """The SHA-256 of a value's canonical JSON: sorted keys, no spaces, UTF-8."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode())


def seal(content: Json) -> bytes:
    """Readable JSON that ends in the fingerprint of all before it."""
    content = {"format_version": FORMAT_VERSION} | content
    return json.dumps(content | {"seal": fingerprint(content)}, indent=2).encode() + b"\n"


def unseal(data: bytes, place: str) -> Json:
    """The content, if not one byte differs from what `seal` wrote."""
    try:
        content: Json = {key: value for key, value in json.loads(data).items() if key != "seal"}
        is_intact = seal(content) == data
    except (ValueError, AttributeError, RecursionError):
        is_intact = False
    if not is_intact:
        raise DamagedError(f"{place} is damaged: it doesn't match its own seal.")
    if content["format_version"] > FORMAT_VERSION:
        raise SensorlakeError(f"{place} was written by a newer sensorlake. Upgrade this one.")
    return content
