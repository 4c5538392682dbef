"""Files for `init`, and a project that it has started from them."""

from datetime import timedelta

import pytest
import yaml

import sensorlake
from sites import cli
from specimens import START


@pytest.fixture(autouse=True)
def _now(monkeypatch):
    monkeypatch.setenv("SENSORLAKE_NOW", "2026-03-01T12:00:00Z")


def table(header="time,temp (degC)", row=lambda n: n, *, start=START, n=12, every=600, clock="%Y-%m-%d %H:%M:%S"):
    rows = (f"{start + timedelta(seconds=every * i):{clock}},{row(i)}\n" for i in range(n))
    return f"{header}\n{''.join(rows)}"


class Start:
    """Files in a folder `data`, and a project beside it."""

    def __init__(self, folder):
        self.data, self.home = folder / "data", folder / "site"

    def put(self, files):
        for name, content in files.items():
            (self.data / name).parent.mkdir(parents=True, exist_ok=True)
            (self.data / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def init(self, *options, zone="UTC"):
        return cli("init", self.home, "--from", self.data, *(["--timezone", zone] if zone else []), *options)

    def datasets(self, **options):
        done = self.init(**options)
        assert done.status == 0, done.err
        return yaml.safe_load((self.home / "sensorlake.yaml").read_text())["datasets"]

    def dataset(self, **options):
        (only,) = self.datasets(**options).values()
        return only

    def raw(self):
        lake = sensorlake.open(self.home)
        (name,) = lake.datasets
        assert not lake.run(ingest_only=True)[name].quarantined
        return lake.query(name, "raw")
