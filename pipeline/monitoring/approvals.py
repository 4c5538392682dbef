"""Which approvals are outdated."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.commands import command
from ..model.ids import APPROVAL
from ..model.time import TIME, iso
from ..model.wording import some
from ..tables.approvals import outdated, pieces
from .finding import Finding, finding_id, only


def outdated_approvals(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    """One for each approval and device. It offers to approve again what stands of the channels that have moved."""
    if not snapshot.was_written("approvals"):
        return
    name, times = snapshot.dataset_name, pl.col("start", "end").cast(TIME)
    for (number, sid), moved in (
        outdated(snapshot).sort("approval", "sid").group_by("approval", "sid", maintain_order=True)
    ):
        channels, pin = moved["channel"].unique().sort().to_list(), moved["pin"][0]
        first, last = moved.select(pl.col("start").min(), pl.col("end").max()).select(times).row(0)
        # One piece at a time, so that the command approves nothing that was reopened.
        piece = pieces(snapshot).filter(pl.col("end") > moved["start"].min(), approval=number, sid=sid)
        piece = piece.filter(pl.col("channel").is_in(channels)).sort("start", "end")
        piece = piece.filter(start=piece["start"][0], end=piece["end"][0])
        gone = [each for each in piece["channel"] if each not in snapshot.settings.channels]
        start, end = piece.select(times).row(0)
        text = (
            f"Approval {APPROVAL.spell(number)} is outdated: {some(channels)} of {sid} has moved since, between "
            f"{iso(first.replace(microsecond=0))} and {iso(last.replace(microsecond=0))}. --approved still gives what "
            f"was approved. See what moved with `{command('diff', name, 'hourly', since=str(pin), sid=sid)}`, then:"
        )
        remedy = command(
            "reopen" if gone else "approve", name, sid, *gone or piece["channel"], from_=start, to=end, signed=True
        )
        named = finding_id("approval", number, sid)
        yield Finding("approval", text, remedy, True, named, sid, channel=only(channels), start=first, end=last)
