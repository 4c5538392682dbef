"""The report and the plot as people use them, with a mouse and on a phone."""

import html
import io
import re
import shlex
from itertools import groupby

import polars as pl
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from browsers import browser  # noqa: F401
from reports import PHONE, cells, drag, drawn, opened, place, shown_hours
from sensorlake.exports.report.coverage import STATES
from sites import SIGNED, Site, at, minutes

REVIEWER, REASON = "the field technician", "cobwebs on the radiation shield, found on the spring visit"
RANGE = {"range": {"fail": [0, 100]}}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mast(tmp_path_factory):
    """Ten hours, in which `temp` climbs by 1 an hour. It has a spike at 01:30, and is rejected from 04:00 to 06:00.

    `rh` fails more often, from 08:00 on.
    """
    temp = {"unit": "degC", "checks": RANGE | {"rate_of_change": {"suspect": 0.5}}}
    channels = {"temp": temp, "rh": {"unit": "percent", "checks": RANGE}, "note": {"kind": "text"}}
    site = Site(tmp_path_factory.mktemp("pages") / "site", channels=channels)
    temps = minutes("00:00", 600, lambda i: 500 if i == 90 else 10 + i // 60)
    rows = (f"{time:%FT%TZ},mast,{value},{110 if time.hour >= 8 else 50},ok\n" for time, value in temps)
    site.write("mast.csv", "time,sid,temp,rh,note\n" + "".join(rows)).run(at="10:06")
    span = {"start": at("04:00"), "end": at("06:00")}
    site.lake.review("weather", "mast", "temp", **span, reject=True, by=REVIEWER, reason=REASON)
    site.lake.device_set("weather", "mast", at=at("00:00"), position=(51.1, 4.5), serial="S-1", **SIGNED)
    site.run()
    site.report = site.lake.report("weather")
    return site


@pytest.fixture(scope="module")
def desk(mast, browser):  # noqa: F811
    with opened(browser, mast.report) as page:
        yield page


@pytest.fixture(scope="module")
def phone(mast, browser):  # noqa: F811
    with opened(browser, mast.report, **PHONE) as page:
        yield page


def whole(page, channel):
    page.select_option("#series-channel", channel)
    page.click("#series >> text=All")


def reading(page, hours, value):
    """Where a reading is drawn in the chart of all ten hours."""
    low, high = drawn(page, "chart", "layout.yaxis.range")
    return place(page, "chart", hours / 10, (high - value) / (high - low))


def expect_tooltip(page, *words):
    """The tooltip has the words, and lies within the screen."""
    lines = page.locator("#chart .hovertext")
    expect(lines).to_contain_text(re.compile(".*".join(re.escape(each).replace(r"\ ", " ?") for each in words)))
    box = lines.bounding_box()
    assert 0 <= box["x"] <= page.viewport_size["width"] - box["width"]


def test_a_flag_names_all_its_checks_on_the_line_and_in_its_lane(desk):
    whole(desk, "temp")
    for point in (lambda: reading(desk, 1.5, 500), lambda: place(desk, "chart", 0.1495, 0.1, "xy3")):
        desk.mouse.move(0, 0)
        expect(desk.locator("#chart .hovertext")).to_have_count(0)
        desk.mouse.move(*point())
        expect_tooltip(desk, "01:30", "500", "rate_of_change: suspect", "range: fail")


def test_a_rejection_names_its_reviewer_on_its_bar_and_at_each_reading(desk, phone):
    for page, point_at in ((desk, desk.mouse.move), (phone, phone.touchscreen.tap)):
        whole(page, "temp")
        point_at(*reading(page, 4.5, 14))
        expect_tooltip(page, "04:", f"rejected by {REVIEWER}: {REASON}")
        point_at(*place(page, "chart", 0.45, 5 / 6, "xy3"))
        expect_tooltip(page, f"rejected by {REVIEWER}: {REASON}", "04:00", "06:00")

    drag(desk, "chart", 0.45, 0.55)
    assert f"rejected by {REVIEWER}: {REASON}" in desk.locator("#chart .bartext").all_text_contents()


@pytest.mark.parametrize(("hour", "channel"), [(1, "temp"), (8, "rh"), (4, "temp")])
def test_a_failed_cell_opens_the_channel_that_failed_in_it(desk, hour, channel):
    whole(desk, "note")
    desk.wait_for_timeout(350)  # or it would be a double click
    desk.mouse.click(*place(desk, "map", (hour + 0.5) / 10), delay=60)

    expect(desk.locator("#series-channel")).to_have_value(channel)


def test_the_cell_of_a_text_channel_opens_no_other(desk):
    whole(desk, "temp")
    desk.select_option("#map-channel", "note")
    desk.wait_for_timeout(350)
    desk.mouse.click(*place(desk, "map", 0.15), delay=60)
    desk.select_option("#map-channel", "")

    expect(desk.locator("#series-channel")).to_have_value("note")
    expect(desk.locator("#chart")).to_contain_text("A text or masked channel has no chart")


def test_the_zoom_outlasts_a_change_of_channel_and_the_values_fill_it(desk):
    whole(desk, "temp")
    drag(desk, "chart", 0.25, 0.35)
    assert drawn(desk, "chart", "layout.yaxis.range") == pytest.approx([12, 13], abs=0.1)

    desk.select_option("#series-channel", "rh")
    assert shown_hours(desk, "chart") == ["01T02", "01T03"]
    assert drawn(desk, "chart", "layout.yaxis.range") == pytest.approx([50, 50], abs=3)
    assert "--from 2026-03-01T02:" in desk.inner_text("#series-command")

    desk.wait_for_timeout(350)
    desk.mouse.dblclick(*place(desk, "chart", 0.5))
    assert shown_hours(desk, "chart") == ["01T00", "01T10"]
    assert drawn(desk, "chart", "layout.yaxis.range") == pytest.approx([50, 110], abs=4)


@pytest.mark.parametrize("chart", ["map", "chart", "positions"])
def test_a_swipe_scrolls_and_does_not_zoom(phone, chart):
    whole(phone, "temp")
    x, y = place(phone, chart, 0.3)
    before, top = drawn(phone, chart, "layout.xaxis.range"), phone.evaluate("scrollY")
    fingers = phone.context.new_cdp_session(phone)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        finger = {"x": x + 8 * step, "y": y + 25 * step}
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    phone.wait_for_timeout(150)  # A finger that rests before it lifts flings nothing.
    fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    assert phone.evaluate("scrollY") < top - 50
    assert drawn(phone, chart, "layout.xaxis.range") == before


def test_buttons_zoom_where_there_is_no_mouse(phone):
    whole(phone, "temp")
    for label in ("Zoom in", "Later", "Later"):
        phone.tap(f"#series [aria-label='{label}']")

    assert shown_hours(phone, "chart") == ["01T05", "01T10"]


@pytest.mark.parametrize("width", [320, 375, 901, 1101, 1360])
def test_no_table_is_cut_off(desk, width):
    size = desk.viewport_size
    desk.set_viewport_size({"width": width, "height": 800})
    for button in desk.locator(".unfold:visible").element_handles():
        button.click()
    hidden = desk.locator(".scroll").evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)")
    n_rows = len(cells(desk, "verdicts"))
    desk.set_viewport_size(size)

    assert hidden == [0] * 4
    assert n_rows == 7


def test_on_a_phone_each_number_stands_under_its_heading(phone):
    first = phone.locator("#verdicts tbody tr").first.locator("td.n")
    headings = first.evaluate_all("all => all.map(cell => JSON.parse(getComputedStyle(cell, '::before').content))")

    assert dict(zip(headings, first.all_inner_texts(), strict=True)) == (
        {"Pass": "599", "Not evaluated": "0", "Suspect": "0", "Fail": "1", "Missing": "0"}
    )
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_every_gap_of_an_hour_in_a_month_is_seen_on_a_phone(site, browser):  # noqa: F811
    missing = range(31, 720, 47)
    hours = minutes("00:00", 720, 10, every=60)
    site.configure(cadence="1h").deliver("a", [each for i, each in enumerate(hours) if i not in missing])
    site.run(at="30 00:10")

    with opened(browser, site.lake.report("weather"), **PHONE) as page:
        x, y = place(page, "map", 0)
        row = {"x": x, "y": y, "width": place(page, "map", 1)[0] - x, "height": 1}
        pixels = Image.open(io.BytesIO(page.screenshot(clip=row))).convert("RGB")
        colours = [colour for colour, _ in groupby(pixels.getpixel((i, 0)) for i in range(pixels.width))]
        assert colours.count(ImageColor.getrgb(STATES["gap"][1])) == len(missing)

        page.touchscreen.tap(*place(page, "map", 31.5 / 720))
        expect(page.locator("#chart")).to_contain_text("gap")
        page.wait_for_function("() => document.getElementById('chart').layout.xaxis.range[0] > '2026-03-01T01'")
        assert shown_hours(page, "chart") == ["01T19", "02T20"]


def test_the_commands_under_the_changes_list_every_number_that_is_counted(site):
    """Three backlogs: two move the same hour, and one an hour that was published after the first."""
    day = minutes("09:00", 180)
    site.deliver("a", day[:20]).deliver("b", day[:50]).run(at="10:06")
    site.deliver("a", day[20:40]).deliver("b", day[50:60]).run(at="10:20")
    site.deliver("a", day[40:90]).run(at="11:06")
    site.deliver("a", day[90:120]).run(at="11:20")
    section = site.lake.report("weather").read_text().split('id="changes"')[1].split("</section>")[0]
    commits = section.split('class="commit"')[1:]

    assert len(commits) == 3
    for commit in commits:
        command = html.unescape(re.search("<code>sensorlake (.*)</code>", commit)[1])
        listed = pl.read_csv(io.StringIO(site.cli(*shlex.split(command), "--format", "csv").out))
        counted = re.findall(r'data-sid="(\w)".*?<td class="n">(\d+)<', commit, re.DOTALL)
        assert {sid: int(n) for sid, n in counted} == dict(listed["sid"].value_counts().rows())
        assert f": {listed.height} numbers" in commit


def test_an_empty_range_is_said_to_be_empty(mast, desk, browser):  # noqa: F811
    later = {"start": "2027-01-01", "end": "2027-01-02"}
    words = ["No raw values in this range", "No refined values in this range"]
    picture = mast.lake.plot("weather", "mast", "temp", mast.folder / "empty.svg", **later).read_text()
    with opened(browser, mast.lake.plot("weather", "mast", "temp", mast.folder / "empty.html", **later)) as page:
        assert sorted(page.locator(".annotation").all_text_contents()) == words

    assert all(each in picture for each in words)
    assert "no readings in this range" in mast.lake.report("weather", mast.folder / "r.html", **later).read_text()
    desk.fill("#map-filter", "nowhere")
    expect(desk.locator("#map")).to_contain_text("No device found")
    desk.fill("#map-filter", "")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("report weather", "x.pdf"),
        ("report weather", "x.PNG"),
        ("report weather", "x.csv"),
        ("plot weather mast temp", "x.pdf"),
        ("query weather hourly", "x.pdf"),
        ("query weather hourly", "x.csv.gz"),
        ("diff weather hourly --since 1", "x.html"),
    ],
)
def test_no_file_is_written_under_the_suffix_of_another_format(mast, tmp_path, command, name):
    done = mast.cli(*command.split(), "-o", tmp_path / name)

    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "End the name with" in " ".join(done.err.split())


def test_a_suffix_that_names_no_format_is_taken(mast, tmp_path):
    assert mast.lake.report("weather", tmp_path / "report.html.tmp").read_text().startswith("<!doctype html>")
    assert mast.lake.report("weather", tmp_path / "report.HTM").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize("output", ["x.txt", "x.dat", "x.tsv", "x", "x.2026", "x.xls --format csv"])
@pytest.mark.parametrize("command", ["query weather hourly", "diff weather raw --since 0"])
def test_a_table_is_csv_under_a_name_that_promises_nothing_or_if_the_format_is_given(mast, tmp_path, command, output):
    name, *options = output.split()

    assert mast.cli(*command.split(), "-o", tmp_path / name, *options).status == 0
    assert (tmp_path / name).read_text().startswith("sid,window,channel,")


def test_a_report_of_the_past_offers_to_plot_that_past(mast, desk, browser, tmp_path):  # noqa: F811
    with opened(browser, mast.lake.report("weather", tmp_path / "then.html", as_of=mast.commit - 1)) as page:
        assert page.inner_text("#series-command").endswith(f" -o plot.html --as-of {mast.commit - 1}")
    assert desk.inner_text("#series-command").endswith(" -o plot.html")
