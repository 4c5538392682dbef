"""The files that came while staging was full."""

from dataclasses import dataclass

import polars as pl

from ..ledger import Snapshot, marks


@dataclass(frozen=True)
class Backlog:
    """What waits in the inbox. `fill` is that over staging's capacity: above 1 it overflows, and it is 0 with none."""

    n_files: int
    n_bytes: int
    fill: float


def overflowed(snapshot: Snapshot) -> pl.DataFrame:
    """The last record of each such file. Its status is `taken` once a later commit has read the file."""
    records = snapshot.table("overflow")
    if records.is_empty():
        return records
    read = snapshot.table("files", records["path"]).select("path", "table", _read="commit")
    status = pl.when(pl.col("_read") > pl.col("commit")).then(pl.lit("taken"))
    if not snapshot.mark(marks.INGESTING):
        # The spill has drained, so this file held nothing, or has left the inbox.
        status = status.when(pl.col("status") == "spilled").then(pl.lit("lapsed"))  # type: ignore[assignment]
    return records.join(read, ["path", "table"], "left").with_columns(status=status.otherwise("status")).drop("_read")


def outstanding(snapshot: Snapshot) -> pl.DataFrame:
    """Those that are not in the lake yet."""
    return overflowed(snapshot).filter(pl.col("status").is_in(["spilled", "dropped", "readmitted"]))
