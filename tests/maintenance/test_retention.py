"""Retention removes what it is asked to, after a grace period, and nothing else."""

import os
import re
from pathlib import Path

import polars as pl
import pytest

from lakes import CHANNELS, answers, compact, expire, files, problems
from sensorlake.model.errors import DamagedError, ExpiredError, StoreError
from sensorlake.store import LocalStore
from servers import FailingStore
from sites import SIGNED, SIGNED_FLAGS, at, minutes

FEATURES = ("hourly", "daily", "network_hourly", "network_daily")


def days(site, table):
    return sorted({time.day for time in site.rows(table, "ts" if table in ("raw", "refined") else "window")})


def stored(site, pattern):
    return [path for path in files(site) if re.search(pattern, str(path))]


def leave_orphans(site):
    """An ingest that writes its objects and dies before its commit."""
    before = set(files(site))
    site.store = FailingStore(
        LocalStore(site.folder / "lake"), lambda verb, key: verb == "create" and "/commits/" in key
    )
    with pytest.raises(StoreError):
        site.deliver("a", minutes("2 00:00", 3)).run()
    site.store = None
    return set(files(site)) - before


def test_by_default_nothing_ever_expires(lived):
    compact(lived, "4 00:00")
    before, commit = files(lived), lived.commit

    result = expire(lived, "4000 00:00")

    assert (files(lived), result.commit) == (before, commit)


def test_raw_days_go_whole_and_their_aggregates_stay(lived):
    before = answers(lived.configure(retention={"lake_raw": "2d"}), ("refined", *FEATURES))
    lived.run("2 23:59")
    expire(lived)
    assert days(lived, "raw") == [1, 2]

    expire(lived, "3 00:00")

    assert days(lived, "raw") == [2]
    assert answers(lived, ("refined", *FEATURES)) == before
    assert lived.window("09:00").n_records == 90


def test_files_are_deleted_only_after_the_grace_period(lived):
    before = answers(lived.configure(retention={"lake_raw": "2d"}), ["raw"])
    commit, first_day = lived.commit, r"date=2026-03-01.*\.(raw|duplicates)\."
    n_files = len(stored(lived, first_day))

    expire(lived, "3 00:00")
    assert expire(lived, "9 23:59").n_waiting == n_files // 2
    assert len(stored(lived, first_day)) == n_files > 0
    assert answers(lived, ["raw"], as_of=commit) == before

    expire(lived, "10 00:00")
    assert stored(lived, first_day) == []
    assert not (lived.folder / "lake/lake_raw/test/weather/date=2026-03-01").exists()
    assert problems(lived) == []


def test_the_removed_past_names_the_earliest_commit_that_can_be_read(lived):
    before, commit = answers(lived, ["hourly"]), lived.commit
    expire(lived.configure(retention={"lake_raw": "2d"}, grace="0s"), "3 00:00")

    result = lived.cli("query", "weather", "raw", "--as-of", commit)

    earliest = int(re.search(r"earliest commit that can be read is (\d+)", result.err)[1])
    assert result.status == 1
    assert lived.query("raw", as_of=earliest).height == 60
    with pytest.raises(ExpiredError):
        lived.query("raw", as_of=earliest - 1)
    assert answers(lived, ["hourly"], as_of=commit) == before


def test_aggregates_are_never_recomputed_from_nothing(lived):
    lived.configure(retention={"lake_raw": "2d", "lake_refined": "2d"}, grace="0s").run("3 00:05")
    expire(lived)
    before = answers(lived, FEATURES, end=at("1 00:00"))

    lived.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 11]}}}})
    lived.lake.review("weather", "a", start=at("00:00"), end=at("1 00:00"), reject=True, **SIGNED)
    lived.run()

    assert answers(lived, FEATURES, end=at("1 00:00")) == before
    assert lived.window("1 09:00", "hourly").n_failed == 19
    assert lived.query("stale").is_empty()
    assert problems(lived, reproduce=True) == []


@pytest.mark.parametrize(
    ("zone", "time"),
    [("lake_raw", "15:00"), ("lake_refined", "15:00"), ("lake_raw", "1 00:10")],
    ids=["raw has gone", "refined has gone", "the checks would look into what has gone"],
)
def test_a_backlog_that_the_aggregates_could_not_follow_is_held_with_that_reason(lived, zone, time):
    expire(lived.configure(retention={zone: "2d"}, lateness_horizon="none"), "3 00:00")
    before = answers(lived)

    lived.deliver("a", minutes(time, 5)).run(accept_late=True)

    amendment = lived.query("amendments").filter(pl.col("window") == at(time).replace(minute=0)).row(0, named=True)
    assert (amendment["status"], "expired" in amendment["reason"]) == ("pending", True)
    assert answers(lived) == before
    refusal = lived.cli("decide", "weather", amendment["amendment_id"], "--accept", *SIGNED_FLAGS)
    assert (refusal.status, "expired" in refusal.err) == (1, True)


def test_held_rows_stay_until_a_person_has_rejected_them(lived):
    lived.configure(retention={"lake_raw": "2d"}, grace="0s")

    expire(lived, "3 00:00")
    assert lived.query("versions", end=at("1 00:00"))["held"].to_list() == [True] * 10
    assert "expired" in lived.query("amendments").filter(pl.col("status") == "pending")["reason"].item()

    lived.lake.decide("weather", all=True, accept=False, **SIGNED)
    expire(lived)
    assert stored(lived, r"\.held\.") == []


def test_nothing_expires_that_has_yet_to_be_aggregated(site):
    site.configure(retention={"lake_raw": "1d", "lake_refined": "1d"}, lateness_horizon="none", grace="0s")
    site.deliver("a", minutes("09:00", 3, 5)).run("30 00:05")
    site.deliver("a", minutes("2 09:00", 3, 7)).run(ingest_only=True)

    assert expire(site).held_back == ["lake_raw", "lake_refined"]
    assert days(site, "raw") == [3]

    site.run()
    assert expire(site).held_back == []
    assert (days(site, "raw"), site.rows("daily", "mean")) == ([], [5, 7])


def test_a_local_day_keeps_its_aggregate_until_all_of_it_is_past(site):
    site.configure(day_timezone="+02:00", retention={"lake_feature": "1d"})
    site.deliver("a", minutes("09:00", 1, 5) + minutes("1 09:00", 1, 7)).run("2 12:00")

    expire(site)

    assert site.rows("daily", "mean") == site.rows("hourly", "mean") == [7]


def test_without_kept_bytes_a_delivery_still_counts_but_cannot_be_read_again(lived):
    before = answers(lived)
    expire(lived.configure(retention={"staging": "1d"}, grace="0s"), "9 00:00")

    assert stored(lived, r"\.bytes\.") == []
    with pytest.raises(ExpiredError, match="kept bytes"):
        lived.lake.reread("weather", path="inbox/b-1.csv", **SIGNED)
    assert lived.run().n_deliveries == 0
    assert answers(lived) == before


def test_a_history_span_frees_what_compaction_replaced(lived):
    before, commit = answers(lived), lived.commit
    compact(lived.configure(retention={"history": "3d"}, grace="0s"), "4 00:00")
    expire(lived, "6 23:59")
    assert answers(lived, as_of=commit) == before

    expire(lived, "7 00:00")

    assert stored(lived, r"date=.*\.(parquet|zst)$") == sorted(map(Path, lived.rows("objects", "uri")))
    assert answers(lived) == before
    result = lived.lake.verify(reproduce=True)["weather"]
    assert (result.problems, result.n_not_reproducible) == ([], 0)


def test_what_a_release_pins_never_expires(lived):
    before = answers(lived)
    lived.lake.create_release("weather", "v1", allow_pending=True, **SIGNED)
    everything = dict.fromkeys(("staging", "lake_raw", "lake_refined", "lake_feature", "history"), "1d")
    lived.configure(retention=everything, grace="0s").run("30 00:05")
    compact(lived)

    assert expire(lived).n_pinned > 0
    assert lived.query("refined").is_empty()
    assert answers(lived, as_of="v1") == before
    assert problems(lived) == []


def test_an_unfinished_line_in_an_expired_window_does_not_block_its_file(site):
    site.configure(retention={"lake_raw": "1d"}, channels=CHANNELS)
    site.write("a.csv", "time,sid,temp\n2026-03-01 09:00:00,a,1\n2026-03-01 09:01:00,a,2").run("9 00:05")
    expire(site)

    site.append("a.csv", "\n2026-03-10 00:01:00,a,3\n").run()

    assert site.rows("raw", "temp") == [3]


def test_a_dry_run_tells_what_would_go_and_touches_nothing(lived):
    lived.configure(retention={"lake_raw": "2d"}, grace="0s").now = at("3 00:00")
    before = {path: path.read_bytes() for path in files(lived)}

    said = lived.cli("expire", "--dry-run").out

    assert {path: path.read_bytes() for path in files(lived)} == before
    assert "lake_raw would be kept from 2026-03-02" in said
    assert f"{expire(lived).n_deleted} objects and 0 orphans would be deleted" in said


def test_orphans_are_swept_after_the_grace_period_and_nobody_elses_files_are(lived):
    orphans, lake = leave_orphans(lived), lived.folder / "lake"
    draft, busy = (lake / f"staging/test/weather/.{letter * 16}.tmp" for letter in "ab")
    others = ["lake_refined/test/weather/_delta_log/0.json", "lake_raw/test/weather/notes.txt"]
    others += [f"{folder}/{min(orphans).name}" for folder in ("releases/test/weather", "staging/test/weather2")]
    for path in (draft, busy, *(lake / other for other in others)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("something")
    assert expire(lived, "9 00:05").n_orphans == 0
    before = set(files(lived))
    os.utime(draft, (0, 0))

    expire(lived, "9 00:06")

    assert before - set(files(lived)) == {*(path for path in orphans if path.parent.name != "notes"), draft}
    assert lived.run().n_new == 3


def test_a_writer_that_was_overtaken_by_a_sweep_starts_again(lived):
    lived.deliver("a", minutes("2 00:00", 3))
    sweeper, swept = lived.lake, []

    def sweep_before_the_commit(verb, key):
        if verb == "create" and "/commits/" in key and not swept:
            lived.now = at("20 00:00")
            swept.append(sweeper.expire()["weather"].n_orphans)

    lived.store = FailingStore(LocalStore(lived.folder / "lake"), sweep_before_the_commit)
    lived.run(accept_late=True)

    assert swept[0] > 0
    assert lived.rows("refined", "temp", start=at("2 00:00")) == [10, 10.1, 10.2]
    assert problems(lived) == []


def test_the_objects_of_a_lost_ledger_are_not_taken_for_orphans(lived):
    objects = stored(lived, "date=")
    os.rename(lived.folder / "lake/_ledger", lived.folder / "mislaid")
    lived.run("3 00:00")

    assert expire(lived, "30 00:00").n_orphans == 0
    assert all(path.exists() for path in objects)


def test_nothing_is_swept_while_a_commit_is_missing(lived):
    stored(lived, "/commits/")[-1].unlink()
    before = files(lived)

    with pytest.raises(DamagedError, match="missing from the ledger"):
        expire(lived, "30 00:00")
    assert files(lived) == before
