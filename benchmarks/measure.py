"""Whole processes, measured side by side."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

SENSORLAKE = (sys.executable, "-m", "sensorlake")
SAMPLES = Path(os.environ.get("SENSORLAKE_SAMPLES", Path(__file__).parents[2] / "shared"))
ROUNDS = int(os.environ.get("ROUNDS", "5"))
# Whether those that are scaled down by default run at their full size.
IS_FULL = os.environ.get("FULL") == "1"
# A child counts its parent's peak memory as its own, so a small process starts it.
_STARTER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    processor_seconds: float


def process(command: Sequence[str | Path], env: dict[str, str] | None = None) -> Cost:
    """The wall time, peak resident memory and processor time of a command, which must succeed."""
    # Else a process that syncs its own files would wait for those of the one before it.
    os.sync()
    starter = [sys.executable, "-S", "-c", _STARTER, *command]
    told = subprocess.run(starter, stdout=subprocess.PIPE, env=os.environ | (env or {}), check=True).stdout
    seconds, peak, processor_seconds = map(float, told.split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), processor_seconds)


def side_by_side(rivals: dict[str, Callable[[], Cost]], rounds: int = ROUNDS) -> dict[str, Cost]:
    """The medians of rivals that take turns, so that a slow minute hits them all."""
    turns = [{name: once() for name, once in rivals.items()} for _ in range(rounds)]
    columns = {name: zip(*(astuple(turn[name]) for turn in turns), strict=True) for name in rivals}
    return {name: Cost(*map(statistics.median, each)) for name, each in columns.items()}


def report(measure: str, figure: str, bar: str, *, holds: bool) -> None:
    print(f"{'ok  ' if holds else 'MISS'}  {measure}: {figure} (bar: {bar})", flush=True)
