"""The tables by name, and the one way to read them, which masks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..tables.catalog import DERIVED
from ..tables.roles import BOOKKEEPING, WIDE, Role, Roles
from . import approvals, corrections, devices, receipts, series, windows
from .approved import Approved
from .flagged import flagged
from .lag import lag
from .scope import Scope
from .stretches import spooled, stretches


@dataclass(frozen=True)
class View:
    """A table that can be asked for. Unless it is `by_device`, no sid narrows it."""

    rows: Callable[[Snapshot, Scope], pl.DataFrame]
    roles: Roles = BOOKKEEPING
    by_device: bool = True


_PLACED = Roles(positions="lat lon name attributes", rest=Role.FACT)
TABLES = {
    "raw": View(series.raw, WIDE),
    "versions": View(series.versions, WIDE),
    "refined": View(series.refined, WIDE),
    **{
        name: View(series.feature(name), table.roles, "sid" in table.key)
        for name, table in DERIVED.items()
        if table.zone == "lake_feature"
    },
    "filled": View(series.filled, DERIVED["filled"].roles),
    "windows": View(windows.windows, by_device=False),
    "gaps": View(windows.gaps),
    "amendments": View(windows.amendments),
    "deliveries": View(receipts.deliveries, Roles(errors="error", rest=Role.FACT)),
    "rejected": View(receipts.rejected, Roles(quotes="text", rest=Role.FACT), by_device=False),
    "unreadable": View(receipts.unreadable, Roles(values="text", rest=Role.FACT)),
    "device_states": View(devices.device_states, _PLACED),
    "device_events": View(devices.device_events, _PLACED),
    "flagged": View(flagged),
    "reviews": View(devices.reviews),
    "corrections": View(corrections.corrections, corrections.ROLES),
    "visits": View(corrections.visits, corrections.ROLES),
    "approvals": View(approvals.approvals),
    "approval_events": View(approvals.approval_events),
    "stale": View(windows.stale, by_device=False),
    "objects": View(receipts.objects),
    "commits": View(receipts.commits, by_device=False),
    "repairs": View(receipts.repairs, by_device=False),
    "lag": View(lag),
    "overflow": View(receipts.overflow, by_device=False),
}


def query(snapshot: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    """A table as of the snapshot, sorted by its leading columns."""
    if table not in TABLES:
        raise UsageError(f"There is no table `{table}`. {nearest(table, TABLES)}")
    if isinstance(snapshot, Approved):
        snapshot.require(table)
    return scope.mask(TABLES[table].rows(snapshot, scope), TABLES[table].roles)


def batches(snapshot: Snapshot, table: str, scope: Scope, max_rows: int) -> Iterator[pl.DataFrame]:
    """What `query` gives, in at least one batch of about so many rows. A fault of the lake shows before the first."""
    parts = stretches(snapshot, table, scope, max_rows)
    read = (query(snapshot, table, part) for part in parts)
    return read if len(parts) == 1 else spooled(table, read)
