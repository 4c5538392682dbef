"""`decide`: settles late data."""

from typing import Annotated

import typer

from ...model.errors import UsageError
from ...model.wording import counted
from .. import options
from ..app import given, lake_of
from ..summaries import say_recorded
from ..terminal import say


def decide(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[AMENDMENT_ID]...", help="From the `amendments` table.")
    ] = None,
    delivery: Annotated[str | None, typer.Option(metavar="ID", help="The held amendments of this delivery.")] = None,
    all: Annotated[bool, typer.Option("--all", help="All that are pending.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Let them into the published numbers.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Keep them out. They stay stored.")] = False,
    skip_approved: Annotated[
        bool, typer.Option("--skip-approved", help="Leave out those that were held for an approval.")
    ] = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Accept or reject amendments that came past the lateness horizon."""
    if accept == reject:
        raise UsageError("Give exactly one of --accept, --reject.")
    recorded = lake_of(context).decide(amendment_ids=ids, **given(context, "ids", "reject"))
    if recorded.ids:
        verb = "accept" if accept else "reject"
        say_recorded(recorded, verb, f"{verb}ed", counted(len(recorded.ids), "amendment"))
    else:
        say("No pending amendment is left to decide.")
