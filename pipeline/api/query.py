"""The verbs that only read."""

from datetime import datetime
from typing import Any

import polars as pl

from ..monitoring.status import Status, current
from ..query.catalog import query
from ..query.diff import diff
from ..query.explain import explain
from ..query.scope import as_of as snapshot_at
from ..query.scope import time_in
from ..tables.catalog import is_daily
from .project import AsOf, Names, Time, Verbs


class QueryVerbs(Verbs):
    def query(
        self,
        dataset: str,
        table: str,
        *,
        sid: Names = None,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        as_of: AsOf = None,
        unmask: bool = False,
    ) -> pl.DataFrame:
        """Reads a table from `start` up to `end`. `as_of` is a commit number, a time or a release.

        What is labelled `pii` is empty, unless `unmask` asks for it.
        """
        snapshot, scope = self._project.view(
            dataset, as_of, sid, channel, start, end, by_day=is_daily(table), unmask=unmask
        )
        return query(snapshot, table, scope)

    def diff(
        self,
        dataset: str,
        table: str,
        *,
        since: int | str | datetime,
        until: AsOf = None,
        sid: Names = None,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        unmask: bool = False,
    ) -> pl.DataFrame:
        """The published numbers that changed between two commits, times or releases, each with its cause."""
        head, scope = self._project.view(dataset, None, sid, channel, start, end, by_day=is_daily(table), unmask=unmask)
        ends = snapshot_at(head, since, "--since"), snapshot_at(head, until, "--until")
        return diff(*ends, table, scope)

    def explain(
        self,
        dataset: str,
        sid: str,
        channel: str,
        *,
        at: Time,
        table: str = "hourly",
        as_of: AsOf = None,
        unmask: bool = False,
    ) -> dict[str, Any]:
        """Traces one number to its windows, files and lines, device states, verdicts, reviews and cut-off."""
        snapshot, scope = self._project.view(dataset, as_of, sid, channel, unmask=unmask)
        return explain(snapshot, table, scope, time_in(snapshot, at, "--at", by_day=is_daily(table)))

    def status(self, dataset: str | None = None) -> dict[str, Status]:
        """By dataset: freshness, service levels, and what needs a person."""
        return {each.name: current(each)[0] for each in self._project.each(dataset)}
