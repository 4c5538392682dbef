"""The hourly numbers that the latest commits changed, and why."""

from dataclasses import replace

import polars as pl

from ...ledger import Snapshot
from ...model.commands import command
from ...model.errors import ExpiredError
from ...model.time import HOUR, time_of
from ...query.diff import diff
from ...query.scope import Scope

N_COMMITS = 12
_MAX_READ = 60_000


def changes(snapshot: Snapshot, scope: Scope, n_series: int) -> pl.DataFrame:
    """A row per commit, device and cause, newest first, with the mean that moved most, or else a count.

    `is_part` says that the commit changed more hours than were compared, and `total` is the commit's sum of `n`.
    """
    records = snapshot.log("derivations", scope.hours).filter(pl.col("table") == "hourly", "changed")
    recomputed = records.filter(pl.col("cause") != "new").group_by("commit").agg(pl.col("hour").sort())
    n_hours, found = max(1, _MAX_READ // max(1, n_series)), []
    for commit, hours in recomputed.sort("commit", descending=True).head(N_COMMITS).iter_rows():
        then, first = snapshot.as_of(commit), time_of(hours[-n_hours:][0])
        narrower = replace(scope, start=max(first, scope.start or first))
        try:
            moved = diff(snapshot.as_of(commit - 1), then, "hourly", narrower)
        except ExpiredError:
            break
        found.append(_summary(moved).with_columns(ts=then.ts, is_part=len(hours) > n_hours))
    return pl.concat(found) if found else pl.DataFrame()


def diff_command(snapshot: Snapshot, scope: Scope, commit: int) -> str:
    """Lists what one commit moved. Over several, `diff` nets their moves, and skips the hours published in between."""
    assert scope.start and scope.end
    since, until = str(commit - 1), str(commit)
    return command("diff", snapshot.dataset_name, "hourly", since=since, until=until, from_=scope.start, to=scope.end)


def _summary(moved: pl.DataFrame) -> pl.DataFrame:
    size = (pl.col("after") - pl.col("before")).abs()
    is_mean, is_count = pl.col("statistic") == "mean", pl.col("statistic") == "n"
    ranked = moved.sort(is_mean & size.is_not_null(), is_mean, is_count, size.fill_null(0), descending=True)
    return (
        ranked.group_by("commit", "sid", "cause")
        .agg(
            pl.col("window", "channel", "statistic", "before", "after").first(),
            n=pl.len(),
            start=pl.col("window").min(),
            end=pl.col("window").max() + HOUR,
        )
        .sort("n", "sid", descending=[True, False])
        .with_columns(total=pl.col("n").sum(), is_first=pl.col("commit").is_first_distinct())
    )
