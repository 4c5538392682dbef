"""`status`: what needs a person."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from ...model.time import iso
from ...model.wording import counted
from ...monitoring.objectives import rows, span_of
from ...monitoring.status import Status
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


def say_status(status: Status) -> None:
    n_alarms = sum(finding.alarm for finding in status.findings)
    verdict = f"{counted(n_alarms, 'thing needs', 'things need')} a person" if n_alarms else "nothing needs a person"
    say(f"{status.dataset}: {verdict}", "bold red" if n_alarms else "bold green")
    facts = [f"commit {status.commit}", counted(status.n_devices, "device")]
    facts += [f"newest reading {iso(status.newest_reading)}"] if status.newest_reading else []
    facts += [f"closed until {iso(status.closed_until)}"] if status.closed_until else []
    say(f"  {', '.join(facts)}")
    for line in describe(status.service_levels):
        say(f"  {line}")
    for finding in status.findings:
        say(f"  {'!' if finding.alarm else '-'} {finding.kind}: {finding.text}", "yellow" if finding.alarm else "")
        if finding.command:
            say(f"      {finding.command}", "cyan")
        if finding.acknowledged:
            say(f"      acknowledged by {finding.acknowledged}")
