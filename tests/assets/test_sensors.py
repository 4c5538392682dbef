"""The sensors go on, whatever one dataset, one run or one typo does."""

import runpy

import dagster as dg
import pytest
import yaml

from deployments import CHANNELS, deployed, verdict
from sensorlake.assets import tables
from sensorlake.assets.metadata import mirror
from sensorlake.ledger.notes import RUN, attended, notes
from sensorlake.model.errors import StoreError
from sites import minutes


@pytest.fixture
def project(tmp_path):
    with deployed(tmp_path) as project:
        yield project


def failed_steps(project):
    return [note.step for note in notes(project.site.lake._project.dataset("weather")) if note.has_failed]


def test_a_setting_that_is_changed_undone_and_redone_is_taken_at_once_each_time(project):
    project.site.run()
    for horizon in ("1d", "2d", "1d"):
        project.site.configure(lateness_horizon=horizon)
        assert project.follow("inbox") == [("weather_ingest", True)]
    assert project.tick("inbox") == []


def test_a_failed_ingest_is_a_finding_and_the_sensor_says_why_it_waits_but_a_new_file_does_not(project, monkeypatch):
    def unplugged(dataset):
        raise StoreError("The disk is unplugged.")

    with monkeypatch.context() as patched:
        patched.setattr(tables, "ingest", unplugged)
        project.site.lake.run(ingest_only=True)
        project.site.deliver("a", minutes("09:10", 2))
        assert project.follow("inbox") == [("weather_ingest", False)]
    assert project.tick("inbox") == []
    assert "of weather_ingest failed. The next try is at" in project.reason
    project.tick("findings")
    assert "The disk is unplugged." in project.shown("staging", "no_failed_run").description

    project.site.deliver("a", minutes("09:20", 2))
    assert project.follow("inbox") == [("weather_ingest", True)]
    assert project.shown("staging", "no_failed_run").passed


def test_a_failed_run_of_the_command_is_forgotten_once_dagster_has_done_all_its_work(project):
    with pytest.raises(StoreError), attended(project.site.lake._project.dataset("weather"), RUN):
        raise StoreError("The disk is unplugged.")

    project.follow("inbox")
    project.follow("late_backlog")
    assert failed_steps(project) == [RUN]
    assert project.follow("late_backlog") == [("weather_days", True)]
    assert failed_steps(project) == []


def test_a_step_that_died_with_nothing_left_to_do_is_made_up_for(project):
    project.site.run()
    with pytest.raises(MemoryError), attended(project.site.lake._project.dataset("weather"), "refinement"):
        raise MemoryError

    assert project.follow("late_backlog") == [("weather_run", True)]
    assert failed_steps(project) == []


def test_a_dataset_whose_ledger_is_damaged_keeps_no_sensor_from_the_others(project):
    site = project.site
    settings = site.project | {"datasets": {"broken": site.dataset, "weather": site.dataset}}
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(settings))
    site.lake.run(ingest_only=True)
    for path in site.folder.glob("lake/**/broken/**/*"):
        if path.is_file():
            path.write_text("{")
    site.deliver("a", minutes("09:10", 2))
    project.reload()

    assert [request.job_name for request in project.tick("inbox")] == ["weather_ingest"]
    assert [request.job_name for request in project.tick("late_backlog")] == ["weather_hours"]
    site.run()
    for sensor in project.definitions.sensors:
        if sensor.name.startswith(("broken", "outside", "findings")):
            assert project.tick(sensor.name) == []
    assert len(project.materialized("lake_raw")) == 4
    assert project.shown("lake_raw", "lake_readable").passed
    assert verdict(project.shown("lake_raw", "lake_readable", "broken")) == "ERROR"
    assert project.shown("staging", "no_quarantined_files", "broken") is None


def test_a_tick_that_has_had_its_time_leaves_the_other_datasets_to_come_first_in_the_next(project, monkeypatch):
    monkeypatch.setattr(mirror, "_LONGEST_TICK_SECONDS", 0)
    settings = project.site.project | {"datasets": dict.fromkeys(("first", "second"), project.site.dataset)}
    (project.site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(settings))
    project.reload()

    for served, waiting in (("first", "second"), ("second", "first"), ("first", "second")):
        project.tick("outside_commits")
        assert project.reason == f"{served}: Reported 0 partitions; 0 hours are left. {waiting}: It waits for its turn."


def test_a_typo_in_the_settings_is_one_line_in_the_terminal_and_a_failed_check(project, capsys):
    project.site.run()
    project.site.configure(cadense="1m")
    for sensor in (
        "inbox",
        "late_backlog",
        "outside_commits",
        "findings",
        "alerts",
        "weather_service_levels",
        "weather_small_files",
    ):
        assert project.tick(sensor) == []
        assert "Did you mean `cadence`?" in project.reason

    assert len(capsys.readouterr().err.splitlines()) == 1
    failed = project.shown("staging", "settings_accepted")
    assert (verdict(failed), "Did you mean `cadence`?" in failed.description) == ("ERROR", True)
    del project.site.dataset["cadense"]
    project.site.configure()
    project.tick("findings")
    assert project.shown("staging", "settings_accepted").passed


def test_definitions_that_are_loaded_amid_a_typo_are_the_last_good_ones_and_a_run_fails_with_the_cause(
    project, monkeypatch
):
    monkeypatch.setenv("SENSORLAKE_PROJECT", str(project.site.folder))
    before = runpy.run_module("sensorlake.assets.location")["defs"]
    project.site.configure(cadense="1m")
    project.definitions = runpy.run_module("sensorlake.assets.location")["defs"]

    assert project.definitions.resolve_asset_graph().asset_check_keys == before.resolve_asset_graph().asset_check_keys
    with pytest.raises(dg.Failure, match="Did you mean `cadence`"):
        project.execute("weather_ingest")


def test_settings_that_the_lake_refuses_start_no_run_and_the_sensor_says_so(project):
    project.site.run()
    project.site.configure(channels={"temp": CHANNELS["temp"] | {"unit": "m"}})

    assert project.tick("inbox") == []
    assert "datasets.weather" in project.reason
