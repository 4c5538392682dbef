"""`status`: what needs a person."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ...model.commands import command
from ...model.time import iso
from ...model.wording import counted, some
from ...monitoring.finding import Finding
from ...monitoring.objectives import rows, span_of
from ...monitoring.status import LISTED, Status, by_kind
from .. import options
from ..app import FAILED, lake_of
from ..options import TextOrJson
from ..terminal import say, say_json


def describe(levels: dict[str, Any]) -> list[str]:
    """The service levels as lines of `status`."""
    history = " (history, held to no objective)" if levels["history_only"] else ""
    titles = {"lag": "now", "small-file rate": "now", "arrival rate": "queue"}
    titles["ingest rate"] = f"last {span_of(levels['window_seconds'])}{history}"
    lines: dict[str, list[str]] = {}
    title = ""
    for name, value, objective, is_met in rows(levels):
        title = titles.get(name, title)
        verdict = "" if is_met is not False else " (missed)" if objective == "auto" else f" (over {objective})"
        lines.setdefault(title, []).append(f"{name} {value}{verdict}")
    return [f"{title}: {', '.join(facts)}" for title, facts in lines.items()]


def status(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if anything needs a person.")] = False,
    format: TextOrJson = "text",
    in_full: Annotated[bool, typer.Option("--all", help=f"List more than {LISTED} findings of a kind.")] = False,
) -> None:
    """Show what needs a person, and the command that deals with it."""
    each = lake_of(context).status(dataset)
    if format == "json":
        say_json({name: asdict(one) | {"ok": one.ok} for name, one in each.items()})
    else:
        for one in each.values():
            say_status(one, in_full)
        if context.obj.resolve() != Path.cwd() and any(
            one.command for status in each.values() for one in status.findings
        ):
            say(f"The commands are for the folder {context.obj}.", "dim")
    if check and not all(one.ok for one in each.values()):
        raise typer.Exit(FAILED)


def say_status(status: Status, in_full: bool = False) -> None:
    n_alarms = sum(finding.alarm for finding in status.findings)
    verdict = f"{counted(n_alarms, 'thing needs', 'things need')} a person" if n_alarms else "nothing needs a person"
    say(f"{status.dataset}: {verdict}", "bold red" if n_alarms else "bold green")
    facts = [f"commit {status.commit}", counted(status.n_devices, "device")]
    facts += [f"newest reading {iso(status.newest_reading)}"] if status.newest_reading else []
    facts += [f"closed until {iso(status.closed_until)}"] if status.closed_until else []
    say(f"  {', '.join(facts)}")
    for line in describe(status.service_levels):
        say(f"  {line}")
    for alike in by_kind(status.findings):
        for finding in alike if in_full else alike[:LISTED]:
            _say_finding(finding)
        if not in_full and len(alike) > LISTED:
            _say_finding(_rest(status.dataset, alike[LISTED:]))
    if n_alarms:
        say("  To set one aside, give `acknowledge` the id in brackets.", "dim")


def _say_finding(finding: Finding) -> None:
    name = f" [{finding.id}]" if finding.id != finding.kind and (finding.alarm or finding.acknowledged) else ""
    say(f"  {'!' if finding.alarm else '-'} {finding.kind}: {finding.text}{name}", "yellow" if finding.alarm else "")
    if finding.command:
        say(f"      {finding.command}", "cyan")
    if finding.acknowledged:
        say(f"      acknowledged by {finding.acknowledged}")


def _rest(dataset: str, unlisted: list[Finding]) -> Finding:
    kind, sids = unlisted[0].kind, list(dict.fromkeys(each.sid for each in unlisted if each.sid))
    text = f"{len(unlisted):,} more of this kind{f', at {some(sids)}' if sids else ''}."
    remedy = command("status", dataset, all=True)
    if kind == "pending" and unlisted[0].alarm:
        remedy = command("decide", dataset, all=True, accept=True, dry_run=True, signed=True)
    return Finding(kind, text, remedy, unlisted[0].alarm)
