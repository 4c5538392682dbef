"""`-v` and the logger `sensorlake`."""

import logging

from sensorlake.store import LocalStore
from servers import FailingStore
from sites import minutes


def test_v_tells_what_is_read_and_committed_and_changes_no_result(site):
    site.deliver("a", minutes("00:00", 3), "a.csv")
    site.now = site.now.replace(hour=1)
    quiet, rehearsed = (site.cli(*flag, "run", "--ingest-only", "--dry-run") for flag in ([], ["-v"]))
    assert (quiet.err, quiet.out) == ("", rehearsed.out)
    assert "Rehearsed ingest" in rehearsed.err and "Committed" not in rehearsed.err

    told = [line.partition(" ")[2] for line in site.cli("-v", "run", "--ingest-only").err.splitlines()]

    commits = [f"Committed {kind} in weather as commit {n}" for n, kind in enumerate(site.rows("commits", "kind"), 1)]
    assert told == [commits[0], "Reading inbox/a.csv", *commits[1:]]
    assert site.deliver("b", minutes("00:00", 3)).cli("run", "--ingest-only").err == ""


def test_the_logger_hears_of_a_lost_race(site, caplog):
    rival = site.deliver("a", minutes("00:00", 3)).lake

    def commit_first(verb, key):
        if verb == "create" and not rival.status()["weather"].commit:
            rival.run(ingest_only=True)

    site.store = FailingStore(LocalStore(site.folder / "lake"), commit_first)
    with caplog.at_level(logging.INFO, "sensorlake"):
        site.run("01:00", ingest_only=True)

    assert "Retrying settings in weather: another writer committed first" in caplog.messages
