"""Reading and using the report and the plot in a browser."""

import html
from contextlib import contextmanager

from sensorlake.exports.report.coverage import STATES

PHONE = {"width": 375, "height": 740, "has_touch": True, "is_mobile": True}


@contextmanager
def opened(browser, path, **options):
    """The page once it is drawn. It must raise no error and ask for nothing, then or later."""
    with browser.visit(path, **options) as visit:
        assert visit.errors == []
        visit.page.wait_for_selector("body[data-ready]")
        yield visit.page
        assert (visit.errors, visit.outside) == ([], [])


def drawn(page, chart, part):
    """A part of what Plotly was given, such as `layout.yaxis.range`."""
    return page.locator(f"#{chart}").evaluate(f"chart => chart.{part}")


def map_of(page):
    tooltips = drawn(page, "map", "data[0].text.map(row => row[0])")
    sids = [html.unescape(text.split("<br>2026")[0].replace("<br>", " ")) for text in tooltips]
    codes = drawn(page, "map", "data[0].z")
    return {sid: [list(STATES)[code] for code in row] for sid, row in zip(sids, codes, strict=True)}


def cells(page, section):
    return [row.split("\t") for row in page.locator(f"#{section} tr:has(td):visible").all_inner_texts()]


def shown_hours(page, chart):
    """The day and hour at each end of the time axis."""
    return [time[8:13] for time in drawn(page, chart, "layout.xaxis.range")]


def place(page, chart, across, down=0.5, panel="xy"):
    """The point at these shares of a panel's width and height, after scrolling to it."""
    area = page.locator(f"#{chart} .nsewdrag[data-subplot={panel}]")
    area.evaluate("area => area.scrollIntoView({block: 'center', behavior: 'instant'})")
    box = area.evaluate("area => area.getBoundingClientRect().toJSON()")
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, chart, start, end):
    page.mouse.move(*place(page, chart, start))
    page.mouse.down()
    page.mouse.move(*place(page, chart, end), steps=3)
    page.mouse.up()
