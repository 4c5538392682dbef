"""The tables by name."""

from collections.abc import Callable

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..tables.catalog import DERIVED
from . import devices, receipts, series, windows
from .lag import lag
from .scope import Scope

View = Callable[[Snapshot, Scope], pl.DataFrame]

TABLES: dict[str, View] = {
    "raw": series.raw,
    "versions": series.versions,
    "refined": series.refined,
    **{name: series.feature(name) for name, table in DERIVED.items() if table.zone == "lake_feature"},
    "windows": windows.windows,
    "gaps": windows.gaps,
    "amendments": windows.amendments,
    "deliveries": receipts.deliveries,
    "rejected": receipts.rejected,
    "unreadable": receipts.unreadable,
    **devices.TABLES,
    "stale": windows.stale,
    "objects": receipts.objects,
    "commits": receipts.commits,
    "lag": lag,
    "overflow": receipts.overflow,
}
# The tables that no sid narrows.
OF_ALL_DEVICES = {
    *(name for name, table in DERIVED.items() if "sid" not in table.key),
    *("windows", "rejected", "stale", "commits", "overflow"),
}


def query(snapshot: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    """A table as of the snapshot, sorted by its leading columns."""
    if table not in TABLES:
        raise UsageError(f"There is no table `{table}`. {nearest(table, TABLES)}")
    return TABLES[table](snapshot, scope)
