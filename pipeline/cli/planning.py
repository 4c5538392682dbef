"""The planning commands."""

import typer

commands = typer.Typer()
