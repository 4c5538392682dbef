"""Real processes, killed or racing, on a disk and on MinIO: nothing is lost, and nothing is doubled."""

import os
import random
import signal

import pytest

import rivals
from lakes import CHANNELS, answers, problems
from sensorlake.store import LocalStore
from servers import FailingStore
from sites import Site, at, minutes

IS_LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"
on_real_stores = pytest.mark.parametrize("location", ["local", "minio"], indirect=True)


def assert_same_as_one_clean_run(site, n_files, n_rows, tmp_path):
    clean = Site(tmp_path / "clean", channels=CHANNELS)
    for path in site.inbox.iterdir():
        clean.write(path.name, path.read_bytes())
    clean.run(site.now)

    deliveries = site.query("deliveries")
    assert (deliveries.height, deliveries["n_new"].sum(), deliveries["n_rows"].sum()) == (n_files, n_rows, n_rows)
    assert site.query("versions").height == n_rows
    assert answers(site) == answers(clean)
    assert site.query("stale").is_empty()
    assert problems(site, reproduce=True) == []


@on_real_stores
def test_runs_that_are_killed_at_random_end_as_one_clean_run(site, location, tmp_path):
    site.configure(project={"lake": location}, channels=CHANNELS, retention={"history": "0s"}, grace="0s")
    chance, n_rounds, statuses = random.Random(None if IS_LONG else 6), 60 if IS_LONG else 6, []

    for turn in range(n_rounds):
        site.deliver("ab"[turn % 2], minutes(f"22:{turn * 20}", 20)).now = at(f"23:{turn * 20 + 30}")
        statuses.append(
            rivals.finish(rivals.start(rivals.everything, site, chance.randrange(30), chance.random() / 300))
        )
    site.now = at("3 00:00")
    rivals.everything(site)

    assert -signal.SIGKILL in statuses
    assert set(statuses) <= {-signal.SIGKILL, 0}
    assert_same_as_one_clean_run(site, n_rounds, 20 * n_rounds, tmp_path)


@on_real_stores
def test_four_writers_and_a_compaction_all_get_through(site, location, tmp_path):
    site.configure(project={"lake": location}, channels=CHANNELS).now = at("1 00:30")
    n_each, barrier, is_over = 8 if IS_LONG else 2, rivals.PROCESSES.Barrier(5), rivals.PROCESSES.Event()
    names = {sid: [f"{sid}{turn}.csv" for turn in range(n_each)] for sid in "abcd"}
    for sid, theirs in names.items():
        for turn, name in enumerate(theirs):
            site.deliver(sid, minutes(f"09:{turn * 40}", 40), f"../coming/{name}")

    compactor = rivals.start(rivals.compact, site, barrier, is_over)
    statuses = [rivals.finish(each) for each in [rivals.start(rivals.write, site, barrier, n) for n in names.values()]]
    is_over.set()

    assert [*statuses, rivals.finish(compactor)] == [0] * 5
    assert "compact" in site.rows("commits", "kind")
    assert_same_as_one_clean_run(site, 4 * n_each, 160 * n_each, tmp_path)


def test_a_large_result_that_loses_a_race_to_other_work_is_committed_after_it(site):
    rival = site.configure(lateness_horizon="none").lake
    site.deliver("a", minutes("00:00", 201, every=60)).run("9 00:05", ingest_only=True)
    has_raced = []

    def ingest_meanwhile(verb, key):
        if key.endswith(".derivations.parquet") and not has_raced:
            has_raced.append(site.deliver("b", minutes("9 00:00", 1)))
            rival.run(ingest_only=True)

    site.store = FailingStore(LocalStore(site.folder / "lake"), ingest_meanwhile)
    site.run()

    assert has_raced
    assert site.query("hourly").height == 201
    assert problems(site) == []
