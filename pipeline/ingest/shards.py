"""Ingest in shards of files: any process prepares a shard, and one commits them in the order of their rank.

Shards don't see each other. Where that would make a difference, such as two files with the same reading, the
committing process reads the later shard again. So the lake ends as an ordinary ingest would leave it.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..ledger.prepared import PreparedChange
from .backpressure import new_bytes
from .deliveries import Intake
from .listing import Listed, listing, waiting
from .revisions.reread import retry_due

# Commits of these kinds leave the fold alone, or say in their deliveries where they change it.
_TRANSPARENT = ["ingest", "refine", "aggregate", "compact"]
_WINDOW = ["hour", "sid"]


@dataclass(frozen=True)
class FileShard:
    """Files that fit one batch. Their deliveries are numbered from `after`, and `settings` is a commit."""

    files: list[Listed]
    after: int
    settings: int
    seen: datetime


def plan(dataset: Dataset, max_files: int) -> list[FileShard]:
    """Cuts what waits into shards, and puts on record that no window may close. `ingest` ends that."""
    retry_due(dataset)

    def decide(snapshot: Snapshot, change: Change) -> list[FileShard]:
        files = waiting(snapshot, listing(dataset.inbox, snapshot.settings).files)
        shards, after = [], snapshot.mark(marks.DELIVERY)
        for group in _groups(files, new_bytes(snapshot, files), max_files, dataset.bytes_per_batch):
            shards.append(FileShard(group, after, snapshot.settings_record["commit"], change.now))
            after += len(group)
        if len(shards) < 2:
            return []
        change.mark(marks.INGESTING, marks.Listing(listed_at=snapshot.number, n_files=len(files)))
        return shards

    return dataset.transact("ingest", decide)


def prepare(dataset: Dataset, shard: FileShard) -> list[PreparedChange]:
    """Reads the files and stores their objects. There is no change if they no longer make one batch."""
    snapshot = dataset.head()
    change = Change("ingest", dataset.clock(), snapshot.ts)
    return [PreparedChange.of(snapshot, change)] if _take(dataset, shard, snapshot, change) else []


def commit(dataset: Dataset, shards: Iterable[tuple[FileShard, list[PreparedChange]]]) -> Counter[str]:
    """A commit per shard, in the order of the plan. Counts those taken `as_prepared`, and those `redone`."""

    def decide(shard: FileShard, changes: list[PreparedChange], snapshot: Snapshot, change: Change) -> str | None:
        if changes and _still_holds(shard, changes[0], snapshot):
            _put_rebased(changes[0], snapshot, change)
            return "as_prepared"
        return "redone" if _take(dataset, shard, snapshot, change) else None

    outcomes: Counter[str] = Counter()
    for shard, changes in shards:
        # No later file may rank before one that is left over, so the rest is for `ingest`.
        if (outcome := dataset.transact("ingest", partial(decide, shard, changes))) is None:
            break
        outcomes[outcome] += 1
    return outcomes


def _groups(files: list[Listed], sizes: list[int], max_files: int, max_bytes: int) -> list[list[Listed]]:
    """They end before the first file that is larger than a batch, since its slices can only follow each other."""
    groups: list[list[Listed]] = []
    room = 0
    for listed, size in zip(files, sizes, strict=True):
        if size > max_bytes:
            break
        if not groups or size > room or len(groups[-1]) == max_files:
            groups.append([])
            room = max_bytes
        groups[-1].append(listed)
        room -= size
    return groups


def _take(dataset: Dataset, shard: FileShard, snapshot: Snapshot, change: Change) -> bool:
    """Puts the shard's files in the change, and says whether that was all of them."""
    if snapshot.settings_record["commit"] != shard.settings:
        return False
    numbering = Change("ingest", change.now, snapshot.ts)
    numbering.mark(marks.DELIVERY, max(shard.after, snapshot.mark(marks.DELIVERY)))
    intake = Intake(dataset, snapshot.preview(numbering), change, None)
    return intake.take(waiting(snapshot, shard.files), {}, shard.seen)


def _still_holds(shard: FileShard, prepared: PreparedChange, head: Snapshot) -> bool:
    """Whether reading the files now would give the same rows, in the same roles."""
    if head.number == prepared.base:
        return True
    since = {name: head.log(name, after=prepared.base) for name in ("commits", "files", "deliveries")}
    own, tables = prepared.records.get("deliveries", since["deliveries"].clear()), head.mark(marks.TABLES)
    return (
        prepared.is_current(head)
        and head.mark(marks.DELIVERY) <= shard.after
        and since["commits"]["kind"].is_in(_TRANSPARENT).all()
        and not since["files"]["path"].is_in([listed.key[0] for listed in shard.files]).any()
        and all(tables.get(sid, table) == table for sid, table in prepared.mark(marks.TABLES).items())
        and not any("retracted" in deliveries["status"] for deliveries in (own, since["deliveries"]))
        and not _may_share_a_reading(own, since["deliveries"])
    )


def _may_share_a_reading(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    if ours["t0"].is_null().all():
        return False
    near = theirs.filter(pl.col("t1") >= ours["t0"].min(), pl.col("t0") <= ours["t1"].max())
    sids = pl.col("sids").str.json_decode(pl.List(pl.String))
    one, other = (each.drop_nulls("t0").select(sids, "t0", "t1").explode("sids") for each in (ours, near))
    pairs = one.join(other, "sids").filter(pl.col("t0") <= pl.col("t1_right"), pl.col("t1") >= pl.col("t0_right"))
    return not pairs.is_empty()


def _put_rebased(prepared: PreparedChange, head: Snapshot, change: Change) -> None:
    """Puts it in the change, with the running totals that the commits since its base have moved."""
    if head.number == prepared.base:
        prepared.put_in(change)
        return
    base, records = head.as_of(prepared.base), dict(prepared.records)
    shift = head.mark(marks.AMENDMENT) - base.mark(marks.AMENDMENT)
    if "readings" in records:
        records["readings"] = _summed(records["readings"], base, head)
    if "roster" in records:
        known = records["roster"].join(head.table("roster").select("sid", first="hour"), "sid", "left")
        records["roster"] = known.filter((pl.col("hour") < pl.col("first")).fill_null(True)).sort("sid")
    if "amendments" in records:
        records["amendments"] = records["amendments"].with_columns(pl.col("amendment") + shift)
    replace(prepared, records=records).put_in(change)
    if last := prepared.mark(marks.AMENDMENT):
        change.mark(marks.AMENDMENT, last + shift)
    if tables := prepared.mark(marks.TABLES):
        change.mark(marks.TABLES, head.mark(marks.TABLES) | tables)


def _summed(readings: pl.DataFrame, base: Snapshot, head: Snapshot) -> pl.DataFrame:
    """Two shards may each bring a part of a device's hour."""
    hours, sids = readings["hour"].unique(), set(readings["sid"].unique())
    then = base.table("readings", hours, sids=sids).select(*_WINDOW, n_then="n_records")
    now = head.table("readings", hours, sids=sids).select(*_WINDOW, n_now="n_records", newest_now="newest")
    both = readings.join(then, _WINDOW, "left").join(now, _WINDOW, "left").sort(_WINDOW)
    return both.with_columns(
        n_records=pl.col("n_records") + pl.col("n_now").fill_null(0) - pl.col("n_then").fill_null(0),
        newest=pl.max_horizontal("newest", "newest_now"),
    )
