"""What is said about each chunk, stored object and dataset, to readers who have only the files."""

import hashlib
import hmac
import json
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import attempt
from .units import certain_conversion

SUFFIX = ".manifest.json"
# Where the key that signs chunks is looked for, unless a source names another variable.
KEY_VARIABLE = "SENSORLAKE_HMAC_KEY"


class _Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


class Manifest(_Manifest):
    """What is said of any rows that have become bytes."""

    object_id: str
    sids: list[str]
    ts_range: tuple[str, str] | None
    n_records: int
    raw_bytes: int
    size_bytes: int
    compression_ratio: float
    hash_sha256: str
    idemp_keys: list[str]
    q_score: float | None
    n_missing: int
    # By sid.
    ref_cond: dict[str, Any]
    # A label of the device's own, which is carried and never interpreted.
    delta_form: str | None = None
    schema_id: str
    schema_version: str
    units: dict[str, str]
    format: str
    encoding: dict[str, Any]
    # By channel: how a spectrum is scaled, and what has been divided out or corrected. Empty for samples as measured.
    conventions: dict[str, dict[str, Any]] = {}
    parents: list[str]
    producer: str
    format_version: int
    created_ts: datetime


class ChunkManifest(Manifest):
    """Lies beside a chunk in the inbox."""

    # The type of each column: `time`, `number` or `text`.
    columns: dict[str, str]
    ts_edge: datetime
    eid: str
    hmac_sha256: str | None = None


class ObjectManifest(Manifest):
    """Lies beside its object, and is as immutable."""

    dataset_id: str
    zone: str
    table: str
    # What the edge said of each chunk whose rows are here: `ts_edge`, `eid`, `ref_cond`, `delta_form` and its hash.
    chunks: list[dict[str, Any]] = []
    details: dict[str, Any] = {}


class DatasetManifest(_Manifest):
    """Describes a dataset under its current settings."""

    dataset_id: str
    schema_id: str
    schema_version: str
    format: str
    compress: str
    target_object_bytes: int
    encoding: dict[str, Any] = {}
    partition_template: str
    channels: dict[str, dict[str, str | None]]
    conventions: dict[str, dict[str, Any]] = {}
    producer: str
    slo: dict[str, Any]
    lineage: dict[str, list[str]]
    format_version: int
    created_ts: datetime


def idemp_key(sids: Sequence[str], ts_range: Sequence[str] | None, digest: str) -> str:
    return hashlib.sha256(f"{','.join(sids)}||{'/'.join(ts_range or ())}||{digest}".encode()).hexdigest()


def schema_id_of(columns: Mapping[str, str]) -> str:
    """The schema id of rows that claim no dataset's: the same wherever the columns are."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(dict(columns), sort_keys=True)))


def signature(manifest: Mapping[str, Any], key: str | bytes) -> str:
    """The HMAC of a manifest as JSON. That holds the chunk's hash, so neither can be changed unnoticed."""
    signed = {name: value for name, value in manifest.items() if name != "hmac_sha256"}
    text = json.dumps(signed, sort_keys=True, separators=(",", ":"))
    return hmac.new(key.encode() if isinstance(key, str) else key, text.encode(), "sha256").hexdigest()


def is_signed_with(manifest: Mapping[str, Any], key: str | bytes) -> bool:
    return hmac.compare_digest(str(manifest.get("hmac_sha256")).encode(), signature(manifest, key).encode())


def major(version: str) -> str:
    """The part of a schema version within which a reader of one reads the other."""
    return version.split(".")[0]


def units_agree(one: str, other: str) -> bool:
    """Whether these are spellings of one unit."""
    return attempt(certain_conversion, one, other) == (1.0, 0.0)


def faults(error: ValidationError, but: str = "") -> str:
    """What is wrong with a manifest's fields, in a line, `but` for one type of fault."""
    found = [fault for fault in error.errors() if fault["type"] != but][:5]
    places = (f"`{'.'.join(map(str, fault['loc']))}`: " if fault["loc"] else "" for fault in found)
    problems = (fault["msg"].removeprefix("Value error, ").rstrip(".") for fault in found)
    return "; ".join(place + problem[0].lower() + problem[1:] for place, problem in zip(places, problems, strict=True))
