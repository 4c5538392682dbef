"""The command line. Each module adds a family of commands; all the work is done by `api`."""

from . import devices, inspecting, lateness, looking, planning, publishing, running, service, sharing, starting, upkeep
from .app import app, main

__all__ = ["app", "main"]
_FAMILIES = (starting, inspecting, running, looking, lateness, devices, sharing, publishing, upkeep, service, planning)
for _family in _FAMILIES:
    app.add_typer(_family.commands)
