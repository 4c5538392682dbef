"""What Dagster shows of each partition, read from the ledger. Runs and the `outside_commits` sensor share it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg
import polars as pl

from sensorlake.formats.cell_text import with_iso_times
from sensorlake.ledger import Snapshot
from sensorlake.model.flags import Flag
from sensorlake.model.ids import AMENDMENT, DELIVERY
from sensorlake.model.time import hour_start
from sensorlake.tables import objects, windows

from ..group import Group

Metadata = dict[str, Any]
PENDING_CHECK = "no_pending_amendments"
# The table whose derivation stands for a partition of each derived asset.
TABLE_OF = {"lake_refined": "refined", "lake_feature": "hourly", "lake_feature_daily": "daily"}


@dataclass(frozen=True)
class Outcome:
    """One check's result for one hour."""

    check: str
    hour: int
    n_failed: int
    n_suspect: int
    metadata: Metadata


def partitions(group: Group, snapshot: Snapshot, asset: str, hours: range) -> dict[str, Metadata]:
    """The metadata of an asset's partitions over these hours. `commit` says how new it is."""
    names = group.dates(hours) if asset == "lake_feature_daily" else {hour: group.partition(hour) for hour in hours}
    found = (
        _of_windows(snapshot, hours) if asset == "lake_raw" else _of_derivations(snapshot, TABLE_OF[asset], list(names))
    )
    return {
        name: {"dagster/partition_row_count": 0, "commit": snapshot.number} | found.get(hour, {})
        for hour, name in names.items()
    }


def check_names(group: Group, asset: str) -> dict[str, tuple[str, str]]:
    """The channel and quality check behind each of an asset's checks."""
    if asset != "lake_refined":
        return {PENDING_CHECK: ("", "")} if asset == "lake_raw" else {}
    pairs = [(name, check) for name, channel in group.settings.channels.items() for check in channel.checks]
    return {
        "".join(c if c.isascii() and c.isalnum() else "_" for c in f"{name}_{check}"): (name, check)
        for name, check in pairs
    }


def outcomes(group: Group, snapshot: Snapshot, asset: str, hours: range) -> Iterator[Outcome]:
    """A result per check for each of the hours that it has something to say about."""
    if asset == "lake_raw":
        pending = snapshot.table("amendments", hours).filter(pl.col("status") == "pending")
        for hour in hours:
            ids = pending.filter(pl.col("hour") == hour).select(AMENDMENT.column("amendment")).to_series()
            decide = f"sensorlake decide {group.dataset} {' '.join(ids[:20])} --accept --by WHO --reason WHY"
            yield Outcome(
                PENDING_CHECK, hour, 0, len(ids), {"pending": len(ids)} | ({"command": decide} if len(ids) else {})
            )
    elif asset == "lake_refined":
        columns = {name: f"{channel}_qc_{check}" for name, (channel, check) in check_names(group, asset).items()}
        for start in range(hours.start, hours.stop, 24) if columns else ():
            rows = objects.read(
                snapshot, "refined", range(start, min(start + 24, hours.stop)), columns=list(columns.values())
            )
            for name, column in columns.items():
                yield from _verdict_counts(name, rows, column) if column in rows.columns else ()


def table(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """A small frame, for the UI."""
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype).split("(")[0]) for name, dtype in rows.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in with_iso_times(rows).to_dicts()], schema)


def _verdict_counts(name: str, rows: pl.DataFrame, column: str) -> Iterator[Outcome]:
    counts = {flag.name.lower(): (pl.col(column) == flag.value).sum() for flag in Flag}
    flagged = pl.col("sid").filter(pl.col(column).is_in([Flag.SUSPECT.value, Flag.FAIL.value])).unique().sort()
    for row in rows.group_by("_hour").agg(**counts, devices=flagged.head(20).str.join(", ")).sort("_hour").to_dicts():
        yield Outcome(name, row.pop("_hour"), row["fail"], row["suspect"], row)


def _of_windows(snapshot: Snapshot, hours: range) -> dict[int, Metadata]:
    frozen = snapshot.log("windows", hours).select("hour", "n_original", "n_absent")
    amendments = snapshot.table("amendments", hours).filter(pl.col("status") != "withdrawn")
    found = {}
    for row in windows.counts(snapshot, hours).join(frozen, "hour", "left").to_dicts():
        hour = row.pop("hour")
        theirs = amendments.filter(pl.col("hour") == hour)
        found[hour] = {name: value for name, value in row.items() if value is not None} | {
            "dagster/partition_row_count": row["n_records"],
            "closed": hour in snapshot.closed,
            "n_amendments": theirs.height,
        }
        if theirs.height:
            ids = (AMENDMENT.column("amendment"), DELIVERY.column("delivery"))
            arrival = hour_start(pl.col("arrival_hour")).alias("arrival_window")
            found[hour]["amendments"] = table(
                theirs.tail(50).select(*ids, arrival, "n_new", "n_revised", "status", "decided_by")
            )
    return found


def _of_derivations(snapshot: Snapshot, name: str, hours: list[int]) -> dict[int, Metadata]:
    records = snapshot.table("derivations", hours).filter(pl.col("table") == name)
    return {
        row["hour"]: {"dagster/partition_row_count": row["n_records"], "cutoff": row["cutoff"], "cause": row["cause"]}
        for row in records.to_dicts()
    }
