"""The bytes that one device's hour takes to read, in a day of 1,000 devices."""

from datetime import timedelta
from pathlib import Path

import sensorlake
from sensorlake.store import LocalStore

from .. import workload
from ..measure import report

DEVICES, _BAR = 1000, 0.1


class MeteredStore(LocalStore):
    """Counts what is read of objects. On S3, each read is one request for the same range."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.sizes: list[int] = []

    def read(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        data = super().read(key, start, end)
        self.sizes += [len(data)] * key.startswith("lake_")
        return data


def main(folder: Path) -> None:
    workload.deliver(workload.project(folder), DEVICES, 0, 1440)
    workload.run(folder, 1440)
    hour = {"start": workload.START + timedelta(hours=12), "end": workload.START + timedelta(hours=13)}
    for table in ("raw", "refined"):
        one, every = MeteredStore(folder / "lake"), MeteredStore(folder / "lake")
        assert sensorlake.Lake(folder, _store=one).query("weather", table, sid="dev0500", **hour).height == 60
        sensorlake.Lake(folder, _store=every).query("weather", table, **hour)
        share = sum(one.sizes) / sum(every.sizes)
        figure = f"{share:.3f} times the day's {sum(every.sizes) / 1e6:.1f} MB, in {len(one.sizes)} requests"
        report(f"bytes read for one device's hour of `{table}`", figure, f"under {_BAR}", holds=share < _BAR)
