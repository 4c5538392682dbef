"""A small picture of refined hours, for an asset's metadata."""

from importlib.util import find_spec

import polars as pl

from ..ledger import Snapshot
from ..model.time import HOUR_US, overlap, time_of
from ..query.catalog import query
from ..query.masking import Mask
from ..query.scope import Scope
from .charts import style
from .charts.picture import canvas, draw_line, saved, time_axis, times
from .charts.series import Series

_MAX_HOURS, _MAX_CHANNELS, _MAX_DEVICES, _MAX_ROWS, _N_SLOTS = 24, 3, 12, 200_000, 300


def thumbnail(snapshot: Snapshot, hours: range, mask: Mask) -> bytes | None:
    """A PNG of the last day of the hours, with flags. None if there is nothing to draw, or no matplotlib.

    Its cost is bounded: it shows only the first few channels and devices, however long the range.
    """
    channels = [name for name, channel in snapshot.settings.channels.items() if channel.kind != "text"]
    channels = [name for name in channels if name not in mask.channels]
    scope = _last_day(snapshot, overlap(hours, snapshot.closed), mask, channels[:_MAX_CHANNELS])
    if not channels or scope is None or find_spec("matplotlib") is None:
        return None
    rows = query(snapshot, "refined", scope)
    if not (shown := [name for name in scope.channels if rows[name].count()]):
        return None
    first, last = rows.select(pl.col("ts").dt.epoch("us").min(), last=pl.col("ts").dt.epoch("us").max()).row(0)
    height = 0.45 + 0.9 * len(shown)
    with canvas(7, height) as figure:
        figure.subplots_adjust(left=0.12, right=0.98, top=1 - 0.08 / height, bottom=0.42 / height)
        for axes, name in zip(figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0], shown, strict=True):
            series = Series(snapshot, name, pl.lit(min(HOUR_US, (last - first) // _N_SLOTS + 1)))
            series.add(rows)
            draw_line(axes, series.points, style.REFINED, 0.6)
            for flag, colour in style.FLAG_COLOURS.items():
                marks = series.marks.filter(pl.col("flag") == flag)
                axes.plot(times(marks), marks["y"], ".", color=colour, markersize=5)
            axes.set_ylabel(f"{name[:14]}\n{style.unit_sign(snapshot.settings.channels[name].unit)}")
            axes.locator_params("y", nbins=3)
        time_axis(axes)
        return saved(figure, "png", dpi=80)


def _last_day(snapshot: Snapshot, hours: range, mask: Mask, channels: list[str]) -> Scope | None:
    readings = snapshot.table("readings", hours[-_MAX_HOURS:]).filter(pl.col("n_records") > 0)
    if readings.is_empty():
        return None
    sids = tuple(readings["sid"].unique().sort()[:_MAX_DEVICES])
    sizes = readings.filter(pl.col("sid").is_in(sids)).group_by("hour").agg(pl.col("n_records").sum()).sort("hour")
    later = pl.col("n_records").cum_sum(reverse=True) - pl.col("n_records")
    first = sizes.filter(later < _MAX_ROWS)["hour"][0]
    return Scope(snapshot.ts, mask, sids, tuple(channels), time_of(first), time_of(hours.stop))
