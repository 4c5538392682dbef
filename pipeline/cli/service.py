"""The service commands."""

import typer

commands = typer.Typer()


def describe(levels: dict[str, object]) -> list[str]:
    """The service levels as lines of `status`."""
    return []
