"""A backfill in shards ends with the tables of a single process."""

import os
import runpy
import shutil
import signal
import sys
import time
from collections import Counter
from functools import cache

import dagster as dg
import pytest
import yaml
from polars.testing import assert_frame_equal

from sensorlake.derive import shards as hour_shards
from sensorlake.ingest import shards as file_shards
from sensorlake.ingest.batches import ingest
from sensorlake.ingest.closing import close, due
from sensorlake.ledger import prepared as changes
from sensorlake.records.settings import adopt
from servers import require_program
from sites import ROOT, SIGNED, Site, at, lines, minutes

TABLES = "raw versions refined hourly daily network_hourly network_daily windows gaps amendments rejected deliveries"
CHECKED = {"temp": {"unit": "degC", "checks": {"spike": {"suspect": 1, "fail": 4}}}}


def assert_same(one, other):
    for table in TABLES.split():
        assert_frame_equal(
            *(site.query(table).drop("cutoff", "cutoff_ts", strict=False) for site in (one, other)), check_exact=True
        )
    assert one.query("stale").is_empty()


@pytest.fixture
def sharded(tmp_path):
    return Site(tmp_path, cadence="10m", channels=CHECKED)


@pytest.fixture(scope="module")
def three_days(tmp_path_factory):
    """As a single process takes them, for a zone."""

    @cache
    def single(zone):
        site = Site(tmp_path_factory.mktemp("single"), cadence="10m", channels=CHECKED, day_timezone=zone)
        days(site, 0, 3)
        site.run(at="3 01:05")
        return site

    return single


@pytest.fixture
def twins(tmp_path):
    return [Site(tmp_path / name, cadence="10m", channels=CHECKED) for name in ("sharded", "single")]


def days(site, first, n, sids="ab"):
    """A file per device and day, from 00:10 to 00:00, so that one day's file ends in the next one's first hour."""
    for day in range(first, first + n):
        for sid in sids:
            site.deliver(sid, minutes(f"{day} 00:10", 144, lambda i: i * 7 % 11 / 3, every=10), f"{sid}{day}.csv")


def prepared_files(site, n_files):
    dataset = site.lake._project.dataset("weather")
    adopt(dataset)
    shards = file_shards.plan(dataset, n_files)
    return [(shard, changes.decode(changes.encode(file_shards.prepare(dataset, shard)))) for shard in shards]


def prepared_hours(site, table, n_hours=24):
    dataset = site.lake._project.dataset("weather")
    return [
        d for hours in hour_shards.plan(dataset, table, n_hours) for d in hour_shards.prepare(dataset, table, hours)
    ]


def backfill(site, now, n_files=2, n_hours=24):
    site.now = at(now)
    dataset = site.lake._project.dataset("weather")
    outcomes = {"files": file_shards.commit(dataset, prepared_files(site, n_files))}
    ingest(dataset)
    close(dataset)
    for table in ("refined", "hourly", "daily"):
        outcomes[table] = hour_shards.commit(dataset, table, prepared_hours(site, table, n_hours))
    rest = site.run()
    assert (rest.n_deliveries, rest.recomputed["refined"], rest.recomputed["daily"]) == (0, 0, 0)
    return outcomes


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_shards_that_share_no_reading_are_committed_as_prepared(sharded, three_days, zone):
    days(sharded.configure(day_timezone=zone), 0, 3)
    outcomes = backfill(sharded, "3 01:05")

    assert outcomes["files"] == Counter(as_prepared=3)
    assert all(set(each) == {"as_prepared"} for each in outcomes.values())
    assert_same(sharded, three_days(zone))


def test_shards_that_are_cut_by_the_memory_budget_each_fit_one_batch(sharded, three_days):
    days(sharded.configure(project={"memory_budget": "2MiB"}), 0, 3)
    outcomes = backfill(sharded, "3 01:05", n_files=1000)

    assert outcomes["files"] == Counter(as_prepared=3)
    assert_same(sharded, three_days("UTC"))


def test_copies_corrections_bad_files_and_late_days_end_the_same(twins):
    for site in twins:
        days(site.configure(lateness_horizon="60h"), 2, 1)
        site.append("a2.csv", "2026-03-04 00:10:00,a,1").run(at="3 01:05")
        days(site, 1, 1, "ac")
        days(site, 0, 1, "ac")
        site.deliver("a", minutes("1 12:00", 6, 99, every=10)).write("bad.csv", b"\x00\x01\x02 no table\n")
        shutil.copy2(site.inbox / "c1.csv", site.inbox / "copy.csv")
        site.append("copy.csv", "torn\n").append("a2.csv", ".5\n" + lines("a", [("3 00:20", 2)]))
    outcomes = backfill(twins[0], "3 02:05", n_hours=7)
    twins[1].run(at="3 02:05")

    assert outcomes["files"] == Counter(as_prepared=2, redone=2)
    assert {"pending", "applied"} <= set(twins[0].rows("amendments", "status"))
    assert_same(*twins)


def test_no_window_closes_amid_the_shards_and_a_rival_or_a_second_commit_doubles_nothing(sharded, three_days):
    site = sharded
    days(site, 0, 3)
    site.now = at("3 01:05")
    prepared, dataset = prepared_files(site, 2), site.lake._project.dataset("weather")
    file_shards.commit(dataset, prepared[:1])
    assert due(dataset.head(), site.now) == []
    site.run(ingest_only=True)
    assert file_shards.commit(dataset, prepared) == Counter(redone=3)
    close(dataset)
    computed = prepared_hours(site, "refined")
    assert hour_shards.commit(dataset, "refined", computed + computed) == Counter(as_prepared=4, redone=4)
    site.run()
    assert_same(site, three_days("UTC"))


def test_a_shard_whose_inputs_changed_meanwhile_is_computed_again(twins):
    site = twins[0]
    for each in twins:
        days(each, 0, 2)
        each.run(at="2 01:05", ingest_only=True)
        close(each.lake._project.dataset("weather"))
    computed = prepared_hours(site, "refined")
    for each in twins:
        each.lake.retract("weather", path="a1.csv", **SIGNED)
    hour_shards.commit(site.lake._project.dataset("weather"), "refined", computed)
    assert site.query("refined").height == 3 * 144
    for each in twins:
        each.run()
    assert_same(*twins)


@pytest.mark.slow
def test_a_backfill_on_two_workers_survives_the_loss_of_one(twins, monkeypatch):
    loopback = runpy.run_path(str(ROOT / "deploy" / "loopback.py"))
    for program in loopback["PROGRAMS"]:
        require_program(program)
    sharded, single = twins
    for site in twins:
        days(site, 0, 2)
    single.run(at="1 23:05")
    sharded.configure(project={"lake": "s3://backfill/lake"}).now = single.now
    monkeypatch.setenv("SENSORLAKE_NOW", single.now.isoformat())

    with loopback["Cluster"](sharded.folder, step_seconds=15) as cluster:
        cluster.start(2)
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        (cluster.folder / "run.yaml").write_text(yaml.safe_dump({"resources": {"shards": {"config": {"files": 2}}}}))
        job = ["-m", "sensorlake.assets.cluster", "-j", "weather_backfill", "-c", "run.yaml"]
        run = cluster.run("run", [sys.executable, "-m", "dagster", "job", "execute", *job])
        with dg.DagsterInstance.get() as instance:
            victim, step = kill_a_worker_amid_a_shard(cluster, instance, run)
            assert run.wait(400) == 0, (cluster.folder / "run.log").read_text()[-3000:]
            events = events_of(instance)

        assert set(workers_by_step(events)[step]) == set(cluster.workers), victim
        outputs = [event.step_output_data.metadata for event in events if event.is_successful_output]
        assert sum(output["as_prepared"].value for output in outputs if "as_prepared" in output) >= 6
        assert_same(sharded, single)
        assert sharded.cli("verify").status == 0


def events_of(instance):
    entries = [entry for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    return [entry.dagster_event for entry in entries if entry.dagster_event]


def workers_by_step(events):
    found = {}
    for event in events:
        if event.is_engine_event and (worker := event.engine_event_data.metadata.get("Celery worker")):
            found.setdefault(event.step_key, []).append(worker.value.split("@")[0])
    return found


def kill_a_worker_amid_a_shard(cluster, instance, run):
    def busy():
        events = events_of(instance)
        over = {event.step_key for event in events if event.is_step_success}
        return {(by[0], step) for step, by in workers_by_step(events).items() if "shard" in step and step not in over}

    while run.poll() is None:
        for name, step in busy():
            # Once it stands still, it can't finish between our look and its death.
            os.killpg(cluster.workers[name].pid, signal.SIGSTOP)
            is_amid = (name, step) in busy()
            os.killpg(cluster.workers[name].pid, signal.SIGKILL if is_amid else signal.SIGCONT)
            if is_amid:
                return name, step
        time.sleep(0.1)
    pytest.fail((cluster.folder / "run.log").read_text()[-3000:])
