"""The verbs that only read."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError
from ..monitoring.status import Status, current
from ..query.catalog import query
from ..query.diff import diff, diff_in_batches
from ..query.form import Form
from ..query.resample import Resampling, resample, resampled_stretches
from ..query.scope import Scope, time_in
from ..query.scope import as_of as snapshot_at
from ..query.traces.explain import explain, explain_period
from ..rules.intervals import Every, parse_every
from ..tables.catalog import is_daily
from .project import AsOf, Names, Project, Time, Verbs, project_of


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
        approved: bool = False,
        wide: str | None = None,
        timezone: str | None = None,
    ) -> pl.DataFrame:
        """Reads a table from `start` up to `end`. `as_of` is a commit number, a time or a release.

        What is labelled `pii` is empty, unless `unmask` asks for it. `wide` names a statistic, such as `mean` or
        `value`, to give as a column per device. With `timezone`, times are local. `approved` gives only approved data,
        as it was approved.
        """
        form = Form(wide, timezone)
        asked = {"sid": sid, "channel": channel, "as_of": as_of, "unmask": unmask, "approved": approved}
        snapshot, scope = _question(self._project, dataset, table, form, start, end, **asked)
        return form(query(snapshot, table, scope), snapshot, table, scope)

    def resample(
        self,
        dataset: str,
        every: str | timedelta,
        *,
        sid: Names = None,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        as_of: AsOf = None,
        day_start: str | None = None,
        year_start: str | int | None = None,
        day_timezone: str | None = None,
        min_completeness: float = 0.0,
        filled: bool = False,
        partial: bool = False,
        wide: str | None = None,
        timezone: str | None = None,
        unmask: bool = False,
        approved: bool = False,
    ) -> pl.DataFrame:
        """The aggregates of any period, such as `15m`, `1mo` or `1y`, with the columns and rules of `hourly`.

        It gives the periods that start from `start` up to `end` and are over; `partial` adds the one that is not.
        `filled` takes in the estimates. Below `min_completeness`, the statistics are empty. `approved` gives only
        the periods that are wholly approved, as they were approved.
        """
        form, options = Form(wide, timezone), (start, end, day_start, year_start, day_timezone)
        asked: dict[str, Any] = {"sid": sid, "channel": channel, "as_of": as_of, "unmask": unmask, "approved": approved}
        snapshot, scope, cut = _periods(self._project, dataset, every, form, *options, **asked)
        max_rows = self._project.dataset(dataset).rows_per_batch
        rows = resample(snapshot, scope, Resampling(cut, min_completeness, filled, partial), max_rows)
        return form(rows, snapshot, "hourly", scope)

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
        asked = {"sid": sid, "channel": channel, "start": start, "end": end, "unmask": unmask}
        return diff(*_comparison(self._project, dataset, table, since, until, **asked))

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
        every: str | timedelta | None = None,
        day_start: str | None = None,
        year_start: str | int | None = None,
        day_timezone: str | None = None,
        filled: bool = False,
    ) -> dict[str, Any]:
        """Traces one number to its windows, files and lines, device states, verdicts, reviews and cut-off.

        With `every`, and the options after it, the number is that of `resample`.
        """
        snapshot, scope = self._project.view(dataset, as_of, sid, channel, unmask=unmask)
        if every is None:
            if day_start or year_start or day_timezone or filled:
                raise UsageError("These options are about a number of `resample`. Add --every, or use --table filled.")
            return explain(snapshot, table, scope, time_in(snapshot, at, "--at", by_day=is_daily(table)))
        cut = parse_every(snapshot.settings, every, day_start, year_start, day_timezone)
        when = cut.start_of(at) or time_in(snapshot, at, "--at", by_day=False)
        max_rows = self._project.dataset(dataset).rows_per_batch
        return explain_period(snapshot, scope, when, Resampling(cut, filled=filled), max_rows)

    def status(self, dataset: str | None = None) -> dict[str, Status]:
        """By dataset: freshness, service levels, and what needs a person."""
        return {each.name: current(each)[0] for each in self._project.each(dataset)}


def query_batches(
    lake: Verbs, dataset: str, table: str, *, wide: str | None = None, timezone: str | None = None, **asked: Any
) -> Iterator[pl.DataFrame]:
    """What `query` gives for the same arguments, in batches that fit `memory_budget`. Errors come before the first."""
    form, project = Form(wide, timezone), project_of(lake)
    snapshot, scope = _question(project, dataset, table, form, **asked)
    return form.batches(snapshot, table, scope, project.dataset(dataset).rows_per_batch)


def resample_batches(
    lake: Verbs,
    dataset: str,
    every: str | timedelta,
    *,
    min_completeness: float = 0.0,
    filled: bool = False,
    partial: bool = False,
    wide: str | None = None,
    timezone: str | None = None,
    **asked: Any,
) -> Iterator[pl.DataFrame]:
    """Likewise for `resample`, whose notices come before the first, too."""
    form, project = Form(wide, timezone), project_of(lake)
    snapshot, scope, cut = _periods(project, dataset, every, form, **asked)
    max_rows = project.dataset(dataset).rows_per_batch
    parts = resampled_stretches(snapshot, scope, Resampling(cut, min_completeness, filled, partial), max_rows)
    return form.gathered(snapshot, "hourly", scope, parts, max_rows)


def diff_batches(lake: Verbs, dataset: str, table: str, **asked: Any) -> Iterator[pl.DataFrame]:
    """Likewise for `diff`."""
    project = project_of(lake)
    return diff_in_batches(*_comparison(project, dataset, table, **asked), project.dataset(dataset).rows_per_batch)


def _question(
    project: Project,
    dataset: str,
    table: str,
    form: Form,
    start: Time | None = None,
    end: Time | None = None,
    **asked: Any,
) -> tuple[Snapshot, Scope]:
    first, last = (form.time(each, by_day=is_daily(table)) for each in (start, end))
    return project.view(dataset, start=first, end=last, by_day=is_daily(table), **asked)


def _periods(
    project: Project,
    dataset: str,
    every: str | timedelta,
    form: Form,
    start: Time | None = None,
    end: Time | None = None,
    day_start: str | None = None,
    year_start: str | int | None = None,
    day_timezone: str | None = None,
    **asked: Any,
) -> tuple[Snapshot, Scope, Every]:
    settings = snapshot_at(project.dataset(dataset).head(), asked.get("as_of")).settings
    cut = parse_every(settings, every, day_start, year_start, day_timezone)
    first, last = (each and (cut.start_of(each) or form.time(each, by_day=False)) for each in (start, end))
    return *project.view(dataset, start=first, end=last, **asked), cut


def _comparison(
    project: Project, dataset: str, table: str, since: int | str | datetime, until: AsOf = None, **asked: Any
) -> tuple[Snapshot, Snapshot, str, Scope]:
    head, scope = project.view(dataset, by_day=is_daily(table), **asked)
    return snapshot_at(head, since, "--since"), snapshot_at(head, until, "--until"), table, scope
