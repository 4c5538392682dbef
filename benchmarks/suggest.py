"""`suggest` on a year of 100 devices, against importing that year without any checks."""

import re
import tempfile
from pathlib import Path

from . import workload
from .measure import SENSORLAKE, process, report, side_by_side

_YEAR = 365 * 24 * 60


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = workload.project(Path(scratch), "10m")
        settings = folder / "sensorlake.yaml"
        settings.write_text(re.sub(r" +checks:\n( {10}.*\n)+", "", settings.read_text()))
        workload.deliver(folder, 100, 0, _YEAR, every=10)
        costs = side_by_side(
            {
                "import": lambda: workload.run(folder, _YEAR, afresh=True),
                "suggest": lambda: process([*SENSORLAKE, "-C", folder, "suggest", "weather"], workload.clock(_YEAR)),
            }
        )
    ours, theirs = costs["suggest"], costs["import"]
    figure = f"{ours.seconds / theirs.seconds:.2f} times ({ours.seconds:.1f} s against {theirs.seconds:.1f} s)"
    report("its time against the import", figure, "at most 1", holds=ours.seconds <= theirs.seconds)
    report("its peak memory", f"{ours.peak_mib:,.0f} MiB", "under 2,048 MiB", holds=ours.peak_mib < 2048)
