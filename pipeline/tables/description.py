"""What manifests say of rows and of a dataset."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..ledger.commit import sha256
from ..model.flags import Flag
from ..model.manifests import DatasetManifest
from ..model.time import TIME
from ..model.version import FORMAT_VERSION, VERSION
from ..rules.fold import unit_column
from ..settings import DatasetSettings
from .catalog import RAW_KINDS, wanted
from .devices import states_of
from .printing import iso_text


def idemp_key(sids: Sequence[str], ts_range: Sequence[str] | None, digest: str) -> str:
    return sha256(f"{','.join(sids)}||{'/'.join(ts_range or ())}||{digest}".encode())


def descriptions(settings: DatasetSettings) -> dict[str, str]:
    return {name: channel.desc or name for name, channel in settings.channels.items()}


def of_rows(snapshot: Snapshot, table: str, rows: pl.DataFrame) -> dict[str, Any]:
    """The facts of an object's manifest that come from its rows."""
    settings = snapshot.settings
    time = pl.col("ts" if "ts" in rows.columns else "window")
    edges = rows.select(t0=time.min(), t1=time.max())
    t0, t1 = edges.cast(TIME).row(0)
    sids = rows["sid"].rle().struct.field("value").unique().sort().to_list() if "sid" in rows.columns else []
    present = set(sids)
    states = [s for s in states_of(snapshot) if s.sid in present and s.valid_from <= t1 and t0 < s.valid_to]
    facts: dict[str, Any] = {
        "sids": sids,
        "t0": t0,
        "t1": t1,
        "ts_range": edges.select(iso_text("t0"), iso_text("t1")).row(0),
        "n_records": rows.height,
        "raw_bytes": int(rows.drop("_hour").estimated_size()),
        "ref_cond": {state.sid: state.content["ref_cond"] for state in states if "ref_cond" in state.content},
        "units": {name: channel.unit for name, channel in settings.channels.items() if channel.unit},
        "encoding": settings.model_dump(include={"layout", "codec", "codec_level", "page_size", "row_group_size"}),
    }
    if table in RAW_KINDS:
        return facts | _of_raw(snapshot, rows)
    if table == "refined":
        flags = [rows[f"{name}_qc"] for name in settings.channels]
        good = sum(int((each <= Flag.NOT_EVALUATED).sum()) for each in flags)
        missing = sum(int((each == Flag.MISSING).sum()) for each in flags)
        return facts | {"q_score": good / (rows.height * len(flags)), "n_missing": missing}
    if "completeness" in rows.columns:
        counted = "n" if "n" in rows.columns else "n_devices"
        return facts | {"q_score": rows["completeness"].mean(), "n_missing": int((rows[counted] == 0).sum())}
    return facts


def _of_raw(snapshot: Snapshot, rows: pl.DataFrame) -> dict[str, Any]:
    channels = snapshot.settings.read_channels
    deliveries = snapshot.table("deliveries", rows["_delivery"].unique()).sort("delivery")
    n_missing = sum(rows[name].null_count() for name in channels)
    units = {}
    for name, channel in channels.items():
        stated = rows.get_column(unit_column(name), default=pl.Series(dtype=pl.String)).drop_nulls().unique().sort()
        units[name] = channel.source_unit or " | ".join(stated) or channel.unit
    return {
        "units": {name: unit for name, unit in units.items() if unit},
        "n_missing": n_missing,
        "q_score": 1 - n_missing / (rows.height * len(channels)),
        "idemp_keys": deliveries["idemp_key"].to_list(),
        "parents": deliveries["pack"].drop_nulls().unique().sort().to_list(),
    }


def of_dataset(snapshot: Snapshot) -> DatasetManifest:
    settings, record = snapshot.settings, snapshot.settings_record
    device = "/sid={sid}" if settings.layout == "per_device" else ""
    return DatasetManifest(
        dataset_id=snapshot.dataset_id,
        schema_id=record["schema_id"],
        schema_version=record["schema_version"],
        format="parquet",
        compress=f"zstd-{settings.codec_level}" if settings.codec == "zstd" else settings.codec,
        target_object_bytes=settings.object_size,
        partition_template=f"{{zone}}/{snapshot.dataset_id}{device}/date={{YYYY-MM-DD}}/hour={{HH}}",
        channels={
            name: {"unit": channel.unit, "kind": channel.kind, "desc": channel.desc or name}
            for name, channel in settings.channels.items()
        },
        producer=f"sensorlake {VERSION}",
        slo=settings.slo.model_dump(mode="json"),
        lineage={"raw": [source.path for source in settings.sources]} | {t.name: [t.source] for t in wanted(settings)},
        format_version=FORMAT_VERSION,
        created_ts=snapshot.commit(1).ts,
    )
