"""Keeping the ledger's profiles and flags in step with `refined`, in the commit that stores it."""

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.records import RECORDS
from ..tables import profiles, staleness
from ..tables.catalog import DERIVED


def record(snapshot: Snapshot, change: Change, hours: list[int], parts: list[dict[str, pl.DataFrame]]) -> None:
    """Puts these records in the place of those of the hours. Only what differs is written; `n` = 0 withdraws a row."""
    for name in parts[0]:
        table, new = RECORDS[name], pl.concat(part[name] for part in parts)
        if (old := snapshot.table(name, hours).filter(pl.col("n") > 0)).height:
            change.add(name, old.join(new, table.key, "anti").select(*table.key, n=0))
            new = new.join(old, list(table.columns), "anti", nulls_equal=True)
        change.add(name, new)
    if not snapshot.mark(marks.PROFILED):
        _catch_up(snapshot, change)


def _catch_up(snapshot: Snapshot, change: Change) -> None:
    """For the hours that an earlier release refined, and that won't be refined again."""
    hours, stale = profiles.refined_hours(snapshot), staleness.directly_stale(snapshot, DERIVED["refined"])["hour"]
    for part in profiles.of_stored(snapshot, hours.filter(~hours.is_in(stale.implode()))):
        for name, rows in part.items():
            change.add(name, rows)
    change.mark(marks.PROFILED, True)
