"""An hour of four three-channel accelerometers at 1 kHz: from the edge's chunks to spectra, and on to compaction."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import sensorlake
from sensorlake import edge

from .measure import SENSORLAKE, process, report

RATE, SECONDS, BUDGET_MIB = 1000, 3600, 2048
DEVICES = {f"pier-{number}": 12.5 * number for number in range(1, 5)}
SETTINGS = """
project: bridge
lake: lake
datasets:
  vibration:
    start: 2026-03-01T00:00:00Z
    cadence: 1ms
    layout: per_device
    sources: [{path: inbox/**/*.parquet}]
    channels:
      x: &axis
        unit: m/s^2
        checks: {range: {fail: [-20, 20]}, spike: {suspect: 2}}
        psd: {segment: 4000, bands: {sway: [1, 100], rattle: [100, 500]}}
      y: *axis
      z: *axis
"""


def record(inbox: Path) -> None:
    """Each device hums at a frequency of its own, as a 24-bit converter over 2 g would give it, a minute at a time."""
    random, step = np.random.default_rng(0), 4 * 9.80665 / 2**24
    writers = {sid: edge.Writer(inbox, sid, rate=RATE, start="2026-03-01T00:00:00Z") for sid in DEVICES}
    for minute in range(SECONDS // 60):
        seconds = minute * 60 + np.arange(60 * RATE) / RATE
        for sid, hertz in DEVICES.items():
            values = np.sin(2 * np.pi * hertz * seconds) + random.normal(0, 0.02, (3, len(seconds)))
            writers[sid].write(dict(zip("xyz", np.rint(values / step) * step, strict=True)))
    for writer in writers.values():
        writer.flush()


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as folder:
        Path(folder, "sensorlake.yaml").write_text(SETTINGS)
        # A child's peak memory starts at its parent's, so the parent stays small.
        process([sys.executable, "-m", "benchmarks.fast_sensors", Path(folder, "inbox")])
        run = process([*SENSORLAKE, "-C", folder, "run"], {"SENSORLAKE_NOW": "2026-03-01T01:05:00Z"})
        compact = process([*SENSORLAKE, "-C", folder, "compact"], {"SENSORLAKE_NOW": "2026-03-03T00:00:00Z"})
        lake = sensorlake.open(folder)
        bands, objects = lake.query("vibration", "bands"), lake.query("vibration", "objects")

    hums = bands.filter(band="sway")
    assert hums["peak_frequency"].to_list() == [hertz for hertz in DEVICES.values() for _ in "xyz"]
    assert np.allclose(hums["rms"], 0.5**0.5, rtol=1e-3)
    readings = objects.filter(pl.col("zone").is_in(["lake_raw", "lake_refined"]))
    assert readings["n_records"].sum() == 2 * len(DEVICES) * RATE * SECONDS

    speed, peak = SECONDS / run.seconds, max(run.peak_mib, compact.peak_mib)
    report("chunks to spectra", f"{speed:.0f} times real time", "100", holds=speed >= 100)
    figure = f"{run.peak_mib:.0f} MiB to run, {compact.peak_mib:.0f} MiB to compact"
    report("peak memory", figure, f"{BUDGET_MIB} MiB", holds=peak <= BUDGET_MIB)
    sizes = [size / 2**20 for size in readings["size_bytes"]]
    figure = f"{len(sizes)} raw and refined, of {min(sizes):.0f} to {max(sizes):.0f} MiB"
    report("objects after compaction", figure, "16 to 256 MiB", holds=min(sizes) >= 16 and max(sizes) <= 256)


if __name__ == "__main__":
    record(Path(sys.argv[1])) if sys.argv[1:] else main()
