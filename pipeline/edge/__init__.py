"""For the program beside a fast sensor: samples go in, and verifiable chunks appear in the lake's inbox.

For example:

    with edge.Writer("inbox", "bridge-1", units={"z": "m/s^2"}) as writer:
        for block in sensor:
            writer.write({"ts": block.times, "z": block.values})
"""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from .. import checks, settings
from ..api import Lake
from ..model.errors import SensorlakeError, UsageError
from ..model.manifests import KEY_VARIABLE
from ..model.time import parse_time
from ..settings.encoding import EncodingOptions
from ..store import open_store
from ..store.inbox import glob_pattern
from .capacity import Plan, plan
from .chunks import Cutter
from .manifest_export import export_manifest, signed
from .manifest_import import Document, import_manifest, loaded
from .outbox import BackpressureError, Outbox
from .serialization import Serialized, codec_of, deserialize, options_of, serialize

__all__ = [
    "BackpressureError",
    "Chunk",
    "Plan",
    "Serialized",
    "Writer",
    "deserialize",
    "export_manifest",
    "import_manifest",
    "plan",
    "serialize",
]

_SUFFIXES = {"zstd": ".zst", "gzip": ".gz", "none": ""}


@dataclass(frozen=True)
class Chunk:
    """One that has reached the inbox. Its manifest lies beside it, at `uri` + `.manifest.json`."""

    uri: str
    manifest: dict[str, Any]


class Writer(AbstractContextManager["Writer"]):
    """Cuts one device's samples into chunks, and puts each in an inbox (a folder or `s3://`) with its manifest.

    Samples bring their `ts`, or are counted from `start` at `rate` Hz. `ref_cond` and `delta_form` go into each
    manifest, and may be set anew between writes. `key` signs it; the default is in SENSORLAKE_HMAC_KEY.

    Sizes and the codec are the dataset's, and a chunk waits up to `timeout` seconds while staging is full, if the
    inbox lies in a project's folder or `project` names that. Away from it, give the `dataset_manifest`,
    and as `backpressure` a function that says how full staging is, from 0 to 1.
    """

    def __init__(
        self,
        inbox: str | Path,
        sid: str,
        *,
        units: Mapping[str, str] | None = None,
        rate: float | None = None,
        start: datetime | str | None = None,
        fmt: str = "parquet",
        compress: str | None = None,
        chunk_size: int | str | None = None,
        ref_cond: Mapping[str, Any] | None = None,
        delta_form: str | None = None,
        key: str | bytes | None = None,
        project: str | Path | None = None,
        dataset_manifest: Document | None = None,
        backpressure: Callable[[], float] | None = None,
        timeout: float = 300,
        retries: int = 6,
    ) -> None:
        if not (sid := str(sid)).strip() or (rate is not None and not 0 < rate <= 1e9) or retries < 0:
            raise UsageError("A writer needs a sid that isn't empty, a `rate` above 0, and `retries` from 0.")
        self.ref_cond, self.delta_form = ref_cond, delta_form
        self._key = key or os.environ.get(KEY_VARIABLE)
        # Staging passes over a name that starts with a dot.
        self._stem = quote(sid, safe="").lstrip(".")[:100]
        fmt, self._suffix = _format(fmt, compress)
        store = open_store(str(inbox), Path())
        options, fullness = _destination(store.uri(f"{self._stem}_0{self._suffix}"), project)
        stated = loaded(dataset_manifest) if dataset_manifest else {}
        self._schema = {name: value for name, value in stated.items() if name in ("schema_id", "schema_version")}
        given = {"chunk_size": chunk_size} if chunk_size else {}
        encoding = options_of(**options | stated.get("encoding", {}) | given)
        usual = f"{encoding.codec}-{encoding.codec_level}" if fmt == "parquet" else None
        self._how = encoding.model_dump(include={"page_size", "row_group_size"})
        self._how |= {"fmt": fmt, "compress": compress or usual, "units": dict(units or {})}
        self._cutter = Cutter(sid, encoding.chunk_size, rate, parse_time(start, "`start`") if start else None)
        self._outbox = Outbox(store, backpressure or fullness, timeout, retries)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not isinstance(error, BackpressureError):
            self.flush()

    @property
    def n_held(self) -> int:
        """How many samples have not reached the inbox yet."""
        return len(self._cutter)

    def write(self, samples: Any) -> list[Chunk]:
        """Takes a data frame or a dict of columns, and sends the chunks that are complete.

        If sending fails the samples are kept, and go with the next `write` or `flush`.
        """
        self._cutter.add(samples)
        return self._send(is_last=False)

    def flush(self) -> list[Chunk]:
        """Sends all that is held, however little."""
        return self._send(is_last=True)

    def _send(self, *, is_last: bool) -> list[Chunk]:
        sent = []
        while (rows := self._cutter.next(is_last=is_last)) is not None:
            data, manifest = self._packed(rows)
            key = f"{self._stem}_{rows['ts'][0]:%Y%m%dT%H%M%S}Z_{manifest['hash_sha256'][:16]}{self._suffix}"
            self._outbox.put(key, data, manifest)
            self._cutter.done(rows)
            sent.append(Chunk(self._outbox.store.uri(key), manifest))
        return sent

    def _packed(self, rows: pl.DataFrame) -> tuple[bytes, dict[str, Any]]:
        packed, how = serialize(rows, **self._how), self._how | self._schema
        manifest = export_manifest(rows, serialized=packed, ref_cond=self.ref_cond, delta_form=self.delta_form, **how)
        manifest["encoding"]["chunk_size"] = self._cutter.chunk_size
        return packed.data, signed(manifest, self._key)


def _format(fmt: str, compress: str | None) -> tuple[str, str]:
    """The format's name, and its files' suffix."""
    codec = codec_of(fmt, compress)
    is_text = codec.format in ("csv", "jsonl")
    if codec.format == "tfrecord" or (is_text and codec.name not in _SUFFIXES):
        raise UsageError("Staging reads neither tfrecord nor text in lz4. Use parquet, or text in zstd or gzip.")
    return codec.format, f".{codec.format}{_SUFFIXES[codec.name] if is_text else ''}"


def _destination(uri: str, project: str | Path | None) -> tuple[dict[str, Any], Callable[[], float]]:
    """The encoding and the backpressure of the dataset that will read a file at this place, if that can be told."""
    if project is not None:
        if found := _reader_of(uri, Path(project)):
            return found
        raise UsageError(f"No source in {Path(project, settings.FILE_NAME)} reads {uri}. Add one, or mend the inbox.")
    for folder in Path(uri).parents if Path(uri).is_absolute() else ():
        # A mistake in the lake's settings must not keep a sensor from recording.
        with suppress(SensorlakeError):
            if (folder / settings.FILE_NAME).is_file() and (found := _reader_of(uri, folder)):
                return found
    return {}, lambda: 0.0


def _reader_of(uri: str, folder: Path) -> tuple[dict[str, Any], Callable[[], float]] | None:
    spellings = [uri, Path(uri).as_posix(), Path(os.path.relpath(uri, folder)).as_posix()]
    for name, dataset in settings.load(folder / settings.FILE_NAME, checks.vet).datasets.items():
        if any(glob_pattern(source.path).fullmatch(path) for source in dataset.sources for path in spellings):
            fullness = partial(_fullness, Lake(folder), name)
            return dataset.model_dump(include=set(EncodingOptions.model_fields)), fullness
    return None


def _fullness(lake: Lake, dataset: str) -> float:
    """A lake that can't be reached holds nothing back: the inbox is the safer place for the samples."""
    with suppress(SensorlakeError):
        return lake.backpressure(dataset)
    return 0.0
