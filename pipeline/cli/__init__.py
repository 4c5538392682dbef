"""The command line: a module per command, in a folder per panel of `--help`. All the work is done by `api`."""

from .app import app, main
from .look import explain, metrics, query, status
from .mend import acknowledge, decide, device, readmit, retract, review
from .operate import maintenance, run, up
from .share import export, plot, release
from .start import init, inspect, plan, suggest

__all__ = ["app", "main"]
for _module in (
    *(init, inspect, suggest, plan, run, up, status, query, explain, metrics),
    *(decide, retract, device, review, acknowledge, readmit, plot, export, release, maintenance),
):
    app.add_typer(_module.commands)
