"""Ten years of readings are resampled by month and by water year, within a small memory budget."""

import tempfile
from pathlib import Path

from . import workload
from .measure import SENSORLAKE, process, report

_MINUTES, _BUDGET_MIB = 3653 * 24 * 60, 600


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = workload.project(Path(scratch), "5m")
        workload.deliver(folder, 4, 0, _MINUTES, every=5, name="all")
        workload.run(folder, _MINUTES)
        with open(folder / "sensorlake.yaml", "a") as settings:
            settings.write(f"memory_budget: {_BUDGET_MIB}MiB\n")
        for period in (["1mo"], ["1y", "--year-start", "10"]):
            cost = process([*SENSORLAKE, "-C", folder, "resample", "weather", "--every", *period])
            figure = f"{cost.peak_mib:.0f} MiB, in {cost.seconds:.0f} s"
            report(f"peak memory by {period[0]}", figure, f"under {_BUDGET_MIB}", holds=cost.peak_mib < _BUDGET_MIB)
