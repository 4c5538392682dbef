"""Rows to bytes and back, in each of the formats."""

import gzip
import io
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from pydantic import ValidationError

from ..formats.samples import flac, netcdf, plaintext, tfrecord
from ..model.errors import UnreadableError, UsageError, nearest
from ..model.ids import sha256
from ..model.manifests import faults
from ..settings.encoding import LEVELS, PAGE_SIZE, ROW_GROUP_SIZE, EncodingOptions
from ..tables.storage import parquet
from .samples import as_frame

# By format; the first is its default.
CODECS = {
    "parquet": ("zstd", "lz4", "none"),
    "jsonl": ("none", "zstd", "gzip", "lz4"),
    "csv": ("none", "zstd", "gzip", "lz4"),
    "nc": ("deflate", "none"),
    "tfrecord": ("none", "gzip", "zstd", "lz4"),
    "flac": ("flac",),
}
_MAX_LEVELS = LEVELS | {"gzip": 9, "deflate": 9, "flac": 8, "none": 0}
_ALIASES = {"netcdf": "nc", "ndjson": "jsonl", "lz4hc": "lz4", "gz": "gzip", "zst": "zstd", "zlib": "deflate"}
_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    "parquet": parquet.decode,
    "jsonl": plaintext.read_jsonl,
    "csv": plaintext.read_csv,
    "nc": netcdf.read,
    "tfrecord": tfrecord.read,
    "flac": flac.read,
}


class Serialized(NamedTuple):
    """Bytes, and their SHA-256 in hexadecimal."""

    data: bytes
    hash_sha256: str

    @classmethod
    def of(cls, data: bytes) -> "Serialized":
        return cls(data, sha256(data))

    def __bytes__(self) -> bytes:
        return self.data

    def __repr__(self) -> str:
        return f"Serialized({len(self.data):,} bytes, hash_sha256={self.hash_sha256!r})"


class Codec(NamedTuple):
    format: str
    name: str
    level: int


def codec_of(fmt: str, compress: str | None) -> Codec:
    """Reads a format, and a compression such as `zstd` or `zstd-9`."""
    fmt = _ALIASES.get(fmt.lower(), fmt.lower())
    if fmt not in CODECS:
        raise UsageError(f"There is no format `{fmt}`. {nearest(fmt, CODECS)}")
    name, _, level = (compress or CODECS[fmt][0]).lower().partition("-")
    if (name := _ALIASES.get(name, name)) not in CODECS[fmt]:
        raise UsageError(f"{fmt} can't be compressed with `{name}`. Choose from: {', '.join(CODECS[fmt])}.")
    if level and not (level.isdecimal() and 1 <= int(level) <= _MAX_LEVELS[name]):
        raise UsageError(f"{name} has no level `{level}`. Its highest is {_MAX_LEVELS[name]}.")
    return Codec(fmt, name, int(level or min(5, _MAX_LEVELS[name])))


def options_of(**given: Any) -> EncodingOptions:
    try:
        return EncodingOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise UsageError(f"{faults(error)}.") from None


def serialize(
    data: Any,
    fmt: str = "parquet",
    compress: str | None = None,
    *,
    units: Mapping[str, str] | None = None,
    rate: int | None = None,
    page_size: int | str = PAGE_SIZE,
    row_group_size: int | str = ROW_GROUP_SIZE,
) -> Serialized:
    """Samples as parquet, jsonl, csv, nc, tfrecord or flac. The same samples give the same bytes.

    `compress` is a codec, perhaps with a level (`zstd-9`); left out, it is the format's usual one. Parquet, NetCDF and
    FLAC keep the `units`, by column. FLAC needs a `rate` for samples without `ts`, and refuses what it would change.
    """
    rows, codec, units = as_frame(data), codec_of(fmt, compress), dict(units or {})
    for name in units.keys() - rows.columns:
        raise UsageError(f"`units` names `{name}`, which is no column. {nearest(name, rows.columns)}")
    if codec.format == "parquet":
        packing = {} if codec.name == "none" else {"codec": codec.name, "codec_level": codec.level}
        options = options_of(page_size=page_size, row_group_size=row_group_size, **packing)
        written = parquet.encode(rows, options, {"units": units}, as_sent=False, compressed=bool(packing))
    elif codec.format == "nc":
        written = netcdf.write(rows, units, codec.level)
    elif codec.format == "flac":
        written = flac.write(rows, units, rate, codec.level)
    else:
        write = {"jsonl": plaintext.write_jsonl, "csv": plaintext.write_csv, "tfrecord": tfrecord.write}[codec.format]
        written = _compressed(write(rows), codec)
    return Serialized.of(written)


def deserialize(data: bytes | Serialized, fmt: str | None = None) -> pl.DataFrame:
    """The samples that `serialize` was given. The format and the compression are told from the bytes."""
    fmt = fmt and codec_of(fmt, None).format
    try:
        plain = _decompressed(bytes(data))
        fmt = fmt or _format_of(plain)
        return _READERS[fmt](plain)
    except (UnreadableError, pl.exceptions.PolarsError, pa.ArrowException, OSError, EOFError, ValueError) as error:
        raise UnreadableError(f"These bytes can't be read{f' as {fmt}' if fmt else ''}: {error}") from None


def identified(data: bytes, compress: str | None) -> tuple[str, str | None]:
    """The format of some bytes, and their compression, where it shows and the caller doesn't know it."""
    fmt, codec = _format_of(_decompressed(data)), _wrapper_of(data)
    if fmt == "parquet" and (metadata := pq.read_metadata(io.BytesIO(data))).num_row_groups:
        codec = metadata.row_group(0).column(0).compression.lower().replace("uncompressed", "none").split("_")[0]
    return fmt, compress or codec


def _format_of(data: bytes) -> str:
    if tfrecord.is_tfrecord(data):
        return "tfrecord"
    marks = {b"PAR1": "parquet", b"fLaC": "flac", b"\x89HDF": "nc", b"CDF\x01": "nc", b"CDF\x02": "nc"}
    return marks.get(data[:4], "jsonl" if re.match(rb"\s*(\{|$)", data) else "csv")


def _compressed(data: bytes, codec: Codec) -> bytes:
    if codec.name == "zstd":
        return zstandard.ZstdCompressor(codec.level, write_checksum=True).compress(data)
    if codec.name == "lz4":
        return bytes(pa.Codec("lz4", codec.level).compress(data, asbytes=True))
    return gzip.compress(data, codec.level, mtime=0) if codec.name == "gzip" else data


def _wrapper_of(data: bytes) -> str | None:
    marks = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4", b"\x1f\x8b\x08": "gzip"}
    return next((name for mark, name in marks.items() if data.startswith(mark)), None)


def _decompressed(data: bytes) -> bytes:
    codec = _wrapper_of(data)
    return bytes(pa.CompressedInputStream(io.BytesIO(data), codec).read()) if codec else data
