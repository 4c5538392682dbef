"""An archive whose files each hold all of history, and that takes many batches."""

from datetime import timedelta

import polars as pl
import pytest

from sites import DAY, SIGNED, Site

N_DAYS, STEP = 40, timedelta(hours=4)
TIMES = [DAY + n * STEP for n in range(N_DAYS * 6)]
# The remarks make each file larger than a batch of this budget.
BUDGET, REMARK = "8MiB", "x" * 200


def file_of(sid, readings):
    return "time,sid,temp,remark\n" + "".join(f"{time:%F %T},{sid},{value},{REMARK}\n" for time, value in readings)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Four devices. A later download of the first repeats its second half, and revises its very last reading."""
    site = Site(tmp_path_factory.mktemp("archive") / "site", cadence="4h").configure(project={"memory_budget": BUDGET})
    for sid in "abcd":
        site.write(f"{sid}.csv", file_of(sid, ((time, n) for n, time in enumerate(TIMES))))
    site.write("broken.csv", b"\x00\x01\x02" * 20)
    site.write(
        "again.csv", file_of("a", [*((time, n) for n, time in enumerate(TIMES) if 120 <= n < 239), (TIMES[-1], -1)])
    )
    site.ran = site.run(at=DAY + timedelta(days=N_DAYS), ingest_only=True)
    return site


def test_each_day_is_stored_once_although_the_files_are_read_in_slices(archive):
    assert archive.query("deliveries").filter(path="inbox/a.csv").height == 2
    assert len(list(archive.folder.glob("lake/lake_raw/**/*.raw.parquet"))) == N_DAYS
    assert archive.lake.verify("weather")["weather"].problems == []


def test_every_reading_is_there_and_the_later_file_wins(archive):
    expected = {(sid, time): n for sid in "abcd" for n, time in enumerate(TIMES)} | {("a", TIMES[-1]): -1}

    assert {(sid, time): value for sid, time, value in archive.rows("raw", "sid", "ts", "temp")} == expected


def test_each_line_is_counted_once(archive):
    counts = archive.query("deliveries").group_by("path").agg(pl.sum("n_new", "n_revised", "n_duplicate"))

    assert {path: tuple(each) for path, *each in counts.rows()} == {
        **{f"inbox/{sid}.csv": (240, 0, 0) for sid in "abcd"},
        "inbox/broken.csv": (0, 0, 0),
        "inbox/again.csv": (0, 1, 119),
    }
    assert (archive.ran.n_new, len(archive.ran.quarantined)) == (960, 1)


def test_nothing_is_taken_twice(archive):
    before = archive.commit
    archive.run(ingest_only=True)

    assert archive.commit == before


def test_rejected_lines_count_against_the_memory_of_a_commit(site):
    site.configure(project={"memory_budget": BUDGET}, cadence="4h")
    for sid in "abcdefghij":
        site.write(f"{sid}.csv", file_of(sid, [(DAY, 1), *((DAY - n * STEP, 1) for n in range(1, 190))]))

    site.run(at="05:00", ingest_only=True)

    assert site.query("rejected").height == 10 * 189
    assert site.rows("commits", "kind").count("ingest") > 1


def test_a_line_that_was_unfinished_is_taken_back_also_behind_long_files(site):
    site.configure(project={"memory_budget": BUDGET}, cadence="4h")
    site.write("live.csv", "time,sid,temp\n2026-03-01 00:00:00,z,1\n2026-03-01 04:00:00,z,2").run(at="05:00")
    for sid in "ab":
        site.write(f"{sid}.csv", file_of(sid, ((time, 1) for time in TIMES[:120])))

    site.append("live.csv", "5\n").run(at=TIMES[120], ingest_only=True, accept_late=True, **SIGNED)

    assert site.rows("versions", "temp", sid="z") == [1, 25]
    assert site.query("raw").height == 2 + 2 * 120
