"""What Dagster shows of each materialization, read from the ledger. Runs and the `outside_commits` sensor share it."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
import polars as pl

from sensorlake.formats.cell_text import with_iso_times
from sensorlake.ledger import Snapshot
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.ids import AMENDMENT, DELIVERY
from sensorlake.model.time import hour_start
from sensorlake.monitoring.finding import Finding
from sensorlake.query.catalog import query
from sensorlake.query.masking import mask_of
from sensorlake.query.scope import Scope
from sensorlake.tables import windows

from ..group import DAILY, FILLED

Metadata = dict[str, Any]
# The table whose derivation stands for a partition of each derived asset.
TABLE_OF = {"lake_refined": "refined", "lake_feature": "hourly", DAILY: "daily", FILLED: "filled"}


def staging(commit: int, found: Sequence[Finding]) -> Metadata:
    """`n_quarantined` counts the files that are in quarantine now, whenever they came."""
    return {"n_quarantined": sum(each.kind == "quarantined" for each in found), "commit": commit}


def device_states(dataset: Dataset) -> Metadata:
    head = dataset.head()
    states = query(head, "device_states", Scope(dataset.clock(), mask_of(dataset, head)))
    latest = table(states.sort("recorded_ts").tail(100))
    return {"dagster/row_count": states.height, "latest": latest, "commit": head.number}


def partitions(snapshot: Snapshot, asset: str, hours: Sequence[int]) -> dict[int, Metadata]:
    """The metadata of the partitions that start in these ascending hours. `commit` says how new it is."""
    if not hours:
        return {}
    span = range(hours[0], hours[-1] + 1)
    found = _of_windows(snapshot, span) if asset == "lake_raw" else _of_derivations(snapshot, TABLE_OF[asset], span)
    return {hour: {"dagster/partition_row_count": 0, "commit": snapshot.number} | found.get(hour, {}) for hour in hours}


def table(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """A small frame, for the UI."""
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype).split("(")[0]) for name, dtype in rows.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in with_iso_times(rows).to_dicts()], schema)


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


def _of_derivations(snapshot: Snapshot, name: str, hours: range) -> dict[int, Metadata]:
    records = snapshot.table("derivations", hours).filter(pl.col("table") == name)
    return {
        row["hour"]: {"dagster/partition_row_count": row["n_records"], "cutoff": row["cutoff"], "cause": row["cause"]}
        for row in records.to_dicts()
    }
