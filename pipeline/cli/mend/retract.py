"""`retract` and `reread`: take deliveries back, or read them again."""

from typing import Annotated

import typer

from ...model.wording import counted
from .. import options
from ..app import given, lake_of
from ..summaries import say_recorded

Deliveries = Annotated[
    list[str] | None, typer.Argument(metavar="[DELIVERY_ID]...", help="From the `deliveries` table.")
]
Glob = Annotated[str | None, typer.Option("--path", metavar="GLOB", help="The deliveries of these files.")]
OfDevice = Annotated[str | None, typer.Option("--sid", metavar="S", help="The deliveries with rows of this device.")]


def retract(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Deliveries = None,
    path: Glob = None,
    sid: OfDevice = None,
    start: options.From = None,
    end: options.To = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Take whole deliveries back, as if they had never come."""
    recorded = lake_of(context).retract(delivery_ids=ids, **given(context, "ids"))
    say_recorded(recorded, "retract", "retracted", counted(len(recorded.ids), "delivery", "deliveries"))


def reread(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    ids: Deliveries = None,
    path: Glob = None,
    sid: OfDevice = None,
    start: options.From = None,
    end: options.To = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="Z", help="Overrides even a zone that the file states.")
    ] = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Read deliveries again from their kept bytes, under today's settings."""
    recorded = lake_of(context).reread(delivery_ids=ids, **given(context, "ids"))
    say_recorded(recorded, "reread", "reread", counted(len(recorded.ids), "delivery", "deliveries"))
