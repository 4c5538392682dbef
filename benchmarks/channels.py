"""One more hour of ten devices, with 300 channels against 30. Every channel has the four checks."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import workload
from .measure import Cost, report, side_by_side

DEVICES, HISTORY = 10, 36 * 60


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rivals = {}
        for n_channels in (30, 300):
            folder = workload.project(Path(scratch, str(n_channels)), n_channels=n_channels)
            workload.deliver(folder, DEVICES, 0, HISTORY, n_channels=n_channels)
            workload.run(folder, HISTORY)
            rivals[str(n_channels)] = partial(_one_more_hour, folder, n_channels, itertools.count(HISTORY, 60))
        # The first hour after an import stores the imported day anew.
        turns = {"the first hour after an import": side_by_side(rivals, 1), "one more hour": side_by_side(rivals)}
    for measure, costs in turns.items():
        few, many = (cost.seconds for cost in costs.values())
        figure = f"{many / few:.2f} times ({many:.2f} s against {few:.2f} s)"
        report(f"{measure}, with 300 channels against 30", figure, "at most 3", holds=many / few <= 3)


def _one_more_hour(folder: Path, n_channels: int, minutes: Iterator[int]) -> Cost:
    workload.deliver(folder, DEVICES, first := next(minutes), 60, n_channels=n_channels)
    return workload.run(folder, first + 60)
