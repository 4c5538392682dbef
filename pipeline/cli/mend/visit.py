"""The commands that record field visits."""

from pathlib import Path
from typing import Annotated

import typer

from .. import options
from ..app import lake_of
from ..options import option
from ..summaries import say_registered, say_voided

commands = typer.Typer(
    name="visit", help="Record field visits, which correct a sensor's drift between them.", no_args_is_help=True
)


@commands.command()
def add(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    channel: options.Channel,
    at: Annotated[str, option("--at", "T", "When the sensor was compared, with a zone.")],
    reference: Annotated[float, option("--reference", "V", "The true value, in the channel's unit.")],
    by: options.By,
    reason: options.Reason,
    found: Annotated[
        float | None, option("--found", "V", "What it read; default: its last reading up to then.")
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="It was cleaned or calibrated, so the correction starts from zero.")
    ] = False,
    until: Annotated[str | None, option("--until", "T", "Reject the readings from the visit up to this time.")] = None,
    add_channel: options.AddChannel = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Record a comparison with a reference. The correction runs linearly from each visit to the next."""
    how = {"reset": reset, "add_channel": add_channel, "dry_run": dry_run, "unmask": unmask}
    registered = lake_of(context).visit_add(
        dataset, sid, channel, at=at, reference=reference, found=found, until=until, by=by, reason=reason, **how
    )
    say_registered(registered, "visit")


@commands.command("import")
def import_visits(
    context: typer.Context,
    dataset: options.Dataset,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table with sid, channel, and columns named as `add`'s options.")
    ],
    timezone: options.SheetZone = None,
    by: options.AnyBy = None,
    reason: options.AnyReason = None,
    add_channel: options.AddChannel = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Record the visits of a table, all or none. Those on record already are skipped."""
    how = {"add_channel": add_channel, "dry_run": dry_run, "unmask": unmask}
    say_registered(
        lake_of(context).visit_import(dataset, file, timezone=timezone, by=by, reason=reason, **how), "visit"
    )


@commands.command()
def void(
    context: typer.Context,
    dataset: options.Dataset,
    ids: Annotated[list[str], typer.Argument(metavar="VISIT_ID...", help="From the `visits` table.")],
    by: options.By,
    reason: options.Reason,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Withdraw mistaken visits. They stay on record, without effect."""
    say_voided(lake_of(context).visit_void(dataset, ids, by=by, reason=reason, dry_run=dry_run, unmask=unmask))
