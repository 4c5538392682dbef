"""What sensorlake is measured against. As a program: `floor FOLDER` or `stack FOLDER`."""

import shutil
import sys
from pathlib import Path

import polars as pl

from .workload import CHANNELS, FLAT, RATE, SPIKE, bounds

_SCHEMA = {"time": pl.Datetime("us"), "sid": pl.String} | dict.fromkeys(CHANNELS, pl.Float64)


def floor(folder: Path, out: Path) -> None:
    """polars scans the files and writes one Parquet file."""
    pl.scan_csv(folder / "inbox" / "*.csv", schema=_SCHEMA).sink_parquet(out / "all.parquet")


def stack(folder: Path, out: Path) -> None:
    """polars reads, delta-rs stores raw and refined, ioos_qc flags each device, and polars aggregates."""
    import numpy as np
    from ioos_qc import qartod

    raw = pl.scan_csv(folder / "inbox" / "*.csv", schema=_SCHEMA).sort("sid", "time").collect()
    raw.write_delta(out / "raw")
    flags: dict[str, list[np.ndarray]] = {}
    for device in raw.partition_by("sid"):
        times = device["time"].to_numpy()
        for name in CHANNELS:
            values, (suspect, fail) = device[name].to_numpy(), bounds(name)
            results = {
                "_range": qartod.gross_range_test(values, fail, suspect),
                "_spike": qartod.spike_test(values, *SPIKE),
                "_rate_of_change": qartod.rate_of_change_test(values, times, *RATE),
                "_flat_line": qartod.flat_line_test(values, times, FLAT[1], FLAT[2], FLAT[0]),
            }
            for check, result in (results | {"": qartod.qartod_compare(list(results.values()))}).items():
                flags.setdefault(f"{name}_qc{check}", []).append(np.asarray(result, np.int8))
    refined = raw.with_columns(pl.Series(name, np.concatenate(parts)) for name, parts in flags.items())
    refined.write_delta(out / "refined")
    used = {name: pl.col(name).filter(pl.col(f"{name}_qc") != 4) for name in CHANNELS}
    statistics = [
        getattr(values, stat)().alias(f"{name}_{stat}")
        for name, values in used.items()
        for stat in ("mean", "min", "max", "std", "count")
    ]
    for name, every in (("hourly", "1h"), ("daily", "1d")):
        refined.group_by("sid", pl.col("time").dt.truncate(every)).agg(statistics).write_parquet(
            out / f"{name}.parquet"
        )


if __name__ == "__main__":
    home = Path(sys.argv[2])
    shutil.rmtree(home / sys.argv[1], ignore_errors=True)
    (home / sys.argv[1]).mkdir()
    {"floor": floor, "stack": stack}[sys.argv[1]](home, home / sys.argv[1])
