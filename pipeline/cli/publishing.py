"""The publishing commands."""

import typer

commands = typer.Typer()
