"""What is on record about a series beside its readings, and how to take a review back."""

from datetime import datetime
from typing import Any

import polars as pl
from fastapi import APIRouter, Response

from ...exports.charts.events import events
from ...model.flags import Flag
from ...model.time import TIME, iso, micros
from ...query.catalog import query
from ...query.scope import Scope
from ...rules import coverage
from ...tables.names import reviews_of
from ..lakes import gate
from .asking import Asked, Question, answer

routes = APIRouter()
_VERDICTS = {Flag.PASS.value: "accept", Flag.FAIL.value: "reject", Flag.NOT_EVALUATED.value: "clear"}
_TEXTS = dict.fromkeys(("kind", "label", "by", "reason", "id", "channel"), pl.String())
_COLUMNS = pl.Schema({**_TEXTS, "start": TIME, "end": TIME, "commit": pl.Int64()})
_STANDS, _DRIFT = pl.col("voided_ts").is_null(), ("drift_from", "drift_to")


@routes.get("/entries")
def entries(asked: Asked) -> Response:
    """Gaps, amended and held hours and changes of state, and what people have signed."""
    with gate():
        happened = events(asked.snapshot, asked.scope).filter(pl.col("kind") != "review")
        parts = [happened, *_reviews(asked), *_corrections(asked), _approvals(asked)]
    rows = pl.concat([pl.DataFrame(schema=_COLUMNS), *parts], how="diagonal_relaxed").select(_COLUMNS.names())
    return answer(entries=rows.sort("start", "kind").to_dicts())


@routes.get("/restoring")
def restoring(asked: Asked, commit: int | None = None) -> Response:
    """The reviews that make a range stand as now, or as before a commit. A mere `clear` would wipe earlier ones too."""
    (sid, channel), (start, end) = asked.series, asked.span
    reviews = reviews_of(asked.snapshot).filter(pl.col("commit") < commit if commit else True)
    pieces = _standing(reviews, sid, channel, start, end)
    return answer(reviews=[_restored(sid, channel, piece) for piece in pieces.iter_rows(named=True)])


def _restored(sid: str, channel: str, piece: dict[str, Any]) -> dict[str, Any]:
    span = {"start": iso(piece["start"]), "end": iso(piece["end"])}
    was = f"as {piece['by']} had it: {piece['reason']}" if piece["by"] else None
    return {"sid": sid, "channels": [channel], "verdict": _VERDICTS[piece["verdict"]], "was": was} | span


def _standing(reviews: pl.DataFrame, sid: str, channel: str, start: datetime, end: datetime) -> pl.DataFrame:
    """The range in pieces, each with the verdict that holds there: that of the latest review, or none."""
    first, last = micros(start), micros(end)
    reviews = reviews.filter(pl.col("channel").fill_null(channel) == channel, sid=sid)
    reviews = reviews.with_columns(pl.col("start", "end").cast(pl.Int64).clip(first, last))
    unreviewed = pl.DataFrame({"sid": sid, "start": first, "end": last, "verdict": Flag.NOT_EVALUATED.value})
    layers = pl.concat([unreviewed, reviews.filter(pl.col("start") < pl.col("end"))], how="diagonal_relaxed")
    return coverage.uppermost(layers, ["sid"]).with_columns(pl.col("start", "end").cast(TIME))


def _reviews(asked: Question) -> list[pl.DataFrame]:
    """Whole, as far as they stand. A corrected channel inherits those of its source."""
    (sid, channel), reviews = asked.series, reviews_of(asked.snapshot)
    if (own := asked.scope.narrow(reviews.drop("channel"), "start", "end")).is_empty():
        return []
    span = own.select(pl.col("start").min(), pl.col("end").max()).row(0)
    kind = pl.col("verdict").replace_strict({1: "accepted", 4: "rejected"}, default=None)
    return [
        asked.scope.narrow(_standing(reviews, sid, name, *span).drop("channel"), "start", "end")
        .with_columns(kind=kind, label=kind, channel=pl.lit(name))
        .drop_nulls("kind")
        for name in dict.fromkeys((_source(asked), channel))
    ]


def _corrections(asked: Question) -> list[pl.DataFrame]:
    scope = Scope(asked.scope.now, asked.scope.mask, asked.scope.sids, (_source(asked),), *asked.span)
    amounts = pl.format("offset {}", _number("offset")), pl.format("drift from {} to {}", *map(_number, _DRIFT))
    found = pl.format(", found {}", _number("found"))
    visit = [pl.format("reference {}", _number("reference")), found, pl.when("reset").then(pl.lit(", reset"))]
    return [
        query(asked.snapshot, "corrections", scope)
        .filter(_STANDS)
        .with_columns(kind=pl.lit("correction"), id="correction_id", label=pl.coalesce(*amounts, pl.lit("masked"))),
        query(asked.snapshot, "visits", scope)
        .filter(_STANDS)
        .with_columns(
            kind=pl.lit("visit"),
            id="visit_id",
            start="at",
            end=pl.coalesce("until", "at"),
            label=pl.concat_str(visit, ignore_nulls=True),
        ),
    ]


def _approvals(asked: Question) -> pl.DataFrame:
    rows = query(asked.snapshot, "approvals", asked.scope).filter(pl.col("status") != "reopened")
    return rows.with_columns(kind="status", label="status", id="approval_id")


def _source(asked: Question) -> str:
    _, channel = asked.series
    return asked.snapshot.settings.channels[channel].corrects or channel


def _number(column: str) -> pl.Expr:
    return pl.col(column).round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
