"""The command that starts a project."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...model.time import spell_duration
from ...model.wording import counted, some
from ..terminal import progress, say, warn

if TYPE_CHECKING:
    from ...onboarding.proposal import Outline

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
    for dataset in proposal.datasets:
        _outline(dataset)
    place = "" if directory == Path() else f" -C {shlex.quote(str(directory))}"
    say(f"Next: sensorlake{place} run", "bold")
    for dataset in proposal.datasets:
        say(f"Then, for checks that fit your readings: sensorlake{place} suggest {dataset.name}")


def _outline(dataset: "Outline") -> None:
    say(
        f"  {dataset.name}: {counted(dataset.n_files, 'file')}, every {spell_duration(dataset.cadence)}, "
        f"from {dataset.first:%Y-%m-%d %H:%M} to {dataset.last:%Y-%m-%d %H:%M} UTC"
    )
    say(f"    {counted(len(dataset.channels), 'channel')}: {some(dataset.channels, 8)}")
    if dataset.without_unit:
        say(f"    no unit is stated for {some(dataset.without_unit)}: add it if you know it")
    for channel, remark in list(dataset.remarks.items())[:_MOST_SKIPPED]:
        say(f"    {channel}: {remark}")
