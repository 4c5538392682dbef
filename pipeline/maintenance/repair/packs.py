"""Mending a pack of kept bytes, from its sound frames and from the files that are still in the inbox."""

from contextlib import suppress

import polars as pl

from ...ingest import originals
from ...ingest.receipts import Delivery
from ...ledger import Change, Snapshot
from ...ledger.dataset import Dataset
from ...model.errors import SensorlakeError
from ...model.ids import sha256
from ...readers import Piece
from ...tables.storage.writer import Packer


def salvaged(dataset: Dataset, head: Snapshot, key: str) -> tuple[list[Delivery], list[bytes], int]:
    """The pack's deliveries whose bytes can be had, their frames, and how many others it had."""
    deliveries = Delivery.each(head.table("deliveries").filter(pack=key).sort("pack_offset"))
    found = [(each, piece) for each in deliveries if (piece := _piece(dataset, head, each))]
    return (
        [each for each, _ in found],
        originals.compressed([piece for _, piece in found]),
        len(deliveries) - len(found),
    )


def repack(
    snapshot: Snapshot, change: Change, old: pl.DataFrame, deliveries: list[Delivery], frames: list[bytes]
) -> None:
    Packer(snapshot, change).retire(old)
    if deliveries:
        originals.keep_bytes(snapshot, change, deliveries, frames)
        change.add("deliveries", deliveries)


def _piece(dataset: Dataset, head: Snapshot, delivery: Delivery) -> Piece | None:
    with suppress(SensorlakeError):
        return originals.kept_piece(head, delivery)
    with suppress(OSError, SensorlakeError), dataset.inbox.open(delivery.path) as file:
        data = file.read(delivery.head)
        file.seek(delivery.offset)
        data += file.read(delivery.size)
        return Piece(delivery.path, data) if sha256(data) == delivery.sha256 else None
    return None
