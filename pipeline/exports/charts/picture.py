"""A chart as PNG or SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import polars as pl

from ...model.errors import require
from ..verdicts import MEANINGS
from . import style
from .series import Chart

# Two slots to a pixel.
N_SLOTS = 3000
_MAX_LABELS = 6
# For ticks that are years, months, days, hours, minutes or seconds apart.
_DATES = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
}
_LOOK = {
    "font.size": 9,
    # Names and reasons are plain text, even with a dollar sign in them.
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": style.INK,
    "axes.edgecolor": style.GRID,
    "axes.labelcolor": style.MUTED,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": style.GRID,
    "xtick.color": style.GRID,
    "ytick.color": style.GRID,
    "xtick.labelcolor": style.MUTED,
    "ytick.labelcolor": style.MUTED,
    "svg.fonttype": "none",
    "svg.hashsalt": "sensorlake",
}


def picture(chart: Chart, format: str) -> bytes:
    """Raw above refined, and below them a lane for each check that raised a flag and for each kind of event."""
    checks = [check for check in chart.checks if check in chart.marks["check"] and check != "review"]
    kinds = [kind for kind in style.EVENTS if kind in chart.events["kind"]]
    heights = [1.9, 2.9] + [0.27 * len(checks + kinds)] * bool(checks + kinds)
    with canvas(12, sum(heights) + 1.3, layout="constrained") as figure:
        raw, refined, *lanes = panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        raw.set_title(chart.title, loc="left", fontsize=13, fontweight="bold", pad=10)
        raw.set_title(chart.subtitle, loc="right", fontsize=9, color=style.MUTED, pad=10)
        for axes, points, colour, name, unit in (
            (raw, chart.raw, style.RAW, "raw", chart.raw_unit),
            (refined, chart.refined, style.REFINED, "refined", chart.unit),
        ):
            draw_line(axes, points, colour)
            axes.set_ylabel(f"{name}  {style.unit_sign(unit)}")
            if points.is_empty():
                axes.set_yticks([])
                axes.text(0.5, 0.5, f"No {name} values in this range", ha="center", transform=axes.transAxes)
            _shade(axes, chart.events)
        _draw_marks(refined, chart)
        for axes in lanes:
            _draw_lanes(axes, chart, checks, kinds)
        time_axis(panels[-1])
        panels[-1].set(xlim=(chart.start, chart.end), xlabel="UTC")
        figure.align_ylabels([raw, refined])
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.07)
        return saved(figure, format, dpi=130)


@contextmanager
def canvas(width: float, height: float, **options: Any) -> Iterator[Any]:
    """A figure that leaves matplotlib's global state as it found it."""
    with require("matplotlib", "plot").rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield require("matplotlib.figure", "plot").Figure(figsize=(width, height), **options)


def saved(figure: Any, format: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
    return buffer.getvalue()


def times(rows: pl.DataFrame) -> Any:
    return rows["t"].cast(pl.Datetime("us")).to_numpy()


def time_axis(axes: Any) -> None:
    dates = require("matplotlib.dates", "plot")
    locator = dates.AutoDateLocator(tz=UTC)
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, UTC, **_DATES))


def draw_line(axes: Any, points: pl.DataFrame, colour: str, width: float = 1.0) -> None:
    """Draws the unbroken pieces, with a dot for a reading that has no neighbour."""
    import numpy as np

    t, y, starts = times(points), points["y"].to_numpy(), np.flatnonzero(points["starts"].to_numpy())
    axes.plot(np.insert(t, starts, t[starts]), np.insert(y, starts, np.nan), color=colour, linewidth=width)
    alone = points.filter("starts", pl.col("starts").shift(-1, fill_value=True))
    axes.plot(times(alone), alone["y"], ".", color=colour, markersize=3)


def _shade(axes: Any, events: pl.DataFrame) -> None:
    for kind, (_, colour) in style.EVENTS.items():
        spans = events.filter(pl.col("kind") == kind)
        across = {"transform": axes.get_xaxis_transform(), "color": colour}
        if kind == "state" and spans.height:
            axes.vlines(spans["start"].to_list(), 0, 1, linewidth=1, linestyle=(0, (4, 3)), **across)
        elif spans.height:
            axes.broken_barh(_bars(spans), (0, 1), alpha=0.11, linewidth=0, **across)


def _draw_marks(axes: Any, chart: Chart) -> None:
    for flag, colour in style.FLAG_COLOURS.items():
        for place, check in enumerate(chart.checks):
            if (marks := chart.marks.filter(pl.col("check") == check, pl.col("flag") == flag)).height:
                symbol = style.SYMBOLS[place % len(style.SYMBOLS)][0]
                size = 6.5 if (chart.marks["check"] == check).sum() < 50 else 4
                look = {"color": colour, "markersize": size, "markeredgewidth": 0}
                axes.plot(times(marks), marks["y"], symbol, label=f"{check}: {MEANINGS[flag]}", **look)
    if chart.marks.height:
        legend = axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, borderaxespad=0)
        for handle in legend.legend_handles:
            handle.set_markersize(7)


def _draw_lanes(axes: Any, chart: Chart, checks: list[str], kinds: list[str]) -> None:
    for lane, check in enumerate(checks):
        for flag, colour in style.FLAG_COLOURS.items():
            marks = chart.marks.filter(pl.col("check") == check, pl.col("flag") == flag)
            axes.vlines(times(marks), lane - 0.3, lane + 0.3, color=colour, linewidth=1.6)
    for lane, kind in enumerate(kinds, len(checks)):
        spans, colour = chart.events.filter(pl.col("kind") == kind).sort("start"), style.EVENTS[kind][1]
        axes.broken_barh(_bars(spans), (lane - 0.3, 0.6), color=colour, linewidth=3 if kind == "state" else 0.6)
        if spans.height <= _MAX_LABELS:
            _label(axes, chart, lane, spans)
    names = checks + [style.EVENTS[kind][0] for kind in kinds]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def _label(axes: Any, chart: Chart, lane: int, spans: pl.DataFrame) -> None:
    """Writes each label in its bar, or after or before it, wherever there is the most room."""
    letter, free = (chart.end - chart.start) / 170, chart.start
    followers = [*spans["start"][1:], chart.end]
    for (start, end, label), following in zip(spans.select("start", "end", "label").rows(), followers, strict=True):
        start, end = max(start, chart.start), min(end, chart.end)
        places = [(start, end, "left", "white"), (end, following, "left", style.MUTED)]
        places.append((free, start, "right", style.MUTED))
        left, right, side, colour = max(places, key=lambda place: min((place[1] - place[0]) // letter, len(label) + 2))
        if (room := (right - left) // letter - 2) >= min(12, len(label)):
            text = textwrap.shorten(label, room, placeholder="…")
            at = left + letter if side == "left" else right - letter
            axes.text(at, lane, text, color=colour, fontsize=8, ha=side, va="center")
        free = following if left == end else end


def _bars(spans: pl.DataFrame) -> list[tuple[Any, Any]]:
    return list(spans.select("start", length=pl.col("end") - pl.col("start")).iter_rows())
