"""The peak memory of writing a large table to a file, against a small budget."""

import subprocess
import sys
from pathlib import Path

from .. import workload
from ..measure import SENSORLAKE, report

DEVICES, DAYS, BUDGET_MIB = 100, 20, 500
_COMMANDS = {
    "query to Parquet": "query weather refined -o out.parquet",
    "query to CSV": "query weather refined -o out.csv",
    "export to NetCDF": "export weather refined -o out.nc",
    "export to xlsx, of one channel's three days": "export weather refined --channel temp --to 2026-01-04 -o out.xlsx",
}
# A child's peak is at least its parent's, and this process has held lakes of its own.
_ALONE = "import sys; from benchmarks.measure import process; print(process(sys.argv[1:]).peak_mib)"


def main(folder: Path) -> None:
    workload.deliver(workload.project(folder), DEVICES, 0, DAYS * 1440)
    workload.run(folder, DAYS * 1440)
    settings = (folder / "sensorlake.yaml").read_text()

    def peak(command: str, budget: str) -> float:
        (folder / "sensorlake.yaml").write_text(f"{settings}memory_budget: {budget}\n")
        *words, output = command.split()
        whole = [sys.executable, "-c", _ALONE, *SENSORLAKE, "-C", folder, *words, folder / output]
        return float(subprocess.run(whole, check=True, capture_output=True).stdout)

    held = peak(_COMMANDS["query to Parquet"], "64GiB")
    print(f"      {DEVICES * DAYS * 1440:,} refined rows take {held:.0f} MiB when they are held at once")
    for name, command in _COMMANDS.items():
        used = peak(command, f"{BUDGET_MIB}MiB")
        figure = f"{used / BUDGET_MIB:.2f} times the budget ({used:.0f} MiB)"
        report(f"peak memory of {name}", figure, "under 1", holds=used < BUDGET_MIB)
