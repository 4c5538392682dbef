"""Getting an artifact's bytes, and the members of an archive. Nothing is written under a name that a source chose."""

import http.client
import lzma
import stat
import sys
import tarfile
import urllib.request as web
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit

from ..formats.archives import wrapper_of
from ..generations.checksums import Checksum, Read, chunks_of
from ..generations.names import stays_inside
from ..model.errors import SensorlakeError
from ..model.version import VERSION

_TIMEOUT_SECONDS = 60
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_UNPACKING_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def download(url: str, base: Path, target: Path, limit: int = sys.maxsize) -> Checksum:
    """Copies a URL to a file, up to a byte past `limit`. A relative `file:` URL starts at `base`."""
    try:
        with _open(url, base) as source:
            checksum = save(source.read, target, limit)
            n_owed = getattr(source, "length", None)
    except HTTPError as error:
        error.close()
        raise SensorlakeError(f"{url}: the server says {error.code} {error.reason}. Check the URL.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", None) or getattr(error, "strerror", None) or repr(error)
        raise SensorlakeError(f"{url} can't be fetched: {cause}. Check the URL, then run again.") from error
    if n_owed and checksum.size_bytes <= limit:
        raise SensorlakeError(f"{url}: the download was cut short, {n_owed:,} bytes before its end. Run again.")
    return checksum


def save(read: Read, target: Path, limit: int) -> Checksum:
    with open(target, "wb") as file:
        return Checksum.of(chunks_of(read, limit), file)


def archive_kind(path: Path, url: str) -> str | None:
    """`zip` or `tar`. A workbook is a zip too, but is wanted whole."""
    with open(path, "rb") as file, _unpacking(url):
        if wrapper_of(file.read(4)) == "zip":
            with zipfile.ZipFile(path) as archive:
                return None if "[Content_Types].xml" in archive.namelist() else "zip"
        # Any file that begins with zeros passes for an empty tar.
        with suppress(tarfile.ReadError), tarfile.open(path) as tarred:
            return "tar" if tarred.next() else None
        return None


def members(path: Path, kind: str, url: str) -> Iterator[tuple[str, Read]]:
    """An archive's files, and what reads each. One that could leave the folder, or is a link, refuses it all."""
    with _unpacking(url):
        if kind == "zip":
            with zipfile.ZipFile(path) as zipped:
                entries = zipped.infolist()
                _vet(url, [(each.filename, stat.S_ISLNK(each.external_attr >> 16)) for each in entries])
                for entry in (each for each in entries if not each.is_dir()):
                    with zipped.open(entry) as content:
                        yield _plain(entry.filename), _unpacking(url)(content.read)
        else:
            with tarfile.open(path) as tarred:
                _vet(url, [(each.name, not (each.isfile() or each.isdir())) for each in tarred.getmembers()])
                for member in tarred.getmembers():
                    if packed := tarred.extractfile(member):
                        yield _plain(member.name), _unpacking(url)(packed.read)


def _vet(url: str, entries: list[tuple[str, bool]]) -> None:
    seen = set()
    for spelled, is_special in entries:
        name = _plain(spelled)
        leaves = not (stays_inside(name) or spelled in {".", "./"})
        if is_special or leaves or name in seen:
            fault = "is a link or a device" if is_special else "would escape its folder" if leaves else "is there twice"
            raise SensorlakeError(f"{url}: the member {spelled!r} {fault}, so the archive is refused. Repack it.")
        seen.add(name)


def _plain(name: str) -> str:
    return name.removeprefix("./").removesuffix("/")


@contextmanager
def _unpacking(url: str) -> Iterator[None]:
    """Makes the faults of a block, or of a function that it decorates, name the archive."""
    try:
        yield
    except (*_UNPACKING_FAULTS, OSError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise SensorlakeError(
            f"{url} can't be unpacked: {cause}. Check that it is a whole archive of that kind."
        ) from error


def _open(url: str, base: Path) -> Any:
    parts = urlsplit(url)
    if parts.scheme == "file":
        return open(base / web.url2pathname(parts.path), "rb")
    opener = web.build_opener(web.ProxyHandler({} if parts.hostname in _LOOPBACK else None), _Redirects)
    request = web.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": f"sensorlake/{VERSION}"})
    return opener.open(request, timeout=_TIMEOUT_SECONDS)


class _Redirects(web.HTTPRedirectHandler):
    """A redirect can't lead to a local file, another protocol, or from https to http."""

    def redirect_request(self, req: web.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        if urlsplit(newurl).scheme not in {"https", req.type}:
            raise HTTPError(req.full_url, code, f"{msg}, to {newurl}, which is less safe", headers, fp)
        return super().redirect_request(req, fp, code, msg, headers, newurl)
