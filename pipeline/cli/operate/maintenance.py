"""The commands that keep a lake small and sound."""

from typing import Annotated

import typer
from rich.filesize import decimal as size

from ...maintenance.compact import Compacted
from ...maintenance.expire import Expired
from ...maintenance.verify import Verified
from ...model.wording import counted
from .. import options
from ..app import lake_of
from ..terminal import progress, say, say_details


def compact(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    force: Annotated[bool, typer.Option("--force", help="Also merge days that aren't quiet yet.")] = False,
) -> None:
    """Merge small objects. No answer changes."""
    with progress() as report:
        results = lake_of(context, report).compact(dataset, force=force)
    for name, result in results.items():
        _say_compacted(name, result)


def expire(context: typer.Context, dataset: options.AnyDataset = None, dry_run: options.DryRun = False) -> None:
    """Remove what `retention` no longer keeps, and sweep orphans."""
    with progress() as report:
        results = lake_of(context, report).expire(dataset, dry_run=dry_run)
    for name, result in results.items():
        _say_expired(name, result, dry_run)


def verify(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    reproduce: Annotated[
        bool, typer.Option("--reproduce", help="Also recompute every result from its recorded inputs.")
    ] = False,
) -> None:
    """Check every stored file, and name what is damaged."""
    with progress() as report:
        results = lake_of(context, report).verify(dataset, reproduce=reproduce)
    for name, result in results.items():
        _say_verified(name, result)
    if any(result.problems for result in results.values()):
        raise typer.Exit(1)


def _say_compacted(name: str, result: Compacted) -> None:
    if result.n_merged:
        say(
            f"{name}: merged {result.n_merged:,} objects ({size(result.bytes_merged)}) into {result.n_written:,} "
            f"({size(result.bytes_written)}), now at commit {result.commit}."
        )
    else:
        say(f"{name}: nothing to merge.")
    if result.n_waiting:
        say(f"  {result.n_waiting:,} objects wait until their day is over and quiet; --force merges them now")


def _say_expired(name: str, result: Expired, is_dry: bool) -> None:
    recorded = f"{counted(result.n_recorded, 'object')} ({size(result.bytes_recorded)})"
    deleted = f"{counted(result.n_deleted, 'object')} and {counted(result.n_orphans, 'orphan')}"
    if is_dry:
        say(f"{name}: a dry run; nothing was written or deleted.", "bold")
    elif result.n_recorded or result.n_deleted or result.n_orphans:
        say(f"{name}: now at commit {result.commit}.", "bold")
    else:
        say(f"{name}: nothing to remove.")
    would = "would be " if is_dry else ""
    say_details(
        *((True, f"{zone} {would or 'is '}kept from {day:%Y-%m-%d}") for zone, day in result.kept_from.items()),
        (result.held_back, f"{', '.join(result.held_back)}: more is kept until `sensorlake run` has computed from it"),
        (result.n_recorded, f"{recorded} {would}recorded for deletion"),
        (
            result.n_waiting,
            f"{counted(result.n_waiting, 'object')} to be deleted by an `expire` after the grace period",
        ),
        (result.n_pinned, f"{counted(result.n_pinned, 'object')} kept for releases"),
        (result.n_deleted or result.n_orphans, f"{deleted} {would}deleted, freeing {size(result.bytes_deleted)}"),
    )


def _say_verified(name: str, result: Verified) -> None:
    checked = f"{counted(result.n_commits, 'commit')} and {counted(result.n_objects, 'object')}"
    if result.problems:
        say(f"{name}: {counted(len(result.problems), 'problem')} in {checked}.", "bold red")
    else:
        say(f"{name}: {checked} are sound." if result.n_commits else f"{name}: nothing is stored yet.")
    n_lost = result.n_not_reproducible
    say_details(
        *((True, str(problem)) for problem in result.problems),
        (result.n_signed, f"{result.n_signed:,} of {counted(result.n_commits, 'commit')} signed with this key"),
        (result.n_reproduced, f"{counted(result.n_reproduced, 'period')} recomputed and compared"),
        (n_lost, f"{n_lost:,} can't be: their inputs have expired, or their algorithm has changed"),
    )
