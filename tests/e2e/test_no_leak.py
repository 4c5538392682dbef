"""No output of any command, page or Dagster asset holds a masked value.

Two lakes that differ only in what is masked must show the very same, so this also catches what is drawn or rounded.
"""

import re
import zipfile

import dagster as dg
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensorlake.assets import build_definitions
from sensorlake.assets.group import ranged
from sensorlake.query.catalog import TABLES
from sensorlake.resources import ClockResource, LakeResource
from sites import SIGNED, SIGNED_FLAGS, Site, at, minutes

HOUR = "2026-03-01T09:00:00Z"
# What differs between any two lakes: hashes, ids and the sizes of compressed files.
OF_THE_BYTES = r"\b[0-9a-f]{8,}\b|(?<=-)[0-9a-f]{24,}|[0-9a-f]{8}-[0-9a-f-]{27}"


def lake_with(folder, name, values):
    channels = {
        name: {"unit": "m", "pii": True, "drift": True, "accuracy": 0.1, "fill": "1h"},
        "temp": {"unit": "degC"},
    }
    channels |= {"twice": {"unit": "1", "derive": f"2 * {name}"}}
    site = Site(folder, channels=channels, positions={"pii": True}, cadence="20m", start=HOUR, end="2026-03-01T11:00Z")
    first, second, third = values
    site.deliver(
        "a", [(time, first + i, 20) for time, i in minutes("09:00", 6, lambda i: i * i, 20)], "a.csv", [name, "temp"]
    )
    site.append("a.csv", f"never,a,{second},1\n2026-03-01 09:05:00,a,{second}x!,20\n2026-03-01 09:00:00,a,{third},20\n")
    site.write("shifted.csv", f"time,sid,{name}\n{second} m,a,1\n")
    site.now = at("1 01:00")
    site.lake.device_set("weather", "a", at=HOUR, position=[first / 100, second / 100], **SIGNED)
    return site


def of_dagster(site):
    resources = {"lake": LakeResource(directory=str(site.folder), clock=ClockResource(fixed=site.now.isoformat()))}
    instance, job = dg.DagsterInstance.ephemeral(), build_definitions(site.folder).resolve_job_def("weather_hours")
    tags = ranged("2026-03-01-09:00", "2026-03-01-10:00")
    result = job.execute_in_process(instance=instance, resources=resources, tags=tags)
    for entry in instance.all_logs(result.run_id):
        if made := entry.asset_materialization:
            yield str(made.metadata)
        elif not entry.is_dagster_event:
            yield entry.user_message


def outputs(site, name):
    yield from of_dagster(site)
    before = site.run().commit
    site.lake.device_set("weather", "a", at=HOUR, calibration={name: [0, 2]}, **SIGNED)
    commands = [["run", "--dry-run"], ["run"], ["status"], ["status", "--format=json"], ["metrics"]]
    commands += [["suggest", "weather", "--format=json"]]
    commands += [["query", "weather", table, "--format=csv"] for table in TABLES if table != "objects"]
    commands += [["diff", "weather", table, "--since", before, "--format=csv"] for table in ("refined", "daily")]
    for table in ("refined", "hourly", "daily"):
        for channel in (name, "twice"):
            commands += [["explain", "weather", "a", channel, "--at", HOUR, "--table", table, "--format=json"]]
    commands += [["resample", "weather", "--every=1mo", "--filled", *wide] for wide in ([], ["--wide=max"])]
    commands += [["explain", "weather", "a", name, "--at", HOUR, how] for how in ("--table=filled", "--every=1mo")]
    commands += [["retract", "weather", "--sid=a", "--dry-run", *SIGNED_FLAGS], ["plot", "weather", "a", name]]
    for command in commands:
        said = site.cli(*command)
        # Progress is told every few seconds, and so differs from run to run.
        yield said.out + re.sub(r"(?m)^.*: [\d,]+ of [\d,]+\n", "", said.err)
    lake = site.lake
    yield lake.report("weather").read_text()
    yield lake.plot("weather", "a", "temp", site.folder / "plot.html").read_text()
    for table in ("raw", "refined", "daily", "device_states", "rejected", "unreadable"):
        yield pl.read_parquet(lake.export("weather", table, "parquet")).write_csv()
        with zipfile.ZipFile(lake.export("weather", table, "xlsx")) as book:
            yield "".join(book.read(part).decode() for part in book.namelist() if part.startswith("xl/"))
    release = lake.create_release("weather", "v1", **SIGNED)["uri"]
    for table in ("refined/*", "hourly/*", "daily/*", "network_daily/*", "device_states"):
        yield pl.read_parquet(f"{release}/{table}.parquet").write_csv()


@pytest.mark.slow
@settings(max_examples=2)
@given(
    st.sampled_from(["pulse", "mean", "n_heart", "status", "value"]),
    st.lists(st.integers(1000, 8000), min_size=6, max_size=6, unique=True),
)
def test_two_lakes_that_differ_only_in_masked_values_show_the_same(tmp_path_factory, name, values):
    shown = []
    for own in (values[:3], values[3:]):
        site = lake_with(tmp_path_factory.mktemp("private"), name, own)
        shown.append([re.sub(OF_THE_BYTES, "", text.replace(str(site.folder), "")) for text in outputs(site, name)])

    assert any("data:image/png" in text for text in shown[0])
    for one, other in zip(*shown, strict=True):
        assert one.splitlines() == other.splitlines()
