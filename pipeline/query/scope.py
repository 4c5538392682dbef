"""What a question is about."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..model.time import ALWAYS, hour_after, hour_of, local_midnight, parse_time, time_of
from .masking import Mask
from .releases import as_of_release


@dataclass(frozen=True)
class Scope:
    """Devices, channels and a time range; what is empty is not narrowed. `now` is the time of the question.

    It can't be made without saying what the one who asks may not see.
    """

    now: datetime
    mask: Mask
    sids: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    start: datetime | None = None
    end: datetime | None = None

    def __post_init__(self) -> None:
        # The years 1 and 9999 are ways to say "all", and leave no room for a margin.
        for edge in ("start", "end"):
            if time := getattr(self, edge):
                object.__setattr__(self, edge, within_history(time))

    @property
    def hours(self) -> range:
        """The windows that can hold a time in the range, whichever way readings are stamped."""
        return range(
            hour_of(self.start) - 1 if self.start else ALWAYS.start, hour_after(self.end) if self.end else ALWAYS.stop
        )

    @property
    def times(self) -> tuple[datetime, datetime]:
        return self.start or time_of(ALWAYS.start), self.end or time_of(ALWAYS.stop)

    def channels_of(self, snapshot: Snapshot) -> list[str]:
        known = snapshot.settings.channels
        for name in self.channels:
            if name not in known:
                raise UsageError(f"There is no channel `{name}`. {nearest(name, known)}")
        return list(self.channels or known)

    def narrow(self, rows: pl.DataFrame, time: str | None, until: str | None = None) -> pl.DataFrame:
        """The rows in scope. With `until`, a row is an interval, and is in scope if any of it is."""
        keep = [pl.lit(True)]
        if self.sids and "sid" in rows.columns:
            keep.append(pl.col("sid").is_in(self.sids))
        if self.channels and "channel" in rows.columns:
            keep.append(pl.col("channel").is_in(self.channels).fill_null(True))
        if time and self.start:
            keep.append((pl.col(until) > self.start).fill_null(True) if until else pl.col(time) >= self.start)
        if time and self.end:
            keep.append(pl.col(time) < self.end)
        return rows.filter(keep) if len(keep) > 1 else rows


def within_history(time: datetime) -> datetime:
    """The nearest time that a window can have."""
    return min(max(time, time_of(ALWAYS.start)), time_of(ALWAYS.stop))


def time_in(snapshot: Snapshot, time: str | date, option: str, *, by_day: bool) -> datetime:
    """A time in a question. Without a zone it is in UTC, but a bare date that is asked `by_day` is the local one."""
    midnight = local_midnight(time, snapshot.settings.day_timezone) if by_day else None
    return midnight or parse_time(time, option, assume_utc=True)


def moment_of(head: Snapshot, when: int | str | datetime | None, committed: datetime, now: datetime) -> datetime:
    """When a question counts as asked. Waiting turns into a gap, and a lag grows, between two commits too."""
    if when is None:
        return now
    is_time = isinstance(when, datetime) or not (str(when).isdecimal() or as_of_release(head, str(when)))
    return max(committed, min(now, parse_time(str(when), assume_utc=True))) if is_time else committed


def as_of(head: Snapshot, when: int | str | datetime | None, option: str = "--as-of") -> Snapshot:
    """The snapshot at a commit number, a time or a release. An error names the option."""
    if when is None:
        return head
    if isinstance(when, int) or (isinstance(when, str) and when.isdecimal()):
        if not 0 <= int(when) <= head.number:
            raise UsageError(f"There is no commit {when}. The latest is {head.number}; the `commits` table lists them.")
        return head.as_of(int(when))
    if isinstance(when, str) and (released := as_of_release(head, when)):
        return released
    return head.as_of(
        head.commit_at(parse_time(when, f"{option} takes a commit number, a time or a release", assume_utc=True))
    )
