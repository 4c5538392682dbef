"""The Dagster definitions, run in this process."""

import tomllib
from datetime import UTC, datetime

import dagster as dg
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from deployments import deployed
from sensorlake.assets.group import ranged
from sensorlake.assets.launch.home import home_of
from sites import ROOT, minutes


@pytest.fixture
def project(tmp_path):
    with deployed(tmp_path) as project:
        yield project


def test_a_ranged_run_does_what_run_does_with_metadata_and_a_check_result_for_each_hour(project):
    project.execute("weather_hours", tags=ranged("2026-03-01-09:00", "2026-03-01-12:00"))
    project.execute("weather_days", partition_key="2026-03-01")

    assert project.site.rows("daily", "n", "mean") == [(2, 22.5)]
    assert not any(project.site.run().recomputed.values())
    assert project.metadata("lake_raw", "2026-03-01-10:00")["n_original"] == 1
    assert project.metadata("lake_raw", "2026-03-01-12:00")["n_absent"] == 1
    results = {"2026-03-01-09:00": True, "2026-03-01-10:00": "WARN", "2026-03-01-11:00": "ERROR"}
    assert project.checks("lake_refined", "temp_range") == results | {"2026-03-01-12:00": True}


def test_the_sensors_ask_for_exactly_the_work_that_there_is(project):
    assert [request.job_name for request in project.tick("inbox")] == ["weather_ingest"]
    project.site.run()
    assert project.tick("inbox") == project.tick("late_backlog") == []

    project.site.deliver("a", minutes("09:10", 2) + minutes("11:10", 2)).run(ingest_only=True)
    first, last = ranged("", "")
    asked = [(request.tags[first], request.tags[last]) for request in project.tick("late_backlog")]
    assert asked == [("2026-03-01-11:00",) * 2, ("2026-03-01-09:00",) * 2]


def test_what_run_commits_appears_in_dagster_once_and_a_pending_amendment_is_decided_from_a_job(project):
    site = project.site
    site.run()
    site.deliver("a", minutes("09:10", 2)).run(at="9 00:00")

    assert project.mirror() == 4 + 4 + 4 + 1
    project.cursors.clear()
    assert project.mirror() == 0
    assert project.checks("lake_raw", "no_pending_amendments")["2026-03-01-09:00"] == "WARN"

    form = {"decision": "accept", "amendment_ids": ["a0000001"], "by": "tester", "reason": "the card is fine"}
    project.execute("weather_decide", {"ops": {"weather_decision": {"config": form}}})
    project.mirror()
    assert site.rows("amendments", "status", "reason") == [("accepted", "the card is fine")]
    assert project.checks("lake_raw", "no_pending_amendments")["2026-03-01-09:00"] is True


def test_the_schedule_targets_the_hour_that_has_just_closed(project):
    schedule = project.definitions.resolve_schedule_def("weather_hourly")
    context = dg.build_schedule_context(project.instance, datetime(2026, 3, 1, 10, 5, tzinfo=UTC))
    (request,) = schedule.evaluate_tick(context).run_requests

    assert schedule.cron_schedule == "5 * * * *"
    assert ranged("2026-03-01-09:00", "2026-03-01-09:00").items() <= request.tags.items()


def test_every_job_has_a_maximum_runtime_and_telemetry_is_off(project):
    jobs = [job for job in project.definitions.resolve_all_job_defs() if not job.name.startswith("__")]

    assert [job.name for job in jobs if "dagster/max_runtime" not in job.tags] == []
    with dg.DagsterInstance.from_config(str(home_of(project.site.folder))) as instance:
        assert instance.run_monitoring_settings["max_runtime_seconds"] > 0
        assert not instance.telemetry_enabled


def test_dagster_is_held_to_the_minor_version_whose_private_names_are_tested():
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (allowed,) = (each.specifier for each in needs if each.name == "dagster")
    tested = Version(dg.__version__)

    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed
