"""The program itself: its global options, and how errors become exit statuses."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api import Lake
from ..ledger.dataset import Progress
from ..model.errors import SensorlakeError, UsageError
from ..model.version import VERSION
from .terminal import relaying, warn

FAILED, WRONG_USAGE, QUARANTINED = 1, 2, 3

app = typer.Typer(
    help="Logger files in; quality-flagged series and aggregates out, where every number can explain itself.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"sensorlake {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    directory: Annotated[Path, typer.Option("-C", metavar="DIR", help="The folder with sensorlake.yaml.")] = Path(),
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Tell what is read, committed and retried.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    context.obj = directory
    if verbose:
        context.with_resource(relaying(logging.getLogger("sensorlake"), "%(asctime)s %(message)s", "dim"))


def add(panel: str, *commands: Callable[..., None] | typer.Typer) -> None:
    """Adds commands, or groups of them, to a panel of `--help`."""
    for command in commands:
        # Typer lists all commands before any group, so each keeps its place by being a group without a name.
        if not isinstance(group := command, typer.Typer):
            group = typer.Typer()
            group.command(rich_help_panel=panel)(command)
        app.add_typer(group, rich_help_panel=panel)


def lake_of(context: typer.Context, progress: Progress | None = None) -> Lake:
    """The project that -C names."""
    return Lake(context.obj, _progress=progress)


def given(context: typer.Context, *but: str) -> dict[str, Any]:
    """The command's parameters but these, to hand to its verb, which names them alike."""
    return {name: value for name, value in context.params.items() if name not in but}


def main(arguments: list[str] | None = None) -> None:
    """Runs a command, and exits with its status."""
    with exit_statuses():
        app(arguments, prog_name="sensorlake")


def told(error: SensorlakeError) -> int:
    """Prints the error, and gives its exit status."""
    warn(str(error), "red")
    return WRONG_USAGE if isinstance(error, UsageError) else FAILED


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Turns an error into its message and an exit status, with no traceback."""
    try:
        yield
    except SensorlakeError as error:
        sys.exit(told(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        warn(f"{error.filename or 'The system'}: {error.strerror or error}. Mend that, then try again.", "red")
        sys.exit(FAILED)
