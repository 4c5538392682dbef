"""`files filter` against a plain polars scan, filter and write, on input ten times the memory budget."""

import shutil
import sys
import tempfile
from pathlib import Path

from .measure import SENSORLAKE, Cost, process, report, side_by_side

_BUDGET_MIB = 400
# Made in a process of its own, since a child's peak memory starts from its parent's.
_MAKE = """
import pathlib, sys
import numpy as np, polars as pl
folder, wanted, random, n = pathlib.Path(sys.argv[1]), int(sys.argv[2]), np.random.default_rng(1), 4_000_000
rows = pl.DataFrame({"rh": random.uniform(0, 104, n), "temp": random.normal(10, 8, n), "wind": random.gamma(2, 2, n)})
rows = rows.with_columns(sid=(pl.int_range(n) % 100).cast(pl.String), ts=pl.int_range(n).cast(pl.Datetime))
rows.write_parquet(seed := folder / "seed")
# Four files, each more than twice the budget.
pl.concat([pl.scan_parquet(seed)] * (wanted // 4 // seed.stat().st_size + 1)).sink_parquet(folder / "0.parquet")
seed.unlink()
for number in (1, 2, 3):
    (folder / f"{number}.parquet").hardlink_to(folder / "0.parquet")
"""
_PLAIN = """
import sys
import polars as pl
rows = pl.scan_parquet(sys.argv[1]).filter(pl.col("rh") <= 100, pl.col("temp") > -10)
# At the zstd level of the file tools.
rows.sink_parquet(sys.argv[2], compression="zstd", compression_level=1, mkdir=True)
"""


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
        source, output = Path(scratch, "source"), Path(scratch, "output")
        source.mkdir()
        process([sys.executable, "-c", _MAKE, source, str(10 * _BUDGET_MIB * 2**20)])
        size_mib = sum(path.stat().st_size for path in source.iterdir()) / 2**20

        def afresh(*command: str | Path) -> Cost:
            shutil.rmtree(output, ignore_errors=True)
            return process(command)

        options = ("--rule", "rh <= 100", "--rule", "temp > -10", "--memory-budget", f"{_BUDGET_MIB}MiB")
        costs = side_by_side(
            {
                "plain": lambda: afresh(sys.executable, "-c", _PLAIN, source, output / "clean.parquet"),
                "ours": lambda: afresh(*SENSORLAKE, "files", "filter", source, output / "a", output / "b", *options),
            }
        )
    ratio, peak = costs["ours"].seconds / costs["plain"].seconds, costs["ours"].peak_mib
    report(
        "files filter, clean and trash, over polars writing the clean rows", f"{ratio:.2f}", "1.5", holds=ratio <= 1.5
    )
    measure = f"files filter, peak memory on {size_mib:,.0f} MiB of Parquet"
    report(measure, f"{peak:.0f} MiB", f"{_BUDGET_MIB} MiB", holds=peak <= _BUDGET_MIB)
