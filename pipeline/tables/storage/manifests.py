"""What manifests say of rows and of a dataset."""

import json
from typing import Any

import polars as pl

from ...formats.cell_text import iso_text
from ...ledger import Snapshot
from ...model.flags import Flag
from ...model.manifests import DatasetManifest
from ...model.time import HOUR, TICK, TIME, iso
from ...model.units import unit_column
from ...model.version import FORMAT_VERSION, VERSION
from ...rules.states import State
from ...settings import Channel, DatasetSettings
from ...settings.encoding import EncodingOptions
from ..catalog import RAW_KINDS, wanted
from ..devices import states_of
from ..optional.spectra import conventions_of, density_unit


def descriptions(settings: DatasetSettings) -> dict[str, str]:
    return {name: channel.desc or name for name, channel in settings.channels.items()}


def of_rows(snapshot: Snapshot, table: str, rows: pl.DataFrame) -> dict[str, Any]:
    """The facts of an object's manifest that come from its rows."""
    settings = snapshot.settings
    time = pl.col("ts" if "ts" in rows.columns else "window")
    edges = rows.select(t0=time.min(), t1=time.max())
    t0, t1 = edges.cast(TIME).row(0)
    sids = _distinct(rows["sid"]) if "sid" in rows.columns else []
    present, until = set(sids), t1 if "ts" in rows.columns else t1 + HOUR - TICK
    states = [s for s in states_of(snapshot) if s.sid in present and s.valid_from <= until and t0 < s.valid_to]
    facts: dict[str, Any] = {
        "sids": sids,
        "t0": t0,
        "t1": t1,
        "ts_range": edges.select(iso_text("t0"), iso_text("t1")).row(0),
        "n_records": rows.height,
        "raw_bytes": int(rows.drop("_hour").estimated_size()),
        "ref_cond": {state.sid: state.content["ref_cond"] for state in states if "ref_cond" in state.content},
        "units": {name: channel.unit for name, channel in settings.channels.items() if channel.unit},
        "encoding": _encoding(settings),
    }
    if table in RAW_KINDS:
        deliveries = snapshot.table("deliveries", _distinct(rows["_delivery"])).sort("delivery")
        return facts | _of_raw(settings, rows, deliveries) | _of_edge(deliveries, present, facts["ref_cond"])
    facts["conventions"] = _conventions(settings, table, rows, states)
    if table == "psd":
        return facts | {"units": {name: each["units"] for name, each in facts["conventions"].items()}}
    if table == "refined":
        flags = [rows[f"{name}_qc"] for name in settings.channels]
        good = sum(int((each <= Flag.NOT_EVALUATED).sum()) for each in flags)
        missing = sum(int((each == Flag.MISSING).sum()) for each in flags)
        return facts | {"q_score": good / (rows.height * len(flags)), "n_missing": missing}
    if "completeness" in rows.columns:
        counted = "n" if "n" in rows.columns else "n_devices"
        return facts | {"q_score": rows["completeness"].mean(), "n_missing": int((rows[counted] == 0).sum())}
    return facts


def _of_raw(settings: DatasetSettings, rows: pl.DataFrame, deliveries: pl.DataFrame) -> dict[str, Any]:
    channels = settings.read_channels
    n_missing = sum(rows[name].null_count() for name in channels)
    units, columns = {}, set(rows.columns)
    for name, channel in channels.items():
        stated = _distinct(rows[unit_column(name)]) if unit_column(name) in columns else []
        units[name] = channel.source_unit or " | ".join(stated) or channel.unit
    return {
        "units": {name: unit for name, unit in units.items() if unit},
        "n_missing": n_missing,
        "q_score": 1 - n_missing / (rows.height * len(channels)),
        "idemp_keys": deliveries["idemp_key"].to_list(),
        "parents": deliveries["pack"].drop_nulls().unique().sort().to_list(),
    }


def _of_edge(deliveries: pl.DataFrame, sids: set[str], ref_cond: dict[str, Any]) -> dict[str, Any]:
    """What the manifests of the chunks said. A device has the conditions of its last chunk, else of its state."""
    metas = deliveries.filter(pl.col("meta").str.contains('"chunk"', literal=True))["meta"]
    chunks = [chunk for meta in metas if isinstance(chunk := json.loads(meta).get("chunk"), dict) and "eid" in chunk]
    stated = {sid: conditions for chunk in chunks for sid, conditions in chunk["ref_cond"].items() if sid in sids}
    forms = sorted({chunk["delta_form"] for chunk in chunks if chunk["delta_form"]})
    return {"chunks": chunks, "ref_cond": ref_cond | stated, "delta_form": " | ".join(forms) or None}


def _conventions(
    settings: DatasetSettings, table: str, rows: pl.DataFrame, states: list[State]
) -> dict[str, dict[str, Any]]:
    if table not in ("psd", "bands"):
        return {name: _corrections(channel) for name, channel in settings.channels.items() if channel.correction}
    stated = conventions_of(rows) if table == "psd" else {}
    return {
        name: _spectral(channel)
        | ({"scaling": "amplitude", "units": channel.unit} if table == "bands" else stated.get(name, {}))
        | {"transfer_function": _transfers(name, states)}
        for name, channel in settings.channels.items()
        if channel.psd and (table == "bands" or name in stated)
    }


def _corrections(channel: Channel) -> dict[str, Any]:
    return {"correction": {name: influence.model_dump() for name, influence in channel.correction.items()} or None}


def _spectral(channel: Channel) -> dict[str, Any]:
    assert channel.psd
    method = {"method": "welch", "window": channel.psd.window, "segment": channel.psd.segment, "detrend": "constant"}
    scaling = {"sided": channel.psd.sided, "scaling": "density", "units": density_unit(channel.unit or "1")}
    return scaling | method | {"overlap": channel.psd.n_overlap} | _corrections(channel)


def _transfers(name: str, states: list[State]) -> dict[str, Any]:
    """Each H(f) that was divided out. A device that has none is taken to be flat."""
    found = [
        {"sid": state.sid, "state_id": state.state_id, "valid_from": iso(state.valid_from), "points": points}
        for state in states
        if (points := state.probe(name).get("transfer"))
    ]
    return {"convention": "PSD / |H(f)|^2, the gain linear between points of Hz and gain", "applied": found}


def _encoding(settings: DatasetSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(EncodingOptions.model_fields))


def _distinct(column: pl.Series) -> list[Any]:
    """The values of a column that has them in long runs, sorted."""
    return column.rle().struct.field("value").drop_nulls().unique().sort().to_list()


def of_dataset(snapshot: Snapshot) -> DatasetManifest:
    settings, record = snapshot.settings, snapshot.settings_record
    device = "/sid={sid}" if settings.layout == "per_device" else ""
    return DatasetManifest(
        dataset_id=snapshot.dataset_id,
        schema_id=record["schema_id"],
        schema_version=record["schema_version"],
        format="parquet",
        compress=f"{settings.codec}-{settings.codec_level}",
        encoding=_encoding(settings),
        conventions={name: _spectral(channel) for name, channel in settings.channels.items() if channel.psd},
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
