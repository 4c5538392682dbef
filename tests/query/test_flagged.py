"""`flagged` has a row for each whole stretch, and follows reviews at once."""

import random
import shutil
from datetime import timedelta
from itertools import pairwise

import polars as pl
import pytest

from sensorlake.derive import profiles
from sensorlake.tables import objects
from sites import ROOT, SIGNED, Site, at, minutes

RANGE = {"range": {"suspect": [0, 30], "fail": [-40, 50]}}
CHECKED = {"temp": {"unit": "degC", "checks": RANGE}}


def review(site, start, end, verdict="reject", channels="temp"):
    site.lake.review("weather", "a", channels, start=at(start), end=at(end), **{verdict: True}, **SIGNED)
    return site.rows("flagged", "status")


def by_hand(readings, max_gap):
    """The start, verdict and size of each run of values above 30."""
    found, values = [], [(time, value) for time, value in readings if value is not None]
    for (before, earlier), (time, value) in pairwise([(values[0][0], 0), *values]):
        if value > 30:
            start, verdict, n = found.pop() if earlier > 30 and time - before <= max_gap else (time, 3, 0)
            found.append((start, 4 if value > 50 else verdict, n + 1))
    return found


@pytest.mark.parametrize(("cadence", "stamp"), [(10, "end"), (60, "instant")])
def test_stretches_are_those_of_a_plain_model_and_their_reviews_hit_exactly_their_readings(site, cadence, stamp):
    chance, time, value, readings = random.Random(cadence), at("00:00"), 10, []
    for _ in range(60):
        time += timedelta(minutes=cadence * chance.choice([1, 1, 1, 1, 1, 0.5, 2, 4]))
        value = chance.choice([value, value, 10, 40, 99])
        readings.append((time, None if chance.random() < 0.15 else value))
    site.configure(channels=CHECKED, cadence=f"{cadence}m", stamp=stamp, lateness_horizon="none")
    site.deliver("a", [(time, 99) for time, _ in readings[::3] if _ is not None]).run(at=time + timedelta(hours=2))
    site.deliver("a", [(time, value and value + 1) for time, value in readings]).deliver("b", [(time, 5)]).run()

    assert site.rows("flagged", "start", "verdict", "n") == by_hand(readings, timedelta(minutes=3 * cadence))
    site.lake.review_import(
        "weather", site.query("flagged")["sid", "channel", "start", "end"].with_columns(verdict=4), **SIGNED
    )
    assert set(site.rows("flagged", "status")) == {"reviewed"}
    site.run()
    judged = site.query("refined", sid="a").drop_nulls("temp")
    assert (judged["temp_qc_review"] == 4).to_list() == (judged["temp"] > 30).to_list()
    assert set(site.rows("flagged", "status")) == {"reviewed"}


@pytest.fixture
def hot(site):
    """Suspect from 22:00, failed from 23:00 up to 03:00."""
    channels = {"temp": {"unit": "degC", "checks": RANGE | {"spike": {"suspect": 20}}, "pii": True}}
    rows = minutes("21:00", 42, lambda i: 10 if i < 6 or i >= 36 else 40 if i < 12 else 55, every=10)
    site.configure(channels=channels, cadence="10m").deliver("a", rows[:24]).run(at="1 01:05")
    site.deliver("a", rows[24:]).run(at="1 04:05")
    return site


def test_a_stretch_is_whole_across_runs_and_days_and_can_be_read_as_it_was(hot, monkeypatch):
    monkeypatch.setattr(objects, "fetch", None)
    whole = ("a", "temp", at("22:00"), at("1 03:10"), 4, "range+spike", 31, "open", 24)

    assert hot.query("flagged").rows() == hot.query("flagged", start=at("1 00:00"), end=at("1 00:01")).rows() == [whole]
    assert hot.rows("flagged", "end", "n", as_of=at("1 02:00")) == [(at("1 01:00"), 18)]
    assert hot.query("flagged", sid="b").is_empty()
    assert pl.read_csv(hot.lake.export("weather", "flagged", "csv"))["checks"].to_list() == ["range+spike"]


def test_it_is_reviewed_once_every_reading_is_and_open_again_when_one_is_cleared(hot):
    assert review(hot, "22:00", "23:21") == ["open"]
    assert review(hot, "23:30", "1 03:00", "accept") == ["open"]
    assert review(hot, "1 03:00", "1 03:01", channels=None) == ["reviewed"]
    assert review(hot, "1 01:11", "1 01:20", "clear") == ["reviewed"]
    assert review(hot, "1 01:20", "1 01:21", "clear") == ["open"]


def test_it_follows_a_rename_and_goes_with_its_check(hot):
    review(hot, "22:00", "1 04:00")
    hot.configure(channels={"air": hot.dataset["channels"]["temp"] | {"was": "temp"}}).run(ingest_only=True)
    assert hot.rows("flagged", "channel", "n", "status") == [("air", 31, "reviewed")]

    hot.configure(channels={"air": {"unit": "degC", "was": "temp", "checks": {"range": {"fail": [0, 99]}}}}).run()
    assert hot.query("flagged").is_empty()


def test_it_can_be_read_as_of_a_commit_of_the_first_release(tmp_path):
    site, then = Site(tmp_path), at("1 10:05")
    shutil.copytree(ROOT / "tests/compat/format-1", site.folder, dirs_exist_ok=True)
    site.now = at("3 00:05")
    failed = site.query("refined", as_of=then).filter(temp_qc=4)["sid", "ts"].rows()

    assert site.rows("flagged", "sid", "start", as_of=then) == failed != []


def test_hours_that_were_refined_without_these_records_get_them_with_the_next_run(site, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(profiles, "record", lambda *_: None)
        site.configure(channels=CHECKED, cadence="30m").deliver("a", minutes("00:00", 4, 99, every=30)).run(at="02:05")
    site.deliver("a", [("02:00", 99)]).run(at="03:05")
    monkeypatch.setattr(objects, "fetch", None)

    assert site.rows("flagged", "start", "end", "n") == [(at("00:00"), at("02:30"), 5)]
