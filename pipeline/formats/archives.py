"""Taking files out of gzip, zstd and zip, never further than the limit."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from gzip import GzipFile
from typing import IO

import zstandard

from ..model.errors import UnreadableError
from .limits import MEMBERS, UNFINISHED, check_bytes

_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip"}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
    zlib.error,
    zipfile.BadZipFile,
    zstandard.ZstdError,
)
# zstd can grow a byte 32,000-fold, so this much input gives at most 32 MiB before the limit is checked again.
_ZSTD_STEP = 2**10
_BLOCK = 2**20


def wrapper_of(start: bytes) -> str | None:
    """`gzip`, `zstd` or `zip`, by the first bytes. A workbook is a zip too."""
    if start[1:4] == b"\x2a\x4d\x18" and start[0] >> 4 == 5:
        return "zstd"  # A skippable frame, with which parallel compressors begin.
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)


def is_workbook(data: bytes) -> bool:
    if wrapper_of(data) != "zip":
        return False
    try:
        return "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()
    except _DAMAGE:
        return False


def unpack(data: bytes, limit: int) -> list[tuple[str, bytes]] | None:
    """The names and bytes of the files directly inside, or None if this is no archive. Only a zip gives names."""
    return None if wrapper_of(data) is None or is_workbook(data) else list(Unpacker(limit).members(data))


class Unpacker:
    """Counts the bytes as they come out, since what an archive says of its size may be false."""

    def __init__(self, limit: int) -> None:
        self._limit, self._n_bytes = limit, 0

    def members(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        wrapper = wrapper_of(data)
        try:
            if wrapper == "zip":
                yield from self._unzipped(data)
            elif wrapper == "gzip":
                yield "", self._joined(_blocks(GzipFile(fileobj=io.BytesIO(data))))
            else:
                yield "", self._joined(_zstd_blocks(data))
        except _DAMAGE as error:
            raise UnreadableError(f"this {wrapper} file is cut short or damaged ({error}). {UNFINISHED}") from None

    def _unzipped(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        archive = zipfile.ZipFile(io.BytesIO(data))
        entries = [entry for entry in archive.infolist() if not _is_litter(entry.filename)]
        if len(entries) > MEMBERS:
            raise UnreadableError(f"it holds more than the limit of {MEMBERS:,} files. Unpack it.")
        check_bytes(sum(entry.file_size for entry in entries), self._limit, "it unpacks to")
        for entry in entries:
            if entry.flag_bits & 1:
                raise UnreadableError("it is protected by a password. Unpack it, or pack it without one.")
            # The standard library unpacks the other methods without a bound.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UnreadableError("it is packed by another method than deflate. Unpack it, or pack it again.")
            yield entry.filename, self._joined(_blocks(archive.open(entry)))

    def _joined(self, blocks: Iterator[bytes]) -> bytes:
        whole = io.BytesIO()
        for block in blocks:
            self._n_bytes += len(block)
            check_bytes(self._n_bytes, self._limit, "it unpacks to")
            whole.write(block)
        return whole.getvalue()


def _blocks(file: IO[bytes] | GzipFile) -> Iterator[bytes]:
    while block := file.read(_BLOCK):
        yield block


def _zstd_blocks(data: bytes) -> Iterator[bytes]:
    """zstandard's own reader takes a frame that is cut short for a whole one."""
    decompressor, position = zstandard.ZstdDecompressor(), 0
    while position < len(data):
        frame = decompressor.decompressobj()
        while not frame.eof:
            if not (step := data[position : position + _ZSTD_STEP]):
                raise EOFError("its last frame has no end")
            yield frame.decompress(step)
            position += len(step) - len(frame.unused_data)


def _is_litter(name: str) -> bool:
    """Folders, and what file managers add."""
    last = name.rpartition("/")[2]
    return not last or last.startswith(".") or name.startswith("__MACOSX/") or last in {"Thumbs.db", "desktop.ini"}
