"""Reading deliveries again from their kept bytes, at their old rank."""

import json
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Change, Snapshot
from ..model.errors import ExpiredError, SensorlakeError
from ..model.ids import DELIVERY
from ..settings import DatasetSettings
from ..tables.expiry import frozen_before
from ..tables.sources import sources_of
from . import staging
from .dataset import Dataset
from .originals import kept_piece
from .restate import Edit, restate
from .selection import Selection, hours_of
from .staging import Delivery

_NOT_AFRESH = ("n_new", "n_revised", "n_duplicate")


def reread(dataset: Dataset, selection: Selection, timezone: str | None, by: str, reason: str) -> list[int]:
    """Replaces deliveries by their bytes read under today's settings, in one commit. Gives their numbers."""

    def decide(snapshot: Snapshot, change: Change) -> list[int]:
        chosen = selection.of(snapshot)
        if gone := _without_bytes(snapshot, chosen):
            raise ExpiredError(
                f"The kept bytes of {DELIVERY.spell(min(gone))} have expired. Put the file in the inbox again."
            )
        today = {"settings": snapshot.settings_record["commit"], "timezone": timezone, "by": by, "reason": reason}
        deliveries = [d | today | {"source": _source_of(snapshot, d)} for d in chosen.to_dicts()]
        for batch in _batches(deliveries, dataset):
            _read_again(dataset, snapshot, change, batch, supplement=False)
        # What was in quarantine has been taken now, and needs no further try.
        refused = snapshot.table("files").filter(pl.col("quarantined").is_in(chosen["delivery"].implode()))
        change.add("files", refused.with_columns(tried=None, quarantined=None))
        return chosen["delivery"].to_list()

    return dataset.transact("reread", decide, by, reason)


def due_retries(snapshot: Snapshot, now: datetime) -> pl.DataFrame:
    return snapshot.table("retries").filter(pl.col("due") <= now).sort("delivery")


def retry_due(dataset: Dataset) -> None:
    """Reads again the deliveries that may now give more: a new channel, or rows whose time is no longer out of bounds.

    Times and sids are read as they were the first time, and nothing that is stored is replaced.
    """

    def decide(snapshot: Snapshot, change: Change) -> bool:
        due = due_retries(snapshot, change.now)
        if due.is_empty():
            return False
        deliveries = snapshot.table("deliveries", due["delivery"]).sort("delivery")
        gone = _without_bytes(snapshot, deliveries)
        batch = next(_batches(deliveries.to_dicts(), dataset))
        change.add("retries", [{"delivery": delivery["delivery"]} for delivery in batch])
        usable = [d for d in batch if d["status"] == "ingested" and d["delivery"] not in gone]
        _read_again(dataset, snapshot, change, usable, supplement=True)
        return len(batch) < due.height

    while dataset.transact("reread", decide):
        pass


def _read_again(
    dataset: Dataset, base: Snapshot, change: Change, deliveries: list[Delivery], *, supplement: bool
) -> None:
    recipes: dict[tuple[int, int, str | None], list[Delivery]] = {}
    for delivery in deliveries:
        recipes.setdefault((delivery["settings"], delivery["source"], delivery["timezone"]), []).append(delivery)
    rows, fresh = [], list[Delivery]()
    for (commit, number, timezone), group in recipes.items():
        source, pieces = base.as_of(commit).settings.sources[number], [kept_piece(base, d) for d in group]
        reading = staging.read(base, change.now, pieces, source, dataset.working_memory, timezone)
        extents, readable = staging.extents(reading, base.settings), {}
        for at, (delivery, report) in enumerate(zip(group, reading.reports, strict=True)):
            if not (report.error or report.foreign):
                # What the edge said of a chunk lay beside it, and is not in the kept bytes.
                report.meta = report.meta | {k: v for k, v in json.loads(delivery["meta"]).items() if k == "chunk"}
                described = staging.described(report, extents.get(at, {}), delivery["sha256"])
                readable[at] = delivery | described | {"read": delivery["read"] + 1}
                if supplement:
                    readable[at] |= _widened(delivery, described)
            elif not supplement:
                problem = report.error or f"{delivery['path']} doesn't hold the source's `table`."
                raise SensorlakeError(
                    f"{DELIVERY.spell(delivery['delivery'])} can't be read, so nothing was changed. {problem}"
                )
        if not supplement:
            change.add(
                "retries",
                base.table("retries")
                .filter(pl.col("delivery").is_in([d["delivery"] for d in group]))
                .select("delivery"),
            )
        rows.append(staging.record_reading(base, change, reading, readable))
        fresh += readable.values()
    if not fresh:
        return
    change.add("deliveries", fresh)
    added = pl.concat(rows, how="diagonal_relaxed")
    if supplement:
        kept = frozen_before(base)
        is_refill = any(d["n_rejected"] == 0 for d in deliveries)
        edit, hours = Edit((), added.filter(pl.col("_hour") >= kept), True, "settings" if is_refill else None), []
    else:
        edit = Edit([d["delivery"] for d in deliveries], added, cause="revision")
        hours = hours_of(
            pl.DataFrame(
                [{key: d[key] for key in ("hour", "hour_end")} for d in deliveries],
                dict.fromkeys(("hour", "hour_end"), pl.Int64),
            )
        )
    counts = {row.pop("_delivery"): row for row in restate(base, change, hours, edit).to_dicts()}
    before = {delivery["delivery"]: delivery for delivery in deliveries}
    for delivery in fresh:
        delivery |= counts.get(delivery["delivery"], {})
        if supplement and delivery["n_rejected"] >= before[delivery["delivery"]]["n_rejected"]:
            delivery |= {name: before[delivery["delivery"]][name] for name in _NOT_AFRESH}
    change.add("deliveries", fresh)


def _widened(old: Delivery, new: Delivery) -> Delivery:
    """A supplement removes no row, so the delivery's extent can only grow."""
    edges = {"t0": min, "hour": min, "t1": max, "hour_end": max}
    return {
        name: pick((d[name] for d in (old, new) if d[name] is not None), default=None) for name, pick in edges.items()
    }


def _batches(deliveries: list[Delivery], dataset: Dataset) -> Iterator[list[Delivery]]:
    batch, size = list[Delivery](), 0
    for delivery in deliveries:
        if batch and size + delivery["size"] > dataset.working_memory // 48:
            yield batch
            batch, size = [], 0
        batch.append(delivery)
        size += delivery["size"]
    yield batch


def _without_bytes(snapshot: Snapshot, deliveries: pl.DataFrame) -> set[int]:
    if "staging" not in snapshot.mark("expired", {}):
        return set()
    kept = snapshot.table("objects").filter("live", pl.col("table") == "bytes")["key"]
    return set(deliveries.filter(~pl.col("pack").is_in(kept.implode()))["delivery"])


def _source_of(snapshot: Snapshot, delivery: Delivery) -> int:
    """Today's source for a delivery: the one that matches its path, and best its old table."""
    today: DatasetSettings = snapshot.settings
    table = snapshot.as_of(delivery["settings"]).settings.sources[delivery["source"]].table
    matching = sources_of(today, delivery["path"])
    if not matching and len(today.sources) > 1:
        raise SensorlakeError(f"No source in sensorlake.yaml matches {delivery['path']} any more. Add one that does.")
    return min(matching, key=lambda number: today.sources[number].table != table, default=0)
