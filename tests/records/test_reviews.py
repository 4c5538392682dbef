"""A person's verdict, beside those of the checks."""

import dagster as dg
import pytest

from sensorlake.assets import build_definitions
from sites import SIGNED, SIGNED_FLAGS, at, minutes

RANGE = ("--from", "2026-03-01T09:01:00Z", "--to", "2026-03-01T09:02:00Z")


@pytest.fixture
def storm(site):
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"suspect": [0, 20], "fail": [0, 50]}}}})
    return site.deliver("a", [("09:00", 10), ("09:01", 60), ("09:02", 30), ("09:03", None)])


def test_a_failed_reading_that_a_reviewer_accepts_is_published_with_both_verdicts_and_explained(storm):
    storm.run(at="11:00")
    assert storm.window("09:00", "hourly").mean == 20
    storm.cli("review", "weather", "a", "temp", *RANGE, "--accept", "--by", "ann", "--reason", "a real heat burst")
    storm.run()

    assert storm.rows("refined", "temp", "temp_qc_range", "temp_qc_review", "temp_qc")[1] == (60, 4, 1, 1)
    assert storm.window("09:00", "hourly").mean == pytest.approx(100 / 3)
    for table in ("refined", "hourly"):
        told = storm.cli("explain", "weather", "a", "temp", "--at", RANGE[1], "--table", table).out
        assert "accepted by ann: a real heat burst" in told


def test_the_latest_review_stands_and_a_missing_value_stays_missing(storm):
    table = storm.folder / "reviews.csv"
    spans = [("", "00", "09", "reject"), ("Temp", "01", "03", "accept"), ("temp", "01", "02", "clear")]
    lines = [f"a;{name};2026-03-01T09:{start}Z;2026-03-01T09:{end}Z;{word}" for name, start, end, word in spans]
    table.write_text("\n".join(["sid;channel;from;to;verdict", *lines]))
    assert "Recorded 3 reviews" in storm.cli("review", "weather", "--file", table, *SIGNED_FLAGS).out
    storm.run(at="11:00")

    assert storm.rows("refined", "temp_qc_review", "temp_qc") == [(4, 4), (2, 4), (1, 1), (4, 9)]
    assert storm.lake.review_import("weather", storm.query("reviews")).n_entries == 0


def test_a_review_covers_the_stamps_that_a_query_shows_also_when_they_end_an_hour(site):
    site.configure(stamp="end").deliver("a", minutes("09:59", 3)).run(at="12:00")
    site.lake.review("weather", "a", start=at("10:00"), end=at("10:01"), reject=True, **SIGNED)
    site.run()

    assert site.rows("refined", "temp_qc") == [2, 4, 2]


def test_a_setting_chooses_which_summaries_aggregates_leave_out(storm):
    storm.configure(exclude_flags=[3, 4]).run(at="11:00")
    assert storm.rows("hourly", "mean", "n", "n_suspect", "n_failed") == [(10, 1, 1, 1)]

    storm.configure(exclude_flags=[]).run()
    assert storm.rows("hourly", "max", "n") == [(60, 3)]


def test_a_review_can_be_launched_as_a_dagster_job(storm):
    form = {"sid": "a", "start": RANGE[1], "end": RANGE[3], "verdict": "accept", "by": "ann", "reason": "seen"}
    job = build_definitions(storm.folder).resolve_job_def("weather_review")

    assert job.execute_in_process(dg.RunConfig({"weather_verdict": {"config": form}})).success
    assert storm.rows("reviews", "start", "verdict", "by") == [(at("09:01"), 1, "ann")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", *RANGE, "--accept"), "--by: this can't be empty"),
        (("a", *RANGE, "--accept", "--reject", *SIGNED_FLAGS), "exactly one of"),
        (("a", "tmp", *RANGE, "--accept", *SIGNED_FLAGS), "Did you mean `temp`?"),
        (("a", "--from", RANGE[1], "--to", RANGE[1], "--accept", *SIGNED_FLAGS), "The range is empty"),
        (
            ("a", "--from", "2026-03-01", "--to", RANGE[1], "--accept", *SIGNED_FLAGS),
            "--from: `2026-03-01` has no zone",
        ),
        (("--file", "absent.csv"), "absent.csv: No such file"),
    ],
)
def test_a_review_that_makes_no_sense_is_refused(site, arguments, message):
    refused = site.cli("review", "weather", *arguments)
    assert refused.status == 2
    assert message in refused.err
