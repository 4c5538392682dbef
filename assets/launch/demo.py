"""`sensorlake demo`: a simulated network goes through Dagster, twice, and the second time a backlog comes with it."""

import shlex
import shutil
from datetime import datetime
from pathlib import Path

import dagster as dg
import polars as pl

from sensorlake.api import Lake
from sensorlake.cli.look.explain import say_trace
from sensorlake.cli.terminal import say, show
from sensorlake.model.errors import UsageError
from sensorlake.model.flags import Flag
from sensorlake.model.time import HOUR, iso, system_clock
from sensorlake.onboarding.simulation import CUT_OFF, DATASET, MARK, NEW_PROBE_BIAS, STATIONS, SWAPPED, Network
from sensorlake.resources import ClockResource, LakeResource
from sensorlake.resources.lake import opened
from sensorlake.settings import FILE_NAME

from ..definitions import build_definitions
from ..group import groups_of
from ..work import backlog
from .home import home_of

_QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


def demo(folder: Path) -> int:
    _clear(folder)
    network = Network(folder, system_clock())
    earlier = network.now - HOUR
    network.write_settings()
    network.deliver(earlier)
    say(f"Simulating {len(STATIONS)} weather stations since {network.start:%d %B}, in {folder}.", "bold")
    _install(Lake(folder, _clock=lambda: earlier), network)
    with dg.DagsterInstance.from_config(str(home_of(folder))) as instance:
        say("\n1. An hour ago, their files went through Dagster.", "bold")
        _through_dagster(instance, folder, earlier)
        lake = Lake(folder)
        before = lake.status()[DATASET].commit
        _say_troubles(lake)

        say(f"\n2. Now the files have grown, and the memory card of {CUT_OFF} has been fetched.", "bold")
        network.deliver(network.now)
        network.deliver_backlog()
        _through_dagster(instance, folder, None)
    amendments = lake.query(DATASET, "amendments")
    say(
        f"   Its {amendments['n_new'].sum()} readings amended the {amendments.height} closed hours that they belong to."
    )

    say("\n3. A daily mean that was published has changed, and can say why.", "bold")
    changes = lake.diff(DATASET, "daily", since=before, sid=CUT_OFF, channel="temp", end=network.outage[1])
    show(changes.filter(pl.col("statistic").is_in(["mean", "n"])).with_columns(pl.col("before", "after").round(3)))
    say("")
    trace = lake.explain(DATASET, CUT_OFF, "temp", at=network.troubled_day, table="daily")
    say_trace(trace | {"amendments": [], "readings": [], "n_readings": 0})

    sensorlake = f"sensorlake -C {shlex.quote(str(folder))}"
    say("\nTo go on from here:", "bold")
    for command in ("up", "status", f"query {DATASET} hourly --sid {CUT_OFF}", f"report {DATASET} -o report.html"):
        say(f"   {sensorlake} {command}", "cyan")
    say("To see it all in a browser, and to judge and mend it there, open the workbench:", "bold")
    say(f"   {sensorlake} serve", "cyan")
    return 0


def _clear(folder: Path) -> None:
    """An earlier demo is replaced. Nothing else is ever touched."""
    settings = folder / FILE_NAME
    if settings.is_file() and settings.read_bytes().startswith(MARK.encode()):
        own = {f"{station}.csv" for station in (*STATIONS, f"{CUT_OFF}-card")}
        if all(path.name in own for path in folder.glob("inbox/*")):
            for name in ("inbox", "lake", ".sensorlake"):
                shutil.rmtree(folder / name, ignore_errors=True)
            return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} holds files that aren't the demo's. Name an empty or new folder: sensorlake demo DIR"
        )


def _install(lake: Lake, network: Network) -> None:
    for number, (station, (lat, lon, _)) in enumerate(STATIONS.items()):
        lake.device_set(
            DATASET,
            station,
            at=network.start,
            serial=f"WX-{4100 + 7 * number}",
            position=(lat, lon),
            by="demo",
            reason="installed",
        )
    calibration = {"temp": [-NEW_PROBE_BIAS, 1.0]}
    lake.device_set(
        DATASET, SWAPPED, at=network.swap[1], serial="WX-5230", calibration=calibration, by="demo", reason="replaced"
    )


def _through_dagster(instance: dg.DagsterInstance, folder: Path, now: datetime | None) -> None:
    """Starts the runs that the sensors would, one after the other."""
    definitions = build_definitions(folder)
    resource = LakeResource(directory=str(folder), clock=ClockResource(fixed=iso(now) if now else None))
    dataset = opened(resource).dataset(DATASET)
    (group,) = groups_of({DATASET: dataset.settings})

    def execute(kind: str, tags: dict[str, str]) -> None:
        job = definitions.resolve_job_def(group.named(kind))
        job.execute_in_process(_QUIET, instance, tags=tags, resources={"lake": resource})

    execute("ingest", {})
    while needed := backlog(group, dataset):
        say(f"   {group.named(needed[0].job)}: {needed[0].what}", "dim")
        execute(needed[0].job, needed[0].tags)


def _say_troubles(lake: Lake) -> None:
    refined = lake.query(DATASET, "refined", channel="temp")
    say(f"   {refined.height:,} readings, each with a verdict per check.")
    for check, words in (("spike", "spiked"), ("flat_line", "was stuck")):
        failed = (
            refined.filter(pl.col(f"temp_qc_{check}") == Flag.FAIL.value)
            .group_by("sid")
            .agg(pl.col("ts").min(), pl.len())
        )
        for sid, first, n in failed.sort("sid").rows():
            say(f"   {sid} {words}: `{check}` failed {n} of its readings, from {iso(first)}.")
    for sid, start, end in lake.query(DATASET, "gaps").select("sid", "start", "end").rows():
        say(f"   {sid} was silent from {iso(start)} to {iso(end)}: a gap, and no zeros.")
