import shlex
import shutil

import dagster as dg
import polars as pl
import pytest

from browsers import browser  # noqa: F401
from reports import cells, drag, drawn, map_of, opened, shown_hours
from sensorlake.assets.definitions import build_definitions
from sites import SHARED, Site, at, cli, lines, minutes, needs_samples

ODD = "</script><img src=x onerror=alert(1)> it's"
CHECKS = {"flat_line": {"tolerance": 0.01, "fail": "1h"}}


def network(folder):
    """Ten hours of `fine`, `stuck`, `silent` from 06:00, a backlog of `late` for 03:00 to 05:00, and an odd name."""
    site = Site(folder, cadence="10m", channels={"temp": {"unit": "degC", "checks": CHECKS}})
    day = minutes("00:00", 60, every=10)
    site.deliver("fine", day).deliver(ODD, day, "odd.csv").deliver("silent", day[:36])
    site.deliver("stuck", minutes("00:00", 60, lambda i: min(i, 12), every=10))
    site.deliver("late", day[:18] + day[30:]).run(at="10:06")
    site.lake.device_set("weather", ODD, at=at("00:00"), position=(51.123, 4.5), serial=ODD, by=ODD, reason=ODD)
    site.deliver("late", day[18:30]).run(at="10:08")
    return site


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    return network(tmp_path_factory.mktemp("report") / "site")


@pytest.fixture(scope="module")
def page(troubled, browser):  # noqa: F811
    path = troubled.cli("report", "weather", "-o", troubled.folder / "r.html").out.strip()
    options = {"timezone_id": "Asia/Kolkata", "permissions": ["clipboard-read", "clipboard-write"]}
    with opened(browser, troubled.folder / path, **options) as page:
        yield page


def test_the_map_shows_the_stuck_station_the_outage_and_the_backlog(page):
    assert map_of(page) == {
        ODD: ["complete"] * 10,
        "fine": ["complete"] * 10,
        "late": ["complete"] * 3 + ["amended"] * 2 + ["complete"] * 5,
        "silent": ["complete"] * 6 + ["gap"] * 4,
        "stuck": ["complete"] * 3 + ["failed"] * 7,
    }
    assert shown_hours(page, "map") == ["01T00", "01T10"]


def test_what_needs_a_person_comes_first_with_commands_to_copy(page):
    assert page.locator("section").first.get_attribute("id") == "attention"
    assert page.locator("#attention .tag:visible").all_inner_texts() == ["gap", "failing", "backlog"]

    page.locator("#attention [data-copy]").nth(1).click()
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == (
        "sensorlake review weather stuck temp --from 2026-03-01T03:00:00Z --to 2026-03-01T10:00:00Z "
        "--reject --by WHO --reason WHY"
    )


def test_the_tables_have_the_verdicts_the_changes_the_levels_and_the_gaps(page):
    assert [row[3:] for row in cells(page, "verdicts") if row[1] == "flat_line"] == [["204", "30", "0", "42", "0"]]
    assert [row[:3] for row in cells(page, "changes")] == [["late", "backlog", "2026-03-01 03:00 to 2026-03-01 05:00"]]
    assert cells(page, "gaps") == [["silent", "2026-03-01 06:00", "2026-03-01 10:00", "4 h", "ongoing"]]
    assert "lag" in [row[0] for row in cells(page, "levels")]


def test_the_series_opens_on_the_trouble_and_can_be_zoomed(page):
    assert page.locator("#series-device").input_value() == "stuck"
    assert len(drawn(page, "chart", "data.find(trace => trace.name == 'flat_line: fail').x")) == 42

    drag(page, "chart", 0.52, 0.78)
    assert shown_hours(page, "chart") == ["01T05", "01T07"]


def test_names_and_reasons_are_only_text(page):
    page.locator("#devices [data-sid]").click()

    assert page.locator("img").count() == 0
    assert cells(page, "devices") == [[ODD, "2026-03-01 00:00", "position, serial", ODD, "51.123, 4.5", ODD, ODD]]
    assert shlex.split(page.locator("#series code").text_content())[3] == ODD
    assert ODD in page.locator("#positions .textpoint").all_text_contents()


def test_a_plot_as_a_page_leaves_its_gap_open(troubled, browser):  # noqa: F811
    path = troubled.lake.plot("weather", "late", "temp", troubled.folder / "p.html", as_of=troubled.commit - 5)
    with opened(browser, path) as page:
        traces = page.evaluate("document.getElementById('chart').data.filter(trace => trace.mode == 'lines')")

    assert [trace["name"] for trace in traces] == ["raw", "refined"]
    assert traces[1]["y"][17:20] == [11.7, None, 13.0]


def test_the_command_of_a_finding_settles_it_and_personal_data_stays_out(tmp_path):
    site = network(tmp_path / "site")
    text = site.lake.report("weather").read_text()
    assert "51.123" in text
    command = text[text.index("sensorlake review") :].split("<")[0]

    assert site.cli(*shlex.split(command.replace("WHO", "ann").replace("WHY", "ice"))[1:]).status == 0
    assert "sensorlake review" not in site.lake.report("weather").read_text()
    site.configure(positions={"pii": True}, channels={"temp": {"unit": "degC", "checks": CHECKS, "pii": True}}).run()
    text = site.lake.report("weather").read_text()
    own = text[: text.index("<script>")] + text[text.index('id="look"') :]
    assert "sensorlake review" not in own
    assert "Masked as personal data: temp, positions" in own
    assert not [secret for secret in ("51.123", "12.05", "12.65", "15.9") if secret in own]


def test_a_thousand_devices_are_paged_worst_first_and_can_be_found(site, browser):  # noqa: F811
    site.configure(cadence="30m")
    rows = "".join(lines(f"d{n:04}", minutes("00:00", 2 if n == 777 else 8, every=30)) for n in range(1000))
    site.write("all.csv", f"time,sid,temp\n{rows}").run(at="04:06")

    with opened(browser, site.lake.report("weather")) as page:
        assert next(iter(map_of(page).items())) == ("d0777", ["complete", "gap", "gap", "gap"])
        page.click("#map-on")
        assert page.inner_text("#map-place") == "41 to 80 of 1000"
        page.fill("#map-filter", "D0999")
        assert list(map_of(page)) == ["d0999"]
        page.locator("#map .nsewdrag").click(force=True)
        page.wait_for_function("() => document.getElementById('series-device').value == 'd0999'")


def test_an_empty_lake_and_a_long_silent_one_have_reports(site):
    assert "Nothing has been run yet" in site.lake.report("weather").read_text()

    site.deliver("a", minutes("09:00", 5)).run(at="40 00:10")
    assert "2026-03-01 09:00 to 2026-03-02 10:00 UTC" in site.lake.report("weather").read_text()
    assert "silent since" in site.lake.report("weather", start="2027-01-01").read_text()


def test_dagster_writes_the_report_daily_and_refreshes_the_views_that_exist(site):
    site.deliver("a", minutes("09:00", 5)).run(at="10:10")
    definitions = build_definitions(site.folder)

    def tick(name):
        schedule = definitions.resolve_schedule_def(f"weather_{name}")
        with dg.build_schedule_context(resources=definitions.resources) as context:
            requests = schedule.evaluate_tick(context).run_requests
        return [definitions.resolve_job_def(schedule.job_name).execute_in_process().success for _ in requests]

    assert tick("delta_views") == []
    view = site.lake.export("weather", "refined", "delta")
    site.deliver("a", minutes("09:05", 5)).run()
    assert tick("delta_views") == tick("daily_report") == [True]
    assert pl.read_delta(view).height == 10
    assert "network report" in (site.folder / "lake/reports/test/weather/report.html").read_text()


@needs_samples
def test_the_stuck_stations_of_a_real_network_come_first(tmp_path):
    shutil.copy(SHARED / "cases/vlinder/sensorlake.yaml", tmp_path)
    shutil.copytree(SHARED / "corpus/network-vlinder", tmp_path / "inbox", ignore=shutil.ignore_patterns("demo_*"))
    cli("-C", tmp_path, "run")
    cli("-C", tmp_path, "report", "weather", "-o", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()

    assert "vlinder05: temp was stuck" in text
    assert "vlinder01 sent nothing for 6 h, from 2022-10-04 02:00" in text
