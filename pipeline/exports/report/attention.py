"""What is worth knowing beside the findings: outages and backlogs that are over."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import polars as pl

from ...ledger import Snapshot
from ...model.commands import command
from ...model.time import HOUR
from ...model.wording import some
from ...monitoring.finding import Finding
from ..charts.events import ENDED


def past_events(snapshot: Snapshot, events: pl.DataFrame) -> Iterator[Finding]:
    """The longest outages that are over, and the longest backlogs. Devices that share one are named together."""
    is_outage = (pl.col("kind") == "gap") & (pl.col("label") == ENDED)
    is_backlog = (pl.col("kind") == "amended") & pl.col("label").str.contains("backlog")
    for kind, is_one, verb, table in (
        ("outage", is_outage, "sent nothing for", "gaps"),
        ("backlog", is_backlog, "delivered a backlog of", "amendments"),
    ):
        spans = events.filter(is_one).group_by("start", "end").agg(pl.col("sid").sort())
        spans = spans.sort(pl.col("end") - pl.col("start"), "start", descending=True)
        for start, end, sids in spans.head(2).iter_rows():
            text = f"{some(sids, 3)} {verb} {_span(start, end)}."
            yield Finding(kind, text, command("query", snapshot.dataset_name, table, from_=start, to=end), sid=sids[0])


def spelled(duration: timedelta) -> str:
    """To the hour."""
    days, hours = divmod(round(duration / HOUR), 24)
    return " ".join([f"{days:,} d"] * bool(days) + [f"{hours} h"] * bool(hours or not days))


def _span(start: datetime, end: datetime) -> str:
    return f"{spelled(end - start)}, from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
