"""What is said about each stored object, and about each dataset, to readers who have only the files."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


class ObjectManifest(_Manifest):
    """Lies beside its object, and is as immutable."""

    object_id: str
    dataset_id: str
    zone: str
    table: str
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
    ref_cond: dict[str, Any]
    schema_id: str
    schema_version: str
    units: dict[str, str]
    format: str
    encoding: dict[str, Any]
    parents: list[str]
    producer: str
    format_version: int
    created_ts: datetime
    details: dict[str, Any] = {}


class DatasetManifest(_Manifest):
    """Describes a dataset under its current settings."""

    dataset_id: str
    schema_id: str
    schema_version: str
    format: str
    compress: str
    target_object_bytes: int
    partition_template: str
    channels: dict[str, dict[str, str | None]]
    producer: str
    slo: dict[str, Any]
    lineage: dict[str, list[str]]
    format_version: int
    created_ts: datetime
