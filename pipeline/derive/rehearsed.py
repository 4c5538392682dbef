"""Snapshots whose stale periods read as the next run would compute them. Nothing is stored."""

from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.commit import Commit
from ..rules.fold import stacked
from ..tables import objects, staleness
from ..tables.catalog import DERIVED
from . import visit_readings
from .recompute import computed


class Rehearsed(objects.Overlay):
    """Only the periods and devices that are read get computed. Raw rows that are `arriving` count as stored."""

    def __init__(self, below: Snapshot, max_rows: int, arriving: pl.DataFrame | None = None) -> None:
        super().__init__(below)
        self.max_rows, self._arriving = max_rows, arriving
        # By table, what was computed last: the devices, the periods and the rows.
        self._last: dict[str, tuple[list[str] | None, set[int], pl.DataFrame]] = {}

    def looked_up(self) -> "Rehearsed":
        """With the readings that visits will go by, which move a correction far from where they lie."""
        visit_readings.look_up(self, change := Change("inputs", self.ts, self.ts))
        return Rehearsed(self.below.preview(change), self.max_rows, self._arriving) if change else self

    def then(self, commit: Commit) -> Snapshot:
        return Rehearsed(self.below.then(commit), self.max_rows, self._arriving)

    def read(
        self,
        table: str,
        hours: objects.Hours,
        sids: Collection[str] | None,
        columns: Sequence[str] | None = None,
        times: tuple[datetime, datetime] | None = None,
    ) -> pl.DataFrame:
        if table not in DERIVED or (stale := self.stale(table).filter(objects.among(hours))).is_empty():
            rows = objects.read(self.below, table, hours, sids, columns, times)
            if table != "raw" or self._arriving is None:
                return rows
            more = self._arriving.filter(objects.among(hours, "_hour"))
            return stacked(rows, more if sids is None else more.filter(pl.col("sid").is_in(list(sids))))
        rows = objects.read(self.below, table, set(hours).difference(stale["hour"]), sids, columns)
        fresh = self._computed(table, stale, None if sids is None else sorted(sids))
        return pl.concat([rows, fresh.select(rows.columns)])

    def stale(self, table: str) -> pl.DataFrame:
        return self.below.remember("all stale", lambda: staleness.all_stale(self.below))[table]

    def _computed(self, table: str, periods: pl.DataFrame, sids: list[str] | None) -> pl.DataFrame:
        """Hours, days and the network's means all ask for the same rows, one after the other."""
        hours, last = set(periods["hour"]), self._last.get(table)
        if last is None or last[0] != sids or not hours <= last[1]:
            self._last[table] = last = sids, hours, computed(self, DERIVED[table], periods, self.max_rows, sids)
        return last[2].filter(objects.among(hours, "_hour"))


class Sequel(Rehearsed):
    """For the network's means of some channels, where only some devices read otherwise in a `later` snapshot."""

    def __init__(self, earlier: Rehearsed, later: Rehearsed, changed: list[str], channels: list[str]) -> None:
        super().__init__(later.below, later.max_rows)
        self._earlier, self._later, self._changed, self._channels = earlier, later, changed, channels

    def read(
        self,
        table: str,
        hours: objects.Hours,
        sids: Collection[str] | None,
        columns: Sequence[str] | None = None,
        times: tuple[datetime, datetime] | None = None,
    ) -> pl.DataFrame:
        if "sid" not in DERIVED[table].key:
            return super().read(table, hours, sids, columns, times)
        is_wanted = pl.col("channel").is_in(self._channels)
        others = self._earlier.read(table, hours, None, columns).filter(is_wanted, ~pl.col("sid").is_in(self._changed))
        return pl.concat([others, self._later.read(table, hours, self._changed, columns).filter(is_wanted)])
