"""A real project in a folder, with a clock that the test sets."""

import contextlib
import io
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import polars as pl
import pytest
import yaml

import sensorlake
from sensorlake.cli import main

DAY = datetime(2026, 3, 1, tzinfo=UTC)
SIGNED = {"by": "tester", "reason": "a test"}
SIGNED_FLAGS = ("--by", "tester", "--reason", "a test")
ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("SENSORLAKE_SAMPLES", ROOT.parent / "shared"))
needs_samples = pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="the sample files are not here")


def at(time):
    """`09:40` on the site's first day, `2 09:40` two days later, or a datetime as it is."""
    if isinstance(time, datetime):
        return time
    *days, clock = time.split()
    hours, minutes, seconds = (*map(float, clock.split(":")), 0)[:3]
    return DAY + timedelta(days=int(days[0]) if days else 0, hours=hours, minutes=minutes, seconds=seconds)


def minutes(start, n, value=lambda i: 10 + i / 10, every=1):
    """`n` readings as (time, value). `value` is a number or a function of the row's index."""
    return [(at(start) + timedelta(minutes=i * every), value(i) if callable(value) else value) for i in range(n)]


def lines(sid, rows):
    cells = lambda values: ",".join("" if value is None else str(value) for value in values)  # noqa: E731
    return "".join(f"{at(time):%Y-%m-%d %H:%M:%S},{sid},{cells(values)}\n" for time, *values in rows)


@dataclass
class Exit:
    status: int
    out: str
    err: str


def cli(*arguments):
    """Runs a command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return Exit(ended.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())


class Site:
    """The dataset `weather`: one channel `temp`, read each minute, from CSV files with `time,sid,temp`."""

    def __init__(self, folder, **dataset):
        self.folder, self.inbox, self.now = Path(folder), Path(folder) / "inbox", DAY
        self.inbox.mkdir(parents=True)
        self.store, self._n_writes = None, 0
        self.project = {"project": "test", "lake": "lake"}
        self.dataset = {
            "start": "2026-03-01T00:00:00Z",
            "cadence": "1m",
            "sources": [{"path": "inbox/**/*", "timezone": "UTC", "sid": {"column": "sid"}, "settle": "0s"}],
            "channels": {"temp": {"unit": "degC"}},
        }
        self.configure(**dataset)

    def configure(self, project=None, source=None, **dataset):
        """Changes keys of the project, of the first source, or of the dataset."""
        self.project |= project or {}
        self.dataset |= dataset
        self.dataset["sources"][0] |= source or {}
        text = yaml.safe_dump(self.project | {"datasets": {"weather": self.dataset}}, sort_keys=False)
        (self.folder / "sensorlake.yaml").write_text(text)
        return self

    @property
    def lake(self):
        """The project, opened afresh, on `store` if the test has set one."""
        return sensorlake.Lake(self.folder, _clock=lambda: self.now, _store=self.store)

    def write(self, name, content, mode="wb"):
        """Puts text or bytes in the inbox. Each write is a second newer than the last, and long settled."""
        path = self.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, mode) as file:
            file.write(content if isinstance(content, bytes) else content.encode())
        self._n_writes += 1
        os.utime(path, (1_700_000_000 + self._n_writes,) * 2)
        return self

    def append(self, name, content):
        return self.write(name, content, "ab")

    def deliver(self, sid, rows, name=None, columns=None):
        """Writes a new file of (time, value, ...) rows."""
        header = ",".join(["time", "sid", *(columns or self.dataset["channels"])])
        return self.write(name or f"{sid}-{self._n_writes}.csv", f"{header}\n{lines(sid, rows)}")

    def run(self, at=None, **options):
        self.now = globals()["at"](at or self.now)
        return self.lake.run("weather", **options)["weather"]

    def query(self, table, **options):
        return self.lake.query("weather", table, **options)

    def rows(self, table, *columns, **options):
        """Some columns of a table, as tuples, or as plain values for one column."""
        found = self.query(table, **options).select(columns)
        return found.to_series().to_list() if len(columns) == 1 else found.rows()

    def window(self, time, table="windows", **options):
        """The one row of a table for this window."""
        (row,) = self.query(table, **options).filter(pl.col("window") == at(time)).to_dicts()
        return SimpleNamespace(**row)

    @property
    def commit(self):
        return self.query("commits").height

    def cli(self, *arguments):
        with mock.patch.dict(os.environ, SENSORLAKE_NOW=self.now.isoformat()):
            return cli("-C", self.folder, *arguments)
