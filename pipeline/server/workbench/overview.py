"""What every page needs to know of a dataset: its devices, its channels and its time."""

from datetime import timedelta
from typing import Any

import polars as pl
from fastapi import APIRouter, Response

from ...checks.neighbours import distances
from ...exports.charts.style import unit_sign
from ...model.time import hour_start, parse_zone
from ...query.catalog import query
from ...query.lag import newest_reading
from ..lakes import gate
from .asking import Asked, Question, answer

routes = APIRouter()
_N_NEIGHBOURS = 3
_MS = timedelta(milliseconds=1)


@routes.get("/overview")
def overview(asked: Asked) -> Response:
    snapshot, settings = asked.snapshot, asked.snapshot.settings
    fixed = parse_zone(settings.day_timezone).utcoffset(None)
    with gate():
        return answer(
            commit=snapshot.number,
            committed=snapshot.ts if snapshot.number else None,
            newest=newest_reading(snapshot),
            cadence=settings.cadence / _MS,
            zone={"name": settings.day_timezone, "offset": None if fixed is None else fixed / _MS},
            masked=bool(asked.scope.mask),
            channels=[_channel(asked, name) for name in settings.channels],
            devices=_devices(asked),
        )


def _channel(asked: Question, name: str) -> dict[str, Any]:
    channels = asked.snapshot.settings.channels
    channel = channels[name]
    return {
        "name": name,
        "desc": channel.desc,
        "unit": unit_sign(channel.unit),
        "isText": channel.kind == "text",
        "isRead": channel.is_read,
        "isFilled": bool(channel.fill),
        "isMasked": name in asked.scope.mask.channels,
        "corrects": channel.corrects,
        "corrected": next((copy for copy, each in channels.items() if each.corrects == name), None),
    }


def _devices(asked: Question) -> list[dict[str, Any]]:
    """Each with its latest state, and the devices that stand nearest to it."""
    snapshot, scope = asked.snapshot, asked.scope
    firsts = snapshot.table("roster").drop_nulls("hour").select("sid", first=hour_start(pl.col("hour")))
    states = query(snapshot, "device_states", scope).group_by("sid").last()
    rows = firsts.join(states.select("sid", "name", "lat", "lon", "status"), "sid", "full", coalesce=True)
    rows = rows.join(query(snapshot, "lag", scope).select("sid", "newest", "behind"), "sid", "left").sort("sid")
    placed = rows.drop_nulls(["lat", "lon"])

    def neighbours(row: dict[str, Any]) -> list[str]:
        if row["lat"] is None or row["lon"] is None:
            return []
        nearest = placed["sid"].gather(distances(placed, row["lat"], row["lon"]).argsort()[: _N_NEIGHBOURS + 1])
        return [sid for sid in nearest if sid != row["sid"]][:_N_NEIGHBOURS]

    return [row | {"neighbours": neighbours(row)} for row in rows.iter_rows(named=True)]
