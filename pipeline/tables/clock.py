"""How the ledger's times stand to the clock."""

from datetime import UTC, datetime, timedelta

import polars as pl

from ..ledger import Snapshot, marks
from ..model.time import EPOCH, TIME
from .devices import PRESENCE

# The clocks of two machines that write to one lake may differ by this much.
SKEW = timedelta(minutes=15)
# A longer silence of the ledger may be a leap of the clock.
LONGEST_PAUSE = timedelta(days=3)


def ahead_by(snapshot: Snapshot, now: datetime) -> timedelta | None:
    """How far the last commit lies in the future, if that is more than clocks differ by."""
    return snapshot.ts - now if snapshot.ts - now > SKEW else None


def unproven(snapshot: Snapshot, now: datetime, is_set: bool) -> timedelta:
    """How much of the time since the first commit only the clock says has passed.

    A pause between commits is borne out by a reading from its second half or later, since loggers have clocks of their
    own, or by a person. A clock that `is_set` to the past is a replay, and is taken at its word.
    """
    commits = snapshot.log("commits", after=max(0, snapshot.mark(marks.TRUSTED) - 1)).sort("commit")
    times = pl.concat([commits["ts", "clock_set"], pl.select(ts=pl.lit(now, TIME), clock_set=is_set)])
    newest = PRESENCE(snapshot).select(pl.col("newest").max()).item() or EPOCH
    pause, is_replay = pl.col("ts").diff(), pl.col("clock_set") & (pl.col("ts") <= datetime.now(UTC))
    is_leap = (pause > LONGEST_PAUSE) & ~is_replay & (pl.col("ts") - pause / 2 > newest)
    return times.select(pause.filter(is_leap).sum()).item() or timedelta(0)
