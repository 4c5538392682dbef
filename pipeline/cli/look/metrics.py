"""The commands for monitoring and for backpressure."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...exports.destination import drafted
from .. import options
from ..app import lake_of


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
    else:
        with drafted(output) as draft:
            draft.write_text(text)
