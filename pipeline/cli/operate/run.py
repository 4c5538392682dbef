"""The commands that do the main job."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from ...api.project import project_of
from ...checks.catalog import has_own_checks
from ...model.errors import SensorlakeError
from .. import options
from ..app import QUARANTINED, lake_of, told
from ..startup import as_if_absent
from ..summaries import say_run
from ..terminal import progress


def run(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    ingest_only: Annotated[bool, typer.Option("--ingest-only", help="Close and compute nothing.")] = False,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
    accept_late: Annotated[
        bool, typer.Option("--accept-late", help="Apply what arrives past the horizon now.")
    ] = False,
    by: Annotated[str | None, typer.Option(metavar="WHO", help="Signs changed settings and accepted lateness.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="WHY", help="Goes on record with --by.")] = None,
) -> None:
    """Ingest what is waiting, close windows, and recompute all that is stale."""
    statuses = set()
    with progress() as report, ExitStack() as stack:
        lake = lake_of(context, report)
        # pandera and pyarrow load these wherever they are installed, which takes half a second. Only a user's own
        # check could need them.
        if not any(map(has_own_checks, project_of(lake).settings.datasets.values())):
            stack.enter_context(as_if_absent("pandas", "hypothesis"))
        once = partial(lake.run, ingest_only=ingest_only, dry_run=dry_run, unmask=unmask, accept_late=accept_late)
        for name in [dataset] if dataset else lake.datasets:
            # One dataset's trouble must not keep the others waiting.
            try:
                result = once(name, by=by, reason=reason)[name]
            except SensorlakeError as error:
                statuses.add(told(error))
            else:
                say_run(result)
                statuses.add(QUARANTINED if result.quarantined else 0)
    raise typer.Exit(min(statuses - {0}, default=0))
