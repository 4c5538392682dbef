"""The raw table: stored rows, folded."""

from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..ledger.summaries import Summary
from ..model.units import unit_column
from ..rules.coverage import merged
from ..rules.fold import fold
from . import objects
from .objects import Hours


def folded(
    snapshot: Snapshot,
    hours: Hours,
    sids: Collection[str] | None = None,
    channels: Sequence[str] | None = None,
    times: tuple[datetime, datetime] | None = None,
) -> pl.DataFrame:
    """One row per device and time, sorted, with a column per channel and the units that files stated."""
    channels = list(snapshot.settings.read_channels if channels is None else channels)
    columns = ["_delivery", "_line", *channels, *map(unit_column, channels)]
    return fold(objects.read(snapshot, "raw", hours, sids, columns, times), channels)


def stored_channels(rows: pl.DataFrame) -> list[str]:
    """The channels of stored rows, with those that the settings have dropped since."""
    return [name for name in rows.columns if name not in {"sid", "ts"} and name[0] != "_" and "__" not in name]


def window_sizes(snapshot: Snapshot, hours: Hours) -> pl.DataFrame:
    """`hour`, `n_records` and `n_devices` of the windows that have readings."""
    span = hours if isinstance(hours, range) else range(min(hours, default=0), max(hours, default=-1) + 1)
    return SIZES(snapshot, span).filter(objects.among(hours))


def _sizes(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    each = snapshot.table("readings", hours).group_by("hour")
    sizes = each.agg(pl.col("n_records").sum(), n_devices=pl.col("newest").count())
    return sizes.filter(pl.col("n_records") > 0).sort("hour")


def _amended(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The spans of device hours whose readings changed after their window had closed, and the `cause`."""
    changes = snapshot.log("readings", hours).filter(pl.col("cause") != "new")
    return merged(changes.select("sid", "cause", start="hour", end=pl.col("hour") + 1), ["sid", "cause"])


SIZES = Summary("windows", ("readings",), _sizes)
AMENDED = Summary("amended", ("readings",), _amended)


def as_stored(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows without working columns, and without unit columns that are empty."""
    units = [column.name for column in rows if "__" in column.name and column.null_count() < rows.height]
    return rows.select("sid", "ts", *stored_channels(rows), *sorted(units), "_delivery", "_line", "_owner", "_hour")
