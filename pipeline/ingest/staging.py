"""Reading deliveries, and the records of what reading them gave. Ingest and rereading share it."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from .. import readers
from ..ledger import Change, Snapshot
from ..model.flags import Audit
from ..model.manifests import idemp_key
from ..model.runs import by_runs
from ..model.time import HOUR_US, TIME, hour_of, iso
from ..model.units import is_label, spelled, unit_column
from ..readers import Piece, Reading, Report, Request
from ..settings import DatasetSettings, Source
from ..tables.devices import states_of
from .receipts import Delivery, Extent


def read(
    snapshot: Snapshot, now: datetime, pieces: Sequence[Piece], source: Source, memory: int, timezone: str | None = None
) -> Reading:
    """The pieces, read under the snapshot's settings. One whose stated unit can't be converted is refused."""
    settings = snapshot.settings
    request = Request(
        source=source,
        channels=settings.read_channels,
        time_unit=settings.time_unit,
        stamp_end=settings.stamp == "end",
        stamp_start=settings.stamp == "start",
        start=settings.device_bound(settings.start),
        end=settings.end and settings.device_bound(settings.end),
        latest=now + settings.max_future,
        timezone=timezone,
        serials=[
            (s.content["serial"], s.valid_from, s.valid_to, s.sid) for s in states_of(snapshot) if "serial" in s.content
        ],
        memory_budget=memory,
    )
    reading = readers.read(pieces, request)
    for piece, report in zip(pieces, reading.reports, strict=True):
        report.error = report.error or _unit_problem(piece, report, settings)
    return reading


def _unit_problem(piece: Piece, report: Report, settings: DatasetSettings) -> str | None:
    of_rows = [(name, unit) for name, stated in report.row_units.items() for unit in stated]
    for name, stated in [*report.units.items(), *of_rows]:
        channel, problem = settings.channels[name], f"{piece.path}: the file gives channel `{name}` in `{stated}`"
        # `source_unit` or a label may stand in for a file's one unit, but would hide that its rows differ.
        fixed = channel.source_unit or (channel.unit if is_label(channel.unit or "") else None)
        if fixed and spelled(stated) not in (spelled(report.units.get(name, "")), spelled(fixed)):
            return (
                f"{problem} on some rows only. Give the channel a `unit` that they all convert to, "
                "and no `source_unit`, in sensorlake.yaml, then run again."
            )
        try:
            channel.conversion(stated)
        except ValueError as error:
            return f"{problem}. {error} Set `source_unit` for this channel in sensorlake.yaml, then run again."
    return None


def extents(reading: Reading, settings: DatasetSettings) -> dict[int, Extent]:
    """For each piece that has data lines."""
    found: dict[int, Extent] = defaultdict(Extent)
    runs = by_runs(reading.rows, ("_piece", "sid"), n_rows=pl.len(), t0=pl.col("ts").min(), t1=pl.col("ts").max())
    times = runs.group_by("_piece").agg(
        pl.col("n_rows").sum(), pl.col("t0").min(), pl.col("t1").max(), sids=pl.col("sid").unique().sort()
    )
    times = times.with_columns(hour=settings.device_hour("t0"), hour_end=settings.device_hour("t1") + 1)
    for row in times.with_columns(pl.col("t0", "t1").cast(TIME)).iter_rows(named=True):
        piece, sids = row.pop("_piece"), row.pop("sids")
        found[piece] = Extent(**row, sids=json.dumps(sids))
    for piece, count in reading.rejected.group_by("_piece").len().iter_rows():
        found[piece].n_rejected, found[piece].n_rows = count, found[piece].n_rows + count
    for piece, count in reading.unreadable.group_by("_piece").len().iter_rows():
        found[piece].n_unreadable = count
    return dict(found)


def as_read(delivery: Delivery, report: Report, extent: Extent) -> Delivery:
    """The delivery with what one more reading of it gave."""
    ts_range = (iso(extent.t0), iso(extent.t1)) if extent.t0 and extent.t1 else None
    row_units = {"row_units": report.row_units} if report.row_units else {}
    return replace(
        delivery,
        **vars(extent),
        read=delivery.read + 1,
        n_new=0,
        n_revised=0,
        n_duplicate=0,
        status="quarantined" if report.error else "ingested",
        error=report.error,
        idemp_key=idemp_key(json.loads(extent.sids), ts_range, delivery.sha256),
        unmapped=json.dumps(report.unmapped),
        missing=json.dumps(report.missing),
        meta=json.dumps(report.meta | {"units": report.units} | row_units, default=str),
    )


def record_reading(
    snapshot: Snapshot, change: Change, reading: Reading, deliveries: dict[int, Delivery]
) -> pl.DataFrame:
    """Records the bad lines of the pieces that are these deliveries, and gives their rows as they are stored."""
    settings = snapshot.settings

    def by_piece(values: dict[int, Any], dtype: pl.DataType) -> pl.Expr:
        lookup = pl.Series([values.get(piece) for piece in range(len(reading.reports))], dtype=dtype)
        return pl.lit(lookup).gather(pl.col("_piece"))

    def theirs(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        numbered = rows.with_columns(by_piece({p: d.delivery for p, d in deliveries.items()}, pl.Int64()).alias(name))
        return numbered.drop_nulls(name) if numbered[name].has_nulls() else numbered

    read_count = by_piece({piece: delivery.read for piece, delivery in deliveries.items()}, pl.Int64())
    rows = theirs(reading.rows, "_delivery").with_columns(_hour=settings.device_hour())
    for name in {name for piece in deliveries for name in reading.reports[piece].units}:
        stated = by_piece({piece: reading.reports[piece].units.get(name) for piece in deliveries}, pl.String())
        column = unit_column(name)
        rows = rows.with_columns((pl.col(column).fill_null(stated) if column in rows else stated).alias(column))
    change.add("unreadable", theirs(reading.unreadable, "delivery").with_columns(line="_line", read=read_count))
    rejected = theirs(reading.rejected, "delivery")
    if rejected.height:
        placed = _placed(rejected, rows, settings, hour_of(change.now))
        change.add("rejected", placed.with_columns(line="_line", read=read_count))
        change.add("retries", _retries(rejected, settings))
    for piece, delivery in deliveries.items():
        if lines := reading.reports[piece].retaken:
            change.add("retaken", _retaken(snapshot, delivery, lines))
    return rows.drop("_piece")


def _retaken(snapshot: Snapshot, delivery: Delivery, lines: list[int]) -> pl.DataFrame:
    """Each line came with the latest earlier part of the file that starts at or before it."""
    parts = snapshot.table("deliveries").filter(pl.col("delivery") < delivery.delivery, path=delivery.path)
    pairs = parts.filter(status="ingested").join(pl.DataFrame({"line": lines}), how="cross")
    found = pairs.filter(pl.col("first_line") <= pl.col("line")).group_by("line").agg(other=pl.col("delivery").max())
    return found.sort("line").with_columns(delivery=delivery.delivery, read=delivery.read)


def _placed(rejected: pl.DataFrame, rows: pl.DataFrame, settings: DatasetSettings, arrival: int) -> pl.DataFrame:
    """A rejected line counts in the window of its own time, else of the nearest good line, else of its arrival."""
    lines = rows.filter(pl.col("_piece").is_in(rejected["_piece"].unique().implode())).select(
        "_piece", "_line", "_hour"
    )
    near = rejected.sort("_line").join_asof(
        lines.sort("_line"), on="_line", by="_piece", strategy="nearest", check_sortedness=False
    )
    own = (
        settings.device_hour()
        if settings.snap
        else (pl.col("ts").cast(pl.Int64) - int(settings.stamp == "end")) // HOUR_US
    )
    return near.with_columns(hour=pl.coalesce(own, "_hour", arrival)).sort("delivery", "_line")


def _retries(rejected: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """A line that is too far ahead is due at its time. If it is not to wait, only other settings can bring it in."""
    bounds, waits = int(Audit.BEFORE_START | Audit.AFTER_END | Audit.FUTURE), settings.future == "wait"
    is_due = (pl.col("code") == Audit.FUTURE.value) & waits
    return (
        rejected.filter(pl.col("code") & ~bounds == 0)
        .group_by("delivery")
        .agg(due=pl.col("ts").filter(is_due).min() - settings.max_future, outside=(~is_due).any())
    )
