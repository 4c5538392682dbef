"""`sensorlake up` with its real daemon and its real UI. Set SENSORLAKE_SCREENSHOTS to a folder to keep pictures.

Starting it is dear and most of the rest is waiting, so this is one story, in which the waits overlap.
"""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
import yaml

from browsers import browser  # noqa: F401
from daemons import Up, eventually
from sensorlake import Lake
from sensorlake.assets.group import ranged
from serving import Served
from sites import SIGNED, Site, at, lines, minutes

RANGE = {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}
# A finished campaign of one evening, so that the daemon's real clock has little to catch up on.
EVENING = {"start": "2026-03-01T18:00:00Z", "end": "2026-03-02T00:00:00Z", "lateness_horizon": "none"}
HOURS = {f"2026-03-01-{hour}:00" for hour in range(18, 24)}
RESULTS = {"2026-03-01-18:00": "SUCCEEDED", "2026-03-01-19:00": "FAILED", "2026-03-01-20:00": "SUCCEEDED"}
ASSETS = ("staging", "device_states", "lake_raw", "lake_refined", "lake_feature", "lake_feature_daily", "report")
# What Dagster calls the datasets `a-b` and `a_b`.
LIVE, DECADE = "a_b_bd7fe8", "a_b"
HOUR = timedelta(hours=1)


class Network(Site):
    """Beside the evening of `weather`: `a-b`, whose last hour is over but stays open, and `a_b`, of ten years."""

    def __init__(self, folder):
        now = datetime.now(UTC)
        top = now.replace(minute=0, second=0, microsecond=0)
        self.closed_hour, self.this_hour = (f"{each:%Y-%m-%d-%H:00}" for each in (top - 2 * HOUR, top))
        live = {"start": top - 2 * HOUR, "end": top + 48 * HOUR, "close_after": f"{now.minute + 50}m"}
        self.others = {
            "a-b": live | {"channels": {"温度": RANGE | {"fill": {"up_to": "1h"}}, "湿度": RANGE}},
            "a_b": {"start": "2016-03-02T00:00:00Z", "end": EVENING["end"], "channels": {"temp": {"unit": "degC"}}},
        }
        super().__init__(folder, cadence="10m", channels={"temp": RANGE}, **EVENING)
        for name in self.others:
            (self.folder / name).mkdir()
        rows = [(top - 2 * HOUR + i * HOUR / 6, 99 if i == 2 else 10, 10) for i in range(13)]
        self.write("../a-b/pier.csv", "time,sid,温度,湿度\n" + lines("pier", rows))
        Lake(self.folder).run()

    def configure(self, **weather):
        """Saves in one step, since runs may be reading the file."""
        self.dataset |= weather
        datasets = {"weather": self.dataset}
        for name, own in self.others.items():
            datasets[name] = own | {"cadence": "10m", "sources": [self.dataset["sources"][0] | {"path": f"{name}/*"}]}
        (self.folder / "saved").write_text(yaml.safe_dump(self.project | {"datasets": datasets}))
        (self.folder / "saved").replace(self.folder / "sensorlake.yaml")
        return self

    def daily(self):
        return self.rows("daily", "n", "mean")


class Ui:
    def __init__(self, page):
        self.page = page
        page.set_default_timeout(180_000)

    def open(self, path, *texts):
        """Goes there as a link would, which is far quicker than loading the UI again, and waits for the texts."""
        self.page.evaluate(
            "to => {history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate', {state: {}}))}", path
        )
        self.shows(*texts)

    def shows(self, *texts):
        for text in texts:
            self.page.get_by_text(text).first.wait_for()

    def press(self, *buttons):
        for name in buttons:
            self.page.get_by_role("button", name=re.compile(name)).last.click()

    def check(self, asset, name, *texts):
        self.open(f"/assets/weather/{asset}?view=checks&checkDetail={name}", *texts)

    def lineage(self, group):
        self.open(f"/locations/sensorlake/asset-groups/{group}/lineage")

    def colours(self, **odd):
        """Waits until the lineage paints these assets of `weather` so, and all others green."""
        self.lineage("weather")
        for asset in sorted(ASSETS, key=odd.__contains__):
            painted = self.page.locator(f'[style*="--minimal-border"][style*="accent-{odd.get(asset, "green")}"]')
            painted.get_by_text(asset, exact=True).wait_for()

    def rest(self):
        """On a page that asks the server for little."""
        self.open("/deployment/config")

    def picture(self, name):
        if folder := os.environ.get("SENSORLAKE_SCREENSHOTS"):
            self.page.wait_for_timeout(2500)
            self.page.screenshot(path=Path(folder) / f"{name}.png")


@contextmanager
def watched(up, browser):  # noqa: F811
    with browser.visit(f"{up.url}/deployment/config") as visit:
        ui = Ui(visit.page)
        ui.shows("Code locations")
        yield ui
        assert visit.outside == []


@pytest.mark.slow
def test_the_ui_of_up_tells_the_truth_through_trouble_kills_and_the_loss_of_its_database(tmp_path, browser):  # noqa: F811
    site = Network(tmp_path)
    before = site.commit
    site.deliver("mast", minutes("18:00", 6, 10, every=10))
    with Up(site.folder) as up:
        links_both_ways(up)
        second = subprocess.run(up.process.args, capture_output=True, text=True, check=False)
        assert (second.returncode, "already" in second.stderr) == (1, True)
        eventually(lambda: site.commit > before, "a run is under way")
    shutil.rmtree(site.folder / ".sensorlake")
    site.deliver("mast", minutes("19:00", 6, lambda i: 99 if i == 2 else 10, every=10))

    with Up(site.folder) as up, watched(up, browser) as ui:
        keeps_names_apart_that_dagster_would_spell_alike(site, up, ui)
        starts_to_materialize_all(ui)
        catches_up(site, up)
        fails_a_review_of_an_unknown_station(ui)
        takes_files_at_once_while_a_setting_is_changed_undone_and_redone(site, up, ui)
        shows_trouble_until_it_is_dealt_with(site, up, ui)
        says_what_failed_where(up, ui)
        has_materialized_all_but_the_open_hours(site, up, ui)
        tells_of_a_typo_in_a_line(site, up, ui)
        assert [run["jobName"] for run in up.runs() if run["status"] == "FAILURE"] == ["weather_review"]
        is_killed_amid_a_backfill(up, ui)
    site.write("../a_b/well.csv", "time,sid,temp\n" + lines("well", [("23:00", 10)]))
    Lake(site.folder).run("a_b")

    with Up(site.folder) as up, watched(up, browser) as ui:
        restores_the_results_of_the_killed_backfill(up, ui)
        shows_two_of_ten_years_and_the_newest_hours_first(up, ui)
        takes_dagster_along_when_it_is_killed(up)


def links_both_ways(up):
    workbench = Served(re.search(r"The workbench is at (\S+)", up.log.read_text())[1])
    assert workbench.get("session").json["dagster_url"] == up.url
    assets = up.graphql("{assetNodes {metadataEntries {... on UrlMetadataEntry {url}}}}")["assetNodes"]
    assert any({"url": workbench.url} in each["metadataEntries"] for each in assets)


def keeps_names_apart_that_dagster_would_spell_alike(site, up, ui):
    eventually(lambda: up.materialized("filled", LIVE) == {site.closed_hour}, "Dagster hears of the earlier hour")
    ui.open(f"/assets/{LIVE}/lake_refined?view=checks")
    for name, channel, result in (("___range_ef3aac", "温度", "pier (1 failed"), ("___range_7225c5", "湿度", "Passed")):
        ui.page.get_by_text(name).first.click()
        ui.shows(f"The range check of {channel}.", result)
    ui.picture("names")


def starts_to_materialize_all(ui):
    ui.lineage(LIVE)
    ui.page.get_by_text("filled", exact=True).first.wait_for()
    ui.press("Materialize all", "Launch backfill")
    ui.page.get_by_role("dialog").wait_for(state="hidden")
    ui.rest()


def catches_up(site, up):
    eventually(lambda: site.daily() == [(11, 10)], "the first files are published")
    eventually(lambda: up.materialized("lake_raw") == HOURS, "Dagster has all hours")


def fails_a_review_of_an_unknown_station(ui):
    form = {"sid": "mats", "start": "2026-03-01T18:00Z", "end": "2026-03-01T19:00Z", "verdict": "reject", **SIGNED}
    config = yaml.safe_dump({"ops": {"weather_verdict": {"config": form}}})
    ui.open(f"/guess/weather_review/playground/setup?config={quote(config)}", "mats")
    ui.press("Launch Run")
    ui.shows("has no device `mats`, so nothing was recorded. Did you mean `mast`?", re.compile("^Failure$"))
    ui.picture("review")
    ui.rest()


def takes_files_at_once_while_a_setting_is_changed_undone_and_redone(site, up, ui):
    def n_asked():
        return [run["tags"].get("sensorlake/work") for run in up.runs()].count("changed settings")

    def set_horizon(horizon):
        # Any run takes new settings, so only with none under way is that left to the sensor.
        eventually(lambda: up.materialized("report") and not up.is_running("weather"), "all is done")
        before = n_asked()
        site.configure(lateness_horizon=horizon)
        # A tick that has just read the old settings would ask for the next file instead.
        eventually(lambda: n_asked() > before, "the sensor asks for the new settings")
        return site

    set_horizon("1h").write("garbled_1.csv", b"\x00\x01\x02" * 50)
    eventually(lambda: "quarantined" in site.rows("deliveries", "status"), "the file is quarantined")

    set_horizon("none").deliver("mast", minutes("21:00", 11, 20, every=10))
    eventually(lambda: site.daily() == [(22, 15)], "the daily mean follows the backlog")
    assert site.rows("amendments", "window", "n_new") == [(at("21:00"), 6), (at("22:00"), 5)]
    latest = next(run for run in up.runs() if run["jobName"] == "weather_hours")
    assert ranged("2026-03-01-21:00", "2026-03-01-22:00").items() <= latest["tags"].items()

    set_horizon("1h").deliver("mast", minutes("23:00", 6, 15, every=10), "card.csv")
    eventually(lambda: "pending" in site.rows("amendments", "status"), "the next file is taken, and held")
    ui.open("/runs?q[]=job:weather_ingest&q[]=" + quote("tag:sensorlake/work=changed settings"))
    ui.page.get_by_text("Success", exact=True).nth(2).wait_for()
    ui.picture("settings")


def shows_trouble_until_it_is_dealt_with(site, up, ui):
    ui.colours(staging="red", lake_raw="red")
    ui.picture("trouble")
    ui.open("/assets/weather/staging")
    ui.page.get_by_role("row", name=re.compile(r"^n_quarantined .* 1$")).wait_for()

    ui.check("lake_raw", "no_held_late_data", "inbox/card.csv has 6 rows held")
    ui.check("staging", "no_quarantined_files", "inbox/garbled_1.csv: this is neither text")
    ui.picture("quarantine")
    ui.page.get_by_role("link", name="Launch the job weather_retract").click()
    ui.shows("d0000003")
    ui.picture("form")

    lake = Lake(site.folder)
    lake.retract("weather", "d0000003", **SIGNED)
    lake.decide("weather", all=True, accept=True, **SIGNED)
    ui.rest()
    eventually(lambda: site.daily() == [(28, 15)], "the daily mean follows the decision")
    ui.colours()
    ui.picture("healthy")


def says_what_failed_where(up, ui):
    ui.check("lake_refined", "temp_range", "2026-03-01-19:00: mast (1 failed reading).")
    assert ui.page.get_by_text("Passed", exact=True).count() == 0
    ui.picture("check")
    ui.open("/assets/weather/lake_refined?view=partitions&partition=2026-03-01-19:00")
    ui.page.get_by_role("row", name=re.compile(r"^mast temp range 1 0$")).wait_for()
    ui.picture("hour")
    ui.open("/assets/weather/lake_raw?view=partitions&partition=2026-03-01-21:00", "a0000001")
    ui.picture("amendment")
    assert up.hours_by_result("lake_refined", "temp_range") == RESULTS


def has_materialized_all_but_the_open_hours(site, up, ui):
    ui.rest()
    eventually(lambda: up.backfills() not in ([], ["REQUESTED"]), "the backfill ends")
    launched = [run for run in up.runs() if "dagster/backfill" in run["tags"]]
    assert {run["status"] for run in launched} == {"SUCCESS"}
    assert [run["tags"].get("dagster/asset_partition_range_start") for run in launched].count(site.closed_hour) == 1
    for asset in ("lake_raw", "lake_refined", "lake_feature", "filled"):
        assert up.materialized(asset, LIVE) == {site.closed_hour}
    # The clock may have passed another hour.
    ui.open(f"/assets/{LIVE}/filled?view=partitions", "Materialized (1)", "Failed (0)", re.compile(r"Missing \([12]\)"))
    is_listed = ui.page.get_by_text(site.this_hour).count()
    assert not is_listed or f"{datetime.now(UTC):%Y-%m-%d-%H:00}" > site.this_hour
    ui.picture("open")


def tells_of_a_typo_in_a_line(site, up, ui):
    before = up.log.read_text()
    site.configure(cadense="10m")
    eventually(lambda: "Did you mean `cadence`?" in up.log.read_text(), "the terminal tells of the typo")
    ui.colours(staging="red")
    del site.dataset["cadense"]
    site.configure()
    assert all("sensorlake.yaml, line" in line for line in up.log.read_text().removeprefix(before).splitlines())


def is_killed_amid_a_backfill(up, ui):
    ui.open("/assets/weather/lake_refined")
    ui.press("Materialize", "^All$", "^Launch")
    eventually(lambda: any(run["status"] in ("STARTING", "STARTED") for run in up.runs()), "the run is under way")
    assert up.hours_by_result("lake_refined", "temp_range") == {min(HOURS): "IN_PROGRESS"}
    up.kill()


def restores_the_results_of_the_killed_backfill(up, ui):
    eventually(lambda: up.hours_by_result("lake_refined", "temp_range") == RESULTS, "the results are restored")
    assert "CANCELED" in [run["status"] for run in up.runs()]
    ui.check("lake_refined", "temp_range", "Latest execution")
    ui.page.get_by_role("tab", name="Partitions").last.click()
    ui.shows("Passed (5)", "Failed (1)", "Skipped (0)")
    ui.open("/runs?q[]=job:outside_commits", "Success")
    assert ui.page.get_by_text("Starting…").count() == 0
    ui.picture("runs")


def shows_two_of_ten_years_and_the_newest_hours_first(up, ui):
    told = eventually(lambda: up.materialized("lake_raw", DECADE), "Dagster hears of the ten years")
    assert min(told) > "2026-02"
    # 2025, and 2026 up to March 1.
    n_hours = (365 + 31 + 28 + 1) * 24
    ui.open(f"/assets/{DECADE}/lake_raw?view=partitions", "2025-01-01-00:00", f"{n_hours:,} Partitions Selected")
    ui.shows(re.compile(r"Materialized \([1-9]"))
    ui.picture("decade")


def takes_dagster_along_when_it_is_killed(up):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    started = psutil.Process(up.process.pid).children(recursive=True)
    up.process.kill()
    eventually(lambda: not any(map(is_alive, started)), "Dagster ends with `up`")
