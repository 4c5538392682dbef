"""The commands that read the lake."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..api import Lake
from ..model.time import iso
from ..views.devices import unknown_devices
from ..views.finding import counted
from ..views.query import OF_ALL_DEVICES, TABLES
from ..views.status import Status
from . import options, service
from .app import FAILED, lake_of
from .terminal import Format, say, say_json, show, warn
from .tree import say_trace

commands = typer.Typer()
_PANEL = "Look"

TableFormat = Annotated[Format | None, typer.Option("--format", help="Default: table, or by the suffix of -o.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file.")]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="For people, or for programs.")]


@commands.command(rich_help_panel=_PANEL)
def status(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if anything needs a person.")] = False,
    format: TextOrJson = "text",
) -> None:
    """Show what needs a person, and the command that deals with it."""
    each = lake_of(context).status(dataset)
    if format == "json":
        say_json({name: asdict(one) | {"ok": one.ok} for name, one in each.items()})
    else:
        for one in each.values():
            say_status(one)
    if check and not all(one.ok for one in each.values()):
        raise typer.Exit(FAILED)


@commands.command(rich_help_panel=_PANEL)
def query(
    context: typer.Context,
    dataset: options.Dataset,
    table: Annotated[str, typer.Argument(metavar="TABLE", help=", ".join(TABLES))],
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    format: TableFormat = None,
    output: Output = None,
    unmask: options.Unmask = False,
) -> None:
    """Read a table, now or as it was."""
    lake = lake_of(context)
    rows = lake.query(dataset, table, sid=sid, channel=channel, start=start, end=end, as_of=as_of, unmask=unmask)
    show(rows, format, output)
    _say_of_devices(lake, dataset, table, sid, rows.height)
    say_masked(lake, dataset, unmask)


@commands.command(rich_help_panel=_PANEL)
def explain(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    channel: options.Channel,
    at: Annotated[str, typer.Option(metavar="T", help="A time in the hour or day, or that of the reading.")],
    table: Annotated[Literal["refined", "hourly", "daily"], typer.Option(help="Where the number stands.")] = "hourly",
    as_of: options.AsOf = None,
    format: TextOrJson = "text",
    unmask: options.Unmask = False,
) -> None:
    """Trace one number to its files, lines, device state and verdicts."""
    lake = lake_of(context)
    trace = lake.explain(dataset, sid, channel, at=at, table=table, as_of=as_of, unmask=unmask)
    (say_json if format == "json" else say_trace)(trace)
    say_masked(lake, dataset, unmask)


@commands.command(rich_help_panel=_PANEL)
def diff(
    context: typer.Context,
    dataset: options.Dataset,
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="raw, refined, hourly, daily or another feature table.")
    ],
    since: Annotated[str, typer.Option(metavar="C", help="A commit number, a time or a release.")],
    until: Annotated[str | None, typer.Option(metavar="C", help="Likewise; default: now.")] = None,
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    format: TableFormat = None,
    output: Output = None,
    unmask: options.Unmask = False,
) -> None:
    """List the published numbers that changed, and why."""
    lake = lake_of(context)
    rows = lake.diff(
        dataset, table, since=since, until=until, sid=sid, channel=channel, start=start, end=end, unmask=unmask
    )
    show(rows, format, output)
    _say_of_devices(lake, dataset, table, sid, rows.height)
    say_masked(lake, dataset, unmask)


def _say_of_devices(lake: Lake, dataset: str, table: str, sids: list[str] | None, n_rows: int) -> None:
    """A misspelt device must not pass for a silent one, nor the whole network for one device."""
    if sids and table in OF_ALL_DEVICES:
        warn(f"`{table}` has no rows by device, so --sid doesn't narrow it.")
    elif sids and not n_rows:
        for notice in unknown_devices(lake._dataset(dataset).head(), sids):
            warn(notice)


def say_masked(lake: Lake, dataset: str, unmask: bool) -> None:
    """An empty cell must not pass for a missing value."""
    if mask := lake._mask(dataset, unmask):
        warn(mask.notice)


def say_status(status: Status) -> None:
    n_alarms = sum(finding.alarm for finding in status.findings)
    verdict = f"{counted(n_alarms, 'thing needs', 'things need')} a person" if n_alarms else "nothing needs a person"
    say(f"{status.dataset}: {verdict}", "bold red" if n_alarms else "bold green")
    facts = [f"commit {status.commit}", counted(status.n_devices, "device")]
    facts += [f"newest reading {iso(status.newest_reading)}"] if status.newest_reading else []
    facts += [f"closed until {iso(status.closed_until)}"] if status.closed_until else []
    say(f"  {', '.join(facts)}")
    for line in service.describe(status.service_levels):
        say(f"  {line}")
    for finding in status.findings:
        say(f"  {'!' if finding.alarm else '-'} {finding.kind}: {finding.text}", "yellow" if finding.alarm else "")
        if finding.command:
            say(f"      {finding.command}", "cyan")
        if finding.acknowledged:
            say(f"      acknowledged by {finding.acknowledged}")
