"""Compaction, retention and verification in Dagster."""

import dagster as dg
import pytest

from lakes import files
from sensorlake.assets.definitions import build_definitions
from sites import at


@pytest.fixture
def definitions(lived, monkeypatch):
    monkeypatch.setenv("SENSORLAKE_NOW", at("4 00:00").isoformat())
    return build_definitions(lived.configure(retention={"lake_raw": "3d"}).folder)


def execute(definitions, name):
    return definitions.resolve_job_def(f"weather_{name}").execute_in_process(raise_on_error=False)


def test_the_three_jobs_are_scheduled_and_do_their_work(lived, definitions):
    for name in ("compact", "expire", "verify"):
        schedule = definitions.resolve_schedule_def(f"weather_{name}_schedule")
        assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
        assert execute(definitions, name).success

    assert lived.rows("commits", "kind")[-2:] == ["compact", "expire"]


def test_damage_fails_the_job_with_the_name_of_the_file(lived, definitions):
    lost = next(path for path in files(lived) if path.name.endswith(".raw.parquet"))
    lost.unlink()

    result = execute(definitions, "verify")

    assert lost.name in result.get_step_failure_events()[0].step_failure_data.error.message


def test_small_files_start_a_compaction_until_it_has_run(definitions):
    def requests():
        with dg.build_sensor_context(dg.DagsterInstance.ephemeral(), resources=definitions.resources) as context:
            return definitions.resolve_sensor_def("weather_small_files").evaluate_tick(context).run_requests

    assert ["of the objects are small" in request.tags["sensorlake/why"] for request in requests()] == [True]
    execute(definitions, "compact")
    assert requests() == []
