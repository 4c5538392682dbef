"""A lake of ten devices that has grown hour by hour, before and after its upkeep, with the default settings."""

from datetime import timedelta
from pathlib import Path

import sensorlake

from .. import workload
from ..measure import report

DEVICES, N_RUNS, _BAR = 10, 72, 0.5


def main(folder: Path) -> None:
    def lake(minute: int) -> sensorlake.Lake:
        return sensorlake.Lake(folder, _clock=lambda: workload.START + timedelta(minutes=minute + 5))

    def past() -> list[object]:
        tables, commits = ("raw", "refined", "hourly"), range(10, 5 * N_RUNS, 70)
        return [sensorlake.open(folder).query("weather", name, as_of=at).rows() for name in tables for at in commits]

    workload.project(folder, "10m")
    for minute in range(0, N_RUNS * 60, 60):
        workload.deliver(folder, DEVICES, minute, 60, every=10)
        lake(minute + 60).run()
    (_, given), (n_before, before), expected = _usage(folder / "inbox"), _usage(folder / "lake"), past()
    lake(N_RUNS * 60 + 2 * 1440).compact()
    lake(N_RUNS * 60 + 10 * 1440).expire()
    n_after, after = _usage(folder / "lake")
    figure = f"{n_after / n_before:.2f} times: {n_after / N_RUNS:.1f} a run, from {n_before / N_RUNS:.1f}"
    report("files of a lake grown by the hour, after upkeep", figure, f"{_BAR}", holds=n_after <= _BAR * n_before)
    figure = f"{after / before:.2f} times: {after / given:.1f} times the input, from {before / given:.1f}"
    report("its bytes", figure, f"{_BAR}", holds=after <= _BAR * before)
    is_whole = past() == expected and not sensorlake.open(folder).verify()["weather"].problems
    report("its past", "the same" if is_whole else "not the same", "the same", holds=is_whole)


def _usage(folder: Path) -> tuple[int, int]:
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return len(sizes), sum(sizes)
