"""`plot` and `report`. Each prints where its file is."""

from typing import Annotated

import typer

from .. import options
from ..app import lake_of
from ..summaries import say_masked


def plot(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    channel: options.Channel,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="A .png, .svg or .html; default: in exports/.")
    ] = None,
    unmask: options.Unmask = False,
) -> None:
    """Draw one channel of a device: raw and refined, with flags, gaps and events."""
    print(lake_of(context).plot(dataset, sid, channel, output, start=start, end=end, as_of=as_of, unmask=unmask))


def report(
    context: typer.Context,
    dataset: options.Dataset,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="The HTML file; default: in exports/.")
    ] = None,
    unmask: options.Unmask = False,
) -> None:
    """Write the network report of the last 31 days: one HTML file that needs no network."""
    lake = lake_of(context)
    print(lake.report(dataset, output, start=start, end=end, as_of=as_of, unmask=unmask))
    say_masked(lake, dataset, unmask)
