"""One file of 5 GB, within the default memory budget. It needs 8 GB of scratch space."""

import tempfile
from pathlib import Path

from . import workload
from .headline import BUDGET_MIB, DAY
from .measure import report


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, days = workload.project(Path(scratch)), 0
        while not days or (folder / "inbox" / "all.csv").stat().st_size < 5e9:
            workload.deliver(folder, 100, days * DAY, 30 * DAY, name="all")
            days += 30
        size, cost = (folder / "inbox" / "all.csv").stat().st_size, workload.run(folder, days * DAY)
    figure = f"{cost.peak_mib:.0f} MiB, for {size / 1e9:.1f} GB in {cost.seconds:.0f} s"
    report("peak memory", figure, f"under {BUDGET_MIB}", holds=cost.peak_mib < BUDGET_MIB)
