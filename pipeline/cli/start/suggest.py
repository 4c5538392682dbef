"""`suggest`: checks from the stored readings."""

import shlex
from dataclasses import asdict
from pathlib import Path
from textwrap import fill, indent
from typing import Annotated, Any

import typer

from ...model.wording import counted
from ...settings import FILE_NAME
from ...suggestions.results import SuggestedChannel, Suggestions
from .. import options
from ..app import lake_of
from ..terminal import progress, say, say_json

_REMARKS = {"updated": " Replaces an earlier suggestion.", "same": " Already set.", "kept": " Yours is kept instead."}
_WIDTH = 116


def suggest(
    context: typer.Context,
    dataset: options.Dataset,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    write: Annotated[bool, typer.Option("--write", help="Add them to sensorlake.yaml; what you set is kept.")] = False,
    unmask: options.Unmask = False,
    format: options.TextOrJson = "text",
) -> None:
    """Propose checks from the stored readings and your reviews."""
    with progress() as report:
        found = lake_of(context, report).suggest(
            dataset, channel=channel, start=start, end=end, write=write, unmask=unmask
        )
    if format == "json":
        say_json(_finite(asdict(found)))
        return
    rows = f"{counted(found.n_rows, 'row')} of {counted(found.n_devices, 'device')}"
    say(f"{dataset}: studied {rows}, from {found.first:%Y-%m-%d} to {found.last:%Y-%m-%d}", "bold")
    if found.is_sample:
        say(f"That is a sample of the {found.n_stored:,} stored, spread over time. The counts below are of the sample.")
    for each in found.channels:
        _say_channel(each)
    _say_next(found, context.obj)


def _say_channel(found: SuggestedChannel) -> None:
    from ...suggestions.settings_file import entry

    flagged = f"would flag {found.n_flagged:,} of {counted(found.n_readings, 'reading')}"
    say(
        f"\n{found.channel}: "
        + (f"{flagged} ({found.n_flagged / found.n_readings:.2%})" if found.checks else "no checks"),
        "bold",
    )
    for check in found.checks:
        flags = f"{check.n_readings:,} in {counted(check.n_stretches, 'stretch', 'stretches')}"
        why = check.why[0].upper() + check.why[1:]
        remark = f"{why}. Flags {flags if check.n_readings else 'none'}.{_REMARKS.get(check.status, '')}"
        say(fill(remark, _WIDTH, initial_indent="  # ", subsequent_indent="  # "), "dim")
        say(
            indent(entry(check.name, check.options, width=_WIDTH - 2), "  "),
            "dim" if check.status == "kept" else "cyan",
        )
    for note in found.notes:
        words, _, command = note.partition("\n")
        say(fill(words, _WIDTH, initial_indent="  - ", subsequent_indent="    "), "yellow" if found.checks else "")
        if command:
            say(f"      {command}", "cyan")


def _say_next(found: Suggestions, directory: Path) -> None:
    n_changes = sum(check.status in {"new", "updated"} for each in found.channels for check in each.checks)
    place = "" if directory == Path() else f" -C {shlex.quote(str(directory))}"
    if found.written:
        say(f"\nWrote {counted(n_changes, 'check')} to {directory / FILE_NAME}.")
        say(f"Next: sensorlake{place} run", "bold")
    elif n_changes:
        say(f"\nNothing is changed yet. Add --write to put {counted(n_changes, 'check')} in {FILE_NAME}.", "bold")
    else:
        say(f"\nThere is nothing to add to {FILE_NAME}.", "bold")


def _finite(value: Any) -> Any:
    """JSON has no infinity. The settings take the word for it."""
    if isinstance(value, dict | list):
        return (
            {key: _finite(each) for key, each in value.items()} if isinstance(value, dict) else [*map(_finite, value)]
        )
    return str(value) if value in (float("inf"), -float("inf")) else value
