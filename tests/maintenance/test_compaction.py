"""Compaction merges what is small and quiet, and changes no answer."""

import json
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from lakes import VALUES, answers, compact, problems
from sensorlake.maintenance.compact import why_due
from sensorlake.store import LocalStore
from sensors import fast_site, send, times, tone
from servers import FailingStore
from sites import SIGNED, minutes


def files_per_day(site):
    """By table, date and, where devices have their own, folder."""
    paths = [Path(uri) for uri in site.rows("objects", "uri") if uri.endswith(".parquet")]
    return Counter((path.suffixes[0][1:], *path.parts[-4:-2]) for path in paths)


def hourly_files(site, n, sids="a"):
    for hour in range(n):
        for sid in sids:
            site.deliver(sid, minutes(f"{hour}:00", 10))
        site.run(f"{hour + 1}:05", ingest_only=True)
    return site


def test_each_day_becomes_one_object_and_present_and_past_read_as_before(lived):
    commits, tables = range(1, lived.commit + 1, 4), (*VALUES, "versions", "windows", "amendments", "deliveries")
    present = {table: lived.query(table).rows() for table in tables}
    past = [answers(lived, ("raw", "refined", "hourly"), as_of=commit) for commit in commits]
    assert max(files_per_day(lived).values()) > 1

    compact(lived, "4 00:00")

    assert set(files_per_day(lived).values()) == {1}
    assert {table: lived.query(table, as_of=lived.commit).rows() for table in tables} == present
    assert [answers(lived, ("raw", "refined", "hourly"), as_of=commit) for commit in commits] == past
    assert lived.query("stale").is_empty()
    assert problems(lived, reproduce=True) == []


def test_a_second_compaction_commits_nothing(lived):
    first, second = compact(lived, "4 00:00"), compact(lived)

    assert first.n_merged > first.n_written > 0
    assert (second.n_merged, second.commit) == (0, first.commit)


def test_merged_duplicates_and_held_rows_still_count(lived):
    compact(lived, "4 00:00")
    first_of_b = lived.query("deliveries").filter(pl.col("path") == "inbox/b-1.csv")["delivery_id"][0]

    lived.lake.retract("weather", first_of_b, **SIGNED)
    lived.lake.decide("weather", all=True, accept=True, **SIGNED)

    assert lived.rows("raw", "ts", "temp", sid="b") == minutes("09:00", 30) + minutes("09:30", 10)


def test_the_manifest_names_the_objects_that_were_merged(site):
    before = {uri for uri in hourly_files(site, 3).rows("objects", "uri") if ".raw." in uri}

    compact(site, force=True)

    (merged,) = (uri for uri in site.rows("objects", "uri") if ".raw." in uri)
    manifest = json.loads(Path(merged).with_suffix(".manifest.json").read_text())
    assert {str(site.folder / "lake" / key) for key in manifest["parents"]} == before
    assert (len(before), manifest["n_records"]) == (3, 30)


def test_a_day_waits_until_it_is_over_and_has_been_quiet_for_a_day(site):
    hourly_files(site, 3)

    assert [(r.n_merged, r.n_waiting) for r in (compact(site, t) for t in ("23:00", "1 03:04", "1 03:05"))] == [
        (0, 3),
        (0, 3),
        (3, 0),
    ]


def test_a_crowded_partition_is_merged_without_waiting(site):
    hourly_files(site.configure(compaction={"max_files": 3}), 3)
    assert why_due(site.lake._project.dataset("weather")) is None

    site.deliver("a", minutes("03:00", 10)).run("04:05", ingest_only=True)

    assert why_due(site.lake._project.dataset("weather")) == "a partition has more than 3 files"
    assert compact(site).n_merged == 4


def test_objects_are_merged_up_to_the_target_size_and_then_no_longer_count_as_small(site):
    sizes = hourly_files(site, 4).query("objects").filter(pl.col("zone") == "lake_raw")["size_bytes"]
    site.configure(object_size=int(sizes.max()) * 2)

    result = compact(site, "3 00:00")

    assert (result.n_merged, result.n_written, result.n_waiting) == (4, 2, 0)
    assert why_due(site.lake._project.dataset("weather")) is None


@pytest.mark.parametrize(("layout", "n_left"), [("per_device", 2), ("packed", 1)])
def test_devices_share_a_merged_object_only_if_the_layout_is_packed(site, layout, n_left):
    before = answers(hourly_files(site.configure(layout="per_device"), 2, "ab"), ["raw"])

    result = compact(site.configure(layout=layout), "3 00:00")

    assert (result.n_merged, result.n_written) == (4, n_left)
    assert answers(site, ["raw"]) == before


def test_a_channel_that_was_dropped_survives_compaction(site):
    both = {"temp": {"unit": "degC"}, "wind": {"unit": "m/s"}}
    site.configure(channels=both)
    for hour in (1, 2):
        site.deliver("a", [(f"{hour}:00", 10, hour)]).run(f"{hour + 1}:05")

    compact(site.configure(channels={"temp": both["temp"]}), force=True)

    refined = [uri for uri in site.rows("objects", "uri") if ".refined." in uri]
    assert [pl.read_parquet(uri)["wind"].to_list() for uri in refined] == [[1, 2]]


def test_a_day_that_is_amended_while_it_is_merged_keeps_the_amendment(lived):
    rival, expected = lived.lake, minutes("09:00", 30) + minutes("09:30", 10)

    def amend_before_the_commit(verb, key):
        if verb == "create" and "/commits/" in key and rival.query("weather", "raw", sid="b").height == 30:
            rival.decide("weather", all=True, accept=True, **SIGNED)
            rival.run()

    lived.store = FailingStore(LocalStore(lived.folder / "lake"), amend_before_the_commit)
    compact(lived, force=True)

    assert lived.rows("raw", "ts", "temp", sid="b") == lived.rows("refined", "ts", "temp", sid="b") == expected
    assert problems(lived, reproduce=True) == []


def test_the_command_says_what_it_did_and_what_waits(site):
    assert site.cli("compact").out == "weather: nothing to merge.\n"
    assert not (site.folder / "lake").exists()

    assert "3 objects wait" in hourly_files(site, 3).cli("compact").out
    assert "merged 3 objects" in site.cli("compact", "weather", "--force").out


def test_spectra_and_nanosecond_readings_are_merged_and_reproduced(tmp_path):
    site, tables = fast_site(tmp_path, {"segment": 64}, cadence="20us"), ("raw", "refined", "psd", "hourly")
    for hour in (0, 1):
        send(site, {"ts": times(500, 50_000, "ns", after=3600 * hour), "x": tone(500, hertz=5000, rate=50_000)})
        site.run(f"{hour + 1}:05")
    before = answers(site, tables)

    compact(site, force=True)

    assert (answers(site, tables), len(before["psd"])) == (before, 2 * 33)
    assert set(files_per_day(site).values()) == {1}
    assert problems(site, reproduce=True) == []


def test_a_day_too_large_for_the_memory_budget_is_written_again_in_parts_when_an_hour_changes(site):
    site.deliver("a", minutes("00:00", 600, lambda i: i // 60)).run("1 00:05")
    site.configure(project={"memory_budget": "1MiB"})

    site.deliver("a", [("04:30", 64)]).run("1 01:05")

    assert site.rows("refined", "temp") == [64 if i == 270 else i // 60 for i in range(600)]
    assert site.rows("hourly", "mean") == [0, 1, 2, 3, 5, 5, 6, 7, 8, 9]
    assert site.query("objects").filter(zone="lake_refined")["n_records"].to_list() == [240, 240, 120]
    assert problems(site) == []
