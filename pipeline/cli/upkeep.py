"""The upkeep commands."""

import typer

commands = typer.Typer()
