"""A day of 1,000 devices against the floor and the usual stack, and ten days against one."""

import os
import sys
import tempfile
from pathlib import Path

from . import workload
from .measure import SENSORLAKE, process, report, side_by_side

DAY, BUDGET_MIB = 1440, 2048


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        one, ten = (workload.project(Path(scratch, name), flat=workload.BRIEF_FLAT) for name in ("one", "ten"))
        workload.deliver(one, 1000, 0, DAY)
        for day in range(10):
            workload.deliver(ten, 1000, day * DAY, DAY)
        costs = side_by_side(
            {
                "floor": lambda: process([sys.executable, "-m", "benchmarks.yardsticks", "floor", one]),
                "stack": lambda: process([sys.executable, "-m", "benchmarks.yardsticks", "stack", one]),
                "sensorlake": lambda: workload.run(one, DAY, afresh=True),
                "ten days": lambda: workload.run(ten, 10 * DAY, afresh=True),
                "starting": lambda: process([*SENSORLAKE, "--version"]),
            }
        )
        ours, theirs = (
            sum(f.stat().st_size for f in (one / name).rglob("*.parquet")) for name in ("lake/lake_raw", "stack/raw")
        )
    for name, cost in costs.items():
        print(
            f"      {name}: {cost.seconds:.2f} s, {cost.processor_seconds:.2f} s on processors, {cost.peak_mib:.0f} MiB"
        )
    floor, stack, day, days, starting = (cost.seconds for cost in costs.values())
    n_cores, working = os.cpu_count() or 1, costs["sensorlake"].processor_seconds - costs["starting"].processor_seconds
    best = starting + working / n_cores
    print(
        f"      With {n_cores} cores busy from the end of its imports on, the run would take {best:.2f} s: "
        f"{stack / best:.1f} times the stack's speed, and {best / floor:.1f} times the floor's time"
    )
    peak = max(costs["sensorlake"].peak_mib, costs["ten days"].peak_mib)
    report("speed against the stack", f"{stack / day:.1f} times", "at least 5", holds=stack / day >= 5)
    report("time against the floor", f"{day / floor:.1f} times", "at most 3", holds=day / floor <= 3)
    report("ten days against one", f"{days / day:.1f} times", "at most 11", holds=days / day <= 11)
    report("peak memory", f"{peak:.0f} MiB", f"under {BUDGET_MIB}", holds=peak < BUDGET_MIB)
    report(
        "lake_raw against the stack's raw table",
        f"{ours / theirs:.2f} times",
        "at most 0.7",
        holds=ours / theirs <= 0.7,
    )
