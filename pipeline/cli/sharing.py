"""The sharing commands."""

import typer

commands = typer.Typer()
