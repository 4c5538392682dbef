"""Mending objects that are damaged or missing, each after those that it was made from.

One that comes out with its very bytes goes back under its name. One with the same rows gets a stand-in beside it, for
questions about the past. Any other is lost to those, and today's tables get what could be made of it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from ...ingest.revisions.recount import recount
from ...ingest.revisions.refold import Edit, refold
from ...ledger import Change, Snapshot, marks
from ...ledger.audit import Problem
from ...ledger.dataset import Dataset
from ...model.ids import sha256
from ...model.time import hour_start, iso, time_of
from ...model.wording import counted
from ...store import Store
from ...tables import objects, staleness
from ...tables.catalog import DERIVED, RAW_KINDS, is_daily
from ...tables.names import renamed_since, with_names
from ...tables.storage.writer import Packer, encoded, manifest_key
from . import packs
from .log import Log, Mended, Outcome
from .rows import Record, rebuilt

_ORDER = {"bytes": 0, **dict.fromkeys(RAW_KINDS, 1), **{name: at for at, name in enumerate(DERIVED, 2)}}


def mend(log: Log, problems: list[Problem]) -> None:
    dataset = log.dataset
    broken = {problem.uri for problem in problems}
    added = (
        dataset.head()
        .log("objects")
        .sort("commit", maintain_order=True)
        .unique("key", keep="first", maintain_order=True)
    )
    has_fault = {
        name: pl.Series([dataset.store.uri(of(key)) in broken for key in added["key"]], dtype=pl.Boolean)
        for name, of in (("_data", str), ("_manifest", manifest_key))
    }
    faulty = added.with_columns(**has_fault, _rank=pl.col("table").replace_strict(_ORDER, return_dtype=pl.Int64))
    faulty = faulty.filter(pl.col("_data") | pl.col("_manifest")).sort("_rank", "commit", maintain_order=True)
    groups = faulty.with_columns(_day=pl.col("hour") // 24).partition_by("_rank", "commit", "_day")
    for at, group in enumerate(groups):
        dataset.progress("Rebuilding objects", at, len(groups))
        log.commit(partial(_pack if group["table"][0] == "bytes" else _objects, dataset, group))
    log.commit(partial(_fold_anew, dataset))


def _pack(dataset: Dataset, group: pl.DataFrame, snapshot: Snapshot, change: Change) -> list[Mended]:
    mended = []
    for record in group.iter_rows(named=True):
        deliveries, frames, n_lost = packs.salvaged(dataset, snapshot, record["key"])
        live, data = _live(snapshot, record), b"".join(frames)
        is_whole = not record["_data"] or sha256(data) == record["hash_sha256"]
        if is_whole and record["_data"]:
            _put_back(snapshot.store, record["key"], data)
            mended.append(_mended(record, "restored", "the kept bytes of {hours}, from the inbox"))
        elif record["_data"]:
            text = f"the kept bytes of {{hours}}: {len(deliveries):,} deliveries are kept anew, and {n_lost:,} are gone"
            mended.append(replace(_mended(record, "lost", text), n_lost=n_lost * live.height))
        if live.height and (record["_manifest"] or not is_whole):
            packs.repack(snapshot, change, live, deliveries, frames)
        mended += _manifest(record)
    return mended


def _objects(dataset: Dataset, group: pl.DataFrame, snapshot: Snapshot, change: Change) -> list[Mended]:
    mended, touched, packer = [], list[Record](), Packer(snapshot, change)
    for record, rows in _with_rows(dataset, snapshot, group):
        live, table, then = _live(snapshot, record), record["table"], snapshot.as_of(record["commit"])
        outcome = _stand_in(then, record, rows) if record["_data"] else None
        is_same = outcome is None or outcome.outcome == "restored"
        is_lost = outcome is not None and outcome.outcome == "lost"
        if live.height and (record["_manifest"] or not is_same):
            packer.retire(live)
            if table in RAW_KINDS or not is_lost:
                packer.put(table, with_names(rows, renamed_since(snapshot, then.number)))
            touched += [record] if table in RAW_KINDS and not is_same else []
        if outcome and is_lost and live.height:
            outcome = _of_today(snapshot, record, rows, outcome)
        mended += [*([outcome] if outcome else []), *_manifest(record)]
    if touched:
        hours = {hour for record in touched for hour in range(record["hour"], record["hour_end"])}
        change.mark(marks.UNFOLDED, sorted({*snapshot.mark(marks.UNFOLDED), *hours}))
    return mended


def _with_rows(dataset: Dataset, head: Snapshot, group: pl.DataFrame) -> Iterator[tuple[Record, pl.DataFrame]]:
    if group["_data"].any():
        yield from rebuilt(dataset, head, group.filter("_data"))
    for one in group.filter(~pl.col("_data")).iter_slices(1):
        yield one.row(0, named=True), objects.load(head.as_of(one["commit"][0]), one["table"][0], one, whole=True)


def _stand_in(then: Snapshot, record: Record, rows: pl.DataFrame) -> Mended:
    source = "the kept bytes" if record["table"] in RAW_KINDS else "its inputs"
    if rows.height < record["n_records"]:
        return _mended(record, "lost", "`{table}` of {hours}, as it was in the past")
    data, text = encoded(then, record["table"], rows)[0], f"`{{table}}` of {{hours}}, from {source}"
    if (digest := sha256(data)) == record["hash_sha256"]:
        _put_back(then.store, record["key"], data)
        return _mended(record, "restored", text)
    _put_back(then.store, objects.stand_in_key(record["key"]), data)
    return replace(_mended(record, "rebuilt", text), hash_sha256=digest)


def _of_today(head: Snapshot, record: Record, rows: pl.DataFrame, lost: Mended) -> Mended:
    """What the loss of a live object costs. The next run recomputes a derived one, unless its inputs have expired."""
    if record["table"] in RAW_KINDS:
        n_lost = record["n_records"] - rows.height
    else:
        first = staleness.expired_before(head, DERIVED[record["table"]])
        n_lost = record["n_records"] if first is not None and record["hour"] < first else 0
    text = (
        f"{counted(n_lost, 'row')} of `{{table}}` of {{hours}}" if n_lost else f"{lost.text}. Today's is computed anew"
    )
    return replace(_mended(record, "lost", text), n_lost=n_lost)


def _fold_anew(dataset: Dataset, base: Snapshot, change: Change) -> list[Mended]:
    """A duplicate may now stand for a row that is lost, and all that was computed from these windows is stale."""
    if not (hours := set(base.mark(marks.UNFOLDED))):
        return []
    change.mark(marks.UNFOLDED, [])
    refold(base, change, hours, Edit(cause="repair"), dataset.rows_per_fold)
    snapshot, start = base.preview(change), hour_start(pl.col("hour"))
    touched = snapshot.table("readings", hours).select(
        "sid", _hour="hour", first=start, last=start.dt.offset_by("59m59s"), cause=pl.lit("repair")
    )
    recount(base, change, touched, dataset.rows_per_fold)
    return []


def _live(head: Snapshot, record: Record) -> pl.DataFrame:
    return head.table("objects", [record["hour"]]).filter("live", key=record["key"])


def _manifest(record: Record) -> list[Mended]:
    """A manifest says nothing that the ledger doesn't. A live object is written again with a new one."""
    mended = _mended(record, "rebuilt", "the manifest of `{table}` of {hours}")
    return [replace(mended, key=manifest_key(record["key"]), table="manifests")] if record["_manifest"] else []


def _mended(record: Record, outcome: Outcome, text: str) -> Mended:
    first, stop = (iso(time_of(record[edge])) for edge in ("hour", "hour_end"))
    hours = f"the day from {first}" if is_daily(record["table"]) else f"{first} to {stop}"
    text = text.format(table=record["table"], hours=hours)
    return Mended(record["key"], record["table"], outcome, text, 0, record["hour"], record["hour_end"])


def _put_back(store: Store, key: str, data: bytes) -> None:
    store.delete(key)
    store.create(key, data)
