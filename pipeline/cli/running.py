"""The commands that do the main job."""

from typing import Annotated

import typer

from . import options
from .app import QUARANTINED, lake_of
from .summaries import say_run
from .terminal import progress

commands = typer.Typer()
_PANEL = "Run"


@commands.command(rich_help_panel=_PANEL)
def run(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    ingest_only: Annotated[bool, typer.Option("--ingest-only", help="Close and compute nothing.")] = False,
    dry_run: options.DryRun = False,
    accept_late: Annotated[
        bool, typer.Option("--accept-late", help="Apply what arrives past the horizon now.")
    ] = False,
    by: Annotated[str | None, typer.Option(metavar="WHO", help="Signs changed settings and accepted lateness.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="WHY", help="Goes on record with --by.")] = None,
) -> None:
    """Ingest what is waiting, close windows, and recompute all that is stale."""
    is_clean = True
    for name in [dataset] if dataset else lake_of(context).datasets:
        with progress() as report:
            lake = lake_of(context, report)
            results = lake.run(
                name, ingest_only=ingest_only, dry_run=dry_run, accept_late=accept_late, by=by, reason=reason
            )
        say_run(results[name])
        is_clean &= not results[name].quarantined
    if not is_clean:
        raise typer.Exit(QUARANTINED)
