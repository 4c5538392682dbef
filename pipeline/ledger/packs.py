"""Packs: old commits, compressed together.

A packed commit leaves an empty file behind. Its number so stays taken, and no writer can fork the ledger there.
"""

from functools import lru_cache

import zstandard

from ..model.errors import DamagedError
from ..model.version import FORMAT_VERSION
from ..store import Store
from .commit import RESTORE, Commit, commit_key

N_COMMITS = 64
# The first release begins at the first commit, where this has it ask for an upgrade.
FIRST_PACKED = b'{"format":2,"producer":"a newer sensorlake","packed":true}\n'
_LEVEL = 12


def pack_of(number: int) -> range:
    """The commits that share a pack with this one."""
    first = number - (number - 1) % N_COMMITS
    return range(first, first + N_COMMITS)


def is_current(data: bytes) -> bool:
    """Whether a commit has today's format, so that no sensorlake that knows no packs can go on from it."""
    return data.startswith(b'{"format":%d,' % FORMAT_VERSION)


class Packs:
    """The packs of one ledger. It remembers those read last."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix = store, prefix
        self._remembered = lru_cache(2)(self._read)

    def resolved(self, number: int, stored: bytes) -> bytes:
        """A commit's bytes, given those of its own file."""
        if stored not in (b"", FIRST_PACKED):
            return stored
        if (data := self.find(number)) is None:
            raise DamagedError(
                f"{self._store.uri(commit_key(self._prefix, number))} is damaged: it is empty, and its pack "
                f"{self._store.uri(self._key(pack_of(number)))} is missing or damaged. {RESTORE}"
            )
        return data

    def find(self, number: int) -> bytes | None:
        if len(commits := self._remembered(numbers := pack_of(number))) == N_COMMITS:
            return commits[number - numbers.start]
        self._remembered.cache_clear()
        return None

    def pack(self, numbers: range) -> tuple[int, int]:
        """Empties the commits' files, once their pack reads back as they do. Gives how many, and the bytes saved."""
        keys = [commit_key(self._prefix, number) for number in numbers]
        stored = list(map(self._store.read, keys))
        commits = list(map(self.resolved, numbers, stored))
        for number, key, data in zip(numbers, keys, commits, strict=True):
            Commit.decode(data, number, self._store.uri(key))
        data = zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(b"".join(commits))
        self._store.add(self._key(numbers), data)
        if self._read(numbers) != commits:
            return 0, 0
        stubs = [FIRST_PACKED if number == 1 else b"" for number in numbers]
        for key, stub in zip(keys, stubs, strict=True):
            self._store.replace(key, stub)
        return len(numbers), sum(map(len, stored)) - sum(map(len, stubs)) - len(data) * (stored == commits)

    def _read(self, numbers: range) -> list[bytes]:
        try:
            lines = zstandard.decompress(self._store.find(self._key(numbers)) or b"").splitlines(keepends=True)
        except (zstandard.ZstdError, MemoryError):
            return []
        return [body + seal for body, seal in zip(lines[::2], lines[1::2], strict=False)]

    def _key(self, numbers: range) -> str:
        return f"{self._prefix}/packs/{numbers.start:010d}.jsonl.zst"
