"""How a dataset stands: the one list of findings, which `status`, the report, Dagster, metrics and alerts draw on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

import polars as pl

from ..ingest.listing import Inventory
from ..ledger import Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import DamagedError, StoreError
from ..model.time import time_of
from ..query import windows
from ..query.lag import newest_reading
from ..query.masking import NO_MASK, Mask, mask_of
from ..query.scope import Scope
from . import corrections, doubts, failures, instruments, intake, lapses, objectives, orphans, silences, stoppages
from .approvals import outdated_approvals
from .finding import KINDS, Finding
from .releases import outdated_releases

# How many findings of a kind are spelled out, where not all are.
LISTED = 10


@dataclass(frozen=True)
class Status:
    """A dataset's freshness, service levels and all its findings: alarms first, and those of a kind together."""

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
    """The `live` ones and all of the ledger's. One that a person has acknowledged is no alarm."""
    gaps = windows.gaps(snapshot, Scope(now, mask)).filter(pl.col("status").is_in(["ongoing", "awaiting"]))
    found = [*live, *stoppages.of_clock(snapshot, now), *stoppages.of_losses(snapshot)]
    found += [*intake.findings(snapshot, mask), *doubts.findings(snapshot)]
    found += [*silences.findings(snapshot, now, gaps), *orphans.findings(snapshot, set(gaps["sid"]))]
    found += lapses.findings(snapshot, gaps.filter(status="ongoing")["sid"].to_list())
    sources = (failures.findings, corrections.findings, instruments.findings, outdated_releases, objectives.findings)
    found += outdated_approvals(snapshot, now)
    found += [finding for source in sources for finding in source(snapshot, now)]
    given = snapshot.table("acknowledgements").filter((pl.col("until") > now).fill_null(True))
    words = dict(given.select("finding", pl.format("{}: {}", "by", "reason")).iter_rows())
    words = {gap: words[lag] for gap, lag in silences.foretold(snapshot, now, found, given)} | words
    found = [
        replace(each, alarm=False, command=None, acknowledged=words[each.id]) if each.id in words else each
        for each in {each.id: each for each in found}.values()
    ]
    rank = {kind: at for at, kind in enumerate(KINDS)}
    return sorted(found, key=lambda each: (not each.alarm, bool(each.acknowledged), rank[each.kind]))


def current(
    dataset: Dataset, mask: Mask | None = None, inventory: Inventory | None = None
) -> tuple[Status, list[Finding]]:
    """How a dataset stands now, and its findings. They are masked by its own labels, unless a mask is given.

    A lake that can't be read is a finding too, so that it keeps no other dataset from being seen.
    """
    try:
        head, now = dataset.head(), dataset.clock()
        mask = mask_of(dataset, head) if mask is None else mask
        found = findings(head, now, mask, stoppages.findings(dataset, mask, inventory))
        return _status(head, now, found), found
    except (DamagedError, StoreError) as error:
        found = [stoppages.damaged(dataset.name, error)]
        return _status(dataset.ledger.before_first(), dataset.clock(), found), found


def status(snapshot: Snapshot, now: datetime, mask: Mask = NO_MASK) -> Status:
    """As far as the ledger tells."""
    return _status(snapshot, now, findings(snapshot, now, mask))


def by_kind(found: Iterable[Finding]) -> Iterator[list[Finding]]:
    """The runs of findings that are alike in kind and in whether they need a person."""
    return (list(alike) for _, alike in groupby(found, lambda each: (each.kind, each.alarm, bool(each.acknowledged))))


def _status(snapshot: Snapshot, now: datetime, found: list[Finding]) -> Status:
    return Status(
        dataset=snapshot.dataset_name,
        commit=snapshot.number,
        committed_ts=snapshot.ts if snapshot.number else None,
        newest_reading=newest_reading(snapshot),
        closed_until=time_of(snapshot.closed.stop) if snapshot.closed else None,
        n_devices=snapshot.table("roster")["hour"].count(),
        service_levels=objectives.levels(snapshot, now, [each for each in found if each.acknowledged]),
        findings=found,
    )
