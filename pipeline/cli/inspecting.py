"""The inspecting commands."""

import typer

commands = typer.Typer()
