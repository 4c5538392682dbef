"""A generation: files that are written once, read back, and then listed in a manifest beside them."""

import re
import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from ..model.errors import DamagedError, MissingError, StoreError
from ..model.ids import sha256
from ..model.time import iso
from ..model.version import VERSION
from ..store import Store
from .checksums import CHUNK, Checksum, Json, seal, unseal
from .names import stays_inside

MANIFEST = "_manifest.json"
GENERATION_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{12}")
_READERS = 4
_LISTED = 10


@dataclass(frozen=True)
class Generation:
    """The folder `prefix` of a store, as the manifest with this `digest` describes it."""

    store: Store
    prefix: str
    digest: str
    manifest: Json

    @classmethod
    def open(cls, store: Store, prefix: str, digest: str | None, manifest_name: str = MANIFEST) -> "Generation":
        """Reads the manifest, which must have the digest if one is known. The objects are left to `verify`."""
        key = _key(prefix, manifest_name)
        if (data := store.find(key)) is None:
            raise DamagedError(f"{store.uri(key)} is missing.")
        if digest not in (None, sha256(data)):
            raise DamagedError(f"{store.uri(key)} is damaged: its SHA-256 should be {digest}.")
        manifest = unseal(data, store.uri(key))
        if not all(stays_inside(entry["name"]) for entry in manifest["objects"]):
            raise DamagedError(f"{store.uri(key)} lists a file outside its folder.")
        return cls(store, prefix, sha256(data), manifest)

    @property
    def objects(self) -> list[Json]:
        """Each has `name`, `size_bytes` and `sha256`."""
        return list(self.manifest["objects"])

    def uri(self, name: str = "") -> str:
        return self.store.uri(_key(self.prefix, name))

    def verify(self) -> None:
        """Reads every byte, and names all that is damaged."""
        with ThreadPoolExecutor(_READERS) as pool:
            refuse_damage(pool.map(self.damage, self.objects))

    def damage(self, entry: Json, copy: BinaryIO | None = None) -> str | None:
        """What is wrong with one object. Its bytes are written to `copy`."""
        return damage(self.store, _key(self.prefix, entry["name"]), Checksum.stated_in(entry), copy)

    def unlisted(self, manifest_name: str = MANIFEST) -> list[str]:
        """The files in its folder that the manifest doesn't list, hidden ones aside."""
        listed = {_key(self.prefix, name) for name in (manifest_name, *(entry["name"] for entry in self.objects))}
        keys = (entry.key for entry in self.store.entries(self.prefix) if entry.key not in listed)
        return [self.store.uri(key) for key in keys if not key.rpartition("/")[2].startswith(".")]


class GenerationWriter(AbstractContextManager["GenerationWriter"]):
    """A generation being written. No reader knows of it. If the `with` block fails, it is removed again."""

    def __init__(self, store: Store, folder: str, now: datetime, manifest_name: str = MANIFEST) -> None:
        self._store, self._now, self._manifest_name = store, now, manifest_name
        self.prefix = _key(folder, f"{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(6)}")
        self.objects: list[Json] = []

    def __exit__(self, kind: Any, *_: Any) -> None:
        if kind is not None:
            remove(self._store, self.prefix)

    def add(self, name: str, content: Path | bytes, **facts: Any) -> None:
        """Stores a file, and reads it back. `facts` go into its entry in the manifest."""
        checksum = self._put(name, content)
        self.objects.append({"name": name, **asdict(checksum), **facts})

    def finish(self, about: Json) -> Generation:
        """Writes the manifest, which says `about` the whole."""
        made = {"generation": self.prefix.rpartition("/")[2], "created_ts": iso(self._now)}
        objects = sorted(self.objects, key=lambda entry: entry["name"])
        data = seal(about | made | {"producer": f"sensorlake {VERSION}", "objects": objects})
        digest = self._put(self._manifest_name, data).sha256
        return Generation(self._store, self.prefix, digest, unseal(data, self.prefix))

    def _put(self, name: str, content: Path | bytes) -> Checksum:
        key, failure = _key(self.prefix, name), None
        checksum = Checksum.of([content]) if isinstance(content, bytes) else Checksum.of_file(content)
        try:
            if isinstance(content, bytes):
                self._store.create(key, content)
            else:
                self._store.upload(key, content)
        except StoreError as error:
            # Perhaps only the reply was lost. Reading back tells.
            failure = error
        if problem := damage(self._store, key, checksum):
            raise failure or DamagedError(f"{problem} It was only just written, so check the store, then run again.")
        return checksum


def damage(store: Store, key: str, expected: Checksum, copy: BinaryIO | None = None) -> str | None:
    """How the stored bytes differ from the expected ones, if they do. They are written to `copy`."""
    try:
        found = Checksum.of(_stored_chunks(store, key, expected.size_bytes), copy)
    except MissingError:
        return f"{store.uri(key)} is missing."
    return None if found == expected else f"{store.uri(key)} is damaged: it should be {expected}."


def refuse_damage(findings: Iterable[str | None]) -> None:
    if problems := [each for each in findings if each]:
        more = [f"And {len(problems) - _LISTED:,} more files."] * (len(problems) > _LISTED)
        raise DamagedError("\n".join([*problems[:_LISTED], *more]))


@contextmanager
def advising(remedy: str) -> Iterator[None]:
    """Adds the way out to a report of damage."""
    try:
        yield
    except DamagedError as error:
        raise DamagedError(f"{error} {remedy}") from error


def remove(store: Store, prefix: str) -> None:
    """Deletes a generation that no pointer names or ever will. What can't be deleted stays as an orphan."""
    with suppress(StoreError):
        for entry in store.entries(prefix):
            store.delete(entry.key)


def remove_others(kept: Generation, spare: str | None = None) -> None:
    """Clears away failed attempts at what is published only once, but for any that has a file named `spare`."""
    store, folder = kept.store, kept.prefix.rpartition("/")[0]
    with suppress(StoreError):
        paths = {entry.key[len(folder) + 1 :] for entry in store.entries(folder)}
        for name in {path.partition("/")[0] for path in paths} - {kept.manifest["generation"]}:
            if GENERATION_ID.fullmatch(name) and not (spare and f"{name}/{spare}" in paths):
                remove(store, _key(folder, name))


def _stored_chunks(store: Store, key: str, size: int) -> Iterator[bytes]:
    """Up to one byte more than `size`, so that a file that has grown shows."""
    for start in range(0, max(size, 1), CHUNK):
        end = start + CHUNK if start + CHUNK < size else size + 1
        yield (chunk := store.read(key, start, end))
        if len(chunk) < end - start:
            return


def _key(prefix: str, name: str) -> str:
    return f"{prefix}/{name}".strip("/")
