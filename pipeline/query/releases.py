"""Releases, as questions see them. The ledger's mark `releases` has a record of each, by name."""

from typing import Any

import polars as pl

from ..ledger import Snapshot, marks
from ..model.errors import UsageError, nearest
from ..model.time import within
from ..rules.periods import published
from ..tables import staleness
from ..tables.catalog import DERIVED

Record = dict[str, Any]
_DAY = 24


def records(head: Snapshot) -> dict[str, Record]:
    return head.mark(marks.RELEASES)


def as_of_release(head: Snapshot, name: str) -> Snapshot | None:
    """The snapshot that a release froze, if there is one of that name. A word that can be no time has to be one."""
    record = records(head).get(name)
    if record is None and name[:1].isalpha() and records(head):
        raise UsageError(f"{head.dataset_name} has no release `{name}`. {nearest(name, records(head))}")
    return head.as_of(record["commit"]) if record else None


def whole_days(snapshot: Snapshot, hours: range) -> range:
    """Where the days start that lie wholly in these hours. No other day is part of a release."""
    near = range(max(hours.start, snapshot.closed.start - _DAY), hours.stop)
    starts = published(snapshot.settings, "day", near, hours)["hour"].to_list()
    return range(starts[0], starts[-1] + 1) if starts else range(0)


def outdating(head: Snapshot, record: Record) -> pl.DataFrame:
    """`hour` and `cause` of a release's periods that have changed since, or that the next run will recompute."""
    hours, since = range(*record["hours"]), record["commit"]
    done = head.log("derivations", hours, after=since).filter("changed").select("table", "hour", "cause")
    due = staleness.directly_stale(head, DERIVED["refined"]).select(table=pl.lit("refined"), hour="hour", cause="cause")
    days = whole_days(head, hours)
    is_daily = pl.col("table").is_in([name for name, table in DERIVED.items() if table.grain == "day"])
    changes = pl.concat([done, due]).filter(pl.when(is_daily).then(within(days)).otherwise(within(hours)))
    # Readings that arrive on time give the last released ones a neighbour. That is the clock going on, and no news.
    is_amended = head.log("amendments", range(hours.start - _DAY, hours.stop + _DAY), after=since).height > 0
    return changes.filter(~pl.col("cause").is_in(["new"] if is_amended else ["new", "neighbour"])).drop("table")
