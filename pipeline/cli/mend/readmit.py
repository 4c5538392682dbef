"""`readmit`: lets dropped files in."""

from typing import Annotated

import typer

from ...model.wording import counted, some
from .. import options
from ..app import lake_of
from ..terminal import say


def readmit(
    context: typer.Context,
    dataset: options.Dataset,
    by: options.By,
    reason: options.Reason,
    path: Annotated[str | None, typer.Option(metavar="GLOB", help="Only these files.")] = None,
) -> None:
    """Let in the files that were dropped while staging was full."""
    recorded = lake_of(context).readmit(dataset, path=path, by=by, reason=reason)
    if recorded.ids:
        files = f"{counted(len(recorded.ids), 'file')} in commit {recorded.commit}: {some(recorded.ids)}"
        say(f"Readmitted {files}. The next run takes them.")
    else:
        say("No file is dropped.")
