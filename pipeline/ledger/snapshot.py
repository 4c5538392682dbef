"""A dataset's state as of one commit."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

import polars as pl
from pydantic import ValidationError

from ..model.errors import SensorlakeError
from ..model.time import EPOCH, TIME, iso, within
from ..model.version import VERSION
from ..settings import DatasetSettings
from .change import Change
from .commit import Commit
from .history import History
from .marks import CLOSED, REOPENED, RETIMED, Mark
from .records import RECORDS

_T = TypeVar("_T")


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

    def table(self, name: str, where: range | Iterable[int] | None = None) -> pl.DataFrame:
        """The rows that stand. `where` picks values of the table's shard column."""
        return RECORDS[name].standing(self.log(name, where))

    def log(self, name: str, where: range | Iterable[int] | None = None, *, after: int = 0) -> pl.DataFrame:
        """Every row written after a commit, outdated ones too. Rows of one key come in the order of writing."""
        if not self.was_written(name, after):
            return _empty(name).clone()
        by, keep = RECORDS[name].shard, pl.col("commit").is_between(after + 1, self.number)
        shards = {shard for shard, last in self.history.checkpoint.shards.get(name, {}).items() if last > after}
        if isinstance(where, range) and by:
            shards = {shard for shard in shards if where.start // by[1] <= shard <= (where.stop - 1) // by[1]}
            keep &= within(where, by[0])
        elif where is not None and by:
            values = set(where)
            shards &= {value // by[1] for value in values}
            keep &= pl.col(by[0]).is_in(list(values))
        recent = self.remember(("tail", name), lambda: self.history.rows(name, self.tail))
        rows = pl.concat([*(self.history.shard(name, shard) for shard in sorted(shards)), recent]).filter(keep)
        return self._as_repaired(name, rows)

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
