"""Work follows what changed, never the age of the lake or the size of the inbox."""

import itertools
import sys
import tempfile
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import sensorlake
from sensorlake.store import LocalStore

from . import workload
from .headline import DAY
from .measure import SENSORLAKE, Cost, process, report, side_by_side

DEVICES = 20


class CountingStore(LocalStore):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.requests: Counter[str] = Counter()
        for verb in ("read", "create", "replace", "delete", "entries"):
            setattr(self, verb, partial(self._counted, verb, getattr(self, verb)))

    def _counted(self, verb: str, call: Any, *arguments: Any) -> Any:
        self.requests[verb] += 1
        return call(*arguments)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _one_more_hour(Path(scratch))
        _backlog(workload.project(Path(scratch, "backlog")))
        _nothing_to_do(workload.project(Path(scratch, "idle")))
        _empty_windows(workload.project(Path(scratch, "empty")))


def _one_more_hour(scratch: Path) -> None:
    """Two lakes that end at the same hour, one with 73 days of history and one with two years."""
    end, lakes = 730 * DAY, {}
    for days in (73, 730):
        folder = workload.project(scratch / f"{days}", "10m", workload.START + timedelta(730 - days))
        # The last day comes apart, so that it lies in the same objects in both, however the history was batched.
        for first, stop in ((end - days * DAY, end - DAY), (end - DAY, end)):
            workload.deliver(folder, DEVICES, first, stop - first, every=10)
            workload.run(folder, stop)
        lakes[days] = (folder, itertools.count(end, 60))

    def arrive(days: int) -> tuple[Path, int]:
        folder, minute = lakes[days][0], next(lakes[days][1])
        workload.deliver(folder, DEVICES, minute, 60, every=10)
        return folder, minute + 60

    def timed(days: int) -> Cost:
        return workload.run(*arrive(days))

    def requests(days: int) -> int:
        folder, minute = arrive(days)
        store = CountingStore(folder / "lake")
        _open(folder, minute, store).run()
        return store.requests.total()

    young, old = (
        cost.seconds for cost in side_by_side({str(days): partial(timed, days) for days in lakes}, 7).values()
    )
    report(
        "one more hour, at ten times the history",
        f"{old / young:.2f} times ({old:.2f} s)",
        "at most 1.2",
        holds=old / young <= 1.2,
    )
    few, many = map(requests, lakes)
    report("its store requests", f"{many} against {few}", "as many", holds=many <= few)


def _backlog(folder: Path) -> None:
    workload.deliver(folder, DEVICES, 0, 10 * DAY, every=2)
    workload.run(folder, 10 * DAY)
    workload.deliver(folder, 1, 8 * DAY + 601, 179, every=2)
    done = _open(folder, 10 * DAY).run()["weather"].recomputed
    # The spike check looks 3 minutes ahead, and the flat line 6 hours and 3 minutes back.
    figure = f"{done['refined']} of 240 refined hours, {done['hourly']} hourly, {done['daily']} day"
    report(
        "a three-hour backlog recomputes",
        figure,
        "the 11 hours in reach",
        holds=done["refined"] <= 11 and done["daily"] == 1,
    )


def _nothing_to_do(folder: Path) -> None:
    for hour in range(10):
        workload.deliver(folder, 1000, hour * 60, 60, every=10)
    workload.run(folder, 600)
    listing = "import os, sys; [entry.stat() for entry in os.scandir(sys.argv[1])]"
    rivals = {
        "run": lambda: workload.run(folder, 600),
        "help": lambda: process([*SENSORLAKE, "--help"]),
        "listing": lambda: process([sys.executable, "-c", listing, folder / "inbox"]),
    }
    idle, helping, listed = (cost.seconds for cost in side_by_side(rivals, 7).values())
    ratio = idle / (helping + listed)
    report(
        "nothing to do over 10,000 files, against --help and a listing",
        f"{ratio:.2f} times ({idle:.2f} s)",
        "at most 2",
        holds=ratio <= 2,
    )
    opened: list[str] = []
    sys.addaudithook(
        lambda event, details: (
            opened.append(details[0]) if event == "open" and str(folder / "inbox") in str(details[0]) else None
        )
    )
    _open(folder, 600).run()
    report("inbox files that it opens", str(len(opened)), "none", holds=not opened)


def _empty_windows(folder: Path) -> None:
    workload.deliver(folder, 1000, 0, 60)
    workload.run(folder, DAY)
    cost = workload.run(folder, 5 * 365 * DAY)
    report(
        "five years of empty windows, 1,000 devices absent", f"{cost.seconds:.1f} s", "seconds", holds=cost.seconds < 10
    )


def _open(folder: Path, minute: int, store: LocalStore | None = None) -> sensorlake.Lake:
    return sensorlake.Lake(folder, _clock=lambda: workload.START + timedelta(minutes=minute + 5), _store=store)
