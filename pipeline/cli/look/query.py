"""The commands that read the lake."""

from typing import Annotated

import typer

from ...api import Lake, notices
from ...api.query import diff_batches, query_batches, resample_batches
from ...query.catalog import TABLES
from ...query.resample import NOTICES
from .. import options
from ..app import given, lake_of
from ..options import Output, TableFormat
from ..summaries import say_approved, say_masked
from ..terminal import relaying, show, warn


def query(
    context: typer.Context,
    dataset: options.Dataset,
    table: Annotated[str, typer.Argument(metavar="TABLE", help=", ".join(TABLES))],
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    format: TableFormat = None,
    output: Output = None,
    unmask: options.Unmask = False,
    approved: options.Approved = False,
    wide: options.Wide = None,
    timezone: options.Timezone = None,
) -> None:
    """Read a table, now or as it was."""
    lake = lake_of(context)
    n_rows = show(query_batches(lake, **given(context, "format", "output")), format, output)
    if approved:
        say_approved(lake, dataset, sid, channel, start, end, as_of)
    _say_of_devices(lake, dataset, table, sid, n_rows)
    say_masked(lake, dataset, unmask)


def resample(
    context: typer.Context,
    dataset: options.Dataset,
    every: Annotated[str, options.option("--every", "P", "The period, such as 15m, 6h, 1d, 1w, 1mo or 1y.")],
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    day_start: options.DayStart = None,
    year_start: options.YearStart = None,
    day_timezone: options.DayTimezone = None,
    min_completeness: Annotated[
        float, options.option("--min-completeness", "F", "Below this share, such as 0.8, statistics are empty.")
    ] = 0.0,
    filled: options.Filled = False,
    partial: Annotated[bool, typer.Option("--partial", help="Give the period that is not over, too.")] = False,
    wide: options.Wide = None,
    timezone: options.Timezone = None,
    format: TableFormat = None,
    output: Output = None,
    unmask: options.Unmask = False,
    approved: options.Approved = False,
) -> None:
    """Aggregate by any period, such as months or water years."""
    lake = lake_of(context)
    with relaying(NOTICES):
        n_rows = show(resample_batches(lake, **given(context, "format", "output")), format, output)
    if approved:
        say_approved(lake, dataset, sid, channel, start, end, as_of)
    _say_of_devices(lake, dataset, "hourly", sid, n_rows)
    say_masked(lake, dataset, unmask)


def diff(
    context: typer.Context,
    dataset: options.Dataset,
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="raw, refined, hourly, daily or another feature table.")
    ],
    since: Annotated[str, typer.Option(metavar="C", help="A commit number, a time or a release.")],
    until: Annotated[str | None, typer.Option(metavar="C", help="Likewise; default: now.")] = None,
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    format: TableFormat = None,
    output: Output = None,
    unmask: options.Unmask = False,
) -> None:
    """List the published numbers that changed, and why."""
    lake = lake_of(context)
    n_rows = show(diff_batches(lake, **given(context, "format", "output")), format, output)
    _say_of_devices(lake, dataset, table, sid, n_rows)
    say_masked(lake, dataset, unmask)


def _say_of_devices(lake: Lake, dataset: str, table: str, sids: list[str] | None, n_rows: int) -> None:
    for notice in notices.of_devices(lake, dataset, table, sids, n_rows):
        warn(notice)
