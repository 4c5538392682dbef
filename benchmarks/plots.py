"""A plot of a year of one-minute readings, beside one of a day."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from .measure import SENSORLAKE, process, report, side_by_side

_SETTINGS = """
project: plots
datasets:
  weather:
    start: 2025-01-01
    end: 2026-01-01
    cadence: 1m
    sources: [{path: year.csv, timezone: UTC, sid: {value: mast}}]
    channels: {temp: {unit: degC, checks: {spike: {fail: 5}}}}
"""
_BAR = 4


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        minute = pl.int_range(365 * 1440)
        year = pl.select(time=pl.datetime(2025, 1, 1) + pl.duration(minutes=minute), temp=(minute / 229).sin().round(2))
        year.write_csv(Path(folder, "year.csv"))
        Path(folder, "sensorlake.yaml").write_text(_SETTINGS)
        process([*SENSORLAKE, "-C", folder, "run"])
        plot = [*SENSORLAKE, "-C", folder, "plot", "weather", "mast", "temp", "--to"]
        ends = {"day": "2025-01-02", "year": "2026-01-01"}
        costs = side_by_side({name: partial(process, [*plot, end]) for name, end in ends.items()})
    ratio = costs["year"].seconds / costs["day"].seconds
    figure = f"{ratio:.1f} times a day's ({costs['year'].seconds:.1f} s)"
    report("plot of a year of minutes", figure, f"{_BAR} times", holds=ratio <= _BAR)
