"""Estimates are an asset of their own, where a channel has `fill`."""

import dagster as dg
import pytest

from deployments import CHANNELS, HOURS, deployed
from sensorlake.assets.group import ranged
from sites import at

FILLING = {"temp": CHANNELS["temp"] | {"fill": {"up_to": "3h"}}}
FILLED = dg.AssetKey(["weather", "filled"])


@pytest.fixture
def project(tmp_path):
    """The failed reading of 11:00 lies between 35 and 15."""
    with deployed(tmp_path, cadence="1h", channels=FILLING) as project:
        project.site.deliver("a", [("12:00", 15)])
        yield project


def estimates(project):
    return [row[:2] for row in project.site.rows("filled", "ts", "value", "method") if row[2] != "measured"]


def test_filled_lies_below_lake_refined_and_only_its_own_backfill_computes_it(project):
    node = project.definitions.resolve_asset_graph().get(FILLED)
    assert (node.parent_keys, node.child_keys) == ({dg.AssetKey(["weather", "lake_refined"])}, set())
    assert node.backfill_policy == dg.BackfillPolicy.single_run()

    others = [dg.AssetKey(["weather", asset]) for asset in ("lake_raw", "lake_refined", "lake_feature")]
    project.reload()
    job = project.definitions.resolve_job_def("weather_hours")
    job.execute_in_process(instance=project.instance, tags=ranged(HOURS[0], HOURS[3]), asset_selection=others)
    project.mirror()
    assert (project.site.query("filled").height, project.materialized("filled")) == (0, [])

    project.execute("weather_fill", tags=ranged(HOURS[0], HOURS[3]))
    assert estimates(project) == [(at("11:00"), 25)]
    assert project.materialized("filled") == HOURS
    assert project.metadata("filled", HOURS[2])["dagster/partition_row_count"] == 1


def test_a_backlog_runs_its_own_hour_through_all_assets_and_the_hours_around_through_filled_alone(project):
    project.site.run()
    project.site.deliver("a", [("12:00", 5)]).run(ingest_only=True)

    assert project.follow("late_backlog") == [("weather_hours", True)]
    assert project.materialized("filled") == HOURS[3:]
    assert project.follow("late_backlog") == [("weather_days", True), ("weather_fill", True)]
    assert estimates(project) == [(at("11:00"), 20)]
    assert (project.materialized("lake_feature"), project.materialized("filled")) == (HOURS[3:], HOURS)
    assert project.tick("late_backlog") == []


def test_a_run_over_open_hours_fills_the_closed_ones(project):
    project.site.now = at("11:02")
    project.execute("weather_hours", tags=ranged(HOURS[0], HOURS[3]))

    assert (project.site.rows("filled", "value"), project.materialized("filled")) == ([10], HOURS[:1])


def test_fill_is_followed_before_the_definitions_are_reloaded_and_its_hours_appear_afterwards(project):
    project.site.configure(channels=CHANNELS).run()
    project.reload()
    assert not project.definitions.resolve_asset_graph().has(FILLED)

    project.site.configure(channels=FILLING).run(ingest_only=True)
    assert project.follow("late_backlog") == [("weather_run", True)]
    assert estimates(project) == [(at("11:00"), 25)]
    project.mirror()
    project.reload()
    assert (project.mirror(), project.materialized("filled")) == (4, HOURS)

    project.site.configure(channels=CHANNELS).run()
    project.cursors.clear()
    assert project.mirror() == 0
