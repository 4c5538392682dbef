"""What `status` finds is a check in Dagster for as long as it lasts, with a way out."""

import re
from urllib.parse import unquote

import dagster as dg
import pytest
import yaml

from deployments import deployed, verdict
from lakes import files
from sensorlake.assets import build_definitions
from sensorlake.assets.group import groups_of, ranged
from sensorlake.assets.metadata import findings
from sensorlake.assets.metadata.remedies import as_text, way_out
from sensorlake.monitoring import status
from sensorlake.monitoring.finding import KINDS, Finding
from sites import SIGNED, Site, minutes

ALL = ranged("2026-03-01-09:00", "2026-03-01-12:00")


@pytest.fixture
def project(tmp_path):
    with deployed(tmp_path) as project:
        yield project


@pytest.fixture(scope="module")
def definitions(tmp_path_factory):
    return build_definitions(Site(tmp_path_factory.mktemp("forms")).folder)


def group_of(project):
    return groups_of(project.site.lake._project.settings.datasets)[0]


def test_a_quarantined_file_fails_staging_past_the_next_good_one_until_its_link_is_followed(project):
    project.site.write("not_a_*table*.csv", b"\x00\x01\x02" * 50)
    project.execute("weather_ingest")
    project.site.deliver("a", minutes("09:10", 2))
    project.execute("weather_ingest")

    failed = project.shown("staging", "no_quarantined_files")
    assert (verdict(failed), project.metadata("staging")["n_quarantined"]) == ("ERROR", 1)
    assert r"not\_a\_\*table\*.csv" in failed.description

    project.launch(failed.description)
    project.mirror()
    project.tick("findings")
    assert project.shown("staging", "no_quarantined_files").passed
    assert project.metadata("staging")["n_quarantined"] == 0


def test_a_held_backlog_fails_lake_raw_through_later_runs_until_it_is_decided(project):
    project.site.run()
    project.site.deliver("a", minutes("09:10", 2), "card.csv").run(at="9 00:00")
    project.tick("findings")
    project.execute("weather_hours", partition_key="2026-03-01-12:00")

    failed = project.shown("lake_raw", "no_held_late_data")
    assert verdict(failed) == "ERROR"
    assert "card.csv" in failed.description
    project.launch(failed.description)
    project.tick("findings")
    assert project.shown("lake_raw", "no_held_late_data").passed
    assert project.site.rows("amendments", "status") == ["accepted"]


def test_every_kind_has_a_result_and_none_is_reported_twice(project):
    project.site.run()
    project.mirror()
    project.tick("findings")
    checks = findings.specs(group_of(project))
    assert set(checks) >= set(KINDS) - {"drift"}
    assert [kind for kind, spec in checks.items() if not project.shown(spec.asset_key.path[1], spec.name)] == []

    before = project.n_events
    for sensor in ("findings", "weather_service_levels", "outside_commits"):
        project.tick(sensor)
    assert project.n_events == before


def test_kinds_that_dagster_was_not_told_of_get_a_check_too(project, monkeypatch):
    monkeypatch.setitem(KINDS, "frost", "No mast is iced up.")
    found = [Finding("frost", "a is iced up.", "sensorlake thaw weather a", True), Finding("odd", "b hums.")]
    monkeypatch.setattr(status, "findings", lambda *arguments: found)
    project.reload()
    project.tick("findings")

    frost, other = (project.shown("staging", f"no_{kind}_findings") for kind in ("frost", "other"))
    assert (verdict(frost), frost.description) == (
        "ERROR",
        "a is iced up. In a terminal: `` sensorlake thaw weather a ``",
    )
    assert (verdict(other), other.description) == ("WARN", "b hums.")


@pytest.mark.parametrize(
    ("command", "form"),
    [
        ("device retire weather 'mast 7' --at 2026-03-01T09:00:00Z", "sid: mast 7\nat: '2026-03-01T09:00:00Z'"),
        ("device retire --at 2026-03-01T09:00:00Z -- weather -1", "sid: '-1'\nat: '2026-03-01T09:00:00Z'"),
        ("decide weather --all --accept --dry-run", "all_pending: true\ndecision: accept"),
        ("acknowledge weather doubt-0a1b2c3d", "finding_ids:\n- doubt-0a1b2c3d"),
        (
            "review weather a temp --from T --to U --reject",
            "sid: a\nchannels:\n- temp\nstart: T\nend: U\nverdict: reject",
        ),
        ("readmit weather", ""),
    ],
)
def test_a_command_becomes_the_form_of_its_job(definitions, site, command, form):
    link = way_out(groups_of(site.lake._project.settings.datasets)[0], f"sensorlake {command}")
    job, config = re.search(r"/guess/(\w+)/playground/setup\?config=(.*)\)", link).groups()
    config = yaml.safe_load(unquote(config))
    assert [op["config"] for op in config["ops"].values()] == [(yaml.safe_load(form) or {}) | {"by": "", "reason": ""}]
    assert dg.validate_run_config(definitions.resolve_job_def(job), config)


def test_a_name_is_not_taken_for_markup():
    assert as_text("![x](y) <b> set `date_order`") == r"!\[x\](y) \<b\> set `date_order`"


def test_a_lost_object_fails_a_lasting_check_whose_link_repairs_it(project):
    project.site.run()
    next(path for path in files(project.site) if path.name.endswith(".refined.parquet")).unlink()
    project.tick("outside_commits")
    assert ".refined.parquet" in project.reason
    assert len(project.materialized("lake_feature")) == 4
    assert not project.execute("weather_hours", tags=ALL, raise_on_error=False).success
    assert project.tick("late_backlog") == project.tick("findings") == []

    failed = project.shown("staging", "no_failed_run")
    assert "The last refinement" in failed.description
    project.launch(failed.description)
    project.tick("findings")
    project.mirror()
    assert project.shown("staging", "no_failed_run").passed
    assert list(project.checks("lake_refined", "temp_range").values()) == [True, "WARN", "ERROR", True]


def test_a_review_of_an_unknown_station_fails_with_the_cause_and_records_nothing(project):
    project.site.deliver("mast", minutes("09:00", 2)).run()
    form = {"sid": "mats", "start": "2026-03-01T09:00Z", "end": "2026-03-01T10:00Z", "verdict": "reject", **SIGNED}

    with pytest.raises(dg.Failure, match=r"no device `mats`.* Did you mean `mast`\?"):
        project.execute("weather_review", {"ops": {"weather_verdict": {"config": form}}})
    assert project.site.query("reviews").is_empty()
