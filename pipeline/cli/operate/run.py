"""The commands that do the main job."""

from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...api.project import project_of, refuse_placeholders
from ...checks.catalog import has_own_checks
from ...ledger.dataset import Dataset
from ...model.errors import SensorlakeError
from ...monitoring.alerts import alert, alerting_of_settings
from .. import options
from ..app import QUARANTINED, lake_of, told
from ..startup import as_if_absent
from ..summaries import say_run
from ..terminal import progress, warn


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
    """Ingest what is waiting, close windows, and recompute all that is stale, and send alerts."""
    refuse_placeholders(by, reason)
    statuses = set()
    with progress() as report, ExitStack() as stack:
        with nullcontext() if dry_run else alerting_of_settings(context.obj):
            lake = lake_of(context, report)
        project = project_of(lake)
        chosen = project.each(dataset)
        if not dry_run:
            stack.callback(_alert, project.home, chosen)
        # pandera and pyarrow load these wherever they are installed, which takes half a second. Only a user's own
        # check could need them.
        if not any(map(has_own_checks, project.settings.datasets.values())):
            stack.enter_context(as_if_absent("pandas", "hypothesis"))
        once = partial(lake.run, ingest_only=ingest_only, dry_run=dry_run, unmask=unmask, accept_late=accept_late)
        for name in (each.name for each in chosen):
            # One dataset's trouble must not keep the others waiting.
            try:
                result = once(name, by=by, reason=reason, _alerts=False)[name]
            except SensorlakeError as error:
                statuses.add(told(error))
            else:
                say_run(result)
                statuses.add(QUARANTINED if result.quarantined else 0)
    raise typer.Exit(min(statuses - {0}, default=0))


def _alert(home: Path, datasets: list[Dataset]) -> None:
    """Once for all datasets, so that a run makes one message."""
    for problem in alert(home, datasets):
        warn(problem)
