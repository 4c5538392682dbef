"""Closing windows, which freezes what was known of them and lets them be published."""

from datetime import datetime

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.time import hour_of
from ..model.version import VERSION
from ..rules import roster
from ..tables import staleness, windows
from ..tables.catalog import wanted


def due(snapshot: Snapshot, now: datetime) -> list[range]:
    """The windows that can close now. None can before the first stored reading, or amid an ingest."""
    if not snapshot.mark(marks.STORED) or snapshot.mark(marks.INGESTING):
        return []
    hours, closed = snapshot.settings.hours, snapshot.closed
    stop = min(hours.stop, hour_of(now - snapshot.settings.close_after))
    if snapshot.mark(marks.UNLISTED):
        # What looks like silence may be files that we can't see.
        later = snapshot.table("readings", range(closed.stop if closed else hours.start, stop))
        stop = max(later.filter(pl.col("n_records") > 0)["hour"] + 1, default=hours.start)
    spans = [range(hours.start, closed.start), range(closed.stop, stop)] if closed else [range(hours.start, stop)]
    return [span for span in spans if span]


def close(dataset: Dataset) -> int:
    """Closes all that is due, empty windows too, and says how many."""

    def decide(snapshot: Snapshot, change: Change) -> int:
        spans = due(snapshot, change.now)
        for span in spans:
            absences = windows.absences(snapshot, span)
            counts = windows.counts(snapshot, span).with_columns(
                n_original="n_records",
                n_absent=roster.count_by_hour(absences, span),
                closed_ts=pl.lit(change.now),
                pipeline_version=pl.lit(VERSION),
            )
            change.add("windows", counts)
            change.add("absences", absences)
        if spans:
            _settle_idle_tables(snapshot, change)
            ends = [span for span in (*spans, snapshot.closed) if span]
            change.mark(marks.CLOSED, (min(span.start for span in ends), max(span.stop for span in ends)))
        return sum(map(len, spans))

    return dataset.transact("close", decide)


def _settle_idle_tables(snapshot: Snapshot, change: Change) -> None:
    """A table that is seldom computed would otherwise look through all that has happened since, on every run."""
    for table in wanted(snapshot.settings):
        *_, closed_then = staleness.last_settled(snapshot, table)
        is_idle = table.grain == "day" or closed_then < snapshot.closed.stop
        if snapshot.closed and is_idle and staleness.directly_stale(snapshot, table).is_empty():
            staleness.settle(snapshot, change, table)
