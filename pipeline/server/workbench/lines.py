"""The lines of a chart, thinned to its width."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query, Response

from ...exports.charts import thinning
from ...exports.charts.series import Series
from ...exports.charts.style import unit_sign
from ...exports.table import with_units
from ...model.errors import UsageError
from ...model.ids import DELIVERY
from ...model.time import TICK
from ...rules.fold import fold
from ...tables import objects
from ..lakes import gate
from . import blocks
from .asking import Asked, Question, answer

routes = APIRouter()
Slots = Annotated[int, Query(ge=1, le=10_000)]
_T, _Y = pl.col("t") / 1000, pl.col("y").round_sig_figs(14)


@routes.get("/line")
def line(
    asked: Asked,
    layer: Literal["refined", "raw", "filled", "held"] = "refined",
    slots: Slots = 1200,
    delivery: str | None = None,
) -> Response:
    """`t`, `y`, the indices at which a piece `starts`, and the flagged readings as `marks`."""
    _, name = asked.series
    channel = asked.snapshot.settings.channels[name]
    if channel.kind == "text":
        raise UsageError(f"`{name}` is text, which can't be drawn. The page Data has it.")
    if layer in ("raw", "held") and not channel.is_read:
        raise UsageError(f"`{name}` is computed, and has no raw values.")
    with gate():
        if layer == "filled":
            return answer(**_estimates(asked, slots), unit=unit_sign(channel.unit), marks=[])
        batches = _held(asked, delivery) if layer == "held" else blocks.batches(asked, layer)
        return answer(**drawn(asked, batches, slots))


def drawn(asked: Question, batches: Iterable[pl.DataFrame], slots: int) -> dict[str, Any]:
    """Raw or refined rows as a line. Raw ones say in `_unit` what their file stated."""
    (name,), units = asked.scope.channels, set[str]()
    series = Series(asked.snapshot, name, _width(asked, slots))
    for rows in batches:
        series.add(rows)
        if "_unit" in rows.columns:
            units.update(rows["_unit"].filter(rows[name].is_not_null()).unique().drop_nulls())
    marks = series.marks.group_by("check", "flag").agg(_T, _Y).sort("flag", "check")
    unit = " | ".join(map(unit_sign, sorted(units) or [asked.snapshot.settings.channels[name].unit or ""]))
    return _points(series.points) | {"marks": marks.to_dicts(), "unit": unit}


def _width(asked: Question, slots: int) -> pl.Expr:
    start, end = asked.span
    return pl.lit(max(1, (end - start) // TICK // slots))


def _points(points: pl.DataFrame) -> dict[str, Any]:
    return points.select(_T, _Y).to_dict(as_series=False) | {"starts": points["starts"].arg_true().to_list()}


def _estimates(asked: Question, slots: int) -> dict[str, Any]:
    """With the half-width of each one's `band`."""
    thinned, bands = thinning.Line(_width(asked, slots)), [pl.DataFrame(schema={"t": pl.Int64, "band": pl.Float64})]
    max_gap = asked.snapshot.settings.cadence * 1.5 // TICK
    for rows in blocks.batches(asked, "filled"):
        rows = rows.select("sid", t=pl.col("ts").dt.epoch("us"), y="value", band="uncertainty", max_gap=max_gap)
        thinned.add(rows)
        bands.append(rows.select("t", "band").filter(pl.col("band").is_finite()))
    points = thinned.points().join(pl.concat(bands), "t", "left", maintain_order="left")
    return _points(points) | {"band": points["band"].to_list()}


def _held(asked: Question, delivery: str | None) -> Iterable[pl.DataFrame]:
    """The rows that wait for a decision, of one delivery or all."""
    snapshot, scope = asked.snapshot, asked.scope
    pending = snapshot.table("amendments", scope.hours).filter(status="pending")
    pending = pending.filter(delivery=DELIVERY.parse(delivery)) if delivery else pending
    for _, some in pending.sort("hour").group_by(pl.col("hour") // (32 * 24), maintain_order=True):
        rows = objects.read(snapshot, "held", set(some["hour"]), scope.sids)
        rows = rows.join(some.select(_hour="hour", _delivery="delivery"), ["_hour", "_delivery"], "semi")
        rows, units = with_units(snapshot, scope, fold(rows, list(scope.channels)))
        yield rows.with_columns(units.to_series().alias("_unit")) if units.width else rows
