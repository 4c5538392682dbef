"""The tables by name, and the one way to read them, which masks."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..tables.catalog import DERIVED
from ..tables.roles import BOOKKEEPING, WIDE, Role, Roles
from . import devices, receipts, series, windows
from .lag import lag
from .scope import Scope


@dataclass(frozen=True)
class View:
    """A table that can be asked for. Unless it is `by_device`, no sid narrows it."""

    rows: Callable[[Snapshot, Scope], pl.DataFrame]
    roles: Roles = BOOKKEEPING
    by_device: bool = True


_PLACED = Roles(positions="lat lon", rest=Role.FACT)
TABLES = {
    "raw": View(series.raw, WIDE),
    "versions": View(series.versions, WIDE),
    "refined": View(series.refined, WIDE),
    **{
        name: View(series.feature(name), table.roles, "sid" in table.key)
        for name, table in DERIVED.items()
        if table.zone == "lake_feature"
    },
    "windows": View(windows.windows, by_device=False),
    "gaps": View(windows.gaps),
    "amendments": View(windows.amendments),
    "deliveries": View(receipts.deliveries, Roles(errors="error", rest=Role.FACT)),
    "rejected": View(receipts.rejected, Roles(quotes="text", rest=Role.FACT), by_device=False),
    "unreadable": View(receipts.unreadable, Roles(values="text", rest=Role.FACT)),
    "device_states": View(devices.device_states, _PLACED),
    "device_events": View(devices.device_events, _PLACED),
    "reviews": View(devices.reviews),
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
    return scope.mask(TABLES[table].rows(snapshot, scope), TABLES[table].roles)
