"""Hourly and daily aggregates per device, straight from refined readings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ..model.flags import Flag
from ..model.runs import begins
from ..model.threads import BYTES_PER_ROW, MANY_ROWS, in_threads
from ..model.time import TIME
from ..model.truths import as_mask
from ..settings import DatasetSettings
from .groups import Groups, Mask, replaced
from .slots import Adjacent, Slots
from .statistics import NAMES, statistics

_POOLED = ("_east", "_north", "_centre", "_weight", "_unit")


def aggregate(
    rows: pl.DataFrame,
    used: Mapping[str, pl.Expr],
    periods: pl.DataFrame,
    cadences: pl.DataFrame,
    settings: DatasetSettings,
) -> pl.DataFrame:
    """A row per device, period and channel, wherever the device has a reading.

    `rows` are refined rows sorted by sid and time, with `_position` in microseconds and, for each counter,
    `<name>__step`. A value that is an estimate has its `band_column`. They may go beyond the periods. `used` says by
    channel which of them count. `cadences` has `sid`, `since` and `cadence` for each change.
    """
    is_inside = rows["_position"].is_between(periods["start"][0], periods["end"][-1], closed="left")
    inside = rows if is_inside.all() else rows.filter(is_inside)
    if inside.is_empty():
        return pl.DataFrame()
    inside = inside.with_columns(_period=_period_of(inside["_position"], periods))
    groups = Groups(inside.select(begins("sid", "_period")).to_series())
    keys = inside.select("sid", "_period")[groups.starts]
    keys = keys.hstack(periods.select("start", "end", "date", _hour="hour")[keys["_period"]])
    beside = _adjacent(rows, is_inside, groups)
    slots = Slots(inside["_position"].to_numpy(), groups, keys, cadences, settings, beside)
    keys = keys.select(
        "sid", "date", "_hour", window=pl.col("start").cast(TIME), n_expected=slots.n_expected, _time=slots.time
    )

    names = sorted(settings.channels)
    # Among approved readings, a cell that is not approved has no verdict.
    counting = rows.select(used[name].fill_null(False).alias(name) for name in names)
    places = None if inside.height == rows.height else is_inside.to_numpy()

    def of_channel(name: str) -> dict[str, Any]:
        everywhere = as_mask(counting[name])
        uses = everywhere if places is None else everywhere[places]
        return _columns(inside, name, used, uses, groups, slots, settings) | {
            "_covered": slots.covered(uses, everywhere)
        }

    each = in_threads(of_channel, names, worthwhile=len(inside) >= MANY_ROWS, bytes_each=BYTES_PER_ROW * len(inside))
    table = keys[np.repeat(np.arange(keys.height), len(names))].with_columns(
        pl.Series("channel", names).gather(np.tile(np.arange(len(names)), keys.height)),
        *(pl.Series(key, np.stack([own[key] for own in each], axis=1).ravel(), nan_to_null=True) for key in each[0]),
    )
    return table.with_columns(completeness=np.minimum(table["_covered"].to_numpy() / table["_time"].to_numpy(), 1))


def _columns(
    rows: pl.DataFrame,
    name: str,
    used: Mapping[str, pl.Expr],
    uses: Mask,
    groups: Groups,
    slots: Slots,
    settings: DatasetSettings,
) -> dict[str, Any]:
    channel, flags, found = settings.channels[name], rows[f"{name}_qc"].to_numpy(), {}
    if channel.kind != "text":
        each, unit = slots.weights(uses)
        if channel.speed:
            speeds = rows.select(pl.when(used[channel.speed]).then(channel.speed)).to_series().to_numpy()
            uses, each = uses & (speeds > 0), speeds if each is None else speeds * each
        values = rows[f"{name}__step" if channel.kind == "counter" else name].to_numpy()
        values = replaced(values, ~uses, np.nan)
        found = statistics(channel.kind, groups, values, each) | {"_unit": unit}
    bands, n_groups = rows.get_column(band_column(name), default=None), len(groups.starts)
    return {
        **{key: found[key] if key in found else np.full(n_groups, np.nan) for key in (*NAMES, *_POOLED)},
        "n": groups.count(uses),
        "n_suspect": groups.count(flags == Flag.SUSPECT.value),
        "n_failed": groups.count(flags == Flag.FAIL.value),
        "n_filled": np.zeros(n_groups, np.int64) if bands is None else groups.count(uses & ~np.isnan(bands.to_numpy())),
        "_bands": np.zeros(n_groups) if bands is None else groups.sum(bands.to_numpy()),
    }


def band_column(name: str) -> str:
    """Where a value is an estimate, the half-width of its band. One that is unknown is infinite."""
    return f"{name}__band"


def with_uncertainty(table: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """With the expanded uncertainty of each mean, for the channels that state an `accuracy`.

    Estimates add their bands. Their errors don't average out, since all of a hole's go the same way.
    """
    stated = {name: channel.accuracy for name, channel in settings.channels.items() if channel.accuracy is not None}
    if table.is_empty():
        return table
    if not stated:
        return table.with_columns(uncertainty=pl.lit(None, pl.Float64))
    accuracy = table["channel"].replace_strict(stated, default=None, return_dtype=pl.Float64).to_numpy()
    std, n, bands = (table[name].to_numpy() for name in ("std", "n", "_bands"))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        expanded = 2 * np.sqrt(std**2 / n + accuracy**2 + (bands / n / 2) ** 2)
    return table.with_columns(uncertainty=pl.Series(np.where(np.isinf(expanded), np.nan, expanded), nan_to_null=True))


def _period_of(positions: pl.Series, periods: pl.DataFrame) -> pl.Series:
    lengths = (periods["end"] - periods["start"]).unique()
    if len(lengths) == 1:
        return (positions - periods["start"][0]) // lengths[0]  # type: ignore[no-any-return]
    return periods["start"].search_sorted(positions, side="right") - 1


def _adjacent(rows: pl.DataFrame, is_inside: pl.Series, groups: Groups) -> tuple[Adjacent, Adjacent]:
    places = None if is_inside.all() else is_inside.arg_true().to_numpy().astype(np.intp)

    def beside(edges: Any, step: int) -> Adjacent:
        own = edges if places is None else places[edges]
        row = (own + step).clip(0, rows.height - 1)
        exists = (row != own) & (rows["sid"].gather(row) == rows["sid"].gather(own)).to_numpy()
        return Adjacent(row, rows["_position"].gather(row).to_numpy(), exists)

    return beside(groups.starts, -1), beside(groups.lasts, 1)
