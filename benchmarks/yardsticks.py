"""What sensorlake is measured against, in the quickest form found. As a program: `floor FOLDER` or `stack FOLDER`."""

import shutil
import sys
from pathlib import Path

import polars as pl

from .workload import BRIEF_FLAT, CHANNELS, RATE, SPIKE, bounds


def _readings(folder: Path) -> pl.LazyFrame:
    """Told the times' format, polars parses them twice as fast as a schema would have it."""
    schema = {"time": pl.String, "sid": pl.String} | dict.fromkeys(CHANNELS, pl.Float64)
    files = pl.scan_csv(folder / "inbox" / "*.csv", schema=schema)
    return files.with_columns(pl.col("time").str.to_datetime("%Y-%m-%d %H:%M:%S"))


def floor(folder: Path, out: Path) -> None:
    """polars scans the files and writes one Parquet file."""
    _readings(folder).sink_parquet(out / "all.parquet")


def stack(folder: Path, out: Path) -> None:
    """polars reads, delta-rs stores raw and refined, ioos_qc flags each device, and polars aggregates."""
    import numpy as np
    from ioos_qc import qartod

    # A file is one device's, so the rows need no sorting.
    raw = _readings(folder).collect()
    raw.write_delta(out / "raw")
    flags: dict[str, list[np.ndarray]] = {}
    tolerance, *spans = BRIEF_FLAT
    for device in raw.partition_by("sid"):
        times = device["time"].to_numpy()
        for name in CHANNELS:
            values, (suspect, fail) = device[name].to_numpy(), bounds(name)
            results = {
                "range": qartod.gross_range_test(values, fail, suspect),
                "spike": qartod.spike_test(values, *SPIKE),
                "rate_of_change": qartod.rate_of_change_test(values, times, *RATE),
                "flat_line": qartod.flat_line_test(values, times, *spans, tolerance),
            }
            for check, result in results.items():
                flags.setdefault(f"{name}_qc_{check}", []).append(np.asarray(result, np.int8))
    refined = raw.with_columns(pl.Series(name, np.concatenate(parts)) for name, parts in flags.items())
    refined.write_delta(out / "refined")
    used = refined.with_columns(pl.when(pl.max_horizontal(f"^{name}_qc_.*$") < 4).then(name) for name in CHANNELS)
    statistics = [getattr(pl.col(*CHANNELS), stat)().name.suffix(f"_{stat}") for stat in ("mean", "min", "max", "std")]
    for name, every in (("hourly", "1h"), ("daily", "1d")):
        used.group_by("sid", pl.col("time").dt.truncate(every)).agg(statistics).write_parquet(out / f"{name}.parquet")


if __name__ == "__main__":
    home = Path(sys.argv[2])
    shutil.rmtree(home / sys.argv[1], ignore_errors=True)
    (home / sys.argv[1]).mkdir()
    {"floor": floor, "stack": stack}[sys.argv[1]](home, home / sys.argv[1])
