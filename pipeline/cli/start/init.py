"""The command that starts a project."""

import shlex
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from ...model.wording import counted
from ..terminal import progress, say, warn

_MOST_SKIPPED = 10


def init(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder; made if need be.")],
    files: Annotated[list[str], typer.Option("--from", metavar="FILE...", help="Files, folders or globs.")],
    # An option takes one value, so the others that a shell's glob gives arrive here.
    more: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="Z", help="For times that state no zone: UTC, -05:00, Europe/Brussels.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="DATASET", help="The dataset's name.")] = None,
    date_order: Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="For dates that leave it open.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the settings, and write nothing.")] = False,
) -> None:
    """Write commented settings that read your files where they lie."""
    from ...onboarding.proposal import propose

    directory = context.obj / directory
    with progress() as report:
        given = [*files, *(more or ())]
        proposal = propose(directory, given, timezone=timezone, name=name, date_order=date_order, progress=report)
    for problem in proposal.skipped[:_MOST_SKIPPED]:
        warn(f"Skipped {problem}")
    if len(proposal.skipped) > _MOST_SKIPPED:
        warn(f"Skipped {counted(len(proposal.skipped) - _MOST_SKIPPED, 'more file')}.")
    for doubt in proposal.doubts[:_MOST_SKIPPED]:
        warn(doubt)
    if dry_run:
        sys.stdout.write(proposal.text)
        return
    proposal.write()
    say(f"Wrote {proposal.path}", "bold")
    for line in chain(*proposal.outlines.values()):
        say(f"  {line}")
    place = "" if directory == Path() else f" -C {shlex.quote(str(directory))}"
    say(f"Next: sensorlake{place} run", "bold")
    for dataset in proposal.outlines:
        say(f"Then, for checks that fit your readings: sensorlake{place} suggest {dataset}")
