"""One batch of inbox files, taken in one commit."""

import json
import time
from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.ids import sha256
from ..model.threads import within_budget
from ..model.time import EPOCH, TICK
from ..readers import Piece, Reading, Report
from ..rules.fold import stacked
from ..tables import approvals
from ..tables.expiry import frozen_before
from . import chunks, originals, staging
from .append import Waiver, append
from .listing import Listed, reading_digest, taken_files
from .pieces import Cut, cut
from .pool import Pool
from .receipts import Delivery, Extent, Taken, Unfinished, count_roles
from .revisions.retract import take_back


@dataclass
class Item:
    """A file in a batch, and what became of it."""

    listed: Listed
    taken: Taken
    cut: Cut
    report: Report = field(default_factory=Report)
    extent: Extent | None = None
    delivery: Delivery | None = None

    @property
    def is_done(self) -> bool:
        return bool(self.report.error or self.report.foreign) or not (self.cut.is_slice or self.cut.waits)


class Intake:
    """Cuts, reads and admits the files of one commit: in rounds that fit the memory budget, and mostly in just one."""

    def __init__(self, dataset: Dataset, snapshot: Snapshot, change: Change, waiver: Waiver | None) -> None:
        self._dataset, self._snapshot, self._change, self._waiver = dataset, snapshot, change, waiver
        self._tables, self._last = snapshot.mark(marks.TABLES), snapshot.mark(marks.DELIVERY)
        self._banned = dict(snapshot.table("banned").select("content", "delivery").iter_rows())
        self._pool = Pool(dataset.working_memory // 2, dataset.rows_per_fold)
        self.items: list[Item] = []
        # The files that were out of reach.
        self.vanished: list[Listed] = []

    def take(self, files: list[Listed], waited_for: dict[str, tuple[int, int]], seen: datetime) -> bool:
        """Puts the first files in the change, unless none of them brings anything. Says whether that was all.

        `waited_for` has the sizes and times that files had a `settle` ago.
        """
        taken = taken_files(self._snapshot, files)
        while True:
            frames = originals.Frames()
            items, files = self._gather(files, taken, waited_for, frames)
            self.items += items
            taken |= {(record.path, record.table): record for record in self._admit(items, frames, seen)}
            files = [item.listed for item in items if item.cut.is_slice and not item.is_done] + files
            if not files or not self._pool.make_room(self._change.n_bytes):
                break
        self._store()
        return not files

    def _gather(
        self,
        files: list[Listed],
        taken: dict[tuple[str, str], Taken],
        waited_for: dict[str, tuple[int, int]],
        frames: originals.Frames,
    ) -> tuple[list[Item], list[Listed]]:
        """Cuts the files of a round, and gives the others too."""
        room, items = self._dataset.bytes_per_batch, list[Item]()
        limit = room
        for at, listed in enumerate(files):
            record = taken.get(listed.key, Taken())
            is_full = items and (room <= 0 or listed.entry.size - (record.offset or 0) > room)
            # Taking back an unfinished line folds its window again, which only a commit's first round can do.
            if is_full or (self.items and record.provisional):
                return items, files[at:]
            if (item := self._item(listed, record, limit, waited_for)) is None:
                self.vanished.append(listed)
                continue
            items.append(item)
            frames.add(item.cut.piece)
            room -= chunks.weight(item.cut.piece.data) if item.cut.piece else 0
            if item.cut.is_slice:
                return items, files[at + 1 :]
        return items, []

    def _item(self, listed: Listed, taken: Taken, limit: int, waited_for: dict[str, tuple[int, int]]) -> Item | None:
        """None for a file that is gone, or that still can't be opened."""
        if listed.is_deadly:
            return self._refused(listed, taken)
        try:
            return Item(listed, taken, self._cut(listed, taken, limit, waited_for))
        except OSError as error:
            if isinstance(error, FileNotFoundError) or taken.size == Unfinished.UNOPENED:
                return None
            problem = f"{listed.entry.key}: can't be opened: {error.strerror or error}. Mend that, then run again."
            nothing = Cut(replace(listed.entry, size=Unfinished.UNOPENED), Piece(listed.entry.key, b""), 0, 0, "")
            return Item(listed, taken, nothing, Report(error=problem))

    def _refused(self, listed: Listed, taken: Taken) -> Item:
        """A deadly file is not even opened. What was taken of it before stays, and it is tried again if it changes."""
        key, start = listed.entry.key, taken.offset or 0
        problem = (
            f"{key}: reading it has killed the process, or took more than twice `memory_budget` or far too long. "
            "Export it again as plain CSV, or in smaller files."
        )
        return Item(listed, taken, Cut(listed.entry, Piece(key, b""), start, start, ""), Report(error=problem))

    def _admit(self, items: list[Item], frames: originals.Frames, seen: datetime) -> list[Taken]:
        """Reads a round's pieces, records them, and leaves their rows in the pool. Gives the files' new records."""
        snapshot, change = self._snapshot, self._change
        self._take_back_outgrown(items)
        with within_budget(self._dataset.working_memory):
            readings = [self._read(items, source) for source in sorted({item.listed.source for item in items})]
        deliveries = self._deliver(items, frames.take(), seen)
        # They are read and kept by now, and storing the rows needs the room.
        for item in items:
            item.cut.piece = item.cut.piece and replace(item.cut.piece, data=b"")
        if deliveries:
            so_far = snapshot.preview(change)
            rows = [staging.record_reading(so_far, change, reading, _ingested(theirs)) for reading, theirs in readings]
            self._pool.add(stacked(*rows))
            change.add("deliveries", deliveries)
        self._supersede(items)
        digest = reading_digest(snapshot.settings)
        records = [_file_record(item, digest) for item in items]
        if change or any(item.cut.is_slice or (item.cut.waits and item.cut.end > item.cut.start > 0) for item in items):
            change.add("files", records)
        return records

    def _store(self) -> None:
        """Appends the pool's rows, and gives the deliveries their counts."""
        counts = [
            append(self._dataset, self._snapshot, self._change, rows, self._waiver) for rows in self._pool.spans()
        ]
        if counts:
            deliveries = [item.delivery for item in self.items if item.delivery]
            count_roles(deliveries, pl.concat(counts).group_by("_delivery").sum())
            self._change.add("deliveries", deliveries)

    def _take_back_outgrown(self, items: list[Item]) -> None:
        if outgrown := [item.taken.provisional or 0 for item in items if item.cut.outgrown]:
            lines = self._snapshot.table("deliveries", outgrown).filter(pl.col("status") == "ingested")
            lines = lines.filter((pl.col("hour") >= frozen_before(self._snapshot)).fill_null(True))
            # An approved line stays, and the whole one is held as its revision if it differs.
            lines = lines.filter(~approvals.bear_on(self._snapshot, lines))
            take_back(self._dataset, self._snapshot, self._change, lines, None, "the file's last line was not finished")

    def _read(self, items: list[Item], number: int) -> tuple[Reading, list[Item]]:
        """Reads the pieces of one source, and tells each item what came of it."""
        snapshot, source = self._snapshot, self._snapshot.settings.sources[number]
        items = [i for i in items if i.listed.source == number and i.cut.piece and not i.report.error]
        pieces = [item.cut.piece for item in items if item.cut.piece]
        reading = staging.read(snapshot, self._change.now, pieces, source, self._dataset.working_memory)
        extents = staging.extents(reading, snapshot.settings)
        for at, (item, piece, report) in enumerate(zip(items, pieces, reading.reports, strict=True)):
            item.report, item.extent = report, extents.get(at)
            chunks.verify(self._dataset.inbox, snapshot, source, item.listed.manifest, piece, report)
        return reading, items

    def _cut(self, listed: Listed, taken: Taken, limit: int, waited_for: dict[str, tuple[int, int]]) -> Cut:
        entry = self._dataset.inbox.look(listed.entry.key)
        settle = self._snapshot.settings.sources[listed.source].settle.total_seconds()
        is_same = waited_for.get(entry.key) == (entry.size, entry.mtime_ns)
        settled = is_same or time.time() - entry.mtime_ns / 1e9 >= settle
        number = taken.provisional
        provisional = Delivery.each(self._snapshot.table("deliveries", [number]))[0] if number else None
        return cut(
            self._dataset.inbox,
            entry,
            taken,
            provisional,
            limit,
            settled=settled,
            header_only=is_same and not taken.offset,
        )

    def _deliver(self, items: list[Item], frames: list[bytes], seen: datetime) -> list[Delivery]:
        """Gives a delivery to each item with data lines or an error, in the order of their rank."""
        snapshot, change, known_tables = self._snapshot, self._change, len(self._tables)
        deliveries, kept = list[Delivery](), []
        for item, frame in zip(items, frames, strict=True):
            piece, report, extent = item.cut.piece, item.report, item.extent
            report.error = report.error or self._second_table(item)
            if piece is None or report.foreign or not (extent or report.error):
                continue
            digest = (
                sha256(piece.data) if piece.head or item.cut.is_provisional or report.error else item.cut.prefix_sha256
            )
            arrived = Delivery(
                delivery=self._last + len(deliveries) + 1,
                path=piece.path,
                sha256=digest,
                received_ts=change.now,
                seen_ts=seen,
                modified_ts=EPOCH + item.cut.entry.mtime_ns // 1000 * TICK,
                offset=item.cut.start,
                size=len(piece.data) - piece.head,
                head=piece.head,
                first_line=piece.first_line,
                memo=piece.memo,
                settings=snapshot.settings_record["commit"],
                source=item.listed.source,
            )
            item.delivery = staging.as_read(arrived, report, extent if extent and not report.error else Extent())
            if item.delivery.content_key in self._banned:
                item.delivery.status, item.delivery.reason = "retracted", "the same bytes were retracted before"
            deliveries.append(item.delivery)
            kept.append(frame)
        if deliveries:
            originals.keep_bytes(snapshot, change, deliveries, kept)
            self._last += len(deliveries)
            change.mark(marks.DELIVERY, self._last)
        if len(self._tables) > known_tables:
            change.mark(marks.TABLES, self._tables)
        return deliveries

    def _second_table(self, item: Item) -> str | None:
        """Two tables of one logger share stamps and column names, so the second would overwrite the first."""
        table = item.report.meta.get("table")
        if not table or item.listed.key[1] or item.report.foreign:
            return None
        for sid in json.loads(item.extent.sids) if item.extent else ():
            if (first := self._tables.setdefault(sid, table)) != table:
                return (
                    f"{item.cut.entry.key}: this is table {table} of {sid}, whose table {first} is read here already. "
                    f"Set `table: {first}` for this source in sensorlake.yaml, and give {table} a dataset of its own, "
                    "or a source of its own if it continues the same series."
                )
        return None

    def _supersede(self, items: list[Item]) -> None:
        """A file is in quarantine once at most: trying it again replaces the last try."""
        taken = taken_files(self._snapshot, [item.listed for item in items])
        tables = {source.table or "" for source in self._snapshot.settings.sources}
        # Once a source names its table, its files are listed under that name, and no longer under none.
        records = [item.taken for item in items]
        records += [] if "" in tables else [taken.get((item.cut.entry.key, ""), Taken()) for item in items]
        if tried := [number for record in records if (number := record.quarantined)]:
            before = self._snapshot.table("deliveries", tried).filter(pl.col("status") == "quarantined")
            self._change.add("deliveries", before.with_columns(status=pl.lit("superseded")))


def _ingested(items: list[Item]) -> dict[int, Delivery]:
    return {at: item.delivery for at, item in enumerate(items) if item.delivery and item.delivery.status == "ingested"}


def _file_record(item: Item, digest: str) -> Taken:
    cut, report, before, number = item.cut, item.report, item.taken, item.delivery.delivery if item.delivery else None
    is_unopened = cut.entry.size == Unfinished.UNOPENED
    record = replace(
        before if cut.start or is_unopened else Taken(),
        path=cut.entry.key,
        table=item.listed.key[1],
        size=int(cut.entry.size if item.is_done else Unfinished.PARTLY_TAKEN),
        mtime_ns=cut.entry.mtime_ns,
        provisional=before.provisional if is_unopened else None,
        tried=None,
        quarantined=None,
        deadly=item.listed.is_deadly or None,
    )
    if report.error or report.foreign:
        record.tried, record.quarantined = digest + item.listed.seal, number
    elif cut.piece is None:
        record.provisional = None if cut.outgrown else before.provisional
    elif cut.is_provisional:
        record.provisional = number
    elif number or cut.start or cut.is_slice:
        record.offset, record.prefix_sha256 = cut.end, cut.prefix_sha256
        record.head, record.lines, record.memo = (
            before.head if cut.start else report.head,
            report.last_line,
            report.memo,
        )
    return record


def warnings_of(item: Item) -> list[str]:
    """What a person should hear about a file that went in, or that brought nothing although it is new."""
    if not item.delivery and item.cut.piece and not item.cut.start and item.is_done and not item.report.foreign:
        return ["no readings are in it so far"]
    if not item.delivery or item.delivery.status != "ingested":
        return []
    missing = json.loads(item.delivery.missing)
    return [*item.report.warnings, *([f"no column feeds {', '.join(missing)}"] if missing else [])]
