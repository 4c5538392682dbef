"""From a file's arrival to its commit, under `sensorlake up`."""

import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import sensorlake

from . import workload
from .measure import SENSORLAKE, report

N_FILES = 100


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as spare:
        folder = workload.project(
            Path(scratch), start=datetime.now(UTC).replace(minute=0, second=0) - timedelta(hours=1)
        )
        spare.bind(("127.0.0.1", 0))
        command = [*SENSORLAKE, "-C", folder, "up", "--port", str(spare.getsockname()[1])]
        spare.close()
        up = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
        try:
            # The first file only shows that the daemon has started.
            _drop(folder, 0)
            _committed(folder, 1)
            arrivals = {}
            for number in range(1, N_FILES + 1):
                time.sleep(random.expovariate(1))
                arrivals[f"inbox/{number}.csv"] = _drop(folder, number)
            commits = _committed(folder, N_FILES + 1)
        finally:
            os.killpg(up.pid, signal.SIGKILL)
            up.wait()
    waits = pl.Series([(commits[path] - arrived).total_seconds() for path, arrived in arrivals.items()])
    p99 = waits.quantile(0.99, "higher") or 0.0
    report(f"P99 over {N_FILES} files", f"{p99:.1f} s (median {waits.median():.1f} s)", "under 20 s", holds=p99 < 20)


def _drop(folder: Path, number: int) -> datetime:
    now = datetime.now(UTC)
    (folder / "inbox" / f"{number}.csv").write_text(
        f"time,sid,temp,rh,pressure,wind\n{now:%F %T},dev{number},12,65,1010,6\n"
    )
    return now


def _committed(folder: Path, n_files: int) -> dict[str, datetime]:
    """When each file's commit was made, once there are this many."""
    lake, deadline = sensorlake.open(folder), time.monotonic() + 300
    while (deliveries := lake._project.dataset("weather").head().table("deliveries")).height < n_files:
        if time.monotonic() > deadline:
            raise TimeoutError("The daemon did not take the files.")
        time.sleep(1)
    return dict(deliveries.join(lake.query("weather", "commits"), on="commit").select("path", "ts").rows())
