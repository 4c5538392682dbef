"""Reading many plain CSV files of one dialect, beside polars' own parser on the same bytes."""

import random
import statistics
import time
from collections.abc import Callable

import polars as pl

from sensorlake.readers import Piece, Request, read
from sensorlake.settings import Channel, Source

from .measure import report

N_FILES, N_ROWS, ROUNDS = 1000, 1440, 5
CHANNELS = ("temp", "rh", "pressure", "wind")


def _files() -> list[Piece]:
    chance = random.Random(1)
    values = [",".join(f"{chance.uniform(0, 99):.2f}" for _ in CHANNELS) for _ in range(N_FILES + N_ROWS)]
    times = [f"2026-03-01T{minute // 60:02}:{minute % 60:02}:00Z" for minute in range(N_ROWS)]
    header = f"time,sid,{','.join(CHANNELS)}\n"
    texts = (
        header + "".join(f"{stamp},mast-{n:04},{cells}\n" for stamp, cells in zip(times, values[n:], strict=False))
        for n in range(N_FILES)
    )
    return [Piece(f"{n}.csv", text.encode()) for n, text in enumerate(texts)]


def _by_polars(files: list[Piece]) -> pl.DataFrame:
    """The quickest way found: one parse of all the rows, and then the times."""
    header = files[0].data.partition(b"\n")[0] + b"\n"
    rows = pl.read_csv(b"".join([header, *(memoryview(file.data)[len(header) :] for file in files)]))
    return rows.with_columns(pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%SZ"))


def _seconds(work: Callable[[], pl.DataFrame]) -> float:
    began = time.perf_counter()
    assert work().height == N_FILES * N_ROWS
    return time.perf_counter() - began


def main() -> None:
    files = _files()
    request = Request(Source(path="*.csv"), {name: Channel(unit="1") for name in CHANNELS})
    turns = [(_seconds(lambda: read(files, request).rows), _seconds(lambda: _by_polars(files))) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    figure = f"{ours / theirs:.1f} times polars' parser ({ours:.2f} s against {theirs:.2f} s)"
    report(f"reading {N_FILES:,} plain CSV files", figure, "3 times", holds=ours <= 3 * theirs)
