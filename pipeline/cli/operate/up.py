"""`up` and `demo`, which hand over to Dagster."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..app import lake_of


def up(
    context: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port of Dagster's UI.")] = 3000,
) -> None:
    """Serve the workbench and Dagster on 127.0.0.1, with sensors and schedules on."""
    _hand_over("up", str(lake_of(context).directory), str(port))


def demo(
    context: typer.Context,
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: sensorlake-demo.")] = None,
) -> None:
    """Simulate a network with faults and a backlog, run it through Dagster, and show what happened."""
    chosen = context.obj / directory if directory else context.obj
    _hand_over("demo", str(Path("sensorlake-demo") if directory is None and chosen == Path() else chosen))


def _hand_over(*arguments: str) -> None:
    """Becomes the process that has Dagster loaded, which no other command should pay for."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    command = [sys.executable, "-P", "-m", "sensorlake.assets", *arguments]
    if os.name == "nt":
        # There, `exec` would give the prompt back at once, and split a path at its spaces.
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)
