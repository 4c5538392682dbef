"""Reading deliveries again from their kept bytes, at their old rank."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import polars as pl

from ...ledger import Change, Snapshot, marks
from ...ledger.dataset import Dataset
from ...model.errors import ExpiredError, SensorlakeError, UnreadableError
from ...model.ids import DELIVERY
from ...readers import Piece
from ...rules.fold import stacked
from ...settings import DatasetSettings
from ...tables.expiry import frozen_before
from ...tables.sources import sources_of
from .. import staging
from ..conflicts import record_conflicts
from ..originals import kept_piece
from ..receipts import Delivery, Extent, count_roles
from .refold import Edit, refold
from .selection import Selection, hours_of


def reread(dataset: Dataset, selection: Selection, timezone: str | None, by: str, reason: str) -> list[int]:
    """Replaces deliveries by their bytes read under today's settings, in one commit. Gives their numbers."""

    def decide(snapshot: Snapshot, change: Change) -> list[int]:
        chosen = selection.of(snapshot)
        if gone := _without_bytes(snapshot, chosen):
            raise ExpiredError(
                f"The kept bytes of {DELIVERY.spell(min(gone))} have expired or were lost. "
                "Put the file in the inbox again."
            )
        today = partial(replace, settings=snapshot.settings_record["commit"], timezone=timezone, by=by, reason=reason)
        deliveries = [today(each, source=_source_of(snapshot, each)) for each in Delivery.each(chosen)]
        for batch in batches(deliveries, dataset):
            _replace(dataset, snapshot, change, batch)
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
        batch = next(batches(Delivery.each(deliveries), dataset))
        change.add("retries", [{"delivery": delivery.delivery} for delivery in batch])
        usable = [d for d in batch if d.status == "ingested" and d.delivery not in gone]
        _supplement(dataset, snapshot, change, usable)
        return len(batch) < due.height

    while dataset.transact("reread", decide):
        pass


def _replace(dataset: Dataset, base: Snapshot, change: Change, deliveries: list[Delivery]) -> None:
    """The deliveries' rows go, and those that their bytes give now come."""
    numbers = [delivery.delivery for delivery in deliveries]
    hours = hours_of(base.table("deliveries", numbers))
    change.add("retries", base.table("retries").filter(pl.col("delivery").is_in(numbers)).select("delivery"))
    fresh, rows = read_again(dataset, base, change, deliveries, _refuse)
    change.add("deliveries", fresh)
    record_conflicts(base.preview(change), change, rows, numbers)
    count_roles(fresh, refold(base, change, hours, Edit(numbers, rows, cause="revision"), dataset.rows_per_fold))
    change.add("deliveries", fresh)


def _supplement(dataset: Dataset, base: Snapshot, change: Change, deliveries: list[Delivery]) -> None:
    """The deliveries gain the cells and lines that they lacked. One that can't be read any more stays as it is."""
    fresh, rows = read_again(dataset, base, change, deliveries, lambda delivery, problem: None)
    if not fresh:
        return
    before = {delivery.delivery: delivery for delivery in deliveries}
    fresh = [_widened(before[delivery.delivery], delivery) for delivery in fresh]
    change.add("deliveries", fresh)
    record_conflicts(base.preview(change), change, rows, list(before))
    cause = "settings" if any(delivery.n_rejected == 0 for delivery in deliveries) else None
    edit = Edit((), rows.filter(pl.col("_hour") >= frozen_before(base)), True, cause)
    count_roles(fresh, refold(base, change, [], edit, dataset.rows_per_fold))
    for delivery in fresh:
        if delivery.n_rejected >= (old := before[delivery.delivery]).n_rejected:
            delivery.n_new, delivery.n_revised, delivery.n_duplicate = old.n_new, old.n_revised, old.n_duplicate
    change.add("deliveries", fresh)


def read_again(
    dataset: Dataset,
    base: Snapshot,
    change: Change,
    deliveries: list[Delivery],
    unreadable: Callable[[Delivery, str], None],
) -> tuple[list[Delivery], pl.DataFrame]:
    """The new records of the deliveries that can be read, and their rows."""
    recipes: dict[tuple[int, int, str | None], list[Delivery]] = {}
    for delivery in deliveries:
        recipes.setdefault((delivery.settings, delivery.source, delivery.timezone), []).append(delivery)
    rows, fresh = [], list[Delivery]()
    for (commit, number, timezone), group in recipes.items():
        source, pieces = base.as_of(commit).settings.sources[number], [_as_it_came(base, d) for d in group]
        reading = staging.read(base, change.now, pieces, source, dataset.working_memory, timezone)
        extents, readable = staging.extents(reading, base.settings), {}
        for at, (delivery, report) in enumerate(zip(group, reading.reports, strict=True)):
            if report.error or report.foreign:
                unreadable(delivery, report.error or f"{delivery.path} doesn't hold the source's `table`.")
                continue
            # What the edge said of a chunk lay beside it, and is not in the kept bytes.
            report.meta = report.meta | {k: v for k, v in json.loads(delivery.meta).items() if k == "chunk"}
            readable[at] = staging.as_read(delivery, report, extents.get(at, Extent()))
        rows.append(staging.record_reading(base, change, reading, readable))
        fresh += readable.values()
    return fresh, stacked(pl.DataFrame(), *rows)


def _as_it_came(snapshot: Snapshot, delivery: Delivery) -> Piece:
    """A line that is not to wait for its time is held against the delivery's arrival, whenever it is read."""
    settings, piece = snapshot.settings, kept_piece(snapshot, delivery)
    return replace(piece, latest=delivery.received_ts + settings.max_future) if settings.future == "reject" else piece


def _refuse(delivery: Delivery, problem: str) -> None:
    raise UnreadableError(f"{DELIVERY.spell(delivery.delivery)} can't be read, so nothing was changed.", problem)


def _widened(old: Delivery, new: Delivery) -> Delivery:
    """A supplement removes no row, so the delivery's extent can only grow."""
    for name, pick in (("t0", min), ("hour", min), ("t1", max), ("hour_end", max)):
        setattr(new, name, pick((edge for d in (old, new) if (edge := getattr(d, name)) is not None), default=None))
    return new


def batches(deliveries: list[Delivery], dataset: Dataset) -> Iterator[list[Delivery]]:
    batch, size = list[Delivery](), 0
    for delivery in deliveries:
        if batch and size + delivery.size > dataset.working_memory // 48:
            yield batch
            batch, size = [], 0
        batch.append(delivery)
        size += delivery.size
    yield batch


def _without_bytes(snapshot: Snapshot, deliveries: pl.DataFrame) -> set[int]:
    if "staging" not in snapshot.mark(marks.EXPIRED) and not snapshot.was_written("repairs"):
        return set()
    kept = snapshot.table("objects").filter("live", pl.col("table") == "bytes")["key"]
    return set(deliveries.filter(~pl.col("pack").is_in(kept.implode()))["delivery"])


def _source_of(snapshot: Snapshot, delivery: Delivery) -> int:
    """Today's source for a delivery: the one that matches its path, and best its old table."""
    today: DatasetSettings = snapshot.settings
    table = snapshot.as_of(delivery.settings).settings.sources[delivery.source].table
    matching = sources_of(today, delivery.path)
    if not matching and len(today.sources) > 1:
        raise SensorlakeError(f"No source in sensorlake.yaml matches {delivery.path} any more. Add one that does.")
    return min(matching, key=lambda number: today.sources[number].table != table, default=0)
