"""The commands for monitoring and for backpressure."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..views.finding import counted, some
from ..views.service import rows, span_of
from . import options
from .app import lake_of
from .terminal import say

commands = typer.Typer()


@commands.command(rich_help_panel="Look")
def metrics(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Replace this file, for a textfile collector.")
    ] = None,
) -> None:
    """Print the service levels as Prometheus text."""
    text = lake_of(context).metrics(dataset)
    if output is None:
        sys.stdout.write(text)
    elif output.exists() and not output.is_file():
        output.write_text(text)
    else:
        # A collector must never read half a file.
        unfinished = output.with_name(f"{output.name}.{os.getpid()}.tmp")
        unfinished.write_text(text)
        unfinished.replace(output)


@commands.command(rich_help_panel="Mend")
def readmit(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    path: Annotated[str | None, typer.Option(metavar="GLOB", help="Only these files.")] = None,
) -> None:
    """Let in the files that were dropped while staging was full."""
    recorded = lake_of(context).readmit(dataset, path=path, by=by, reason=reason)
    if recorded.ids:
        files = f"{counted(len(recorded.ids), 'file')} in commit {recorded.commit}: {some(recorded.ids)}"
        say(f"Readmitted {files}. The next run takes them.")
    else:
        say("No file is dropped.")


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
