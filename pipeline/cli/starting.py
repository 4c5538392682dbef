"""The starting commands."""

import typer

commands = typer.Typer()
