"""A year of 600 devices is imported, and asked how it stands, within the memory budget."""

import tempfile
from pathlib import Path

from . import workload
from .headline import DAY
from .measure import IS_FULL, SENSORLAKE, process, report

_SCALE = 1 if IS_FULL else 10
_DAYS = 365 // _SCALE


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        budget = workload.scale_budget(folder := workload.project(Path(scratch), "10m"), _SCALE)
        workload.deliver(folder, 600, 0, _DAYS * DAY, every=10)
        for command in ("run", "status"):
            cost = process([*SENSORLAKE, "-C", folder, command], workload.clock(_DAYS * DAY))
            share = cost.peak_mib / budget
            figure = f"{share:.2f} times ({cost.peak_mib:,.0f} of {budget:,} MiB, in {cost.seconds:.1f} s)"
            report(f"peak memory of {command} on {_DAYS} days, against the budget", figure, "under 1", holds=share < 1)
