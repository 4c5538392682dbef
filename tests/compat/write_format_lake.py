"""Writes the lake that is checked in as `format-N`, to be read by every later version.

Run it once, with tests/support on PYTHONPATH, when the format version is raised.
It never writes over an older lake.
"""

import os
from pathlib import Path

import yaml

from sensorlake import Registry, files
from sensorlake.model.version import FORMAT_VERSION
from sites import SIGNED, Site, at

KEY = "the key of the checked-in lake"


def write(folder):
    """Two days, with every kind of file and most kinds of record. The first day's raw data has expired."""
    os.environ["SENSORLAKE_HMAC_KEY"] = KEY
    channels = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}}
    site = Site(
        folder, cadence="30m", channels=channels, lateness_horizon="6h", retention={"lake_raw": "2d"}, grace="0s"
    )
    site.deliver("a", [("09:00", 1), ("09:30", 2), ("1 09:00", 10.5), ("1 09:30", 99)], "a.csv")
    site.deliver("b", [("1 09:00", 20), *[("-1 00:00", 0)] * 201], "b.csv")
    site.deliver("c", [("1 09:00", 7)], "wrong.csv")
    site.run("1 10:05", ingest_only=True)
    site.lake.retract("weather", path="inbox/wrong.csv", **SIGNED)
    site.lake.device_set("weather", "b", at=at("1 00:00"), serial="B-1", calibration={"temp": [1, 2]}, **SIGNED)
    site.run()

    site.deliver("a", [("1 09:00", 10.5), ("1 09:30", 11.5)], "revised.csv").run("1 11:05", ingest_only=True)
    site.deliver("b", [("1 09:30", 22)], "late.csv").run("3 00:05")
    site.lake.compact()
    site.lake.expire()
    publish(site)
    # The hashes must survive a checkout on any system.
    (site.folder / ".gitattributes").write_text("* -text -diff linguist-generated\n")


def publish(site):
    """A release, a reference dataset with two generations, and a gold table."""
    release = site.lake.create_release("weather", "v1", allow_pending=True, license="CC0-1.0", **SIGNED)
    files.gold(Path(release["uri"], "daily"), site.folder / "gold", version="v1")

    (normals := site.folder / "normals.csv").write_text("month,fail_min,fail_max\n3,-20,30\n")
    registry = Registry.audit(normals, name="normals")
    text = yaml.safe_dump(registry, sort_keys=False).replace(normals.as_uri(), "file:normals.csv")
    (site.folder / "registry.yaml").write_text(text)
    site.lake.registry.publish("normals")
    site.lake.registry.publish("normals", refresh=True)


if __name__ == "__main__":
    write(Path(__file__).parent / f"format-{FORMAT_VERSION}")
