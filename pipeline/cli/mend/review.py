"""`review`: a manual verdict."""

from pathlib import Path
from typing import Annotated

import typer

from ...model.errors import UsageError
from .. import options
from ..app import lake_of
from ..options import AnyBy, AnyReason, option
from ..summaries import say_registered


def review(
    context: typer.Context,
    dataset: options.Dataset,
    sid: Annotated[str | None, typer.Argument(metavar="SID", help="A device.")] = None,
    channels: Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...", help="All if left out.")] = None,
    start: options.From = None,
    end: options.To = None,
    accept: Annotated[bool, typer.Option("--accept", help="The readings are good, whatever the checks say.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="They are bad. They stay stored.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Leave them to the checks again.")] = False,
    file: Annotated[
        Path | None, option("--file", "FILE", "Many reviews instead: CSV with sid, channel, start, end, verdict.")
    ] = None,
    timezone: options.SheetZone = None,
    by: AnyBy = None,
    reason: AnyReason = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Record a person's verdict on readings, beside those of the checks."""
    lake = lake_of(context)
    if file and not (sid or start or end or accept or reject or clear):
        registered = lake.review_import(
            dataset, file, timezone=timezone, by=by, reason=reason, dry_run=dry_run, unmask=unmask
        )
    elif sid and start and end and not (file or timezone):
        flags = {"accept": accept, "reject": reject, "clear": clear, "dry_run": dry_run, "unmask": unmask}
        registered = lake.review(
            dataset, sid, channels, start=start, end=end, by=by or "", reason=reason or "", **flags
        )
    else:
        raise UsageError("Give either SID with --from, --to and a verdict, or a table of reviews with --file.")
    say_registered(registered, "review")
