"""The Dagster definitions, run in this process on a real instance."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from sensorlake.assets import build_definitions
from sensorlake.assets.group import Group, ranged
from sensorlake.assets.launch.home import home_of
from sensorlake.assets.metadata import mirror
from sensorlake.resources import ClockResource, LakeResource
from sites import Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"suspect": [0, 30], "fail": [-40, 50]}}}}


class Project:
    def __init__(self, site, instance):
        self.site, self.instance, self.definitions = site, instance, build_definitions(site.folder)

    @property
    def resources(self):
        return {
            "lake": LakeResource(directory=str(self.site.folder), clock=ClockResource(fixed=self.site.now.isoformat()))
        }

    def execute(self, job, config=None, **options):
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(config, self.instance, resources=self.resources, **options)

    def tick(self, sensor):
        with dg.build_sensor_context(
            instance=self.instance, resources=self.resources, definitions=self.definitions
        ) as context:
            return self.definitions.resolve_sensor_def(sensor).evaluate_tick(context).run_requests

    def metadata(self, asset, partition):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(["weather", asset]), [partition])
        record = self.instance.fetch_materializations(wanted, limit=1).records[0]
        return {name: value.value for name, value in record.asset_materialization.metadata.items()}

    def checks(self, asset, name):
        key = dg.AssetCheckKey(dg.AssetKey(["weather", asset]), name)
        history = self.instance.event_log_storage.get_asset_check_execution_history(key, limit=500)
        judged = [record.evaluation for record in reversed(history) if record.status.name != "PLANNED"]
        return {one.partition: one.passed or one.severity.name for one in judged if one.partition}


@pytest.fixture
def project(tmp_path):
    site = Site(
        tmp_path, channels=CHANNELS, start="2026-03-01T09:00:00Z", end="2026-03-01T13:00:00Z", day_timezone="-05:00"
    )
    site.now = at("1 00:00")
    with dg.DagsterInstance.from_config(str(home_of(tmp_path))) as instance:
        yield Project(site.deliver("a", [("09:00", 10), ("10:00", 35), ("11:00", 99)]), instance)


def test_a_ranged_run_does_what_run_does_with_metadata_and_a_check_result_for_each_hour(project):
    project.execute("weather_hours", tags=ranged("2026-03-01-09:00", "2026-03-01-12:00"))
    project.execute("weather_days", partition_key="2026-03-01")

    assert project.site.rows("daily", "n", "mean") == [(2, 22.5)]
    assert not any(project.site.run().recomputed.values())
    assert project.metadata("lake_raw", "2026-03-01-10:00")["n_original"] == 1
    assert project.metadata("lake_raw", "2026-03-01-12:00")["n_absent"] == 1
    results = {"2026-03-01-09:00": True, "2026-03-01-10:00": "WARN", "2026-03-01-11:00": "ERROR"}
    assert project.checks("lake_refined", "temp_range") == results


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
    dataset = site.lake._project.dataset("weather")
    group, place = Group("weather", dataset.settings), {}

    assert mirror.catch_up(project.instance, group, dataset.head(), place) == 4 + 3 + 3 + 1
    assert mirror.catch_up(project.instance, group, dataset.head(), {}) == 0
    assert project.checks("lake_raw", "no_pending_amendments")["2026-03-01-09:00"] == "WARN"

    form = {"decision": "accept", "amendment_ids": ["a0000001"], "by": "tester", "reason": "the card is fine"}
    project.execute("weather_decide", {"ops": {"weather_decision": {"config": form}}})
    mirror.catch_up(project.instance, group, dataset.head(), place)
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
    assert project.instance.run_monitoring_settings["max_runtime_seconds"] > 0
    assert not project.instance.telemetry_enabled
