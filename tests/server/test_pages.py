"""The workbench's main paths, in a browser, against a real server."""

import io
import math
import re
import shutil
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl
import pytest
from playwright.sync_api import expect

from browsers import browser  # noqa: F401
from sensorlake.model.time import iso
from sensorlake.query import foresight
from serving import add_user, served
from sites import SIGNED, Site, at, minutes

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
PHONE = {"width": 390, "height": 780, "has_touch": True, "is_mobile": True}
ODD = "<img src=x onerror=alert(1)>"
SERIES = f"series?zone=UTC&sid=a&channel=temp&from={iso(at('00:00'))}&to={iso(at('1 00:00'))}"


def wave(i):
    return {30: 77, 200: 88}.get(i, round(10 + 3 * math.sin(i / 23) + i * 7 % 5 / 10, 1))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two days of `a`, which has two readings out of range, and of a device with a gap and an odd name."""
    site = Site(tmp_path_factory.mktemp("built"), cadence="10m", day_timezone="America/Denver", lateness_horizon="3d")
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 40]}}}})
    site.deliver("a", minutes("00:00", 288, wave, every=10), "a.csv")
    site.deliver(ODD, minutes("00:00", 60, 20, every=10) + minutes("11:00", 222, 21, every=10), "odd.csv")
    site.now = at("2 00:10")
    for sid, place in (("a", "41.7,-111.8"), (ODD, "41.8,-111.7")):
        site.lake.device_set("weather", sid, at=at("00:00"), position=place, serial="S-17", by=ODD, reason=ODD)
    site.run()
    return site


@pytest.fixture
def site(built, tmp_path):
    site = Site(tmp_path, **built.dataset)
    shutil.copytree(built.folder, tmp_path, dirs_exist_ok=True)
    site.now, site._n_writes = built.now, 10
    return site


@pytest.fixture
def opened(browser, site):  # noqa: F811
    """Opens a page. In the end it must have asked nothing of the outside, raised no error and run no user's text."""

    @contextmanager
    def opened(page="todo?zone=UTC", name="tester", refusals=0, **options):
        with served(site) as server, browser.visit(f"{server.url}/#/weather/{page}", **options) as visit:
            if name:
                visit.page.evaluate("name => localStorage.setItem('sensorlake.name', name)", name)
            calm(visit.page)
            yield visit.page
            assert (visit.outside, visit.page.locator("img[src=x]").count()) == ([], 0)
            assert [error for error in visit.errors if "Failed to load resource" not in error] == []
            assert len(visit.errors) == refusals

    return opened


def calm(page):
    expect(page.locator("nav, form").first).to_be_visible()
    expect(page.locator("[aria-busy=true], .loading")).to_have_count(0)


def drawn(page):
    """The values of each line and group of marks that the chart holds."""
    calm(page)
    page.evaluate("() => new Promise(requestAnimationFrame)")
    traces = page.locator(".plot").evaluate("plot => plot.data.filter(t => t.yaxis != 'y9').map(t => t.y)")
    return [[y for y in each if y is not None] for each in traces if each]


def place(page, share):
    """A point above the given share of the time axis."""
    box = page.locator(".chart").bounding_box()
    return box["x"] + 64 + (box["width"] - 76) * share, box["y"] + 20


def drag(page, start, end):
    page.mouse.move(*place(page, start))
    page.mouse.down()
    page.mouse.move(*place(page, end), steps=2)
    page.mouse.up()


def confirm(page, verb, reason="seen on the chart"):
    form = page.locator("dialog")
    form.get_by_label("Reason").fill(reason)
    form.get_by_role("button", name=verb, exact=True).click()
    expect(form).to_have_count(0)


def mean(site, time, channel="temp"):
    return site.window(time, "hourly", sid="a", channel=channel).mean


def test_one_key_deals_with_a_stretch_and_leads_to_the_next_and_another_takes_it_back(opened, site):
    with opened(name=None) as page:
        lead = page.locator(".detail .lead")
        expect(lead).to_contain_text("a: temp has 1 reading flagged by range, from 2026-03-02 09:20")
        assert [88] in drawn(page)
        expect(page.locator(".offer").last).to_contain_text("Moves 1 hourly value.")
        page.evaluate("() => [...'jkr'].forEach(key => dispatchEvent(new KeyboardEvent('keydown', {key})))")
        calm(page)
        expect(page.locator("dialog")).to_have_count(0)
        page.keyboard.press("a")
        page.get_by_label("Your name").fill("Río")
        page.keyboard.press("Enter")
        expect(lead).to_contain_text("from 2026-03-01 05:00")
        assert site.rows("reviews", "start", "verdict", "by") == [(at("1 09:20"), 1, "Río")]
        assert mean(site, "1 09:00") == pytest.approx(sum(map(wave, range(198, 204))) / 6)

        page.keyboard.press("u")
        expect(lead).to_contain_text("from 2026-03-02 09:20")
        for next_one in ("from 2026-03-01 05:00", "Nothing to do"):
            page.get_by_role("button", name="Reject").click()
            expect(page.locator("main .lead, main h2")).to_contain_text(next_one)
    assert site.rows("flagged", "status") == ["reviewed"] * 2


def test_a_held_backlog_is_drawn_against_what_is_published_and_a_refused_file_shows_its_lines(opened, site):
    site.configure(lateness_horizon="2h").deliver("a", minutes("03:00", 6, 25, every=10), "late.csv")
    site.write("junk.csv", f"time,place,temp\n2026-03-01 09:00,{ODD},1\n").run()
    with opened() as page:
        expect(page.locator(".detail .lead")).to_contain_text("junk.csv")
        expect(page.locator(".file pre")).to_contain_text(f"09:00,{ODD},1")
        page.keyboard.press("g")
        confirm(page, "Give the file up")
        expect(page.locator(".detail .lead")).to_contain_text("late.csv")
        lines = drawn(page)
        assert [25] * 6 in lines and wave(18) in lines[0]
        page.keyboard.press("a")
        expect(page.locator("dialog .preview")).to_contain_text(f"mean {mean(site, '03:00'):.4g} → 25")
        confirm(page, "Accept")
    assert mean(site, "03:00") == 25 and site.lake.status()["weather"].ok


def test_a_dragged_stretch_is_previewed_corrected_explained_and_taken_back(opened, site):
    with opened(SERIES) as page:
        commit, before = site.commit, mean(site, "06:00")
        drag(page, 6 / 24, 12 / 24)
        page.keyboard.press("c")
        page.keyboard.type("1,500")
        expect(page.locator("dialog .preview")).to_contain_text("Fill this in")
        page.get_by_label("Add at the start").fill("1,5")
        expect(page.locator("dialog .preview")).to_contain_text("Moves 6 hourly values and 2 daily values")
        expect(page.locator("dialog .preview")).to_contain_text(f"mean {before:.4g} → {before + 1.5:.4g}")
        assert site.commit == commit
        confirm(page, "Correct")
        expect(page.locator(".legend")).to_contain_text("temp_corrected")
        assert site.rows("corrections", "start", "end", "offset") == [(at("06:00"), at("12:00"), 1.5)]
        assert drawn(page)[0][35:37] == [wave(35), wave(36) + 1.5]

        page.mouse.click(*place(page, 5 / 24))
        expect(page.locator("dialog .meant")).to_have_text("322026-03-01 05:00:00,a,77")
        page.get_by_role("button", name="Its hour").click()
        expect(page.locator("dialog .lead")).to_contain_text("from 5 of 6 readings")
        page.keyboard.press("Escape")

        page.get_by_role("row", name="offset 1.5").get_by_role("button", name="Take back").click()
        confirm(page, "Take back")
        expect(page.get_by_role("row", name="offset 1.5")).to_have_count(0)

        page.get_by_label("From", exact=True).fill("2026-03-01 04:00")
        page.get_by_label("To", exact=True).fill("2026-03-01 06:00")
        page.keyboard.press("Enter")
        drawn(page)
        drag(page, 54 / 120, 64 / 120)
        page.keyboard.press("r")
        confirm(page, "Reject")
        expect(page.get_by_role("row", name="rejected")).to_be_visible()
        assert site.query("refined").filter(temp_qc_review=4)["temp"].to_list() == [77]
        page.keyboard.press("x")
        confirm(page, "Clear")
        expect(page.get_by_role("row", name="rejected")).to_have_count(0)
    assert mean(site, "06:00", "temp_corrected") == before


def test_a_long_edit_shows_its_first_days_at_once_and_can_be_recorded_when_all_are_known(opened, monkeypatch):
    monkeypatch.setattr(foresight, "_GLIMPSED_HOURS", (24, 24))
    with opened(f"{SERIES}&start={iso(at('08:00'))}&end={iso(at('1 20:00'))}") as page:
        waiting, preview = [], page.locator("dialog .preview")
        page.route("**/reviews", lambda r: r.continue_() if r.request.post_data_json["glimpse"] else waiting.append(r))
        page.keyboard.press("r")

        expect(preview).to_contain_text("Hourly values: 12 so far")
        expect(page.locator("dialog").get_by_role("button", name="Reject", exact=True)).to_be_disabled()

        waiting.pop().continue_()
        expect(preview).to_contain_text("Moves 36 hourly values")
        expect(page.locator("dialog").get_by_role("button", name="Reject", exact=True)).to_be_enabled()


def test_taking_back_that_is_cut_off_says_how_far_it_got_and_can_be_finished(opened, site):
    site.lake.review("weather", "a", start=at("08:00"), end=at("09:00"), accept=True, **SIGNED)
    site.run()
    before = [mean(site, hour) for hour in ("08:00", "09:00")]
    with opened(f"{SERIES}&start={iso(at('08:00'))}&end={iso(at('10:00'))}", refusals=1) as page:
        page.keyboard.press("r")
        confirm(page, "Reject")
        calm(page)
        passes = iter([True, False, True, True])
        page.route("**/reviews", lambda route: route.continue_() if next(passes) else route.abort())

        page.keyboard.press("u")
        expect(page.get_by_role("alert")).to_contain_text("It stopped after 1 of 2 parts.")
        assert [mean(site, hour) for hour in ("08:00", "09:00")] == [before[0], None]

        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_text("Taken back.")).to_be_visible()
    assert [mean(site, hour) for hour in ("08:00", "09:00")] == before


def test_a_visit_is_entered_in_local_time_and_a_day_is_approved_and_then_stays(opened, site):
    with opened(SERIES.replace("zone=UTC&", ""), refusals=2) as page:
        page.keyboard.press("s")
        for typed, shown, meant in (
            ("2026-03-08 2:30", "2026-03-08 03:30", "2026-03-08T09:30"),
            ("2026-11-01 1:30", "2026-11-01 01:30-06:00", "2026-11-01T07:30"),
            ("2026-11-01 1:30-07:00", "2026-11-01 01:30-07:00", "2026-11-01T08:30"),
        ):
            page.get_by_label("Selected to").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Selected to")).to_have_value(shown)
            assert f"end={meant}" in unquote(page.url)
        page.get_by_label("Selected to").fill("2026-02-01")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("dialog, .shade:visible")).to_have_count(0)
        page.get_by_label("Selected from").fill("2026-03-01")
        page.get_by_label("Selected to").fill("2026-03-01 12:00")
        page.get_by_role("button", name="Visit").click()
        page.get_by_label("True value").fill(str(wave(42) + 2))
        confirm(page, "Enter the visit")
        assert site.rows("visits", "at", "error") == [(at("07:00"), pytest.approx(2))]
        expect(page.locator(".legend")).to_contain_text("temp_corrected")

        page.keyboard.press("s")
        page.keyboard.press("p")
        expect(page.locator("dialog .failed")).to_contain_text("1 open flagged stretch")
        expect(page.locator("dialog .primary")).to_be_disabled()
        page.get_by_label("Although flagged stretches are open").check()
        confirm(page, "Approve")
        expect(page.get_by_role("row", name="approved")).to_be_visible()
        page.keyboard.press("r")
        expect(page.locator("dialog .failed")).to_contain_text("would move approved numbers")
    assert set(site.rows("approvals", "channel", "start", "end")) == {
        (name, at("00:00"), at("1 00:00")) for name in ("temp", "temp_corrected")
    }


def test_a_view_is_its_address_also_as_of_an_earlier_commit(opened, site):
    commit = site.commit
    site.deliver("a", [("12:00", 31)]).run()
    with opened(f"{SERIES}&unmask=true", refusals=1) as page:
        page.keyboard.press("+")
        page.get_by_label("Compare").select_option(label="Its nearest neighbours")
        expect(page).to_have_url(re.compile("from=2026-03-01T06%3A00.*with_sid|with_sid.*from=2026-03-01T06%3A00"))
        expect(page.locator(".legend")).to_contain_text(ODD)
        now = drawn(page)
        page.reload()
        assert drawn(page) == now and any(31 in line for line in now)
        page.goto(f"{page.url}&as_of=9999")
        expect(page.get_by_role("alert")).to_contain_text("There is no commit 9999")
        page.get_by_role("link", name="Back to the present").click()
        expect(page.locator(".legend")).to_contain_text(ODD)
        page.goto(f"{page.url}&as_of={commit}")
        expect(page.locator(".past")).to_contain_text(f"commit {commit}")
        assert not any(31 in line for line in drawn(page))
        page.keyboard.press("s")
        expect(page.get_by_role("button", name="Reject")).to_have_count(0)
        page.get_by_label("From", exact=True).fill("2020-01-01")
        page.get_by_label("To", exact=True).fill("2020-02-01")
        page.keyboard.press("Enter")
        expect(page.locator(".message")).to_have_text("No readings in this range.")


def test_a_moved_limit_shows_its_flags_and_is_saved_signed(opened, site):
    with opened(SERIES.replace("series", "checks")) as page:
        page.get_by_label("fail to").fill("13")
        above = [wave(i) for i in range(144) if wave(i) > 13]
        expect(page.locator(".count")).to_have_text(f"Flags {len(above)} readings in view, where it now flags 1.")
        assert above in drawn(page)
        page.get_by_role("button", name="Suggest checks").click()
        page.get_by_role("button", name="Try stuck").click()
        page.get_by_role("button", name="Save…").click()
        confirm(page, "Save", "a cold site")
    assert site.query("commits").filter(kind="settings")["by", "reason"].row(-1) == ("tester", "a cold site")
    refined = site.query("refined", sid="a", end=at("1 00:00"))
    assert refined.filter(temp_qc_range=4)["temp"].to_list() == above and "temp_qc_stuck" in refined.columns


def test_on_a_phone_every_page_fits_a_short_gap_shows_and_data_is_downloaded(opened, site):
    with opened("network", **PHONE) as page:
        gap = page.get_by_role("link", name=f"The chart of {ODD}").locator("path[fill='#2c3845']")
        assert gap.bounding_box()["width"] >= 1
        expect(page.locator(".plan circle")).to_have_count(2)
        page.get_by_role("button", name="a", exact=True).tap()
        expect(page.locator("dialog")).to_contain_text(f"serial S-17, lat 41.7, lon -111.8{ODD}: {ODD}")
        page.get_by_role("link", name="Open in Series").tap()
        page.locator(".chart:has(.js-line)").tap()
        expect(page.locator("dialog .meant")).to_contain_text(",a,")
        page.get_by_role("button", name="Close").tap()
        for name in ("To do", "Series", "Checks", "Network", "Data"):
            page.get_by_role("link", name=name, exact=True).tap()
            expect(page).to_have_title(re.compile(name))
            calm(page)
            assert page.evaluate("() => document.documentElement.scrollWidth") == PHONE["width"]
        page.get_by_role("region", name="Devices").get_by_role("button", name="Clear").tap()
        page.get_by_label("a", exact=True).check()
        page.get_by_label("What").select_option("refined")
        expect(page.locator(".sample")).to_contain_text("temp_qc_range")
        calm(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").tap()
        rows = pl.read_csv(io.BytesIO(download.value.path().read_bytes()))
    assert rows["temp"].to_list() == [wave(i) for i in range(288)]


def test_users_sign_in_and_a_viewer_is_offered_no_edit(opened, site):
    tokens = {name: add_user(site, name, name) for name in ("viewer", "editor")}
    with opened(refusals=1) as page:
        for token in ("wrong", tokens["viewer"]):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(".failed, .chart")).to_be_visible()
        expect(page.locator(".chart")).to_be_visible()
        expect(page.get_by_role("button", name="Reject")).to_have_count(0)
        page.get_by_role("button", name="Sign out viewer").click()
        page.get_by_label("Token").fill(tokens["editor"])
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#toast")).to_contain_text("Rejected")
    assert site.rows("reviews", "by") == ["editor"]


def test_an_empty_lake_and_broken_settings_say_so(browser, tmp_path):  # noqa: F811
    site = Site(tmp_path)
    with served(site) as server, browser.visit(server.url) as visit:
        page = visit.page
        expect(page.locator(".detail .lead")).to_have_text("Nothing has been run yet.")
        page.keyboard.press("2")
        expect(page.locator("main")).to_contain_text("No readings yet")
        site.configure(cadence="soon")
        page.keyboard.press("4")
        expect(page.get_by_role("alert")).to_contain_text("cadence")
        site.configure(cadence="1m").deliver("a", minutes("00:00", 60)).run("01:10", **SIGNED)
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(".share")).to_have_text("100%")
