"""A partition is done when the lake has published it, and says what its checks found."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import yaml

from deployments import CHANNELS, HOURS, deployed, verdict
from sensorlake.assets import build_definitions, tables
from sensorlake.assets.group import groups_of, ranged
from sensorlake.assets.metadata import mirror
from sensorlake.ingest.closing import close
from sensorlake.model.time import hour_of
from sites import at

RESULTS = dict(zip(HOURS, (True, "WARN", "ERROR", True), strict=True))


@pytest.fixture
def project(tmp_path):
    with deployed(tmp_path) as project:
        yield project


def test_an_hour_says_which_check_flagged_which_station_and_the_summary_fails_while_any_hour_does(project):
    project.site.deliver("b", [("11:00", 10), ("11:01", 31)]).run()
    project.mirror()
    project.execute("weather_hours", partition_key=HOURS[0])

    assert [
        tuple(map(row.data.get, ("sid", "channel", "check", "fail", "suspect")))
        for row in project.metadata("lake_refined", HOURS[2])["flagged"].records
    ] == [
        ("a", "temp", "range", 1, 0),
        ("b", "temp", "range", 0, 1),
    ]
    summary = project.shown("lake_refined", "temp_range")
    assert verdict(summary) == "WARN"
    assert f"{HOURS[2]}: a (1 failed reading), b (1 suspect reading)." in summary.description

    project.site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 100]}}}}).run()
    project.mirror()
    assert project.shown("lake_refined", "temp_range").passed


def test_a_failure_in_the_newest_hour_is_an_error_of_the_whole_asset(project):
    project.site.deliver("a", [("12:00", 99)])
    project.execute("weather_hours", tags=ranged(HOURS[0], HOURS[3]))

    assert verdict(project.shown("lake_refined", "temp_range")) == "ERROR"


def test_a_run_over_open_hours_publishes_the_closed_ones_and_leaves_the_others_missing(project):
    project.site.now = at("11:02")
    assert project.execute("weather_hours", tags=ranged(HOURS[0], HOURS[3])).success
    assert project.execute("weather_hours", partition_key=HOURS[1]).success
    assert project.execute("weather_days", partition_key="2026-03-01").success

    assert project.site.rows("hourly", "mean") == [10]
    assert [project.materialized(asset) for asset in ("lake_raw", "lake_refined", "lake_feature")] == [HOURS[:1]] * 3
    assert project.materialized("lake_feature_daily") == []


def test_the_results_that_a_canceled_backfill_hides_come_back_and_it_is_no_finding(project, monkeypatch):
    def cancel(*arguments):
        raise dg.DagsterExecutionInterruptedError

    project.site.run()
    project.mirror()
    monkeypatch.setattr(tables, "derive", cancel)
    project.execute("weather_hours", tags=ranged(HOURS[0], HOURS[3]), raise_on_error=False)
    assert set(project.checks("lake_refined", "temp_range").values()) == {"Skipped"}

    project.mirror()
    assert project.checks("lake_refined", "temp_range") == RESULTS
    assert not project.shown("lake_refined", "temp_range").passed
    assert project.site.lake.status()["weather"].ok
    ours = project.instance.get_run_records(dg.RunsFilter(job_name="outside_commits"))
    assert {(run.dagster_run.is_success, run.start_time <= run.end_time) for run in ours} == {(True, True)}


def test_an_hour_that_is_closed_but_not_yet_computed_is_not_reported_as_done(project):
    project.site.run(ingest_only=True)
    close(project.site.lake._project.dataset("weather"))
    project.mirror()
    assert project.materialized("lake_feature") == HOURS[3:]

    project.site.run()
    project.mirror()
    assert project.materialized("lake_feature") == HOURS


@pytest.mark.parametrize(("close_after", "age"), [("5m", 1), ("150m", 3)])
def test_ten_years_have_the_partitions_of_two_and_the_open_hour_has_none(site, close_after, age):
    now = datetime.now(UTC)
    (group,) = groups_of(
        site.configure(
            start=f"{now.year - 10}-01-01T00:00:00Z", close_after=close_after
        ).lake._project.settings.datasets
    )
    with dg.partition_loading_context(effective_dt=now):
        first, last = group.hourly.get_first_partition_key(), group.hourly.get_last_partition_key()
        days = group.daily.get_partition_keys()

    assert (first, last) == (f"{now.year - 1}-01-01-00:00", f"{now - timedelta(hours=age):%Y-%m-%d-%H:00}")
    assert group.shown() == range(hour_of(datetime(now.year - 1, 1, 1, tzinfo=UTC)), hour_of(now) - age + 1)
    assert days == list(group.shown_days().values())


def test_history_without_partitions_is_computed_in_one_run_and_a_tick_reports_only_the_newest(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_SECONDS_PER_TICK", 0)
    monkeypatch.setattr(mirror, "_EVENTS_PER_BATCH", 15)
    monkeypatch.setattr(mirror, "_HOURS_WITH_PASSES", 1)
    with deployed(tmp_path, start="2024-12-31T23:00:00Z") as project:
        project.site.deliver("a", [(datetime(2024, 12, 31, 23, tzinfo=UTC), 7)]).run(ingest_only=True)
        assert project.follow("late_backlog") == [("weather_run", True)]
        assert project.site.rows("hourly", "mean")[0] == 7

        project.tick("outside_commits")
        assert project.materialized("lake_feature") == HOURS[1:]
        project.tick("outside_commits")
        assert project.checks("lake_refined", "temp_range") == {hour: RESULTS[hour] for hour in HOURS[1:]}


def test_names_that_dagster_would_spell_alike_stay_apart_and_the_others_keep_theirs(site):
    channels = dict.fromkeys(("温度", "湿度", "température", "temp"), CHANNELS["temp"])
    datasets = dict.fromkeys(("a-b", "a_b", "c-d"), site.dataset | {"channels": channels})
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(site.project | {"datasets": datasets}))
    definitions = build_definitions(site.folder)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()

    groups = {key.path[0] for key in graph.get_all_asset_keys()}
    assert (len(groups), groups > {"a_b", "c_d"}) == (3, True)
    checks = {key.name for key in graph.asset_check_keys if key.asset_key.path[0] == "a_b" and "range" in key.name}
    assert (len(checks), checks > {"temp_range", "temp_rature_range"}) == (4, True)
