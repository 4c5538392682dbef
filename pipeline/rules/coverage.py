"""Spans of time that belong to something, such as a device's channel: rows with `start` and `end` in microseconds."""

from collections.abc import Sequence

import polars as pl

from ..model.time import HOUR_US, micros
from ..settings import DatasetSettings

SERIES = ("sid", "channel")
_START, _END = pl.col("start"), pl.col("end")
# The windows that a span lies in.
HOURS = {"hour": _START // HOUR_US, "hour_end": -(-_END // HOUR_US)}


def uppermost(spans: pl.DataFrame, by: Sequence[str] = SERIES) -> pl.DataFrame:
    """What shows of the spans, sorted, when each is laid over those in the rows before it."""
    spans = spans.with_row_index("_rank")
    edges = pl.concat(spans.select(*by, _at=edge) for edge in ("start", "end")).unique().sort(*by, "_at")
    placed = spans
    for edge in ("start", "end"):
        placed = placed.join(edges.with_row_index(f"_{edge}").rename({"_at": edge}), [*by, edge])
    cells = placed.select("_rank", _nth=pl.int_ranges("_start", "_end")).explode("_nth").drop_nulls()
    top = cells.group_by("_nth").agg(pl.col("_rank").max()).sort("_nth")
    runs = top.group_by(_run=pl.col("_rank").rle_id(), maintain_order=True).agg(
        pl.col("_rank", "_nth").first(), _stop=pl.col("_nth").last() + 1
    )
    at = edges["_at"]
    return spans[runs["_rank"]].drop("_rank").with_columns(start=at[runs["_nth"]], end=at[runs["_stop"]])


def merged(spans: pl.DataFrame, by: Sequence[str] = SERIES) -> pl.DataFrame:
    """The longest spans that these add up to, sorted."""
    is_first = (_START > _END.cum_max().shift()).fill_null(True).over(by)
    runs = spans.sort(*by, "start").with_columns(_run=is_first.cum_sum()).group_by(*by, "_run", maintain_order=True)
    return runs.agg(_START.first(), _END.max()).drop("_run")


def shared(spans: pl.DataFrame, others: pl.DataFrame, by: Sequence[str] = SERIES) -> pl.DataFrame:
    """Each span cut to each of the others that it meets, with the columns of both."""
    pairs = spans.join(others, list(by), suffix="_other", maintain_order="left_right")
    cut = pairs.with_columns(start=pl.max_horizontal("start", "start_other"), end=pl.min_horizontal("end", "end_other"))
    return cut.filter(_START < _END).drop("start_other", "end_other")


def covered(rows: pl.DataFrame, at: pl.Expr, spans: pl.DataFrame, by: Sequence[str] = SERIES) -> pl.Series:
    """Whether each row's time lies in one of its own spans, which don't overlap."""
    times = rows.select(*by, _at=at).with_row_index("_row").sort("_at")
    ends = spans.select(*by, "start", "end").sort("start")
    found = times.join_asof(ends, left_on="_at", right_on="start", by=list(by), check_sortedness=False)
    return found.sort("_row").select((pl.col("_at") < _END).fill_null(False)).to_series()


def whole(spans: pl.DataFrame, edges: pl.Series, settings: DatasetSettings) -> pl.DataFrame:
    """The spans cut to the periods between these edges that they hold whole, as far as the dataset has them."""
    first, last = micros(settings.start), micros(settings.end) if settings.end else 2**62
    start = pl.when(_START <= first).then(edge_before(edges, _START)).otherwise(edge_after(edges, _START))
    end = pl.when(_END >= last).then(edge_after(edges, _END)).otherwise(edge_before(edges, _END))
    return spans.with_columns(start=start, end=end).filter(_START < _END)


def edge_before(edges: pl.Series, time: pl.Expr) -> pl.Expr:
    """The last edge up to a time, or else the first."""
    return pl.lit(edges).gather((pl.lit(edges).search_sorted(time, "right").cast(pl.Int64) - 1).clip(0))


def edge_after(edges: pl.Series, time: pl.Expr) -> pl.Expr:
    """The first edge from a time on, or else the last."""
    return pl.lit(edges).gather(pl.lit(edges).search_sorted(time, "left").clip(0, len(edges) - 1))


def edges_of(periods: pl.DataFrame) -> pl.Series:
    return pl.concat([periods["start"], periods["end"]]).unique().sort()
