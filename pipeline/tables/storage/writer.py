"""Writing objects, each with its manifest, and putting them on a change's record."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import chain, pairwise
from typing import Any
from urllib.parse import quote

import polars as pl

from ...ledger import Change, Snapshot
from ...model.ids import sha256
from ...model.manifests import SUFFIX, ObjectManifest, idemp_key
from ...model.runs import starts
from ...model.time import ALWAYS, iso, time_of
from ...model.version import FORMAT_VERSION, VERSION
from ..catalog import RAW_KINDS, zone_of
from . import manifests, recent, sections
from .parquet import encode

Parents = Callable[[pl.DataFrame], list[str]]

# Above `object_size` by a margin, so that what compaction joins is never split again.
_TOO_LARGE = 1.5
_FEWEST_ROWS = 1024


class Packer:
    """Writes for one attempt. What it writes counts only once the change is committed."""

    def __init__(self, snapshot: Snapshot, change: Change) -> None:
        self._snapshot, self._change, self._settings = snapshot.preview(change), change, snapshot.settings
        self._recent = recent.current()

    def put(
        self,
        table: str,
        rows: pl.DataFrame,
        parents: Parents | None = None,
        *,
        hourly_from: int = ALWAYS.stop,
        changed: datetime | None = None,
    ) -> None:
        """Stores sorted rows that have `_hour`: an object per day, and per device if the layout says so.

        From the hour `hourly_from` on, each hour has objects of its own.
        """
        if rows.is_empty():
            return
        first, last = _hours(rows)
        keys = [pl.col("sid")] if self._settings.layout == "per_device" and "sid" in rows.columns else []
        if first // 24 != last // 24 or last >= hourly_from:
            day = pl.col("_hour") // 24 * 24
            keys.append(pl.when(pl.col("_hour") < hourly_from).then(day).otherwise("_hour").alias("_part"))
        self.put_each(table, _partitioned(rows, keys) if keys else [rows], parents, changed=changed)

    def put_each(
        self,
        table: str,
        parts: Sequence[pl.DataFrame],
        parents: Parents | None = None,
        *,
        changed: datetime | None = None,
    ) -> None:
        """Stores each part, which must lie within a day, as one object, or as several if that would be far too large.

        `changed` is when its rows last did.
        """
        with ThreadPoolExecutor(4) as pool:
            records = list(chain.from_iterable(pool.map(lambda part: self._put(table, part, parents), parts)))
        self._change.add("objects", [record | {"changed_ts": changed or self._change.now} for record in records])

    def put_bytes(self, data: bytes, hour: int, **facts: Any) -> str:
        """Stores original bytes in staging, and gives their key."""
        record = self._write("bytes", "zst", data, range(hour, hour + 1), None, facts)
        self._change.add("objects", [record | {"changed_ts": self._change.now}])
        return str(record["key"])

    def retire(self, objects: pl.DataFrame) -> None:
        self._change.add("objects", objects.with_columns(live=False, changed_ts=pl.lit(self._change.now)))

    def _put(self, table: str, rows: pl.DataFrame, parents: Parents | None) -> list[dict[str, Any]]:
        settings, (data, facts) = self._settings, encoded(self._snapshot, table, rows)
        if len(data) > _TOO_LARGE * settings.object_size and rows.height > _FEWEST_ROWS:
            length = max(_FEWEST_ROWS, -(-rows.height // -(-len(data) // settings.object_size)))
            return [record for part in rows.iter_slices(length) for record in self._put(table, part, parents)]
        if parents:
            facts["parents"] = parents(rows)
        first, last = _hours(rows)
        sid = facts["sids"][0] if settings.layout == "per_device" and len(facts["sids"]) == 1 else None
        record = self._write(table, "parquet", data, range(first, last + 1), sid, facts)
        self._recent.keep(table, record["key"], rows.drop("_hour"))
        return [record | sections.footer_record(data)]

    def _write(
        self, table: str, suffix: str, data: bytes, hours: range, sid: str | None, facts: dict[str, Any]
    ) -> dict[str, Any]:
        snapshot, digest, zone = self._snapshot, sha256(data), zone_of(table)
        name = f"{digest}-{self._change.attempt}{self._change.next_serial():x}.{table}"
        key = f"{folder(zone, snapshot.dataset_id, sid, hours.start)}/{name}.{suffix}"
        t0, t1 = facts.pop("t0"), facts.pop("t1")
        facts.setdefault("ts_range", (iso(t0), iso(t1)) if t0 else None)
        facts.setdefault("idemp_keys", [idemp_key(facts["sids"], facts["ts_range"], digest)])
        manifest = ObjectManifest(
            object_id=name,
            dataset_id=snapshot.dataset_id,
            zone=zone,
            table=table,
            size_bytes=len(data),
            compression_ratio=facts["raw_bytes"] / len(data),
            hash_sha256=digest,
            schema_id=snapshot.settings_record["schema_id"],
            schema_version=snapshot.settings_record["schema_version"],
            format=suffix,
            producer=f"sensorlake {VERSION}",
            format_version=FORMAT_VERSION,
            created_ts=self._change.now,
            **{"q_score": None, "n_missing": 0, "ref_cond": {}, "units": {}, "encoding": {}, "parents": []} | facts,
        ).encode()
        snapshot.store.add(key, data)
        snapshot.store.add(manifest_key(key), manifest)
        return {
            "key": key,
            "zone": zone,
            "table": table,
            "sid": sid,
            "hour": hours.start,
            "hour_end": hours.stop,
            "n_records": facts["n_records"],
            "size_bytes": len(data),
            "raw_bytes": facts["raw_bytes"],
            "hash_sha256": digest,
            "manifest_sha256": sha256(manifest),
            "t0": t0,
            "t1": t1,
            "live": True,
        }


def encoded(snapshot: Snapshot, table: str, rows: pl.DataFrame) -> tuple[bytes, dict[str, Any]]:
    """The bytes of an object with these rows, and what its manifest says of them."""
    facts = manifests.of_rows(snapshot, table, rows)
    about = {"table": table, "units": facts["units"], "descriptions": manifests.descriptions(snapshot.settings)}
    return encode(rows.drop("_hour"), snapshot.settings, about, as_sent=table in RAW_KINDS), facts


def _hours(rows: pl.DataFrame) -> tuple[int, ...]:
    """The first and the last."""
    return rows.select(pl.col("_hour").min(), last=pl.col("_hour").max()).row(0)


def _partitioned(rows: pl.DataFrame, keys: list[pl.Expr]) -> list[pl.DataFrame]:
    """The rows by key. Where each key's rows lie together, as they mostly do, nothing is copied."""
    keyed = rows.select(keys)
    firsts = starts(keyed, *keyed.columns)
    if keyed[firsts].n_unique() == len(firsts):
        return [rows[start:stop] for start, stop in pairwise([*firsts, rows.height])]
    return [part for _, part in rows.group_by(keys, maintain_order=True)]


def folder(zone: str, dataset_id: str, sid: str | None, hour: int) -> str:
    """A sid is text from a file, so it is escaped, and shortened if it is too long for a folder's name."""
    device = ""
    if sid is not None:
        name = quote(sid, safe="")
        device = f"/sid={name if len(name) <= 200 else f'{name[:180]}~{sha256(sid.encode())[:16]}'}"
    return f"{zone}/{dataset_id}{device}/{time_of(hour):date=%Y-%m-%d/hour=%H}"


def manifest_key(key: str) -> str:
    return f"{key.rsplit('.', 1)[0]}{SUFFIX}"
