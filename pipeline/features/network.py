"""The whole network's aggregates, from those of its devices."""

import numpy as np
import polars as pl

from ..model.runs import begins
from ..settings import DatasetSettings
from ..settings.dependencies import has_channel
from .groups import Groups
from .statistics import statistics


def network(devices: pl.DataFrame, expected: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """A row per period and channel. `expected` has a `sid` and `_hour` for each device expected in a period."""
    headcount = pl.concat(
        expected.filter(has_channel(settings.channels, name))
        .group_by("_hour")
        .agg(n_devices_expected=pl.len().cast(pl.Int64))
        .with_columns(channel=pl.lit(name))
        for name in settings.channels
    )
    devices = devices.join(expected.with_columns(_expected=True), on=["sid", "_hour"], how="left")
    tables = []
    for name, channel in settings.channels.items():
        rows = devices.filter(pl.col("channel") == name).sort("window", "sid")
        if rows.is_empty():
            continue
        groups = Groups(rows.select(begins("window")).to_series())
        kind = "direction" if channel.kind == "direction" else "scalar"
        shares = rows.select(pl.when("_expected").then("completeness")).to_series().to_numpy()
        table = rows.select("window", "channel", "date", "_hour")[groups.starts].with_columns(
            mean=pl.Series(statistics(kind, groups, rows["mean"].to_numpy())["mean"], nan_to_null=True),
            n_devices=groups.count(rows["n"].to_numpy() > 0),
            completeness=groups.sum(shares),
        )
        tables.append(table)
    if not tables:
        return pl.DataFrame()
    joined = pl.concat(tables).join(headcount, on=["_hour", "channel"], how="left").sort("window", "channel")
    share = joined["completeness"].to_numpy() / joined["n_devices_expected"].cast(pl.Float64).to_numpy()
    return joined.with_columns(
        pl.col("n_devices_expected").fill_null(0), completeness=pl.Series(np.asarray(share), nan_to_null=True)
    )
