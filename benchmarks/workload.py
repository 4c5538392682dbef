"""The workload: devices that report four channels with two decimals, in one CSV each, under four checks.

As a program it writes the files, which keeps their memory out of the measuring process and so out of its children.
"""

import os
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .measure import SENSORLAKE, Cost, process

START = datetime(2026, 1, 1, tzinfo=UTC)
# The unit, the usual value and its daily swing.
CHANNELS = {"temp": ("degC", 12, 5), "rh": ("percent", 65, 15), "pressure": ("hPa", 1010, 3), "wind": ("m/s", 6, 2)}
SPIKE, RATE, FLAT = (3, 8), (0.05, 0.2), (0.01, 2 * 3600, 6 * 3600)
# ioos_qc takes longer the longer a flat line's span is, so beside it the spans are short.
BRIEF_FLAT = (0.01, 600, 1800)


def bounds(channel: str) -> tuple[list[float], list[float]]:
    _, usual, swing = CHANNELS[channel]
    return [usual - 3 * swing, usual + 3 * swing], [usual - 6 * swing, usual + 6 * swing]


def channels_of(n_channels: int) -> dict[str, str]:
    """So many names, each with the one of `CHANNELS` that it is like."""
    kinds = list(CHANNELS)
    return {f"{kinds[n % len(kinds)]}{n // len(kinds) or ''}": kinds[n % len(kinds)] for n in range(n_channels)}


def project(
    folder: Path, cadence: str = "1m", start: datetime = START, flat: tuple[float, int, int] = FLAT, n_channels: int = 4
) -> Path:
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    channels = "".join(
        f"      {name}:\n        unit: {CHANNELS[kind][0]}\n        checks:\n"
        f"          range: {{suspect: {bounds(kind)[0]}, fail: {bounds(kind)[1]}}}\n"
        f"          spike: {{suspect: {SPIKE[0]}, fail: {SPIKE[1]}}}\n"
        f"          rate_of_change: {{suspect: {RATE[0]}, fail: {RATE[1]}}}\n"
        f"          flat_line: {{tolerance: {flat[0]}, suspect: {flat[1]}s, fail: {flat[2]}s}}\n"
        for name, kind in channels_of(n_channels).items()
    )
    (folder / "sensorlake.yaml").write_text(
        f"project: bench\ndatasets:\n  weather:\n    start: {start:%Y-%m-%dT%H:%M:%SZ}\n    cadence: {cadence}\n"
        f"    sources:\n      - {{path: inbox/*.csv, timezone: UTC, sid: {{column: sid}}}}\n    channels:\n{channels}"
    )
    return folder


def scale_budget(folder: Path, scale: int) -> int:
    """Sets the budget at which a share of the data takes as many batches as all does by default, and gives its MiB."""
    budget = 400 + (2048 - 400) // scale
    with open(folder / "sensorlake.yaml", "a") as settings:
        settings.write(f"memory_budget: {budget}MiB\n")
    return budget


def deliver(
    folder: Path,
    devices: int,
    first: int,
    minutes: int,
    every: int = 1,
    name: str = "{sid}-{first}",
    n_channels: int = 4,
) -> None:
    """Writes the readings of some minutes since the start. Devices whose `name` is the same share a file."""
    process(
        [
            sys.executable,
            "-m",
            "benchmarks.workload",
            folder / "inbox",
            *map(str, (devices, first, minutes, every, n_channels)),
            name,
        ]
    )


def clock(minute: int) -> dict[str, str]:
    """The environment of a run at which the hour that ends at this minute has just closed."""
    return {"SENSORLAKE_NOW": (START + timedelta(minutes=minute + 5)).isoformat()}


def run(folder: Path, minute: int, *, afresh: bool = False) -> Cost:
    if afresh:
        shutil.rmtree(folder / "lake", ignore_errors=True)
    return process([*SENSORLAKE, "-C", folder, "run"], clock(minute))


def _write(inbox: Path, devices: int, first: int, minutes: int, every: int, n_channels: int, name: str) -> None:
    import numpy as np
    import polars as pl

    steps = np.arange(first, first + minutes, every)
    times = pl.Series(steps * 60_000_000 + int(START.timestamp()) * 10**6).cast(pl.Datetime("us")).dt.to_string("%F %T")
    for device in range(devices):
        random, sid, columns = np.random.default_rng([device, first]), f"dev{device:04d}", {}
        for channel, kind in channels_of(n_channels).items():
            _, usual, swing = CHANNELS[kind]
            wander = np.convolve(random.normal(0, swing / 5, len(steps) + 29), np.ones(30) / 30, "valid")
            values = (
                usual + swing * np.sin(steps * np.pi / 720 + device / 50) + wander + random.normal(0, 0.05, len(steps))
            )
            # One reading in 5,000 is a spike, and one sensor in 100 is stuck for a third of the time.
            values[random.random(len(steps)) < 2e-4] += 10
            if random.random() < 0.01:
                values[len(steps) // 3 : 2 * len(steps) // 3] = usual
            columns[channel] = values
        path = inbox / f"{name.format(sid=sid, first=first)}.csv"
        with open(path, "ab") as file:
            pl.DataFrame({"time": times, "sid": sid, **columns}).write_csv(
                file, float_precision=2, include_header=not file.tell()
            )
        os.utime(path, (START.timestamp() + 60 * (first + minutes),) * 2)


if __name__ == "__main__":
    _write(Path(sys.argv[1]), *map(int, sys.argv[2:7]), sys.argv[7])
