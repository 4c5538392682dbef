"""A day of 5,000 devices is taken, merged, amended and recomputed, each within the default memory budget."""

import tempfile
from pathlib import Path

from . import workload
from .headline import BUDGET_MIB, DAY
from .measure import SENSORLAKE, process, report

_SIGNED = ("--by", "benchmark", "--reason", "to measure")
_STEPS = {
    "run": ("run",),
    "compact": ("compact", "--force"),
    "retract one device": ("retract", "weather", "--sid", "dev0003", *_SIGNED),
    "run again": ("run",),
    "reread all": ("reread", "weather", "--path", "inbox/*", *_SIGNED),
    "verify --reproduce": ("verify", "--reproduce"),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workload.deliver(folder := workload.project(Path(scratch)), 5000, 0, DAY)
        for name, command in _STEPS.items():
            peak = process([*SENSORLAKE, "-C", folder, *command], workload.clock(DAY)).peak_mib
            report(f"peak memory of {name}", f"{peak:.0f} MiB", f"under {BUDGET_MIB}", holds=peak < BUDGET_MIB)
