"""What windows hold as of a snapshot. Closing freezes it, and the `windows` table shows it beside the frozen counts."""

import polars as pl

from ..ledger import Snapshot, marks
from ..ledger.summaries import Summary
from ..rules import roster
from . import devices
from .raw import window_sizes


def counts(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """`hour`, `n_records`, `n_devices` and `n_rejected` of every window, empty ones too."""
    readings = window_sizes(snapshot, hours)
    rejected = still_rejected(snapshot, snapshot.log("rejected", hours)).group_by("hour").agg(n_rejected=pl.len())
    each = pl.select(hour=pl.int_range(hours.start, hours.stop))
    return each.join(readings, "hour", "left").join(rejected, "hour", "left").fill_null(0).cast(pl.Int64).sort("hour")


def absences(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The spans in which a device is expected and has no value."""
    return roster.subtract(devices.expected(snapshot, hours), devices.present(snapshot, hours))


def standing_lines(snapshot: Snapshot, lines: pl.DataFrame) -> pl.DataFrame:
    """Those rejected lines or unreadable cells that come from the latest reading of a delivery that stands."""
    deliveries = snapshot.table("deliveries", lines["delivery"].unique()).filter(pl.col("status") == "ingested")
    return lines.join(deliveries, on=["delivery", "read"], how="semi")


def still_rejected(snapshot: Snapshot, lines: pl.DataFrame) -> pl.DataFrame:
    """The standing ones among these rejected lines, but for those that a later delivery has read as rows."""
    lines = standing_lines(snapshot, lines)
    if lines.is_empty() or not snapshot.was_written("retaken"):
        return lines
    retaken = standing_lines(snapshot, snapshot.log("retaken")).select("line", delivery="other")
    return lines.join(retaken, ["delivery", "line"], "anti")


def with_rejections_now(snapshot: Snapshot, deliveries: pl.DataFrame) -> pl.DataFrame:
    """The deliveries, whose `n_rejected` counts only the lines that are `still_rejected`."""
    if not snapshot.was_written("retaken"):
        return deliveries
    others = snapshot.log("retaken")["other"].unique().implode()
    lines = snapshot.log("rejected").filter(pl.col("delivery").is_in(others))
    counts = still_rejected(snapshot, lines).group_by("delivery").agg(_n=pl.len())
    n_now = pl.when(pl.col("delivery").is_in(others)).then(pl.col("_n").fill_null(0)).otherwise("n_rejected")
    return deliveries.join(counts, "delivery", "left", maintain_order="left").with_columns(n_rejected=n_now).drop("_n")


def _held(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The amendments that are pending, and one of each delivery that has had any accepted."""
    rows = snapshot.table("amendments", hours)
    return pl.concat([rows.filter(status="pending"), rows.filter(status="accepted").unique("delivery", keep="first")])


HELD = Summary("held", ("amendments",), _held)
FROZEN_ABSENCES = Summary(
    "absences",
    ("absences",),
    lambda snapshot, hours: roster.merged(snapshot.log("absences", hours)),
    lambda snapshot: snapshot.mark(marks.REOPENED),
)
