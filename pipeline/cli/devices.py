"""The devices commands."""

import typer

commands = typer.Typer()
