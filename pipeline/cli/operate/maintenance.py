"""The commands that keep a lake small and sound."""

from typing import Annotated, get_args

import typer
from rich.filesize import decimal as size

from ...api.results import Repaired
from ...maintenance.compact import Compacted
from ...maintenance.expire import Expired
from ...maintenance.repair.log import Outcome
from ...maintenance.verify import Verified
from ...model.wording import counted
from .. import options
from ..app import lake_of
from ..terminal import progress, say, say_details

_SHOWN = 10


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


def expire(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    dry_run: options.DryRun = False,
    grace: Annotated[
        str | None, typer.Option(metavar="D", help="In place of the setting; 0s frees a full disk now.")
    ] = None,
    trust_clock: Annotated[
        bool, typer.Option("--trust-clock", help="Go by the clock, though no reading bears it out.")
    ] = False,
) -> None:
    """Remove what `retention` no longer keeps, sweep orphans, and archive history."""
    with progress() as report:
        results = lake_of(context, report).expire(dataset, dry_run=dry_run, grace=grace, trust_clock=trust_clock)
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


def repair(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    dry_run: options.DryRun = False,
) -> None:
    """Rebuild what is damaged or missing, and undo what a wrong clock did."""
    with progress() as report:
        result = lake_of(context, report).repair(dataset, by=by, reason=reason, dry_run=dry_run)
    _say_repaired(dataset, result, dry_run)
    if result.problems:
        raise typer.Exit(1)


def _say_repaired(name: str, result: Repaired, is_dry: bool) -> None:
    if not result.mended:
        say(f"{name}: nothing that can be repaired." if result.problems else f"{name}: nothing to repair.")
    else:
        say(f"{name}: a dry run; nothing was written." if is_dry else f"{name}: now at commit {result.commit}.", "bold")
    mended = [each for each in result.mended if each.table != "manifests"]
    for outcome in get_args(Outcome):
        alike = sorted((each for each in mended if each.outcome == outcome), key=lambda each: not each.n_lost)
        for each in alike[:_SHOWN]:
            say(f"  {'would be ' * is_dry}{outcome}: {each.text}", "yellow" if each.n_lost else "")
        if len(alike) > _SHOWN:
            say(f"  ... and {len(alike) - _SHOWN:,} more" + ("" if is_dry else f": sensorlake query {name} repairs"))
    if n_manifests := len(result.mended) - len(mended):
        say(f"  {'would be ' * is_dry}rebuilt: {counted(n_manifests, 'manifest')}")
    for problem in result.problems:
        say(f"  still wrong: {problem}", "red")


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
        (
            result.unproven,
            f"{counted(result.unproven.days, 'day')} on the clock left out, as no reading bears them out; "
            "if the clock is right, add --trust-clock",
        ),
        (result.n_recorded, f"{recorded} {would}recorded for deletion"),
        (
            result.n_waiting,
            f"{counted(result.n_waiting, 'object')} to be deleted by an `expire` after the grace period, "
            "or with --grace 0s",
        ),
        (result.n_pinned, f"{counted(result.n_pinned, 'object')} kept for releases and approvals"),
        (result.n_deleted or result.n_orphans, f"{deleted} {would}deleted, freeing {size(result.bytes_deleted)}"),
        (
            result.n_archived,
            f"{counted(result.n_archived, 'file')} of history {would}archived, saving {size(result.bytes_saved)}",
        ),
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
