"""The commands that settle late data and take deliveries back."""

from typing import Annotated

import typer

from ..api.outcomes import Recorded
from ..views.finding import counted, some
from . import options
from .app import lake_of
from .summaries import say_moves
from .terminal import say

commands = typer.Typer()
_PANEL = "Mend"

Deliveries = Annotated[
    list[str] | None, typer.Argument(metavar="[DELIVERY_ID]...", help="From the `deliveries` table.")
]
Glob = Annotated[str | None, typer.Option("--path", metavar="GLOB", help="The deliveries of these files.")]
OfDevice = Annotated[str | None, typer.Option("--sid", metavar="S", help="The deliveries with rows of this device.")]


@commands.command(rich_help_panel=_PANEL)
def decide(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[AMENDMENT_ID]...", help="From the `amendments` table.")
    ] = None,
    delivery: Annotated[str | None, typer.Option(metavar="ID", help="The held amendments of this delivery.")] = None,
    every: Annotated[bool, typer.Option("--all", help="All that are pending.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Let them into the published numbers.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Keep them out. They stay stored.")] = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Accept or reject amendments that came past the lateness horizon."""
    verb = options.one_of(accept=accept, reject=reject)
    recorded = lake_of(context).decide(
        dataset, ids, delivery=delivery, all=every, accept=accept, by=by, reason=reason, dry_run=dry_run, unmask=unmask
    )
    if recorded.ids:
        _say(recorded, verb, f"{verb}ed", counted(len(recorded.ids), "amendment"))
    else:
        say("No pending amendment is left to decide.")


@commands.command(rich_help_panel=_PANEL)
def retract(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Deliveries = None,
    path: Glob = None,
    sid: OfDevice = None,
    start: options.From = None,
    end: options.To = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Take whole deliveries back, as if they had never come."""
    recorded = lake_of(context).retract(
        dataset, ids, path=path, sid=sid, start=start, end=end, by=by, reason=reason, dry_run=dry_run, unmask=unmask
    )
    _say(recorded, "retract", "retracted", counted(len(recorded.ids), "delivery", "deliveries"))


@commands.command(rich_help_panel=_PANEL)
def reread(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Deliveries = None,
    path: Glob = None,
    sid: OfDevice = None,
    start: options.From = None,
    end: options.To = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="Z", help="Overrides even a zone that the file states.")
    ] = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Read deliveries again from their kept bytes, under today's settings."""
    recorded = lake_of(context).reread(
        dataset,
        ids,
        path=path,
        sid=sid,
        start=start,
        end=end,
        timezone=timezone,
        by=by,
        reason=reason,
        dry_run=dry_run,
        unmask=unmask,
    )
    _say(recorded, "reread", "reread", counted(len(recorded.ids), "delivery", "deliveries"))


@commands.command(rich_help_panel=_PANEL)
def acknowledge(
    context: typer.Context,
    dataset: options.Dataset,
    findings: Annotated[list[str], typer.Argument(metavar="FINDING...", help="An id from `status`, or a whole kind.")],
    by: options.By,
    reason: options.Reason,
    until: Annotated[str | None, typer.Option(metavar="T", help="From then on it needs a person again.")] = None,
) -> None:
    """Say that a finding needs no person, so that `status --check` passes."""
    recorded = lake_of(context).acknowledge(dataset, findings, until=until, by=by, reason=reason)
    say(f"Acknowledged {counted(len(recorded.ids), 'finding')} in commit {recorded.commit}: {some(recorded.ids)}.")


def _say(recorded: Recorded, verb: str, done: str, what: str) -> None:
    if recorded.changes is None:
        say(
            f"{done.capitalize()} {what} in commit {recorded.commit}: {some(recorded.ids)}. "
            "The next run recomputes what follows."
        )
    else:
        say(f"A dry run; nothing was written. This would {verb} {what}: {some(recorded.ids)}.", "bold")
        say_moves(recorded.changes)
