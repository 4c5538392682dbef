"""A store that fails at any call loses nothing and doubles nothing: after a rerun, the lake equals the clean one."""

import os
from contextlib import suppress

import pytest

from lakes import answers, clone, files, problems
from sensorlake.derive.recompute import derive
from sensorlake.model.errors import SensorlakeError
from sensorlake.store import LocalStore
from servers import FAULTS, WRITES, FailingStore
from sites import Site, at, minutes

IS_LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"
TABLES = ("versions", "refined", "amendments", "deliveries", "rejected")


def refine(site):
    derive(site.lake._project.dataset("weather"), "refined")


# In the order in which they happen to one lake: the time, and the work.
STAGES = {
    "ingest": ("10:30", lambda site: site.lake.run(ingest_only=True)),
    "refine": ("10:30", refine),
    "compact": ("3 00:00", lambda site: site.lake.compact()),
    "expire": ("3 00:00", lambda site: site.lake.expire()),
}


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    """For each stage: the site before it, its calls to the store, and the site after it."""
    folder, found = tmp_path_factory.mktemp("lives"), {}
    site = Site(folder / "site", retention={"history": "0s", "staging": "1d"}, grace="0s")
    site.deliver("a", minutes("09:00", 5)).run("10:05")
    # A backlog with a revision, a duplicate and, for a record file, many rejected lines; and changed settings.
    site.deliver("a", [("09:00", 10), *minutes("09:04", 3, 20), *minutes("-9 00:00", 201)]).configure(max_future="2h")
    for name, (time, work) in STAGES.items():
        site.now = at(time)
        before = clone(site, folder / f"before {name}")
        site.store = FailingStore(LocalStore(site.folder / "lake"))
        work(site)
        calls, site.store = site.store.calls, None
        found[name] = before, calls, outcome(site)
    return found


def outcome(site):
    head = site.lake._project.dataset("weather").head()
    live = head.table("objects").filter("live").select("table", "hour", "hour_end", "n_records")
    removed = [path for key in head.table("removals")["key"] for path in [site.folder / "lake" / key] if path.exists()]
    return answers(site, TABLES), sorted(live.rows()), head.number, removed


def faults_at(at, verb, key):
    """In the long profile every fault; else all that differ at a commit, and one by turns at any other write."""
    if verb not in WRITES:
        return ["before"]
    possible = [fault for fault in FAULTS if verb == "create" or fault not in ("conflict", "own_success")]
    return possible if IS_LONG or "/commits/" in key else [possible[at % len(possible)]]


@pytest.mark.parametrize("stage", STAGES)
def test_a_rerun_mends_a_failure_at_any_call(lives, stage, tmp_path):
    (before, calls, clean), work = lives[stage], STAGES[stage][1]
    assert any(verb == "create" for verb, _ in calls)

    for index, (verb, key) in enumerate(calls):
        for fault in faults_at(index, verb, key):
            site = clone(before, tmp_path / f"{index} {fault}")
            failing = site.store = FailingStore(LocalStore(site.folder / "lake"), index, fault)
            with suppress(SensorlakeError):
                work(site)
            assert failing.has_failed
            if not any(verb in WRITES for verb, _ in failing.calls):
                continue
            # What was lost on its way lands at the worst moment: just before the rerun's first write.
            site.store = FailingStore(failing.real, lambda verb, key, late=failing: verb != "read" and late.land())
            work(site)
            failing.land()

            site.store = None
            assert (outcome(site), problems(site)) == (clean, []), f"{fault} at {verb} {key}"


@pytest.mark.parametrize("fault", ["after", "own_success"])
def test_a_commit_whose_reply_is_lost_is_recognised_as_our_own(site, fault):
    site.deliver("a", minutes("09:00", 5)).run("09:30")
    site.store = FailingStore(
        LocalStore(site.folder / "lake"), lambda verb, key: verb == "create" and "/commits/" in key, fault
    )

    result = site.deliver("a", minutes("09:05", 5)).run()

    assert (site.store.has_failed, result.n_new, result.n_duplicate) == (True, 5, 0)


def test_a_folder_that_cannot_be_written_is_an_error_with_a_remedy(site):
    site.deliver("a", minutes("09:00", 5)).run("09:30", ingest_only=True)
    (site.folder / "lake/lake_refined").write_text("in the way")
    site.now = at("10:05")

    result = site.cli("run")

    assert (result.status, "lake_refined" in result.err, "run again; nothing is lost" in result.err) == (1, True, True)
    assert not [path for path in files(site) if path.suffix == ".tmp"]
