"""Completeness by device and time."""

import polars as pl
from fastapi import APIRouter, Response

from ...exports.charts.events import events
from ...exports.report.coverage import COMPLETENESS, STATES, coverage, known_sids
from ...model.time import hour_after, hour_of, overlap, time_of
from ..lakes import gate
from .asking import Asked, answer

routes = APIRouter()


@routes.get("/coverage")
def completeness(asked: Asked) -> Response:
    """For each device, the `runs` of cells in one state: its code, their first column and their number."""
    (start, end), snapshot = asked.span, asked.snapshot
    hours = overlap(range(hour_of(start), hour_after(end)), snapshot.closed)
    with gate():
        covered = coverage(snapshot, hours, len(known_sids(snapshot)), events(snapshot, asked.scope))
    channel = asked.scope.channels_of(snapshot)[0] if asked.scope.channels else None
    cells = covered.cells.filter(pl.col("channel").eq_missing(channel)).sort("sid", "column")
    run = pl.struct("sid", "state", pl.col("column") - pl.int_range(pl.len())).rle_id()
    runs = cells.group_by(run=run, maintain_order=True).agg(pl.col("sid", "state", "column").first(), n=pl.len())
    runs = runs.group_by("sid").agg(runs=pl.concat_list(pl.col("state", "column", "n").cast(pl.Int64)))
    shares = cells.group_by("sid").agg(completeness=COMPLETENESS)
    return answer(
        start=time_of(hours.start),
        step=covered.step * 3_600_000,
        columns=-(-len(hours) // covered.step),
        states=list(STATES.values()),
        devices=shares.join(runs, "sid").sort("sid").to_dicts(),
    )
