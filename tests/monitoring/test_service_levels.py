import json
import re
from datetime import timedelta

import pytest

import sensorlake
from sites import SIGNED, SIGNED_FLAGS, at, minutes


def levels(site):
    return site.lake.status("weather")["weather"].service_levels


def alarms(site):
    return [finding.kind for finding in site.lake.status("weather")["weather"].findings if finding.alarm]


@pytest.fixture
def running(site):
    """Past its first import: the hour from 00:00 is closed."""
    site.deliver("a", minutes("00:00", 60)).run(at="01:05")
    return site


class SlowStore:
    """Makes the site's clock go on by some seconds whenever original bytes are stored, once in each batch."""

    def __init__(self, site, seconds):
        self.site, self.real, self.step = site, site.lake._project.store, timedelta(seconds=seconds)

    def add(self, key, data):
        self.real.add(key, data)
        self.site.now += self.step * key.endswith(".zst")

    def __getattr__(self, name):
        return getattr(self.real, name)


def test_a_lake_that_is_fed_and_run_hourly_passes_at_any_time_even_with_compaction_due(site):
    site.configure(start="2026-03-01T21:00:00Z", compaction={"quiet": "1h"})
    for hour in range(21, 27):
        # The file of each hour just misses the run that follows it.
        site.run(at=f"{hour + 1}:05")
        site.deliver("a", minutes(f"{hour}:00", 70 if hour == 21 else 60 + 10))
        site.now = at(f"{hour + 2}:04")
        assert alarms(site) == []
    assert "small_file_rate" in levels(site)["missed"]
    shown = site.cli("status", "--check")
    assert shown.status == 0
    assert "sensorlake compact weather" in shown.out


def test_a_slow_first_import_with_bad_lines_is_measured_and_passes(site):
    site.store = SlowStore(site, 600)
    site.deliver("a", minutes("00:00", 60), "a.csv").append("a.csv", "torn\n" * 20).run(at="01:05")

    assert (levels(site)["p99_latency"], levels(site)["error_rate"]) == (600, 0.25)
    shown = site.cli("status", "--check")
    assert shown.status == 0
    assert "history, held to no objective" in shown.out


def test_a_finished_campaign_passes_for_ever(site):
    site.configure(end="2026-03-01T01:00:00Z").deliver("a", minutes("00:00", 60)).run(at="01:05")
    site.now = at("400 00:00")

    assert site.cli("status", "--check").status == 0
    assert levels(site)["lag"] is None


def test_an_empty_lake_has_levels_and_metrics(site):
    assert levels(site)["missed"] == []
    assert 'sensorlake_commit{project="test",dataset="weather"} 0\n' in site.lake.metrics()


def test_the_queue_is_measured_and_predicted(running):
    site = running.configure(staging={"capacity": 2})
    for sid in "abcd":
        site.deliver(sid, minutes("01:00", 30))
    site.store = SlowStore(site, 40)
    site.run(at="01:30")
    site.now = at("03:05")

    # Two batches of two files, 40 s each, in a lake that is two hours old.
    arrival, service = 4 / 7200, 4 / 80
    expected = {
        "ingest_rate": arrival,
        "line_rate": 120 / 7200,
        "arrival_rate": arrival,
        "service_rate": service,
        "utilisation": 1 / 90,
        "predicted_wait": (1 / 90) / (service - arrival),
        "measured_wait": 20,
        "p99_latency": 80,
    }
    assert {name: levels(site)[name] for name in expected} == pytest.approx(expected)
    assert alarms(site) == ["p99_latency"]
    assert site.cli("status", "--check").status == 1


def test_no_wait_is_predicted_when_files_arrive_faster_than_they_are_taken(running):
    site = running.configure(staging={"capacity": 1, "overflow": "spill", "rate_limit": "2/h"})
    for sid in "abc":
        site.deliver(sid, minutes("01:00", 30))
    site.run(at="01:30")

    assert (levels(site)["utilisation"], levels(site)["predicted_wait"]) == (pytest.approx(1.5), None)
    assert alarms(site) == ["utilisation"]


@pytest.mark.parametrize(
    ("tail", "slo", "is_missed"),
    [
        ("torn\n", {}, False),
        ("torn\n", {"error_rate": 0}, True),
        ("torn\ntorn\n", {}, True),
        ("torn\ntorn\n", {"error_rate": "none"}, False),
        ("2025-01-01 00:00:00,a,1\n" * 5, {}, False),
    ],
)
def test_malformed_lines_miss_the_error_rate_but_not_a_lone_one_or_those_before_the_start(
    running, tail, slo, is_missed
):
    running.configure(slo=slo).deliver("a", minutes("01:00", 30), "b.csv").append("b.csv", tail).run(at="01:30")
    assert alarms(running) == ["error_rate"] * is_missed


def test_a_miss_ends_with_its_retraction_or_with_the_window(running):
    site = running.configure(slo={"window": "1h"})
    site.deliver("a", minutes("01:00", 30), "b.csv").append("b.csv", "torn\n" * 9).run(at="01:30")
    site.now = at("02:31")
    assert alarms(site) == []
    site.now = at("02:29")
    assert alarms(site) == ["error_rate"]
    site.lake.retract("weather", path="b.csv", **SIGNED)
    assert alarms(site) == []


def test_lag_notices_that_runs_have_stopped(running):
    running.now = at("04:00")
    shown = running.cli("status", "--check")
    assert shown.status == 1
    assert "lag: The newest reading of a is up to 3.02 h old" in shown.out


def test_lag_is_per_device_by_its_corrected_clock_and_spares_the_retired(site):
    site.configure(slo={"lag": "5m"})
    for sid, n in {"fresh": 64, "late": 50, "slow-clock": 35, "gone": 10}.items():
        site.deliver(sid, minutes("00:00", n))
    site.run(at="01:05")
    assert site.cli("device", "retire", "weather", "gone", "--at", "2026-03-01T00:10Z", *SIGNED_FLAGS).status == 0
    offset = ("--at", "2026-03-01T00:00Z", "--clock-offset", "30m")
    assert site.cli("device", "set", "weather", "slow-clock", *offset, *SIGNED_FLAGS).status == 0

    assert site.rows("lag", "sid", "lag_seconds", "behind") == [
        ("fresh", 120, False),
        ("late", 960, True),
        ("slow-clock", 60, False),
    ]


def test_a_silent_device_is_one_alarm_not_two(running):
    running.run(at="05:05")
    assert alarms(running) == ["gap"]


def test_metrics_are_prometheus_text_with_one_family_for_all_datasets(running, tmp_path):
    settings = running.folder / "sensorlake.yaml"
    settings.write_text(settings.read_text().replace("  weather:", "  weather: &both") + "  other: *both\n")
    assert running.cli("metrics", "-o", tmp_path / "lake.prom").status == 0
    text = (tmp_path / "lake.prom").read_text()

    assert text == running.cli("metrics").out
    sample = r'sensorlake_[a-z0-9_]+\{\w+="[\w-]+"(,\w+="[\w-]+")*\} -?\d[\d.e+-]*'
    assert all(re.fullmatch(rf"# HELP \w+ .+|# TYPE \w+ gauge|{sample}", line) for line in text.splitlines())
    assert text.count("# TYPE sensorlake_ok ") == 1
    assert 'sensorlake_ok{project="test",dataset="weather"} 1\n' in text
    assert 'sensorlake_lag_seconds{project="test",dataset="weather"} 360.0\n' in text
    assert 'sensorlake_staging_files{project="test",dataset="other"} 1\n' in text
    assert json.loads(running.cli("status", "--format", "json").out)["weather"]["service_levels"]["lag"] == 360


def test_a_commit_carries_the_trace_of_the_program_that_started_the_run(site, monkeypatch):
    monkeypatch.setenv("TRACEPARENT", f"00-{'ab' * 16}-{'cd' * 8}-01")
    site.deliver("a", minutes("00:00", 60)).run(at="01:05")
    commits = sensorlake.open(site.folder).query("weather", "commits")
    assert set(commits["trace_id"]) == {"ab" * 16}
    assert commits["span_id"].is_unique().all()
