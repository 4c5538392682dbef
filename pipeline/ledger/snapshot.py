"""A dataset's state as of one commit."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, TypeVar

import polars as pl
from pydantic import ValidationError

from ..model.errors import SensorlakeError
from ..model.time import EPOCH, TIME, iso, overlap, within
from ..model.version import VERSION
from ..settings import DatasetSettings
from .change import Change
from .commit import Commit
from .history import History, shard_of
from .marks import CLOSED, REOPENED, RETIMED, Mark
from .ranges import fingerprint, shard_at
from .records import EVERYTHING, RECORDS

_T = TypeVar("_T")
# Values of the column that a table is sharded by.
_Where = range | Iterable[int] | Iterable[str] | None


class Snapshot:
    """Immutable. It reads only the shards that a question needs."""

    def __init__(
        self, history: History, tail: tuple[Commit, ...], head: Commit | None, unstored: DatasetSettings
    ) -> None:
        self.history, self.tail, self.head = history, tail, head
        self.store = history.store
        self.number = head.number if head else 0
        self.ts = head.ts if head else EPOCH
        self._unstored = unstored
        self._remembered: dict[Any, Any] = {}

    @property
    def dataset_id(self) -> str:
        """`project/dataset`, as in the paths."""
        return self.history.prefix.split("/", 1)[1]

    @property
    def dataset_name(self) -> str:
        return self.history.prefix.rsplit("/", 1)[1]

    @cached_property
    def settings(self) -> DatasetSettings:
        """The settings in force. Before the first commit, those of the file."""
        return parse_settings(self.settings_record["settings"]) if self.settings_record else self._unstored

    @cached_property
    def settings_record(self) -> dict[str, Any]:
        records = self.log("settings")
        return records.row(-1, named=True) if records.height else {}

    @property
    def closed(self) -> range:
        """The closed windows."""
        return range(*self.mark(CLOSED))

    def mark(self, mark: Mark[_T]) -> _T:
        return mark.read(self._marks.get(mark.name))

    @cached_property
    def _marks(self) -> dict[str, str]:
        return dict(self.table("marks").select("name", "value").iter_rows())

    def table(self, name: str, where: _Where = None, *, sids: Collection[str] | None = None) -> pl.DataFrame:
        """The rows that stand. `where` picks values of the table's shard column."""
        return RECORDS[name].standing(self.log(name, where, sids=sids))

    def log(
        self, name: str, where: _Where = None, *, after: int = 0, sids: Collection[str] | None = None
    ) -> pl.DataFrame:
        """Every row written after a commit, outdated ones too. Rows of one key come in the order of writing."""
        if not self.was_written(name, after):
            return _empty(name).clone()
        records, checkpoint = RECORDS[name], self.history.checkpoint
        by = next(iter(records.shard or records.ranged), None)
        keep = pl.col("commit").is_between(after + 1, self.number)
        shards = {shard for shard, last in checkpoint.shards.get(name, {}).items() if last > after}
        if isinstance(where, range) and isinstance(by, str):
            shards = {shard for shard in shards if overlap(where, records.span(shard))}
            keep &= within(where, by)
        elif where is not None and isinstance(by, str):
            values = pl.Series(by, list(set(where)), records.schema[by])
            shards = shards and shards & set(shard_of(name, values.to_frame(), checkpoint).unique())
            keep &= pl.col(by).is_in(values.implode())
        parts = chain((self.history.shard(name, shard) for shard in sorted(shards)), [self._recent(name)])
        if sids is not None:
            # Shard by shard, so that the rows of other devices are never all in memory.
            is_theirs = pl.col("sid").is_in(list(sids))
            return self._as_repaired(name, pl.concat(part.filter(keep, is_theirs) for part in parts))
        return self._as_repaired(name, pl.concat(parts).filter(keep))

    def spans(self, name: str, where: range = EVERYTHING, *, after: int = 0) -> list[range]:
        """The parts of this range that each lie in one of a table's shards, in order.

        With `after`, shards that the checkpoint shows to have been left alone since that commit are left out.
        """
        shards = {shard for shard, last in self.history.checkpoint.shards.get(name, {}).items() if last > after}
        each = (overlap(where, RECORDS[name].span(shard)) for shard in sorted(shards | self.recent_shards(name)))
        return [span for span in each if span]

    def recent_shards(self, name: str) -> set[int]:
        """Those that have been added to since the checkpoint."""
        return self.remember(
            ("recent shards", name), lambda: set(shard_of(name, self._recent(name), self.history.checkpoint).unique())
        )

    def lacks(self, name: str, rows: Iterable[tuple[Any, ...]]) -> set[tuple[Any, ...]]:
        """Those of these rows, of a table's `ranged` columns, that don't stand in it.

        A range isn't read if they are just its rows.
        """
        columns, checkpoint = RECORDS[name].ranged, self.history.checkpoint
        firsts, by_range = checkpoint.firsts(name), defaultdict[str, list[tuple[Any, ...]]](list)
        for row in rows:
            by_range[firsts[bisect_right(firsts, row[0]) - 1]].append(row)
        known, recent = checkpoint.ranges.get(name, {}), self.recent_shards(name)
        doubtful = {
            row
            for first, theirs in by_range.items()
            if shard_at(first) in recent or first not in known or known[first] != fingerprint(theirs)
            for row in theirs
        }
        return doubtful.difference(self.table(name, [row[0] for row in doubtful]).select(columns).iter_rows())

    def _recent(self, name: str) -> pl.DataFrame:
        return self.remember(("tail", name), lambda: self.history.rows(name, self.tail))

    def _as_repaired(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Without what a wrong clock put on record, once that has been undone."""
        if name == "commits" and self._retimed:
            times = {int(number): datetime.fromisoformat(ts) for number, ts in self._retimed.items()}
            return rows.with_columns(ts=pl.col("commit").replace_strict(times, default=pl.col("ts"), return_dtype=TIME))
        for commit, hour in self.mark(REOPENED) if name in ("windows", "absences") else ():
            rows = rows.filter((pl.col("commit") > commit) | (pl.col("hour") < hour))
        return rows

    @cached_property
    def _retimed(self) -> dict[str, str]:
        return self.mark(RETIMED)

    def was_written(self, name: str, after: int = 0) -> bool:
        """False only if no commit after this one added to the table. It reads nothing."""
        in_tail = any(commit.number > after and name in commit.tables for commit in self.tail)
        return in_tail or any(last > after for last in self.history.checkpoint.shards.get(name, {}).values())

    def remember(self, key: Any, compute: Callable[[], _T]) -> _T:
        """Computes something about this snapshot once."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]  # type: ignore[no-any-return]

    def commit(self, number: int) -> Commit:
        commit = next((c for c in self.tail if c.number == number), None) or self.history.commit(number)
        ts = self._retimed.get(str(number))
        return replace(commit, header=commit.header | {"ts": ts}, frames=dict(commit.frames)) if ts else commit

    def as_of(self, number: int) -> "Snapshot":
        """The state at an earlier commit; 0 is the empty lake."""
        if number >= self.number:
            return self
        tail = tuple(commit for commit in self.tail if commit.number <= number)
        earlier = Snapshot(self.history, tail, self.commit(number) if number else None, self.settings)
        # When a commit was really made is as true of the past.
        earlier._retimed = self._retimed
        return earlier

    def commit_at(self, time: datetime) -> int:
        """The last commit made at or before a time, or 0."""
        low, high = 0, self.number
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self.commit(middle).ts <= time else (low, middle - 1)
        return low

    def then(self, commit: Commit) -> "Snapshot":
        return Snapshot(self.history, (*self.tail, commit), commit, self._unstored)

    def preview(self, change: Change) -> "Snapshot":
        """The state if the change were committed as it is now, so that one commit can be made of several steps."""
        if not change:
            return self
        return self.then(Commit(self.number + 1, {"ts": iso(change.now)}, frames=dict(change.records())))


@cache
def _empty(name: str) -> pl.DataFrame:
    return pl.DataFrame(schema=RECORDS[name].schema)


@lru_cache(maxsize=16)
def parse_settings(stored: str) -> DatasetSettings:
    try:
        return DatasetSettings.model_validate(json.loads(stored))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (*first["loc"], *filter(None, [first.get("ctx", {}).get("key")]))))
        raise SensorlakeError(
            f"The lake's settings use `{place}` in a way that sensorlake {VERSION} doesn't know. "
            "A newer one has written them: upgrade sensorlake."
        ) from error
