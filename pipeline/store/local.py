"""A store in a local folder."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..model.errors import FullError, MissingError, StoreError, TakenError
from .base import Entry, Store
from .drafts import whole_file
from .paths import native


class LocalStore(Store):
    """Creates by hard link, which the file system grants to exactly one writer."""

    def __init__(self, root: Path) -> None:
        self.root, self._root = Path(os.path.abspath(root)), Path(native(root))

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        with self._failures(key, "read"):
            try:
                with open(self._root / key, "rb") as file:
                    file.seek(start)
                    return file.read(-1 if end is None else end - start)
            except FileNotFoundError:
                raise MissingError(f"{self.uri(key)} is missing.") from None

    def create(self, key: str, data: bytes) -> None:
        with self._created(key) as file:
            file.write(data)

    def upload(self, key: str, path: Path) -> None:
        with self._created(key) as file, open(path, "rb") as source:
            shutil.copyfileobj(source, file)

    def replace(self, key: str, data: bytes) -> None:
        with self._failures(key, "written"), whole_file(self._root / key) as draft, _open_new(draft) as file:
            file.write(data)

    def delete(self, key: str) -> None:
        with self._failures(key, "deleted"):
            (self._root / key).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(key).parents[:-1]:
                (self._root / folder).rmdir()

    def entries(self, prefix: str) -> list[Entry]:
        found = []
        for folder, _, names in os.walk(self._root / prefix):
            for name in names:
                path = Path(folder, name)
                with suppress(FileNotFoundError):
                    status = path.stat()
                    found.append(Entry(path.relative_to(self._root).as_posix(), status.st_size, status.st_mtime_ns))
        return sorted(found, key=lambda entry: entry.key)

    def uri(self, key: str) -> str:
        return str(self.root / key)

    @contextmanager
    def _created(self, key: str) -> Iterator[BinaryIO]:
        with self._failures(key, "written"), whole_file(self._root / key, _link) as draft, _open_new(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _failures(self, key: str, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{self.uri(key)} can't be {verb}: {error.strerror or error}."
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise FullError(
                    f"{cause} Make room, as `sensorlake expire` can, and run again; nothing is lost."
                ) from error
            raise StoreError(f"{cause} Mend that and run again; nothing is lost.") from error


def _link(draft: Path, path: Path) -> None:
    try:
        # Windows renames only onto a free name, and does so on drives and shares that have no hard links.
        (os.rename if os.name == "nt" else os.link)(draft, path)
    except FileExistsError:
        raise TakenError(f"{path} exists already.") from None
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOTSUP):
            raise OSError(error.errno, "its file system has no hard links, so the lake must move") from error
        raise
    _sync(path.parent)


def _open_new(path: Path) -> BinaryIO:
    # Another process may remove the folder between the two steps, having deleted the last file in it.
    for _ in range(3):
        with suppress(FileNotFoundError):
            _make_folder(path.parent)
            return open(path, "wb")
    return open(path, "wb")


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
