"""How a dataset stands: what needs a person, and the command that deals with it."""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

import polars as pl

from ..ledger import Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.errors import DamagedError, StoreError
from ..model.ids import DELIVERY
from ..model.time import iso, time_of
from ..model.wording import counted, some
from ..query import windows
from ..query.catalog import TABLES
from ..query.masking import NO_MASK, Mask, mask_of
from ..query.scope import Scope
from ..tables import staleness
from ..tables.sources import sources_of
from . import doubts, instruments, objectives, orphans, stoppages
from .finding import SIGNED, Finding, finding_id
from .releases import outdated_releases

_LISTED = 10
_MORE = {
    "quarantined": ("more file is in quarantine", "more files are in quarantine", "deliveries"),
    "gap": ("more device is silent", "more devices are silent", "gaps"),
    "serial": ("more serial number is not on record", "more serial numbers are not on record", None),
}


@dataclass(frozen=True)
class Status:
    """A dataset's freshness, service levels and findings, alarms first."""

    dataset: str
    commit: int
    committed_ts: datetime | None
    newest_reading: datetime | None
    closed_until: datetime | None
    n_devices: int
    service_levels: dict[str, Any]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        """Whether nothing needs a person."""
        return not any(finding.alarm for finding in self.findings)


def findings(snapshot: Snapshot, now: datetime, mask: Mask = NO_MASK, live: Iterable[Finding] = ()) -> list[Finding]:
    """The `live` ones and all of the ledger's, alarms first. One that a person has acknowledged is no alarm."""
    gaps = windows.gaps(snapshot, Scope(now, mask)).filter(pl.col("status").is_in(["ongoing", "awaiting"]))
    found = [*live, *stoppages.of_clock(snapshot, now), *stoppages.of_losses(snapshot)]
    found += [*_pending(snapshot, now), *_quarantined(snapshot, now, mask), *_gaps(snapshot.dataset_name, gaps)]
    found += [*doubts.findings(snapshot), *orphans.findings(snapshot, set(gaps["sid"]))]
    sources = (_columns, _stale, instruments.findings, outdated_releases, objectives.findings)
    found += [finding for source in sources for finding in source(snapshot, now)]
    given = snapshot.table("acknowledgements").filter((pl.col("until") > now).fill_null(True))
    words = dict(given.select("finding", pl.format("{}: {}", "by", "reason")).iter_rows())
    found = [
        replace(each, alarm=False, command=None, acknowledged=words[each.id]) if each.id in words else each
        for each in found
    ]
    return sorted(found, key=lambda finding: not finding.alarm)


def current(dataset: Dataset) -> tuple[Status, list[Finding]]:
    """How a dataset stands now, and all its findings, of which the status has the first few of each kind.

    A lake that can't be read is a finding too, so that it keeps no other dataset from being seen.
    """
    try:
        head, now = dataset.head(), dataset.clock()
        mask = mask_of(dataset.settings, head)
        found = findings(head, now, mask, stoppages.findings(dataset, mask))
        return _status(head, now, found), found
    except (DamagedError, StoreError) as error:
        found = [stoppages.damaged(dataset.name, error)]
        return _status(dataset.ledger.before_first(), dataset.clock(), found), found


def status(snapshot: Snapshot, now: datetime, mask: Mask = NO_MASK) -> Status:
    """As far as the ledger tells."""
    return _status(snapshot, now, findings(snapshot, now, mask))


def _status(snapshot: Snapshot, now: datetime, found: list[Finding]) -> Status:
    return Status(
        dataset=snapshot.dataset_name,
        commit=snapshot.number,
        committed_ts=snapshot.ts if snapshot.number else None,
        newest_reading=snapshot.table("readings").select(pl.col("newest").max()).item(),
        closed_until=time_of(snapshot.closed.stop) if snapshot.closed else None,
        n_devices=snapshot.table("roster")["hour"].count(),
        service_levels=objectives.levels(snapshot, now),
        findings=list(_shortened(snapshot.dataset_name, found)),
    )


def _shortened(name: str, found: list[Finding]) -> Iterator[Finding]:
    """The first few of each kind, and one more that counts the rest."""
    for (kind, is_alarm), group in groupby(found, lambda finding: (finding.kind, finding.alarm)):
        alike = list(group)
        yield from alike[:_LISTED]
        if (n_more := len(alike) - _LISTED) > 0:
            one, many, table = _MORE.get(kind, ("more of this kind", "more of this kind", None))
            yield Finding(
                kind, f"{counted(n_more, one, many)}.", table and f"sensorlake query {name} {table}", is_alarm
            )


def _pending(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    name, pending = snapshot.dataset_name, snapshot.table("amendments").filter(pl.col("status") == "pending")
    each = pending.group_by("delivery").agg(
        n=pl.len(),
        rows=(pl.col("n_new") + pl.col("n_revised")).sum(),
        first=pl.col("hour").min(),
        why=pl.col("reason").max(),
    )
    each = each.join(snapshot.table("deliveries", each["delivery"]).select("delivery", "path"), "delivery").sort(
        "delivery"
    )
    if each.height > _LISTED:
        text = f"{counted(pending.height, 'amendment')} from {each.height:,} deliveries came past the lateness horizon."
        command = f"sensorlake decide {name} --all --accept {SIGNED} --dry-run"
        yield Finding("pending", text, command, True, finding_id("pending", each["delivery"].max()))
        return
    for row in each.iter_rows(named=True):
        text = (
            f"{row['path']} has {counted(row['rows'], 'row')} held for {counted(row['n'], 'window')} from "
            f"{iso(time_of(row['first']))}: {row['why'] or 'they came past the lateness horizon'}."
        )
        verb = "--reject" if row["why"] else "--accept"
        yield Finding(
            "pending",
            text,
            f"sensorlake decide {name} --delivery {DELIVERY.spell(row['delivery'])} {verb} {SIGNED}",
            True,
            finding_id("pending", row["delivery"]),
        )


def _quarantined(snapshot: Snapshot, now: datetime, mask: Mask) -> Iterator[Finding]:
    name, refused = snapshot.dataset_name, snapshot.table("deliveries").filter(pl.col("status") == "quarantined")
    # Excluding a file from the sources deals with it too.
    wanted = [path for path in refused["path"] if sources_of(snapshot.settings, path) or "://" in path]
    refused = refused.filter(pl.col("path").is_in(wanted))
    listed = refused.sort("delivery").select(DELIVERY.column("delivery"), "path", "error", "sha256")
    for delivery, path, error, digest in mask(listed, TABLES["deliveries"].roles).iter_rows():
        text, command = f"In quarantine: {error} To give the file up:", f"sensorlake retract {name} {delivery} {SIGNED}"
        yield Finding("quarantined", text, command, True, finding_id("quarantined", path, digest))


def _gaps(name: str, gaps: pl.DataFrame) -> Iterator[Finding]:
    for sid, start in gaps.filter(pl.col("status") == "ongoing").sort("start", "sid")["sid", "start"].iter_rows():
        text = f"{sid} has been silent since {iso(start)}. Fetch its data, or if it is gone:"
        command = f"sensorlake device retire {name} {shlex.quote(sid)} --at {iso(start)} {SIGNED}"
        yield Finding("gap", text, command, True, finding_id("gap", sid, start), sid)
    if awaited := gaps.filter(pl.col("status") == "awaiting")["sid"].to_list():
        yield Finding("awaiting", f"Awaiting a delivery from {some(awaited)}.")


def _columns(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    name = snapshot.dataset_name
    taken = snapshot.table("deliveries").filter(pl.col("status") == "ingested").sort("delivery")
    latest = taken.unique("sids", keep="last", maintain_order=True)
    for (missing,), files in latest.filter(pl.col("missing") != "[]").group_by("missing", maintain_order=True):
        where = some(files["path"].to_list(), 2)
        text = (
            f"No column feeds {some(json.loads(missing))} in {where}. If it was renamed, add the new header to `from`."
        )
        yield Finding("columns", text, f"sensorlake query {name} deliveries")
    if unmapped := sorted({column for each in latest["unmapped"].unique() for column in json.loads(each)}):
        yield Finding(
            "columns", f"No channel reads {some(unmapped)}. A channel added later is filled from the kept bytes."
        )
    for count, noun, table in (
        ("n_rejected", "rejected line", "rejected"),
        ("n_unreadable", "unreadable cell", "unreadable"),
    ):
        if n := int(taken[count].sum()):
            yield Finding(table, f"{counted(n, noun)} kept as text.", f"sensorlake query {name} {table}")


def _stale(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    command = f"sensorlake run {snapshot.dataset_name}"
    if not snapshot.number:
        yield Finding("empty", "Nothing has been run yet.", command)
    if snapshot.mark(marks.INGESTING):
        yield Finding("ingesting", "An ingest is unfinished, and no window closes until it ends.", command)
    if stale := [f"{rows.height:,} in {table}" for table, rows in staleness.all_stale(snapshot).items() if rows.height]:
        yield Finding("stale", f"Stale periods: {', '.join(stale)}.", command)
