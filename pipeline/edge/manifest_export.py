"""The manifest of some samples."""

import uuid
from collections.abc import Mapping
from typing import Any

import polars as pl
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from ..formats.cell_text import iso_text
from ..model import manifests
from ..model.errors import UsageError
from ..model.manifests import ChunkManifest
from ..model.time import iso, parse_time, system_clock
from ..model.version import FORMAT_VERSION, VERSION
from ..settings.encoding import PAGE_SIZE, ROW_GROUP_SIZE
from ..tables.optional.spectra import conventions_of
from .samples import as_frame, column_types
from .serialization import Serialized, codec_of, deserialize, identified, options_of, serialize


def export_manifest(
    data: Any,
    fmt: str = "parquet",
    compress: str | None = None,
    *,
    units: Mapping[str, str] | None = None,
    sid: str | None = None,
    schema_id: str | None = None,
    schema_version: str = "1.0.0",
    ref_cond: Mapping[str, Any] | None = None,
    delta_form: str | None = None,
    key: str | bytes | None = None,
    serialized: Serialized | None = None,
    page_size: int | str = PAGE_SIZE,
    row_group_size: int | str = ROW_GROUP_SIZE,
) -> dict[str, Any]:
    """The manifest, ready for JSON, of the bytes that `serialize` makes of these samples with the same arguments.

    `data` may also be what `serialize` gave, or that may come as `serialized` beside the samples. With a `key`, the
    manifest is signed. Without a `schema_id` it has one that follows from the columns, and claims no dataset's.
    """
    sizes = options_of(page_size=page_size, row_group_size=row_group_size)
    sizes_used = sizes.model_dump(include={"page_size", "row_group_size"})
    if isinstance(data, Serialized | bytes):
        serialized, rows = Serialized.of(bytes(data)), deserialize(data)
        fmt, compress = identified(serialized.data, compress)
    else:
        rows = as_frame(data)
        serialized = serialized or serialize(rows, fmt, compress, units=units, **sizes_used)
    codec, columns, facts = codec_of(fmt, compress), column_types(rows), _of_rows(rows, sid)
    # As the ledger spells a delivery's times, so that both come to the same key.
    times = [iso(parse_time(time)) for time in facts["ts_range"] or ()]
    try:
        manifest = ChunkManifest(
            **facts,
            object_id=serialized.hash_sha256,
            size_bytes=len(serialized.data),
            compression_ratio=facts["raw_bytes"] / max(1, len(serialized.data)),
            hash_sha256=serialized.hash_sha256,
            idemp_keys=[manifests.idemp_key(facts["sids"], times, serialized.hash_sha256)],
            ref_cond={each: dict(ref_cond) for each in facts["sids"] or [""]} if ref_cond else {},
            delta_form=delta_form,
            schema_id=schema_id or manifests.schema_id_of(columns),
            schema_version=schema_version,
            columns=columns,
            units=dict(units or {}),
            format=codec.format,
            encoding={"codec": codec.name, "codec_level": codec.level} | (sizes_used if fmt == "parquet" else {}),
            parents=[],
            producer=f"sensorlake {VERSION}",
            format_version=FORMAT_VERSION,
            created_ts=(now := system_clock()),
            ts_edge=now,
            eid=str(uuid.uuid4()),
        ).model_dump(mode="json")
    except ValidationError as error:
        raise UsageError(f"No manifest can be made: {manifests.faults(error)}.") from None
    except PydanticSerializationError:
        raise UsageError("`ref_cond` must be plain numbers and text, which JSON can hold. Convert them.") from None
    return signed(manifest, key)


def signed(manifest: dict[str, Any], key: str | bytes | None) -> dict[str, Any]:
    return manifest | {"hmac_sha256": manifests.signature(manifest, key)} if key else manifest


def _of_rows(rows: pl.DataFrame, sid: str | None) -> dict[str, Any]:
    time = next((name for name in ("ts", "window") if isinstance(rows.schema.get(name), pl.Datetime)), None)
    ts_range = None
    if time and rows[time].count():
        edges = rows.select(t0=pl.col(time).min(), t1=pl.col(time).max())
        ts_range = edges.select(iso_text("t0"), iso_text("t1")).row(0)
    values = [c.fill_nan(None) if c.dtype.is_float() else c for c in rows if c.name not in ("sid", time)]
    n_missing = sum(column.null_count() for column in values)
    sids = rows["sid"].drop_nulls().unique().cast(pl.String).sort().to_list() if "sid" in rows.columns else []
    return {
        "sids": sids or ([sid] if sid else []),
        "ts_range": ts_range,
        "n_records": rows.height,
        "raw_bytes": int(rows.estimated_size()),
        "n_missing": n_missing,
        "q_score": 1 - n_missing / (rows.height * len(values)) if rows.height and values else None,
        "conventions": conventions_of(rows) if {"channel", "psd", "sided", "unit"} <= set(rows.columns) else {},
    }
