"""Readings that have been flagged for hours on end, and that nobody has reviewed."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from ..ledger import Snapshot, marks
from ..model.commands import command
from ..model.time import iso
from ..model.wording import counted, some
from ..query import flagged
from ..rules.stretches import SERIES
from ..tables.profiles import FIRST_FLAGGED
from .finding import Finding, finding_id, only
from .objectives import span_of

LASTING = timedelta(hours=3)
_FROZEN = {"flat_line", "stuck"}


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    """The longest first. A lone reading is no lasting fault, however slow its device."""
    name, channels = snapshot.dataset_name, snapshot.settings.channels.values()
    if not any(channel.checks for channel in channels):
        if snapshot.mark(marks.STORED) and any(channel.kind != "text" for channel in channels):
            text = "No channel has a check, so a faulty sensor goes unnoticed. To have checks proposed:"
            yield Finding("unchecked", text, command("suggest", name))
        return
    if not snapshot.mark(marks.PROFILED):
        return
    # Most pieces are spikes, which begin and end within their hour.
    closes = pl.col("next").is_null() | pl.col("next_hour").is_not_null()
    pieces = flagged.pieces(snapshot).filter(pl.col("opens") | closes)
    if pieces.is_empty():
        return
    lasting = flagged.stretches(snapshot, pieces).filter(pl.col("open_from").is_not_null(), pl.col("n") > 1)
    lasting = lasting.filter(pl.col("length") >= LASTING).sort("length", descending=True, maintain_order=True)
    if (failing := lasting.filter(pl.col("failed") >= LASTING)).height:
        yield from (_failing(name, row) for row in _anchored(snapshot, failing).iter_rows(named=True))
    if (rest := lasting.filter(pl.col("failed") < LASTING)).height:
        sids = rest["sid"].unique(maintain_order=True).to_list()
        text = f"{counted(rest.height, 'open stretch was', 'open stretches were')} suspect for hours, at {some(sids)}."
        subject = finding_id("suspect", rest["start"].max())
        yield Finding("suspect", text, command("query", name, "flagged"), id=subject, sid=only(sids))


def _anchored(snapshot: Snapshot, stretches: pl.DataFrame) -> pl.DataFrame:
    """With `anchor`, the reading of each that was flagged first, which stays whichever way the stretch grows."""
    written = FIRST_FLAGGED(snapshot).filter(pl.col("sid").is_in(stretches["sid"].implode()))
    bounds, written = stretches.select(*SERIES, "start", "end").sort("start"), written.sort("first")
    inside = written.join_asof(bounds, left_on="first", right_on="start", by=SERIES, check_sortedness=False)
    inside = inside.filter(pl.col("first") < pl.col("end")).sort("commit", "first")
    anchors = inside.group_by(*SERIES, "start").agg(anchor=pl.col("first").first())
    return stretches.join(anchors, [*SERIES, "start"], "left", maintain_order="left")


def _failing(name: str, row: dict[str, Any]) -> Finding:
    sid, channel, start, end, checks = row["sid"], row["channel"], row["start"], row["end"], row["checks"].split("+")
    is_whole = (row["open_from"], row["open_to"]) == (start, end)
    text = (
        f"{sid}: {channel} {'was stuck and ' * bool(_FROZEN & set(checks))}failed for "
        f"{span_of(row['failed'].total_seconds())} between {iso(start)} and {iso(end)} ({', '.join(checks)}). "
        f"Accept or reject {'the readings' if is_whole else 'what no review covers yet'}:"
    )
    remedy = command("review", name, sid, channel, from_=row["open_from"], to=row["open_to"], reject=True, signed=True)
    subject = finding_id("failing", sid, channel, row["anchor"] or start)
    return Finding("failing", text, remedy, True, subject, sid, channel=channel, start=start, end=end)
