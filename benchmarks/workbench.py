"""Charts and previews of one device among 100, each with a year of one-minute readings, and eight clients at once."""

import http.client
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from . import workload
from .measure import ROUNDS, SENSORLAKE, process, report
from .workload import START

DEVICES, DAYS, BUDGET_MIB = 100, 365, 2048
MINUTES, SID = DAYS * 1440, "dev0042"
SPANS = {"a year": DAYS, "a month": 30, "a week": 7, "a day": 1, "an hour": 1 / 24}
Span = tuple[datetime, datetime]
_JSON = {"Content-Type": "application/json"}
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_ZOOM = """async (key) => {
  const began = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  while (document.querySelector("[aria-busy=true]")) await new Promise(requestAnimationFrame);
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return (performance.now() - began) / 1000;
}"""


class Client:
    """Asks what the pages ask."""

    def __init__(self, address: str) -> None:
        self.address = address

    def ask(self, path: str, query: dict[str, object], body: dict[str, object] | None = None) -> Any:
        """The answer to a POST. Others are read and dropped."""
        connection = http.client.HTTPConnection(self.address)
        sent = body and json.dumps(body)
        connection.request("POST" if body else "GET", f"{path}?{urlencode(query)}", sent, _JSON)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        while not body and reply.read(2**20):
            pass
        return body and json.load(reply)

    def chart(self, span: Span, sid: str = SID) -> None:
        query = {"sid": sid, "channel": "temp", "slots": 700} | _range(span, "from", "to")
        asked = [("line", query), ("line", query | {"layer": "held"}), ("entries", query)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: self.ask(f"/workbench/weather/{each[0]}", each[1]), asked))

    def preview(self, span: Span, sid: str = SID, *, glimpse: bool = True) -> bool:
        """Whether the answer is whole."""
        body = {
            "sid": sid,
            "channels": ["temp"],
            "verdict": "reject",
            "by": "bench",
            "reason": "bench",
            "dry_run": True,
            "glimpse": glimpse,
        }
        return not self.ask("/api/v1/datasets/weather/reviews", {}, body | _range(span, "start", "end"))["is_partial"]

    def download(self, span: Span) -> None:
        self.ask("/api/v1/datasets/weather/tables/refined", _range(span, "from", "to") | {"format": "parquet"})


def _range(span: Span, *names: str) -> dict[str, object]:
    return {name: edge.isoformat() for name, edge in zip(names, span, strict=True)}


def _span(days: float, turn: int) -> Span:
    """Another one at each turn, so that no answer is given twice."""
    start = START + timedelta(days=(100.3 + 41 * turn) % (DAYS - days + 0.01))
    return start, start + timedelta(days=days)


def _seconds(act: Callable[[Span], object], days: float) -> float:
    def once(turn: int) -> float:
        began = time.perf_counter()
        act(_span(days, turn))
        return time.perf_counter() - began

    return statistics.median(map(once, range(max(3, ROUNDS))))


def _zooms(address: str, program: str) -> list[float]:
    """The seconds from a key to the painted chart, from a year to a day and back."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=_OFFLINE).new_page()
        page.goto(f"http://{address}/#/weather/series?{urlencode({'sid': SID} | _range(_span(DAYS, 0), 'from', 'to'))}")
        page.wait_for_selector(".js-line")
        return [page.evaluate(_ZOOM, key) for key in "+" * 8 + "-" * 8]


@contextmanager
def _served(folder: Path, peaks: list[float]) -> Iterator[Client]:
    command = [*SENSORLAKE, "-C", folder, "serve", "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | workload.clock(MINUTES))
    try:
        assert server.stdout
        yield Client(server.stdout.readline().strip().rpartition("http://")[2])
    finally:
        server.terminate()
        peaks.append(os.wait4(server.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def build(folder: Path) -> None:
    workload.project(folder)
    for first in range(0, MINUTES, week := 7 * 1440):
        workload.deliver(folder, DEVICES, first, min(week, MINUTES - first), name="{first:07d}")
    workload.run(folder, MINUTES)
    query = ["query", "weather", "refined", "--sid", SID, "--channel", "temp", "-o", folder / "one.parquet"]
    process([*SENSORLAKE, "-C", folder, *query])


def measure(folder: Path) -> None:
    import polars as pl

    def plain(span: Span) -> pl.DataFrame:
        return pl.scan_parquet(folder / "one.parquet").filter(pl.col("ts").is_between(*span)).collect()

    with _served(folder, peaks := list[float]()) as client:
        began = time.perf_counter()
        client.chart(_span(DAYS, 0))
        print(f"      The first chart of a year, with nothing in memory: {time.perf_counter() - began:.2f} s")
        client.preview(_span(1, -1))
        for what, act, bar in (("A chart", client.chart, 0.5), ("A preview of rejecting", client.preview, 1)):
            for name, days in SPANS.items():
                ours, floor = _seconds(act, days), _seconds(plain, days)
                figure = f"{ours:.2f} s, {ours / floor:.0f} times reading its rows from one Parquet file"
                report(f"{what}{' of' * (act == client.chart)} {name}", figure, f"{bar} s", holds=ours < bar)
        for name, days in SPANS.items():
            if not client.preview(_span(days, 0)):
                whole = _seconds(partial(client.preview, glimpse=False), days)
                print(f"      That preview of {name} has its first days, and the whole takes {whole:.1f} s")

        if program := shutil.which("chromium"):
            zooms = _zooms(client.address, program)
            figure = f"{statistics.median(zooms):.2f} s, and {max(zooms):.2f} s at most"
            report("A zoom in Chromium, until it is painted", figure, "0.5 s", holds=max(zooms) < 0.5)

        def busy(nth: int) -> None:
            for sid in (f"dev{nth:04d}", f"dev{50 + nth:04d}"):
                client.chart(_span(DAYS, 0), sid)
                client.preview(_span(30, nth), sid)
            client.download(_span(10, nth))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(busy, range(8)))
    figure = f"{peaks[0]:,.0f} MiB, {peaks[0] / BUDGET_MIB:.2f} of the budget"
    report("Eight clients that chart years, preview months and download", figure, "1", holds=peaks[0] <= BUDGET_MIB)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch))
        measure(Path(scratch))
