"""Holes cut into Vlinder's temperatures: the estimates of `filled` against a straight line and a regression.

The regression is on the three stations that correlate best and have the whole hole, fitted to all the other readings.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import sensorlake

from .measure import report
from .vlinder import case

SETTINGS = """
project: holes
lake: lake
datasets:
  weather:
    start: 2022-10-04
    end: 2022-10-15
    cadence: 5m
    sources: [{path: inbox/*.csv, timezone: UTC, sid: {column: sid}, settle: 0s}]
    channels: {temp: {unit: degC, fill: {up_to: 25h}}}
"""
# By a hole's hours: the bar, the lakes that are built, and the holes in each.
TRIALS = {1: (1.0, 2, 200), 6: (0.75, 4, 50), 24: (0.95, 12, 14)}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := case(Path(scratch))):
            return
        lake = sensorlake.open(folder)
        lake.run()
        truth = lake.query("weather", "refined", channel="temp", wide="value")
        random = np.random.default_rng(int(os.environ.get("SEED", "0")))
        for hours, (bar, n_lakes, n_holes) in TRIALS.items():
            trials = [_trial(Path(scratch, "holes"), truth, 12 * hours, n_holes, random) for _ in range(n_lakes)]
            ours, band, line, regression = np.concatenate(trials, axis=1)
            error, *rivals = (np.sqrt(np.mean(each**2)) for each in (ours, line, regression))
            ratio, inside = error / min(rivals), np.mean(np.abs(ours) <= band)
            figure = f"{ratio:.2f} times ({error:.2f} K; line {rivals[0]:.2f} K, regression {rivals[1]:.2f} K)"
            report(f"{n_lakes * n_holes} holes of {hours} h, RMS error", figure, f"at most {bar}", holds=ratio <= bar)
            report("  truth inside the band", f"{inside:.1%}", "88 to 99%", holds=0.88 <= inside <= 0.99)


def _trial(folder: Path, truth: pl.DataFrame, length: int, n_holes: int, random: np.random.Generator) -> np.ndarray:
    """For each reading that was cut out: our error, our band, and the errors of the line and of the regression."""
    sids, whole = truth.columns[1:], truth.drop("ts").to_numpy().T
    values, holes = whole.copy(), []
    while len(holes) < n_holes:
        station, first = random.integers(len(sids)), random.integers(1, truth.height - length)
        # A hole keeps an hour from the next, and no station loses more than a third of what it has.
        is_free = not np.isnan(values[station, max(0, first - 12) : first + length + 12]).any()
        if is_free and np.isfinite(values[station]).sum() - length >= np.isfinite(whole[station]).sum() * 2 / 3:
            values[station, first : first + length] = np.nan
            holes.append((station, np.arange(first, first + length)))

    shutil.rmtree(folder, ignore_errors=True)
    (folder / "inbox").mkdir(parents=True)
    (folder / "sensorlake.yaml").write_text(SETTINGS)
    cut = pl.DataFrame(values.T, sids, nan_to_null=True).with_columns(truth["ts"])
    cut.unpivot(index="ts", variable_name="sid", value_name="temp").drop_nulls().write_csv(folder / "inbox" / "all.csv")
    lake = sensorlake.open(folder)
    lake.run()
    estimate, band = (
        truth.select("ts").join(lake.query("weather", "filled", wide=name), "ts", "left", maintain_order="left")
        for name in ("value", "uncertainty")
    )
    found = []
    for station, at in holes:
        own, true, ends = values[station], whole[station, at], [at[0] - 1, at[-1] + 1]
        ours, width = (each[sids[station]].to_numpy()[at] for each in (estimate, band))
        regressed = _regressed(own, values[~np.isnan(values[:, at]).any(axis=1)])[at]
        found.append([ours - true, width, np.interp(at, ends, own[ends]) - true, regressed - true])
    return np.concatenate(found, axis=1)


def _regressed(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    def likeness(other: np.ndarray) -> float:
        both = ~np.isnan(own + other)
        return np.corrcoef(own[both], other[both])[0, 1] if 2 * both.sum() > np.isfinite(own).sum() else -1

    terms = np.column_stack([*sorted(others, key=likeness)[-3:], np.ones(len(own))])
    known = ~np.isnan(terms.sum(axis=1) + own)
    return terms @ np.linalg.lstsq(terms[known], own[known], rcond=None)[0]
