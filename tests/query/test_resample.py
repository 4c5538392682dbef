"""`resample` gives any period by the rules of `hourly`."""

import math
import random
import statistics
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lakes import expire
from sensorlake.features import pooling
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import ExpiredError, SettingsError, UsageError
from sites import Site, at, minutes

BRUSSELS = ZoneInfo("Europe/Brussels")
KINDS = {
    "temp": {"unit": "degC", "accuracy": 0.1, "checks": {"range": {"fail": [-50, 50]}}},
    "rain": {"unit": "mm", "kind": "total"},
    "tips": {"unit": "count", "kind": "counter"},
    "speed": {"unit": "m/s"},
    "wind": {"unit": "degree", "kind": "direction", "speed": "speed"},
}
# Days with readings, around the change of the clocks, the end of a month and the start of a water year.
DAYS = (27, 28, 29, 30, 31, 212, 213, 214)


def numbers(rows):
    return rows.drop("cutoff", "cutoff_ts").rows()


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """The site, and its readings: `a` is punctual, and `b` wobbles and sometimes reports twice."""
    site = Site(tmp_path_factory.mktemp("year"), channels=KINDS, cadence="30m", day_timezone="Europe/Brussels")
    rng, readings = random.Random(1), defaultdict(list)
    for sid in "ab":
        tips = 0
        for time in (time for day in DAYS for time, _ in minutes(f"{day} 00:00", 48, every=30) if rng.random() < 0.9):
            for off in (0,) if sid == "a" else (rng.randint(-4, 4), 600)[: rng.choice((1, 1, 2))]:
                tips += rng.randint(0, 3)
                temp = 99 if rng.random() < 0.05 else round(rng.gauss(10, 5), 2)
                values = temp, rng.randint(0, 4) / 4, tips, rng.randint(1, 9), rng.randint(-40, 40) % 360
                readings[sid].append((time + timedelta(seconds=off), *values))
        site.deliver(sid, readings[sid])
    site.run(at="600 00:00")
    return site, readings


@pytest.mark.parametrize(("every", "table"), [("1h", "hourly"), ("1d", "daily")])
def test_hours_and_days_equal_the_stored_tables_to_the_bit(year, every, table):
    stored, computed = year[0].query(table), year[0].lake.resample("weather", every)

    assert stored.height
    assert computed.schema == stored.schema
    assert numbers(computed) == numbers(stored)


def wall(time, hours=0):
    return time.astimezone(BRUSSELS).replace(tzinfo=None) - timedelta(hours=hours)


@pytest.mark.parametrize(
    ("every", "options", "start_of"),
    [
        ("1mo", {}, lambda t: datetime(wall(t).year, wall(t).month, 1)),
        ("1y", {"year_start": "oct"}, lambda t: datetime(wall(t).year - (wall(t).month < 10), 10, 1)),
        ("1d", {"day_start": "09:00"}, lambda t: wall(t, 9).replace(hour=9, minute=0)),
        ("6h", {}, lambda t: wall(t).replace(hour=wall(t).hour // 6 * 6, minute=0)),
        ("1w", {}, lambda t: wall(t).replace(hour=0, minute=0) - timedelta(wall(t).weekday())),
    ],
)
def test_each_kind_of_channel_equals_a_plain_model(year, every, options, start_of):
    site, readings = year
    periods, before = defaultdict(list), None
    for time, temp, rain, tips, speed, wind in readings["a"]:
        step = tips - before[1] if before and time - before[0] <= timedelta(days=1) else 0
        periods[start_of(time).replace(tzinfo=BRUSSELS).astimezone(UTC)].append((temp, rain, step, speed, wind))
        before = time, tips

    rows = site.lake.resample("weather", every, sid="a", partial=True, **options)

    assert rows["window"].unique().sort().to_list() == sorted(periods)
    for start, each in periods.items():
        found = {row["channel"]: row for row in rows.filter(window=start).to_dicts()}
        temps, rains, steps, speeds, winds = zip(*each, strict=True)
        good = [temp for temp in temps if temp != 99]
        east, north = (
            sum(s * side(math.radians(w)) for s, w in zip(speeds, winds, strict=True)) for side in (math.sin, math.cos)
        )
        assert [found["temp"][name] for name in ("mean", "min", "max", "n", "n_failed")] == pytest.approx(
            [statistics.mean(good), min(good), max(good), len(good), temps.count(99)]
        )
        assert found["temp"]["std"] == (pytest.approx(statistics.stdev(good)) if len(good) > 1 else None)
        assert found["temp"]["completeness"] == pytest.approx(len(good) / found["temp"]["n_expected"])
        assert (found["rain"]["sum"], found["tips"]["sum"] or 0) == (sum(rains), sum(steps))
        assert found["wind"]["mean"] == pytest.approx(math.degrees(math.atan2(east, north)) % 360)


def test_a_period_expects_as_many_readings_as_its_clock_has_room_for(year):
    def expected(every, **options):
        rows = year[0].lake.resample("weather", every, sid="a", channel="temp", **options)
        return dict(rows.select("date", "n_expected").rows())

    assert expected("1mo")[date(2026, 4, 1)] == 30 * 48
    assert expected("1mo")[date(2026, 10, 1)] == 31 * 48 + 2
    assert expected("1d", day_start="9:00")[date(2026, 3, 28)] == 46
    assert expected("1d", day_timezone="UTC")[date(2026, 3, 29)] == 48


@pytest.mark.parametrize("every", ["15m", "1mo"])
def test_a_small_memory_changes_no_bit(year, monkeypatch, every):
    asked = {"start": "2026-09-30T20:00Z", "end": "2026-10-01T04:00Z"} if every == "15m" else {}
    whole = year[0].lake.resample("weather", every, **asked)

    monkeypatch.setattr(Dataset, "rows_per_batch", 12)

    assert whole.height
    assert year[0].lake.resample("weather", every, **asked).equals(whole)


def test_a_month_that_is_pooled_from_slices_is_that_of_its_readings(year, monkeypatch):
    whole = year[0].lake.resample("weather", "1mo", end="2026-05-01", sid="a")

    monkeypatch.setattr(pooling, "_ROWS_PER_SLICE", 32 * 48 * 8)

    pooled = year[0].lake.resample("weather", "1mo", end="2026-05-01", sid="a")
    assert whole.height == 10
    assert_frame_equal(pooled, whole, rel_tol=1e-12, abs_tol=1e-10)


def test_a_month_is_a_mean_over_time_and_no_mean_of_days_or_of_readings(site):
    site.configure(cadence="1h").deliver("a", minutes("00:00", 24, 10, every=60) + minutes("1 00:00", 360, 20))
    site.run(at="31 01:00")

    assert site.lake.resample("weather", "1mo").select("mean", "completeness").rows() == [(pytest.approx(12), 30 / 744)]


def test_stamps_that_wobble_leave_no_quarter_of_an_hour_incomplete(site):
    times = [(time + timedelta(seconds=(2, -1, 1, -2)[i % 4]), 1) for i, (time, _) in enumerate(minutes("09:00", 61))]
    site.deliver("a", times).run(at="10:05")

    assert site.lake.resample("weather", "15m")["completeness"].to_list() == [1, 1, 1, 1]


def test_the_period_that_is_not_over_is_left_out_with_a_word_unless_it_is_asked_for(site):
    site.configure(cadence="1h").deliver("a", minutes("00:00", 8, every=60)).run(at="08:05")

    said = site.cli("resample", "weather", "--every", "6h", "--format", "csv")

    assert len(said.out.splitlines()) == 2
    assert "from 2026-03-01T06:00:00Z is left out" in said.err
    assert site.lake.resample("weather", "6h", partial=True)["completeness"].to_list() == [1, 2 / 6]
    assert site.lake.resample("weather", "6h", partial=True, min_completeness=0.5).select(
        pl.col("mean").is_null(), "n"
    ).rows() == [(False, 6), (True, 2)]


def test_a_period_with_readings_that_are_not_refined_yet_is_left_out(site):
    site.configure(cadence="1h").deliver("a", minutes("00:00", 8, every=60)).run(at="12:05")
    site.deliver("a", minutes("08:00", 4, every=60)).run(ingest_only=True)

    said = site.cli("resample", "weather", "--every", "6h", "--format", "csv")

    assert len(said.out.splitlines()) == 2
    assert "sensorlake run" in said.err


def test_a_period_is_given_as_it_was_and_explains_itself(site):
    before = site.configure(cadence="1h").deliver("a", minutes("00:00", 6, 1, every=60)).run(at="06:05").commit
    site.deliver("a", [("02:00", 7)], "late.csv").run()

    trace = site.lake.explain("weather", "a", "temp", at=at("04:00"), every="6h")

    assert site.lake.resample("weather", "6h", as_of=before).select("mean", "cutoff").rows() == [(1, before)]
    assert (trace["number"]["mean"], trace["n_readings"]) == (2, 6)
    assert "late.csv" in site.cli("explain", "weather", "a", "temp", "--at", "2026-03-01", "--every", "6h").out


def test_no_period_is_computed_from_what_retention_has_left_of_it(site):
    site.configure(cadence="6h", retention={"lake_refined": "3d"}).deliver("a", minutes("00:00", 24, every=360))
    site.run(at="6 00:05")
    expire(site)

    said = site.cli("resample", "weather", "--every", "2d", "--format", "csv")

    assert [line.split(",")[1] for line in said.out.splitlines()[1:]] == ["2026-03-05T00:00:00Z"]
    assert "retention" in said.err
    with pytest.raises(ExpiredError, match="2026-03-04"):
        site.lake.resample("weather", "2d", start="2026-03-03")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"every": "1month"}, "15m, 6h"),
        ({"every": "0mo"}, "no period"),
        ({"every": "1ms"}, "longer period"),
        ({"every": "1d", "year_start": 10}, "--every 1y"),
        ({"every": "1y", "year_start": 13}, "no month"),
        ({"every": "1d", "day_start": "25:00"}, "09:00"),
        ({"every": "1d", "min_completeness": 80}, "0 to 1"),
        ({"every": "1d", "filled": True}, "up_to"),
        ({"every": "1d", "wide": "maen"}, "Did you mean `mean`"),
        ({"every": "1d", "timezone": "Mars"}, "no time zone"),
    ],
)
def test_a_question_that_cannot_be_answered_says_what_to_write(site, options, words):
    with pytest.raises(UsageError, match=words):
        site.lake.resample("weather", **options)


def test_an_accuracy_gives_means_an_uncertainty_and_a_lake_without_one_has_no_such_column(site):
    site.configure(channels={"level": {"unit": "m"}})
    site.deliver("a", [("09:00", 0.599), ("09:01", 0.598), ("09:02", 0.597), ("10:00", 0.6)]).run(at="1 00:05")
    assert "uncertainty" not in site.query("hourly").columns

    site.configure(channels={"level": {"unit": "m", "accuracy": 0.0141}}).run()

    assert site.rows("hourly", "uncertainty") == [pytest.approx(0.0282236, abs=5e-8), None]
    assert site.lake.resample("weather", "15m")["uncertainty"].to_list() == site.rows("hourly", "uncertainty")
    with pytest.raises(SettingsError, match="Remove `accuracy`"):
        site.configure(channels={"tips": {"unit": "count", "kind": "counter", "accuracy": 1}}).run()
