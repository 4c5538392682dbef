"""The commands for monitoring and for backpressure."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import options
from ..app import lake_of

commands = typer.Typer()


@commands.command(rich_help_panel="Look")
def metrics(
    context: typer.Context,
    dataset: options.AnyDataset = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Replace this file, for a textfile collector.")
    ] = None,
) -> None:
    """Print the service levels as Prometheus text."""
    text = lake_of(context).metrics(dataset)
    if output is None:
        sys.stdout.write(text)
    elif output.exists() and not output.is_file():
        output.write_text(text)
    else:
        # A collector must never read half a file.
        unfinished = output.with_name(f"{output.name}.{os.getpid()}.tmp")
        unfinished.write_text(text)
        unfinished.replace(output)
