"""`correct`: an offset or a drift."""

from pathlib import Path
from typing import Annotated

import typer

from ...model.errors import UsageError
from .. import options
from ..app import lake_of
from ..options import option
from ..summaries import say_registered, say_voided


def correct(
    context: typer.Context,
    dataset: options.Dataset,
    sid: Annotated[str | None, typer.Argument(metavar="SID", help="A device.")] = None,
    channel: Annotated[str | None, typer.Argument(metavar="CHANNEL", help="The channel that is off.")] = None,
    start: options.From = None,
    end: options.To = None,
    offset: Annotated[float | None, option("--offset", "V", "Is added to each value.")] = None,
    drift: Annotated[
        str | None, option("--drift", "V[,V]", "What is added at --to, rising from 0; or at both ends.")
    ] = None,
    file: Annotated[
        Path | None, option("--file", "FILE", "Many instead: a table with sid, channel, from, to, offset, drift.")
    ] = None,
    timezone: options.SheetZone = None,
    void: Annotated[
        list[str] | None, option("--void", "ID", "Withdraw this correction instead; may be repeated.")
    ] = None,
    by: options.AnyBy = None,
    reason: options.AnyReason = None,
    add_channel: options.AddChannel = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Add an offset or a drift to the corrected copy of a channel."""
    lake, how = lake_of(context), {"dry_run": dry_run, "unmask": unmask}
    is_one = any(each is not None for each in (sid, start, end, offset, drift))
    if void and not (is_one or file or timezone):
        say_voided(lake.correct_void(dataset, void, by=by or "", reason=reason or "", **how))
        return
    how["add_channel"] = add_channel
    if file and not (is_one or void):
        registered = lake.correct_import(dataset, file, timezone=timezone, by=by, reason=reason, **how)
    elif sid and channel and start and end and not (file or timezone or void):
        registered = lake.correct(
            dataset,
            sid,
            channel,
            start=start,
            end=end,
            offset=offset,
            drift=drift,
            by=by or "",
            reason=reason or "",
            **how,
        )
    else:
        raise UsageError(
            "Give SID and CHANNEL with --from, --to and --offset or --drift; or a table with --file; or --void ID."
        )
    say_registered(registered, "correction")
