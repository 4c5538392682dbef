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
    if (rows := devices.filter(pl.col("channel").is_in(list(settings.channels)))).is_empty():
        return pl.DataFrame()
    rows = rows.select("sid", "window", "channel", "date", "_hour", "mean", "n", "completeness")
    rows = rows.join(expected.with_columns(_expected=True), on=["sid", "_hour"], how="left")
    # Numbers sort much faster than texts.
    ranks = (pl.col(key).cast(pl.Enum(rows[key].unique().sort())).to_physical() for key in ("channel", "sid"))
    rows = rows.sort("window", *ranks)
    groups, means = Groups(rows.select(begins("window", "channel")).to_series()), rows["mean"].to_numpy()
    table = rows.select("window", "channel", "date", "_hour")[groups.starts]
    mean = statistics("scalar", groups, means)["mean"]
    if directions := [name for name, channel in settings.channels.items() if channel.kind == "direction"]:
        mean = np.where(table["channel"].is_in(directions), statistics("direction", groups, means)["mean"], mean)
    table = table.with_columns(
        mean=pl.Series(mean, nan_to_null=True),
        n_devices=groups.count(rows["n"].to_numpy() > 0),
        completeness=groups.sum(rows.select(pl.when("_expected").then("completeness")).to_series().to_numpy()),
    )
    joined = table.join(_headcounts(expected, settings), on=["_hour", "channel"], how="left", maintain_order="left")
    share = joined["completeness"].to_numpy() / joined["n_devices_expected"].cast(pl.Float64).to_numpy()
    return joined.with_columns(
        pl.col("n_devices_expected").fill_null(0), completeness=pl.Series(np.asarray(share), nan_to_null=True)
    )


def _headcounts(expected: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """By period and channel, the expected devices that can have it, if there are any."""
    everyone = expected.group_by("_hour").agg(n_devices_expected=pl.len().cast(pl.Int64))
    counts = [everyone.join(pl.DataFrame({"channel": list(settings.read_channels)}), how="cross")]
    for name in settings.channels.keys() - settings.read_channels.keys():
        theirs = expected.filter(has_channel(settings.channels, name)).group_by("_hour")
        counts.append(theirs.agg(n_devices_expected=pl.len().cast(pl.Int64), channel=pl.lit(name)))
    return pl.concat(counts)
