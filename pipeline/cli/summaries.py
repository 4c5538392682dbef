"""What a command did, in a few lines."""

import polars as pl

from ..api import Lake, notices
from ..api.project import Names, project_of
from ..api.results import Recorded, Registered, RunResult
from ..model.wording import counted, some
from .terminal import say, say_details, show, warn

_MOVES_SHOWN = 200


def say_run(result: RunResult) -> None:
    name, is_dry = result.dataset, result.changes is not None
    for message in result.warnings:
        warn(f"{name}: {message}")
    for error in result.quarantined.values():
        warn(f"{name}: quarantined {error}")
    if result.commit == result.since:
        say(f"{name}: nothing to do, at commit {result.commit}.")
        return
    say(f"{name}: a dry run; nothing was written." if is_dry else f"{name}: now at commit {result.commit}.", "bold")
    if result.n_deliveries:
        say(
            f"  {counted(result.n_deliveries, 'delivery', 'deliveries')}, {counted(result.n_rows, 'row')}: "
            f"{result.n_new:,} new, {result.n_revised:,} revised, "
            f"{result.n_duplicate:,} duplicate, {result.n_rejected:,} rejected"
        )
    recomputed = ", ".join(f"{table} {n:,}" for table, n in result.recomputed.items() if n)
    say_details(
        (result.n_rejected, f"the rejected lines, with reasons: sensorlake query {name} rejected"),
        (result.n_unreadable, f"{counted(result.n_unreadable, 'unreadable cell')}: sensorlake query {name} unreadable"),
        (result.quarantined, f"{counted(len(result.quarantined), 'file')} quarantined"),
        (result.n_amendments, f"{counted(result.n_amendments, 'amendment')} to closed windows"),
        (
            result.n_pending,
            f"{result.n_pending:,} of them pending: sensorlake decide {name} --all --accept --by WHO --reason WHY",
        ),
        (result.n_closed, f"{counted(result.n_closed, 'window')} closed"),
        (recomputed, f"periods computed: {recomputed}"),
    )
    if result.changes is not None:
        say_moves(result.changes)


def say_moves(changes: pl.DataFrame) -> None:
    """The published numbers that a dry run would move: days before hours, and means and sums before the rest."""
    if changes.is_empty():
        say("No published number would move.")
        return
    by_table = changes.group_by("table", maintain_order=True).len()
    say(
        f"{counted(changes.height, 'published number')} would move: "
        + ", ".join(f"{n:,} in {table}" for table, n in by_table.iter_rows())
        + "."
    )
    rows = changes.with_columns(change=(pl.col("after") - pl.col("before")).round_sig_figs(6)).drop("commit")
    if rows.height > _MOVES_SHOWN:
        rank = (~pl.col("statistic").is_in(["mean", "sum"]), pl.col("table"), -pl.col("change").abs())
        rows = rows.sort(rank, nulls_last=True).head(_MOVES_SHOWN)
    show(rows.select(pl.exclude("cause"), "cause"))
    if rows.height < changes.height:
        say(f"... and {changes.height - rows.height:,} more.")


def say_approved(
    lake: Lake, dataset: str, sid: Names, channel: Names, start: str | None, end: str | None, as_of: str | None
) -> None:
    for notice in notices.of_approved(lake, dataset, sid, channel, start, end, as_of):
        warn(notice)


def say_masked(lake: Lake, dataset: str, unmask: bool) -> None:
    """An empty cell must not pass for a missing value."""
    if mask := project_of(lake).mask(dataset, unmask):
        warn(mask.notice)


def _say_entered(recorded: Recorded, would: str, done: str) -> None:
    if recorded.changes is None:
        say(f"{done}. The next run recomputes what follows.")
    else:
        say(f"A dry run; nothing was written. This would {would}.", "bold")
        say_moves(recorded.changes)


def say_recorded(recorded: Recorded, verb: str, done: str, what: str) -> None:
    ids = some(recorded.ids)
    _say_entered(recorded, f"{verb} {what}: {ids}", f"{done.capitalize()} {what} in commit {recorded.commit}: {ids}")


def say_registered(registered: Registered, noun: str) -> None:
    for note in registered.notes:
        warn(note)
    if not registered.n_entries:
        say(f"The table has no {noun} that isn't on record already.")
        return
    ids = f": {some(registered.ids)}" if registered.ids else ""
    what = counted(registered.n_entries, noun)
    _say_entered(registered, f"record {what}{ids}", f"Recorded {what} in commit {registered.commit}{ids}")


def say_voided(voided: Recorded, what: str | None = None) -> None:
    what = what or some(voided.ids)
    _say_entered(voided, f"void {what}", f"Voided {what} in commit {voided.commit}")
