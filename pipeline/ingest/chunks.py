"""Chunks: inbox files that come with a manifest, against which staging verifies them."""

import hashlib
import io
import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl
from pydantic import ValidationError

from ..formats.audio import n_cells
from ..ledger import Snapshot
from ..model import manifests
from ..model.errors import UnreadableError
from ..model.manifests import KEY_VARIABLE, SUFFIX, ChunkManifest
from ..readers import Piece, Report
from ..settings import Source
from ..settings.signal import MONOTONIC_CLOCK
from ..store import Entry
from ..store.inbox import Inbox, Unlisted

_CARRIED = {"sids", "ts_edge", "eid", "ref_cond", "delta_form", "hash_sha256", "n_records", "producer"}
_LARGEST_MANIFEST = 2**22
_CELL = 8


def listed(inbox: Inbox, source: Source, unlisted: Unlisted) -> Iterator[tuple[Entry, Entry | None, str]]:
    """A source's files, each with its manifest and a text that changes with whatever could make it pass staging."""
    files = inbox.entries(source.path, source.exclude, unlisted)
    # A manifest is written before its chunk, so a listing made after the chunks' has them all.
    folder, name = posixpath.split(source.path.replace("\\", "/"))
    found = inbox.entries(posixpath.join(folder, f"{'**/' if '**' in name else ''}*{SUFFIX}")) if files else []
    beside, key = {entry.key.removesuffix(SUFFIX): entry for entry in found}, _key(source)
    keyed = manifests.signature({}, key)[:8] if key else ""
    for entry in files:
        if entry.key.endswith(SUFFIX):
            continue
        manifest = (beside.get(entry.key) or beside.get(entry.key.rpartition(".")[0])) if beside else None
        yield entry, manifest, f":{manifest.size}:{manifest.mtime_ns}:{keyed}" if manifest else ""


def verify(
    inbox: Inbox, snapshot: Snapshot, source: Source, beside: Entry | None, piece: Piece, report: Report
) -> None:
    """Gives the report on a file that was read its `error` if it doesn't match its manifest, else the edge's facts."""
    if beside is None:
        if source.manifests == "required" or source.hmac_key_env:
            report.error = (
                f"{piece.path}: this source needs a manifest beside each file, and there is none. "
                f"Put {posixpath.basename(piece.path)}{SUFFIX} there, then run again."
            )
        return
    try:
        stated, manifest = _loaded(inbox, beside)
        _verify_signature(stated, source, report)
        _verify_bytes(inbox, piece, manifest)
        if not report.error and not report.foreign:
            _verify_schema(snapshot, manifest, report)
            _verify_units(snapshot, manifest, report)
    except UnreadableError as error:
        report.error = f"{piece.path}: {error}"
    except OSError as error:
        report.error = f"{piece.path}: can't be verified: {error.strerror or error}. Send it again, with its manifest."
    else:
        report.meta = report.meta | {"chunk": manifest.model_dump(mode="json", include=_CARRIED)}


def _key(source: Source) -> str | None:
    return os.environ.get(source.hmac_key_env or KEY_VARIABLE) or None


def _loaded(inbox: Inbox, beside: Entry) -> tuple[dict[str, Any], ChunkManifest]:
    with inbox.open(beside.key) as file:
        text = file.read(_LARGEST_MANIFEST)
    try:
        manifest = ChunkManifest.model_validate_json(text)
    except ValidationError as error:
        raise UnreadableError(
            f"{beside.key} is no chunk's manifest ({manifests.faults(error)}). "
            "Write it with `sensorlake.export_manifest`, then run again."
        ) from None
    return json.loads(text), manifest


def _verify_signature(stated: dict[str, Any], source: Source, report: Report) -> None:
    key, variable = _key(source), source.hmac_key_env or KEY_VARIABLE
    if key is None and source.hmac_key_env:
        raise UnreadableError(f"its HMAC can't be verified, as {variable} is not set. Set it, then run again.")
    if key is None:
        if stated.get("hmac_sha256"):
            report.warnings = [*report.warnings, f"the HMAC was not verified, as {variable} is not set"]
    elif not stated.get("hmac_sha256"):
        raise UnreadableError(f"its manifest has no HMAC. Give the edge the key in {variable}, and send it again.")
    elif not manifests.is_signed_with(stated, key):
        raise UnreadableError(
            f"its manifest's HMAC doesn't match the key in {variable}: the edge has another key, or the manifest "
            "was changed. Mend the key and run again, or send the chunk again."
        )


def _verify_bytes(inbox: Inbox, piece: Piece, manifest: ChunkManifest) -> None:
    if not piece.head and hashlib.sha256(piece.data).hexdigest() == manifest.hash_sha256:
        return
    # The piece may be only a part of a large file.
    digest = hashlib.sha256()
    with inbox.open(piece.path) as file:
        while block := file.read(2**22):
            digest.update(block)
    if digest.hexdigest() != manifest.hash_sha256:
        raise UnreadableError(
            f"its SHA-256 hash is {digest.hexdigest()[:12]}..., and its manifest says {manifest.hash_sha256[:12]}...: "
            "it was cut short or changed on the way. Send it again."
        )


def _verify_schema(snapshot: Snapshot, manifest: ChunkManifest, report: Report) -> None:
    record, remedy = snapshot.settings_record, "Give the edge this dataset's manifest, and send it again."
    if manifest.schema_id != manifests.schema_id_of(manifest.columns):
        if manifest.schema_id != record["schema_id"]:
            raise UnreadableError(
                f"its schema id is {manifest.schema_id}, and the dataset's is {record['schema_id']}. {remedy}"
            )
        if manifests.major(manifest.schema_version) != manifests.major(record["schema_version"]):
            raise UnreadableError(
                f"its schema version is {manifest.schema_version}, and the dataset's is {record['schema_version']}. "
                + remedy
            )
    strange = [name for name in report.unmapped if name not in ("sid", MONOTONIC_CLOCK)]
    if undeclared := [name for name in strange if name not in manifest.columns]:
        raise UnreadableError(f"its manifest's schema has no column {', '.join(undeclared)}. Send it again.")
    # A schema may grow or shrink. One that does both has renamed a column, or is another sensor's.
    if strange and (lacking := [name for name in report.missing if name != MONOTONIC_CLOCK]):
        raise UnreadableError(
            f"its schema is not the dataset's: it has {', '.join(strange)}, and lacks {', '.join(lacking)}. "
            "Name its columns as `from` in sensorlake.yaml, or leave it to another dataset; then run again."
        )
    if manifest.conventions:
        raise UnreadableError(
            f"its manifest says that {', '.join(manifest.conventions)} has been transformed, and lake_raw holds "
            "samples as measured. Send those."
        )


def _verify_units(snapshot: Snapshot, manifest: ChunkManifest, report: Report) -> None:
    columns = {column.casefold(): column for column in manifest.columns}
    for name, channel in snapshot.settings.read_channels.items():
        column = next((columns[h.casefold()] for h in channel.headers or [name] if h.casefold() in columns), None)
        if column is None or channel.kind == "text":
            continue
        if manifest.columns[column] != "number":
            raise UnreadableError(
                f"its schema has {manifest.columns[column]} in `{column}`, and channel `{name}` holds numbers. "
                "Send numbers."
            )
        stated, assumed = manifest.units.get(column), channel.source_unit or report.units.get(name) or channel.unit
        if stated and assumed and not manifests.units_agree(stated, assumed):
            raise UnreadableError(
                f"its manifest gives `{column}` the unit `{stated}`, and channel `{name}` expects `{assumed}`. "
                "Mend the edge's units, or set `source_unit` for this channel in sensorlake.yaml; then run again."
            )


def weight(data: bytes) -> int:
    """What a file's bytes count for in a batch: about their size as text, since packed samples swell when read."""
    if data[:4] == data[-4:] == b"PAR1":
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            scan = pl.scan_parquet(io.BytesIO(data))
            return max(
                len(data), _CELL * int(scan.select(pl.len()).collect().item()) * (scan.collect_schema().len() + 1)
            )
    return max(len(data), _CELL * n_cells(data))
