"""On what goes by days, a bare date means the local day."""

from datetime import date

import polars as pl
import pytest

from sites import SIGNED, minutes


@pytest.fixture(params=["Europe/Brussels", "America/Denver", "Asia/Kolkata"])
def days(site, request):
    site.configure(cadence="30m", day_timezone=request.param).deliver("a", minutes("00:00", 6 * 48, every=30))
    site.run(at="6 01:00")
    return site


RANGE, WANTED = {"start": "2026-03-02", "end": date(2026, 3, 4)}, [date(2026, 3, 2), date(2026, 3, 3)]


def test_queries_exports_and_diffs_give_the_days_that_were_asked_for(days):
    commit = days.commit
    days.lake.device_set("weather", "a", at="2026-03-01T00:00Z", calibration={"temp": [1, 1]}, **SIGNED)
    days.run()

    assert days.rows("daily", "date", **RANGE) == days.rows("network_daily", "date", **RANGE) == WANTED
    assert pl.read_parquet(days.lake.export("weather", "daily", "parquet", **RANGE))["date"].to_list() == WANTED
    moved = days.lake.diff("weather", "daily", since=commit, **RANGE)["window"].unique().sort()
    assert moved.to_list() == days.rows("daily", "window", **RANGE)
    assert days.rows("hourly", "window", **RANGE)[0].isoformat() == "2026-03-02T00:00:00+00:00"


def test_explain_traces_that_day(days):
    assert days.lake.explain("weather", "a", "temp", at="2026-03-03", table="daily")["number"]["date"] == "2026-03-03"


def test_a_plot_shows_those_days(days):
    start, _, end = days.rows("daily", "window", start="2026-03-02", end="2026-03-05")
    drawn = [
        days.lake.plot("weather", "a", "temp", days.folder / "plot.png", **span).read_bytes()
        for span in (RANGE, {"start": start, "end": end})
    ]

    assert drawn[0] == drawn[1]


def test_a_release_holds_its_first_and_last_day(days):
    release = days.lake.create_release("weather", "v1", **RANGE, **SIGNED)

    assert pl.read_parquet(f"{release['uri']}/daily/*.parquet")["date"].to_list() == WANTED
