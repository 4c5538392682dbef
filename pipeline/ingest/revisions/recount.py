"""Counting stored windows anew, after rows were moved or lost by other means than a fold."""

import polars as pl

from ...ledger import Change, Snapshot
from ...rules.fold import classify
from ...tables import objects
from ...tables.raw import stored_channels
from ..window_versions import record_readings
from .slices import slices


def recount(base: Snapshot, change: Change, touched: pl.DataFrame, max_rows: int) -> None:
    """Gives new versions to these windows, as the change leaves them: `_hour`, `sid`, `first`, `last` and `cause`."""
    snapshot = base.preview(change)
    for part in slices(snapshot, set(touched["_hour"]), None, max_rows):
        rows = objects.load_hours(snapshot, "raw", part.objects.filter(table="raw"), part.hours)
        theirs = touched.filter(objects.among(part.hours, "_hour"))
        record_readings(base.preview(change), change, classify(rows, stored_channels(rows)), theirs)
