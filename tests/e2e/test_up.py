"""`sensorlake up` with its real daemon and its real UI. Set SENSORLAKE_SCREENSHOTS to a folder to keep pictures."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from browsers import browser  # noqa: F401
from daemons import Up, eventually
from sensorlake import Lake
from sensorlake.assets.group import ranged
from serving import Served
from sites import SIGNED, Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}}
# A finished campaign of one evening, so that the daemon's real clock has little to catch up on.
EVENING = {"start": "2026-03-01T18:00:00Z", "end": "2026-03-02T00:00:00Z", "lateness_horizon": "none"}
HOURS = {f"2026-03-01-{hour}:00" for hour in range(18, 24)}
RESULTS = {"2026-03-01-18:00": "SUCCEEDED", "2026-03-01-19:00": "FAILED", "2026-03-01-20:00": "SUCCEEDED"}
ASSETS = ("staging", "device_states", "lake_raw", "lake_refined", "lake_feature", "lake_feature_daily", "report")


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


def colours(page, up, **odd):
    """Waits until the lineage paints these assets so, and all others green."""
    page.goto(f"{up.url}/asset-groups")
    for asset in sorted(ASSETS, key=odd.__contains__):
        painted = page.locator(f'[style*="--minimal-border"][style*="accent-{odd.get(asset, "green")}"]')
        painted.get_by_text(asset, exact=True).wait_for()


def check(page, up, asset, name):
    page.goto(f"{up.url}/assets/weather/{asset}?view=checks&checkDetail={name}")


def links_both_ways(up):
    workbench = Served(re.search(r"The workbench is at (\S+)", up.log.read_text())[1])
    assert workbench.get("session").json["dagster_url"] == up.url
    assets = up.graphql("{assetNodes {metadataEntries {... on UrlMetadataEntry {url}}}}")["assetNodes"]
    assert any({"url": workbench.url} in each["metadataEntries"] for each in assets)


def follows_a_backlog_by_itself(evening, up):
    eventually(lambda: daily(evening) == [(11, 10)], "the first file is published")
    evening.deliver("mast", minutes("21:00", 11, 20, every=10))
    eventually(lambda: daily(evening) == [(22, 15)], "the daily mean follows the backlog")
    assert evening.rows("amendments", "window", "n_new") == [(at("21:00"), 6), (at("22:00"), 5)]
    latest = next(run for run in up.runs() if run["jobName"] == "weather_hours")
    assert (
        ranged("2026-03-01-21:00", "2026-03-01-22:00").items() <= {t["key"]: t["value"] for t in latest["tags"]}.items()
    )


def shows_trouble_until_it_is_dealt_with(evening, up, page):
    evening.write("garbled_1.csv", b"\x00\x01\x02" * 50)
    eventually(lambda: "quarantined" in evening.rows("deliveries", "status"), "the file is quarantined")
    evening.configure(lateness_horizon="1h").deliver("mast", minutes("23:00", 6, 15, every=10), "card.csv")
    eventually(lambda: "pending" in evening.rows("amendments", "status"), "the next file is taken, and held")
    colours(page, up, staging="red", lake_raw="red")
    picture(page, "trouble")

    check(page, up, "lake_raw", "no_held_late_data")
    page.get_by_text("inbox/card.csv has 6 rows held").wait_for()
    check(page, up, "staging", "no_quarantined_files")
    page.get_by_text("inbox/garbled_1.csv: this is neither text").wait_for()
    picture(page, "quarantine")
    page.get_by_role("link", name="Launch the job weather_retract").click()
    page.get_by_text("d0000003").wait_for()
    picture(page, "form")

    lake = Lake(evening.folder)
    lake.retract("weather", "d0000003", **SIGNED)
    lake.decide("weather", all=True, accept=True, **SIGNED)
    eventually(lambda: daily(evening) == [(28, 15)], "the daily mean follows the decision")
    colours(page, up)
    picture(page, "healthy")


def says_what_failed_where(up, page):
    check(page, up, "lake_refined", "temp_range")
    page.get_by_text("2026-03-01-19:00: mast (1 failed reading).").wait_for()
    assert page.get_by_text("Passed", exact=True).count() == 0
    picture(page, "check")
    page.goto(f"{up.url}/assets/weather/lake_refined?view=partitions&partition=2026-03-01-19:00")
    page.get_by_role("row", name=re.compile(r"^mast temp range 1 0$")).wait_for()
    picture(page, "hour")
    page.goto(f"{up.url}/assets/weather/lake_raw?view=partitions&partition=2026-03-01-21:00")
    page.get_by_text("a0000001").first.wait_for()
    picture(page, "amendment")


def backfills(up, page):
    page.goto(f"{up.url}/assets/weather/lake_feature")
    page.get_by_role("button", name=re.compile("Materialize")).first.click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name=re.compile("^Launch")).click()
    launched = lambda: [run["status"] for run in up.runs() if run["jobName"].startswith("__ASSET_JOB")]  # noqa: E731
    eventually(lambda: launched() and set(launched()) <= {"SUCCESS", "FAILURE"}, "the backfill ends")
    assert launched() == ["SUCCESS"]
    assert up.materialized("lake_feature") == HOURS


def tells_of_a_typo_in_a_line(evening, up, page):
    before = up.log.read_text()
    evening.configure(cadense="10m")
    eventually(lambda: "Did you mean `cadence`?" in up.log.read_text(), "the terminal tells of the typo")
    colours(page, up, staging="red")
    del evening.dataset["cadense"]
    evening.configure()
    # A tick may also catch the file half saved.
    assert all("sensorlake.yaml, line" in line for line in up.log.read_text().removeprefix(before).splitlines())


@pytest.mark.slow
def test_the_ui_of_up_tells_the_truth_even_after_it_was_killed_amid_a_ranged_run(evening, browser):  # noqa: F811
    with Up(evening.folder) as up, browser.visit(f"{up.url}/server_info") as visit:
        page = visit.page
        page.set_default_timeout(180_000)
        follows_a_backlog_by_itself(evening, up)
        shows_trouble_until_it_is_dealt_with(evening, up, page)
        says_what_failed_where(up, page)
        backfills(up, page)
        tells_of_a_typo_in_a_line(evening, up, page)
        assert (visit.outside, [run for run in up.runs() if run["status"] == "FAILURE"]) == ([], [])
        assert up.hours_by_result("lake_refined", "temp_range") == RESULTS
        page.goto("about:blank")

        up.launch("weather_hours", ranged(min(HOURS), max(HOURS)))
        eventually(lambda: any(run["status"] in ("STARTING", "STARTED") for run in up.runs()), "the run is under way")
        assert up.hours_by_result("lake_refined", "temp_range") == {min(HOURS): "IN_PROGRESS"}

    with Up(evening.folder) as up, browser.visit(f"{up.url}/server_info") as visit:
        page = visit.page
        page.set_default_timeout(180_000)
        eventually(lambda: up.hours_by_result("lake_refined", "temp_range") == RESULTS, "the results are restored")
        assert "CANCELED" in [run["status"] for run in up.runs()]
        page.goto(f"{up.url}/runs")
        page.get_by_text("outside_commits").first.wait_for()
        assert page.get_by_text("Starting…").count() == 0
        picture(page, "runs")


@pytest.mark.slow
def test_up_catches_up_after_it_was_killed_amid_a_run_and_its_database_was_deleted(evening):
    with Up(evening.folder) as up:
        eventually(lambda: evening.commit, "a run is under way")
        links_both_ways(up)
        second = subprocess.run(up.process.args, capture_output=True, text=True, check=False)
        assert (second.returncode, "already" in second.stderr) == (1, True)
    shutil.rmtree(evening.folder / ".sensorlake")
    evening.deliver("mast", minutes("21:00", 11, 20, every=10))
    with Up(evening.folder) as up:
        eventually(lambda: daily(evening) == [(22, 15)], "the daily mean follows the backlog")
        eventually(lambda: up.materialized("lake_raw") == HOURS, "Dagster hears of the earlier hours again")

        started = psutil.Process(up.process.pid).children(recursive=True)
        up.process.kill()
        eventually(lambda: not any(map(is_alive, started)), "Dagster ends with `up`")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
