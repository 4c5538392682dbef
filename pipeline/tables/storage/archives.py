"""Archives: the small files of a day that only `--as-of` reads, bit for bit in one `.tar.zst`.

An archive is named by its hash and found by its folder. The ledger doesn't know of it, and vouches for each file in it.
"""

import io
import re
import tarfile
from collections.abc import Mapping
from threading import Lock

import zstandard

from ...model.errors import DamagedError, MissingError
from ...model.ids import sha256
from ...store import Store

# It sorts after `date=` and `sid=`, so a backup that misses a file as it is archived finds the archive afterwards.
FOLDER = "superseded"
SUFFIX = ".tar.zst"
# What a key has up to its dataset, and from there up to its day.
_PLACE = r"^((?:[^/]+/){3})((?:sid=[^/]*/)?date=[^/]+)/"
_LEVEL, _REMEMBERED = 12, 2


def folder_of(key: str) -> str:
    """Where the archives lie that may hold a file."""
    place = re.match(_PLACE, key)
    assert place
    return f"{place[1]}{FOLDER}/{place[2]}"


def write(store: Store, folder: str, files: Mapping[str, bytes]) -> int:
    """Stores an archive of these files, reads it back, and gives its size."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for key, content in files.items():
            member = tarfile.TarInfo(key)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    data = zstandard.compress(buffer.getvalue(), _LEVEL)
    store.add(key := f"{folder}/{sha256(data)}{SUFFIX}", data)
    if read(store, key) != files:
        raise DamagedError(f"{store.uri(key)} doesn't hold what was written to it.")
    return len(data)


def read(store: Store, key: str) -> dict[str, bytes]:
    """An archive's files by key."""
    if not key.endswith(f"/{sha256(data := store.read(key))}{SUFFIX}"):
        raise DamagedError(f"{store.uri(key)} is damaged: it doesn't match its hash.")
    with tarfile.open(fileobj=io.BytesIO(zstandard.decompress(data))) as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}


class Archives:
    """Finds the files that have been archived. It remembers the archives read last, and any that is damaged."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, Lock()
        self._last: dict[str, dict[str, bytes]] = {}
        self._faults: dict[str, str] = {}

    def archived(self, key: str) -> bytes | None:
        with self._lock:
            for files in self._last.values():
                if key in files:
                    return files[key]
            try:
                return self._search(key)
            except MissingError:
                # An `expire` has put a smaller archive in the place of one that was listed.
                return self._search(key)

    def fault(self, key: str) -> str | None:
        """What is wrong with an archive that may have held a file that was not found."""
        return self._faults.get(folder_of(key))

    def _search(self, key: str) -> bytes | None:
        for entry in self.store.entries(folder := folder_of(key)):
            if entry.key.endswith(SUFFIX) and entry.key not in self._last:
                try:
                    files = read(self.store, entry.key)
                except DamagedError as error:
                    self._faults[folder] = str(error)
                    continue
                self._last = dict([*self._last.items(), (entry.key, files)][-_REMEMBERED:])
                if key in files:
                    return files[key]
        return None
