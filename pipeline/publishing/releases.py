"""Making and verifying releases. A release's pointer is the ledger: one commit names its manifest and pins its past."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ..derive.borrowers import awaiting_lenders
from ..generations.checksums import Json
from ..generations.generation import Generation, GenerationWriter, advising, refuse_damage, remove, remove_others
from ..generations.names import require_plain
from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.errors import ExpiredError, SensorlakeError, UsageError, attempt, nearest
from ..model.time import ALWAYS, hour_after, hour_of, iso, overlap, time_of, within
from ..model.wording import counted
from ..query import releases as view
from ..query.approved import Approved
from ..query.masking import Mask
from ..query.scope import Scope
from ..store import Store
from ..tables import staleness
from . import contents
from .contents import Citation

ZONE, MANIFEST = "releases", "manifest.json"


@dataclass(frozen=True)
class Request:
    """A release to make. Without `start` it reaches back to the first reading, and without `end` up to now."""

    name: str
    by: str
    reason: str
    start: datetime | None
    end: datetime | None
    allow_pending: bool
    citation: Citation
    mask: Mask
    approved: bool = False

    def __post_init__(self) -> None:
        require_plain(self.name, "a release")
        if attempt(datetime.fromisoformat, self.name) or self.name.isdecimal():
            raise UsageError(f"--as-of would take `{self.name}` for a commit or a time. Name the release v{self.name}.")
        for flag, time in (("--from", self.start), ("--to", self.end)):
            if time and time != time_of(hour_of(time)):
                raise UsageError(f"{flag}: a release holds whole windows. Write {iso(time_of(hour_of(time)))}.")
        if not self.hours:
            raise UsageError("--to must lie after --from.")

    @property
    def hours(self) -> range:
        return range(
            hour_of(self.start) if self.start else ALWAYS.start, hour_of(self.end) if self.end else ALWAYS.stop
        )


def create(dataset: Dataset, request: Request) -> Json:
    written: list[Generation] = []

    def decide(snapshot: Snapshot, change: Change) -> None:
        # Being asked again proves that the last attempt lost.
        while written:
            remove(dataset.store, written.pop().prefix)
        hours = range(request.hours.start, min(request.hours.stop, snapshot.closed.stop))
        scope = Scope(snapshot.ts, request.mask, start=request.start, end=time_of(hours.stop))
        shown = Approved(snapshot, scope, dataset.rows_per_batch) if request.approved else snapshot
        facts = _vetted(shown, request, hours)
        written.append(generation := _write(dataset, shown, request, hours, scope, facts))
        record = {key: generation.manifest[key] for key in (*facts, "created_ts", "rows")}
        record |= {"hours": [hours.start, hours.stop], "prefix": generation.prefix, "manifest": generation.digest}
        change.mark(marks.RELEASES, view.records(snapshot) | {request.name: record})

    def still_holds(frozen: Snapshot, head: Snapshot) -> bool:
        # Newer data only outdates the release. But what it is about to pin must not have been doomed meanwhile.
        return view.records(frozen) == view.records(head) and head.log("removals", after=frozen.number).is_empty()

    dataset.transact("release", decide, request.by, request.reason, still_holds)
    remove_others(written[0], spare=MANIFEST)
    return described(dataset.head(), request.name)


def described(head: Snapshot, name: str) -> Json:
    record = _record(head, name)
    shown = {key: value for key, value in record.items() if key not in {"hours", "prefix"}}
    return shown | {"uri": head.store.uri(record["prefix"]), "outdated": view.outdating(head, record).height > 0}


def verify(head: Snapshot, name: str) -> Json:
    record = _record(head, name)
    return verify_folder(head.store, record["prefix"], record["manifest"])


def verify_folder(store: Store, prefix: str = "", digest: str | None = None) -> Json:
    """Needs nothing but the folder. A file too many is damage too, since it would be read with the others."""
    with advising("A release never changes: restore that from a copy of its folder."):
        generation = Generation.open(store, prefix, digest, MANIFEST)
        generation.verify()
    refuse_damage([f"{uri} is no part of the release. Remove it." for uri in generation.unlisted(MANIFEST)])
    facts = {key: generation.manifest.get(key) for key in ("dataset", "name", "commit", "start", "end", "rows")}
    sizes = {"files": len(generation.objects), "size_bytes": sum(entry["size_bytes"] for entry in generation.objects)}
    return facts | sizes | {"manifest": generation.digest, "uri": generation.uri(), "verified": True}


def _record(head: Snapshot, name: str) -> view.Record:
    if name not in (known := view.records(head)):
        raise UsageError(f"{head.dataset_name} has no release `{name}`. {nearest(name, known)}")
    return known[name]


def _vetted(snapshot: Snapshot, request: Request, hours: range) -> Json:
    """The release's facts, if these windows are fit to be cited."""
    name, covered = snapshot.dataset_name, overlap(hours, snapshot.closed)
    if taken := [known for known in view.records(snapshot) if known.lower() == request.name.lower()]:
        raise UsageError(f"{name} has a release `{taken[0]}` already, and a release never changes. Choose a new name.")
    if not covered:
        raise SensorlakeError(
            f"{name} has no closed window to release in that time. Run `sensorlake run {name}` first."
        )
    kept_from = max(snapshot.mark(marks.EXPIRED).get(zone, ALWAYS.start) for zone in ("lake_refined", "lake_feature"))
    if isinstance(snapshot, Approved):
        # What has happened since an approval doesn't touch its data.
        covered, kept_from = overlap(covered, _approved_hours(snapshot)), ALWAYS.start
    else:
        _refuse_stale(snapshot, hours)
    if request.start and covered.start < kept_from:
        raise ExpiredError(f"{name}: retention has removed what lay before {iso(time_of(kept_from))}. Move --from.")
    pending = snapshot.table("amendments", hours).filter(pl.col("status") == "pending", within(hours))
    if not request.allow_pending and not request.approved:
        _refuse_pending(snapshot, request, pending.height)
    return {
        "dataset": name,
        "name": request.name,
        "commit": snapshot.number,
        "start": iso(time_of(covered.start)),
        "end": iso(time_of(covered.stop)),
        "by": request.by,
        "reason": request.reason,
        "n_pending": pending.height,
        "masked": [*sorted(request.mask.channels), *["positions"] * request.mask.positions],
        "expired_before": iso(time_of(kept_from)) if covered.start < kept_from else None,
        **({"approvals": snapshot.ids} if isinstance(snapshot, Approved) else {}),
    }


def _approved_hours(snapshot: Approved) -> range:
    if snapshot.in_scope.is_empty():
        raise SensorlakeError(
            f"{snapshot.dataset_name} has nothing approved in that time. Approve it first, or drop --approved."
        )
    first, last = snapshot.in_scope.select(pl.col("start").min(), pl.col("end").max()).row(0)
    return range(hour_of(first), hour_after(last))


def _refuse_stale(snapshot: Snapshot, hours: range) -> None:
    name, touches = snapshot.dataset_name, (pl.col("hour") < hours.stop) & (pl.col("hour_end") > hours.start)
    counts = {
        table: rows.filter(touches).height for table, rows in staleness.all_stale(awaiting_lenders(snapshot)).items()
    }
    if any(counts.values()):
        stale = ", ".join(f"{n:,} in {table}" for table, n in counts.items() if n)
        run = "sensorlake run" if snapshot.settings.lenders else f"sensorlake run {name}"
        raise SensorlakeError(f"{name} has stale periods in that time: {stale}. Run `{run}` first.")
    if snapshot.mark(marks.INGESTING):
        raise SensorlakeError(f"{name} has an unfinished ingest. Run `sensorlake run {name}` first.")


def _refuse_pending(snapshot: Snapshot, request: Request, n_pending: int) -> None:
    name = snapshot.dataset_name
    if n_pending:
        raise SensorlakeError(
            f"{name} has {counted(n_pending, 'pending amendment')} in that time. Settle that with `sensorlake decide` "
            "and run again, or release without those rows with --allow-pending."
        )
    if request.end and min(request.hours.stop, snapshot.settings.hours.stop) > snapshot.closed.stop:
        raise SensorlakeError(
            f"{name}: the windows from {iso(time_of(snapshot.closed.stop))} on are still open. Move --to, "
            "or end the release there with --allow-pending."
        )


def _write(
    dataset: Dataset, snapshot: Snapshot, request: Request, hours: range, scope: Scope, facts: Json
) -> Generation:
    now, n_rows = dataset.clock(), Counter[str]()
    with GenerationWriter(dataset.store, f"{ZONE}/{snapshot.dataset_id}/{request.name}", now, MANIFEST) as writer:
        for table, name, rows in contents.tables(snapshot, hours, scope, dataset.rows_per_batch):
            writer.add(name, contents.as_parquet(snapshot, rows), table=table, rows=rows.height)
            n_rows[table] += rows.height
        for name, text in contents.texts(snapshot, facts, request.citation, now).items():
            writer.add(name, text.encode())
        writer.add("SHA256SUMS", contents.checksum_list(writer.objects).encode())
        origin = {"kind": "release", "project": dataset.project, "commit_hash": snapshot.commit(snapshot.number).hash}
        return writer.finish(origin | facts | {"rows": dict(n_rows)})
