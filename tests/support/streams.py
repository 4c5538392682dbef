"""A level logger and its barometer, in two datasets."""

import numpy as np
import pytest
import yaml

from sites import Site, at, lines, minutes

WATER = minutes("00:00", 17, lambda i: 120 + i / 8, every=15)
AIR = minutes("00:00", 5, [100, 101, 100.5, 99, 99.5].__getitem__, every=60)


class Stream(Site):
    """`weather` has the water's pressure, and is listed before `baro`, which it borrows from."""

    def __init__(self, folder, **loan):
        self.loan = {"dataset": "baro", "sid": "b", "channel": "air", "tolerance": "1h", "interpolate": True} | loan
        source = {"path": "inbox/air*", "timezone": "UTC", "sid": {"column": "sid"}, "settle": "0s"}
        self.baro = {"start": "2026-03-01T00:00Z", "cadence": "1h", "sources": [source]}
        self.baro["channels"], self.others = {"air": {"unit": "kPa"}}, {}
        head = {"unit": "kPa", "derive": {"expression": "water - outside", "borrow": {"outside": self.loan}}}
        channels = {"water": {"unit": "kPa"}, "head": head}
        super().__init__(folder, source={"path": "inbox/a-*"}, cadence="15m", channels=channels)
        self.deliver("a", WATER, columns=["water"]).now = at("06:00")

    def configure(self, **changes):
        super().configure(**changes)
        datasets = {"weather": self.dataset, "baro": self.baro} | self.others
        (self.folder / "sensorlake.yaml").write_text(
            yaml.safe_dump(self.project | {"datasets": datasets}, sort_keys=False)
        )
        return self

    def air(self, rows):
        return self.write(f"air-{self._n_writes}.csv", f"time,sid,air\n{lines('b', rows)}")


def heads(air=AIR):
    times, values = [time.timestamp() for time, _ in air], [value for _, value in air]
    return pytest.approx([water - np.interp(time.timestamp(), times, values) for time, water in WATER])
