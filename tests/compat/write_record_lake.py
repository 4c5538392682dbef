"""Writes the project that is checked in as `format-N-records`: what people record, and how history is packed.

Run it once, like `write_format_lake.py`.
"""

import gzip
import os
from pathlib import Path
from unittest import mock

import yaml

from sensorlake.model.version import FORMAT_VERSION
from serving import add_user
from sites import SIGNED, Site, at, lines, minutes
from write_format_lake import KEY

# Enough for an object to be cut into sections.
N_FAST = 2**14
TOKEN = "sl_checked-in"


def write(folder):
    os.environ["SENSORLAKE_HMAC_KEY"] = KEY
    site = Site(folder, cadence="30m", snap="2m", grace="0s", channels={"t": {"unit": "degC"}})
    site.configure(source={"path": "inbox/*.csv"})
    site.deliver("a", [("09:00", 10), ("09:31", 12), ("10:30", 16), ("11:00", 99)], "a.csv")
    site.deliver("b", [("09:00", 1), ("09:00", 2)], "b.csv").run("12:05")

    temp = {"unit": "degC", "was": ["t"], "from": "t", "fill": {"up_to": "1h"}}
    site.configure(channels={"temp": temp, "temp_corrected": {"corrects": "temp"}})
    add_datasets(site)
    site.lake.run()
    record(site)
    site.now = at("9 00:05")
    site.lake.run()

    next(site.folder.glob("lake/lake_feature/test/weather/**/*.daily.parquet")).unlink()
    site.lake.repair("weather", **SIGNED)
    site.lake.compact(force=True)
    for day in ("9 00:10", "9 00:15"):
        site.now = at(day)
        site.lake.expire("weather", trust_clock=True)
    with mock.patch("secrets.token_urlsafe", return_value="checked-in"):
        assert add_user(site, "tester", "approver") == TOKEN
    (site.inbox / "fast.csv.gz").unlink()
    (site.folder / ".gitattributes").write_text("* -text -diff linguist-generated\n")


def add_datasets(site):
    """One that borrows from the first, and one with many readings."""
    air = {"dataset": "weather", "sid": "a", "channel": "temp", "tolerance": "5m"}
    above = {"unit": "K", "derive": {"expression": "water - air", "borrow": {"air": air}, **SIGNED}}
    shared = {"start": site.dataset["start"], "end": "2026-03-02T00:00:00Z"}
    datasets = {
        "weather": site.dataset,
        "stream": shared | {"cadence": "30m", "channels": {"water": {"unit": "degC"}, "above": above}},
        "fast": shared | {"cadence": "1s", "channels": {"level": {"unit": "m"}}},
    }
    for name, path in (("stream", "inbox/stream.txt"), ("fast", "inbox/fast.csv.gz")):
        datasets[name]["sources"] = [site.dataset["sources"][0] | {"path": path}]
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(site.project | {"datasets": datasets}, sort_keys=False))
    site.write("stream.txt", "time,sid,water\n" + lines("s", [("09:00", 15)]))
    fast = "".join(lines(sid, minutes("00:00", N_FAST, value, every=1 / 60)) for sid, value in (("x", 1), ("y", 2)))
    site.write("fast.csv.gz", gzip.compress(f"time,sid,level\n{fast}".encode()))


def record(site):
    lake, spike = site.lake, {"start": at("11:00"), "end": at("11:30")}
    lake.device_set("weather", "a", at=at("00:00"), name="Pier", **SIGNED)
    lake.correct("weather", "a", "temp", start=at("09:00"), end=at("10:00"), offset=1, **SIGNED)
    lake.visit_add("weather", "a", "temp", at=at("10:35"), reference=18, **SIGNED)
    # So many that the first commits get packed.
    for _ in range(50):
        lake.review("weather", "a", **spike, reject=True, **SIGNED)
    (conflict,) = (each.id for each in lake.status()["weather"].findings if each.kind == "conflict")
    lake.acknowledge("weather", conflict, **SIGNED)
    lake.run()
    lake.approve("weather", "a", start=at("09:00"), end=at("10:00"), **SIGNED)


if __name__ == "__main__":
    write(Path(__file__).parent / f"format-{FORMAT_VERSION}-records")
