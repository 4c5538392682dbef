"""Ten times the history: importing it, asking how it stands, and knowing which files have been taken."""

import os
import tempfile
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path

import sensorlake
from sensorlake.store import LocalStore

from . import workload
from .headline import DAY
from .measure import IS_FULL, SENSORLAKE, Cost, process, report, side_by_side

_DEVICES, _SCALE = 20, 1 if IS_FULL else 5
_YEAR = 365 // _SCALE * DAY
_END = 10 * _YEAR
_QUESTIONS = {
    "status": ("status",),
    "metrics": ("metrics",),
    "query gaps": ("query", "weather", "gaps"),
    "a report of 31 days": ("report", "weather", "--output"),
}


class _Weighing(LocalStore):
    """Counts the bytes that are read and written, by the name of their folder."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.n_bytes: Counter[str] = Counter()

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        self.n_bytes[Path(key).parent.name] += len(data := super().read(key, start, end))
        return data

    def replace(self, key: str, data: bytes) -> None:
        self.n_bytes[Path(key).parent.name] += len(data)
        super().replace(key, data)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        young, old, long = (
            _archive(Path(scratch, f"{years}-{each}"), years, each) for years, each in ((1, 1), (10, 1), (10, 10))
        )
        _imports(young, {"in ten times the files": old, "in files ten times as long": long})
        _questions(young, old)
        _files_taken(Path(scratch))


def _archive(folder: Path, years: int, years_a_file: int) -> Path:
    workload.project(folder, "10m", workload.START + timedelta(minutes=_END - years * _YEAR))
    workload.scale_budget(folder, _SCALE)
    for first in range(_END - years * _YEAR, _END, years_a_file * _YEAR):
        workload.deliver(folder, _DEVICES, first, years_a_file * _YEAR, every=10)
    return folder


def _imports(young: Path, older: dict[str, Path]) -> None:
    """Once each, since they take minutes, and against the mean of the short import just before and just after."""
    after = workload.run(young, _END).seconds
    for name, folder in older.items():
        ten, n_objects = workload.run(folder, _END).seconds, len(list(folder.glob("lake/lake_raw/**/*.parquet")))
        before, after = after, workload.run(young, _END, afresh=True).seconds
        one = (before + after) / 2
        report(
            f"importing {_END // DAY:,} days against {_YEAR // DAY}, {name}",
            f"{ten / one:.1f} times ({ten:.0f} s against {one:.0f}, {n_objects:,} raw objects)",
            "at most 11",
            holds=ten / one <= 11,
        )


def _questions(young: Path, old: Path) -> None:
    def ask(folder: Path, command: tuple[str, ...]) -> Cost:
        output = [folder / "report.html"] if command[-1] == "--output" else []
        return process([*SENSORLAKE, "-C", folder, *command, *output], workload.clock(_END))

    for name, command in _QUESTIONS.items():
        few, many = side_by_side({each.name: partial(ask, each, command) for each in (young, old)}).values()
        ratio = many.seconds / few.seconds
        figure = f"{ratio:.2f} times ({many.seconds:.2f} s)"
        report(f"{name}, at ten times the history", figure, "at most 1.3", holds=ratio <= 1.3)


def _files_taken(scratch: Path) -> None:
    few, many = (_record_bytes(workload.project(scratch / f"files-{n}"), n) for n in (3_000, 30_000))
    report(
        "bytes of the record of files that one more file takes, after 30,000 against 3,000",
        f"{many / few:.2f} times ({many / 1000:.0f} kB)",
        "at most 1.3",
        holds=many / few <= 1.3,
    )


def _record_bytes(folder: Path, n_files: int) -> int:
    """A file comes each minute, and all stay in the inbox."""

    def arrive(minute: int) -> None:
        time = workload.START + timedelta(minutes=minute)
        path = folder / "inbox" / f"{time:%Y%m%dT%H%M}.csv"
        path.write_text(f"time,sid,temp,rh,pressure,wind\n{time:%F %T},pier,{minute % 70 / 10},65,1010,6\n")
        os.utime(path, (time.timestamp(),) * 2)

    for minute in range(n_files):
        arrive(minute)
    process([*SENSORLAKE, "-C", folder, "run", "--ingest-only"], workload.clock(n_files))
    arrive(n_files)
    store, now = _Weighing(folder / "lake"), workload.START + timedelta(minutes=n_files + 5)
    sensorlake.Lake(folder, _clock=lambda: now, _store=store).run(ingest_only=True)
    return store.n_bytes["files"]
