"""Pages that carry their own scripts, styles and data, and may load nothing else."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ...model.time import iso, micros
from . import style
from .series import Chart

# A page can be zoomed, so it keeps more than a picture does.
N_SLOTS = 20_000
_TICKS = (60_000_000, 1_000_000, 1_000, 1)
_EXPORTS = Path(__file__).parents[1]
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "(.+)";$', re.MULTILINE)


def render(template: str, **values: Any) -> str:
    """Fills a template below `exports/`, and adds the script of the same name. Every value is escaped."""
    import jinja2
    from plotly.offline import get_plotlyjs

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_EXPORTS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"data": _data, "when": _when, "iso": iso, "number": _number}
    look = {"events": style.EVENTS, "flags": style.FLAG_COLOURS, "symbols": [name for _, name in style.SYMBOLS]}
    look |= {"ink": style.INK, "muted": style.MUTED, "grid": style.GRID, "raw": style.RAW, "refined": style.REFINED}
    script = "".join(_modules((_EXPORTS / template).with_suffix(".js")).values())
    return pages.get_template(template).render(library=get_plotlyjs(), script=script, look=look, **values)


def _modules(path: Path) -> dict[Path, str]:
    """A script after all that it imports, without the imports. Joined, they share one scope, so names must differ."""
    source = path.read_text(encoding="utf-8")
    found: dict[Path, str] = {}
    for name in _IMPORT.findall(source):
        found |= _modules((path.parent / name).resolve())
    return found | {path: _IMPORT.sub("", source)}


def page(chart: Chart) -> str:
    """One chart, which can be zoomed."""
    data = {
        "range": [micros(chart.start) / 1000, micros(chart.end) / 1000],
        "raw": lines(chart.raw).get(chart.sid),
        "rawUnit": style.unit_sign(chart.raw_unit),
        "line": lines(chart.refined).get(chart.sid),
        "unit": style.unit_sign(chart.unit),
        "checks": chart.checks,
        "marks": marks(chart.marks).get(chart.sid, []),
        "events": spans(chart.events).get(chart.sid, []),
    }
    return render("charts/plot.html", chart=chart, data=data)


def lines(points: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """By sid: `y`, the indices where a piece `starts`, and the `steps` between times, in `tick` microseconds."""
    tick = next(tick for tick in _TICKS if (points["t"] % tick == 0).all())
    each = points.group_by("sid", maintain_order=True).agg(
        pl.col("y").round_sig_figs(9),
        steps=(pl.col("t") - pl.col("t").shift(fill_value=0)) // tick,
        starts=pl.col("starts").arg_true(),
    )
    return {row.pop("sid"): row | {"tick": tick} for row in each.iter_rows(named=True)}


def marks(flagged: pl.DataFrame) -> dict[str, list[Any]]:
    """By sid, for each check and flag: `t` in milliseconds, and `y`."""
    each = flagged.group_by("sid", "check", "flag").agg(pl.col("t") / 1000, pl.col("y").round_sig_figs(9))
    return each.sort("flag", "check").rows_by_key("sid", named=True)


def spans(events: pl.DataFrame) -> dict[str, list[Any]]:
    """By sid: the events, with their times in milliseconds."""
    return events.with_columns(pl.col("start", "end").dt.epoch("ms")).rows_by_key("sid", named=True)


def _data(value: Any) -> str:
    """JSON that can stand inside a script element: no text in it can end the element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _when(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
