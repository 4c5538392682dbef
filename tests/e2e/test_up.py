"""`sensorlake up` with its real daemon and its real UI. Set SENSORLAKE_SCREENSHOTS to a folder to keep pictures."""

import os
import re
import shutil
from pathlib import Path

import pytest

from browsers import browser  # noqa: F401
from daemons import Up, eventually
from sites import Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}}
# A finished campaign of one evening, so that the daemon's real clock has little to catch up on.
EVENING = {"start": "2026-03-01T18:00:00Z", "end": "2026-03-02T00:00:00Z", "lateness_horizon": "none"}
HOURS = {f"2026-03-01-{hour}:00" for hour in range(18, 24)}


@pytest.fixture
def evening(tmp_path):
    site = Site(tmp_path, cadence="10m", channels=CHANNELS, **EVENING)
    return site.deliver("mast", minutes("18:00", 12, lambda i: 99 if i == 8 else 10, every=10))


def daily(site):
    return site.rows("daily", "n", "mean")


def picture(page, name):
    if folder := os.environ.get("SENSORLAKE_SCREENSHOTS"):
        page.wait_for_timeout(2500)
        page.screenshot(path=Path(folder) / f"{name}.png")


def test_up_follows_a_backlog_by_itself_and_its_ui_shows_the_lineage_a_failed_check_and_a_backfill(evening, browser):  # noqa: F811
    with Up(evening.folder) as up:
        eventually(lambda: daily(evening) == [(11, 10)], "the first file is published")
        evening.deliver("mast", minutes("21:00", 11, 20, every=10))
        eventually(lambda: daily(evening) == [(22, 15)], "the daily mean follows the backlog")
        assert evening.rows("amendments", "window", "n_new") == [(at("21:00"), 6), (at("22:00"), 5)]
        recomputed = [
            {tag["key"][-3:]: tag["value"] for tag in run["tags"]}
            for run in up.runs()
            if run["jobName"] == "weather_hours"
        ]
        assert (recomputed[0]["art"], recomputed[0]["end"]) == ("2026-03-01-21:00", "2026-03-01-22:00")

        with browser.visit(f"{up.url}/asset-groups") as visit:
            page = visit.page
            page.set_default_timeout(120_000)
            for asset in ("staging", "device_states", "lake_raw", "lake_refined", "lake_feature", "lake_feature_daily"):
                page.get_by_text(asset, exact=True).first.wait_for()
            picture(page, "lineage")

            page.goto(f"{up.url}/assets/weather/lake_refined?view=checks&checkDetail=temp_range")
            page.get_by_role("tab", name="Execution history").click()
            failed = page.get_by_role("row").filter(has_text="2026-03-01-19:00")
            failed.get_by_text("Failed").first.wait_for()
            page.get_by_role("row").filter(has_text="2026-03-01-18:00").get_by_text("Passed").first.wait_for()
            picture(page, "check")

            page.goto(f"{up.url}/assets/weather/lake_raw?view=partitions&partition=2026-03-01-21:00")
            page.get_by_text("a0000001").first.wait_for()
            picture(page, "amendment")

            page.goto(f"{up.url}/assets/weather/lake_feature")
            page.get_by_role("button", name=re.compile("Materialize")).first.click()
            page.get_by_role("button", name="All", exact=True).click()
            picture(page, "backfill")
            page.get_by_role("button", name=re.compile("^Launch")).click()
            launched = lambda: [run["status"] for run in up.runs() if run["jobName"].startswith("__ASSET_JOB")]  # noqa: E731
            eventually(lambda: launched() and set(launched()) <= {"SUCCESS", "FAILURE"}, "the backfill ends")
            assert launched() == ["SUCCESS"]
            assert visit.outside == []
        assert up.materialized("lake_feature") == HOURS
        assert [run for run in up.runs() if run["status"] == "FAILURE"] == []


def test_up_catches_up_after_it_was_killed_amid_a_run_and_after_its_database_was_deleted(evening):
    with Up(evening.folder) as up:
        eventually(lambda: any(run["status"] in ("STARTING", "STARTED") for run in up.runs()), "a run is under way")
    with Up(evening.folder) as up:
        eventually(lambda: daily(evening) == [(11, 10)], "the first file is published")
    shutil.rmtree(evening.folder / ".sensorlake")
    evening.deliver("mast", minutes("21:00", 11, 20, every=10))
    with Up(evening.folder) as up:
        eventually(lambda: daily(evening) == [(22, 15)], "the daily mean follows the backlog")
        eventually(lambda: up.materialized("lake_raw") == HOURS, "Dagster hears of the earlier hours again")
