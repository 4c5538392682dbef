import io
import re
import sys
from datetime import timedelta
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sensorlake.exports import batches
from sensorlake.exports.charts import thinning
from sensorlake.exports.charts.series import chart
from sensorlake.exports.thumbnail import thumbnail
from sensorlake.model.time import hour_of, micros
from sensorlake.query.masking import NO_MASK
from sites import SIGNED, Site, at, minutes

REASON = "$5 & <b>cobwebs$"


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """A spike at 09:20, silence from 10:00 to 12:00, a backlog for 12:00, a new calibration and a review."""
    channels = {"temp": {"unit": "degC", "checks": {"spike": {"fail": 30}}}, "note": {"kind": "text"}}
    site = Site(tmp_path_factory.mktemp("plots") / "site", channels=channels)
    site.deliver("a", minutes("09:00", 60, lambda i: 50 if i == 20 else 10), columns=["temp"])
    site.deliver("a", minutes("13:00", 60, 10), columns=["temp"]).deliver("b", minutes("09:00", 300), columns=["temp"])
    site.run(at="14:10")
    site.before = site.commit
    site.lake.device_set("weather", "a", at=at("13:00"), calibration={"temp": [1, 2]}, **SIGNED)
    site.lake.review("weather", "a", start=at("09:40"), end=at("09:50"), reject=True, by="tester", reason=REASON)
    site.deliver("a", minutes("12:00", 60, 10), columns=["temp"]).run(at="14:20")
    return site


def chart_of(site, n_slots=1000, **options):
    return chart(*site.lake._project.view("weather", sid="a", channel="temp", **options), n_slots)


@given(
    st.lists(st.tuples(st.sampled_from([1, 1, 1, 2, 9]), st.none() | st.floats(-9, 9)), min_size=1, max_size=80),
    st.integers(1, 30),
    st.integers(0, 80),
)
def test_thinning_keeps_every_extreme_and_bridges_no_gap_however_the_rows_are_cut(readings, width, cut):
    t, piece, rows, pieces = 0, 0, [], {}
    for step, y in readings:
        t, piece = t + step, piece + (step > 3 or y is None)
        rows.append(("a", t, y, 3))
        pieces[t] = piece
    line = thinning.Line(pl.lit(width))
    for batch in (rows[:cut], rows[cut:]):
        line.add(pl.DataFrame(batch, {"sid": str, "t": int, "y": float, "max_gap": int}, orient="row"))
    kept = line.points().select("t", "y", "starts").rows()

    for slot in {t // width for _, t, y, _ in rows if y is not None}:
        values = [y for _, t, y, _ in rows if t // width == slot and y is not None]
        shown = [y for t, y, _ in kept if t // width == slot]
        assert (min(shown), max(shown)) == (min(values), max(values))
        assert len(shown) <= 8
    assert [starts for *_, starts in kept] == [
        i == 0 or pieces[kept[i][0]] != pieces[kept[i - 1][0]] for i in range(len(kept))
    ]


def test_a_year_of_minutes_thins_to_a_few_thousand_points_with_its_one_spike():
    minute = pl.int_range(365 * 1440)
    year = pl.select(
        sid=pl.lit("a"), t=minute, y=pl.when(minute == 123_457).then(9.0).otherwise(minute.sin()), max_gap=3
    )
    line = thinning.Line(pl.lit(year.height // 3000))
    line.add(year)

    assert line.points().height < 6100
    assert line.points().filter(pl.col("y") > 1).select("t", "y").rows() == [(123_457, 9.0)]


def test_a_chart_has_raw_beside_refined_with_flags_and_all_that_happened(eventful, monkeypatch):
    monkeypatch.setattr(batches, "_CELLS_PER_BATCH", 50)
    drawn = chart_of(eventful)

    assert (drawn.start, drawn.end) == (at("09:00"), at("14:00"))
    assert (drawn.raw["y"][-1], drawn.refined["y"][-1]) == (10, 1 + 2 * 10)
    assert drawn.refined.filter("starts")["t"].to_list() == [micros(at("09:00")), micros(at("12:00"))]
    assert drawn.marks.filter(check="spike").select("flag", "t", "y").rows() == [(4, micros(at("09:20")), 50)]
    assert drawn.marks.filter(check="review").height == 10
    assert drawn.events.select("kind", "start", "end", "label").rows() == [
        ("gap", at("10:00"), at("12:00"), "no data"),
        ("amended", at("12:00"), at("13:00"), "backlog"),
        ("review", at("09:40"), at("09:50"), f"rejected by tester: {REASON}"),
        ("state", at("13:00"), at("13:00"), "temp calibration: a test"),
    ]


def test_a_chart_of_the_past_has_the_gap_as_it_was(eventful):
    drawn = chart_of(eventful, as_of=eventful.before, start=at("09:30"))

    assert drawn.events.select("kind", "start", "end").rows() == [("gap", at("10:00"), at("13:00"))]
    assert (drawn.refined["t"][0], drawn.refined["y"][-1], drawn.marks.height) == (micros(at("09:30")), 10, 0)


def test_held_hours_are_shown_and_a_slower_device_is_not_all_gaps(site):
    site.configure(lateness_horizon="1h").deliver("a", minutes("09:00", 6, every=10))
    site.lake.device_set("weather", "a", at=at("09:00"), cadence=timedelta(minutes=10), **SIGNED)
    site.run(at="13:10")
    site.deliver("a", minutes("10:00", 6, every=10)).run()
    drawn = chart_of(site)

    assert drawn.refined["starts"].sum() == 1
    assert drawn.events.filter(kind="held").select("start", "end").rows() == [(at("10:00"), at("11:00"))]


def test_a_direction_is_not_drawn_the_long_way_round(site):
    site.configure(channels={"temp": {"unit": "degree", "kind": "direction"}})
    site.deliver("a", minutes("09:00", 4, [340, 359, 1, 90].__getitem__)).run(at="10:10")

    assert chart_of(site).refined["starts"].to_list() == [True, False, True, False]


def test_refined_values_are_drawn_and_reported_after_the_raw_ones_have_expired(site):
    site.configure(retention={"lake_raw": "5d", "staging": "5d"}, end="2026-03-02T00:00:00Z")
    site.deliver("a", minutes("09:00", 4)).run(at="20 00:10")
    site.now = at("30 00:10")
    site.lake.expire()
    drawn = chart_of(site)

    assert (drawn.raw.height, drawn.refined.height) == (0, 4)
    assert site.cli("plot", "weather", "a", "temp").status == site.cli("report", "weather").status == 0


def test_pictures_are_written_with_their_words_as_plain_text(eventful, tmp_path):
    done = eventful.cli("plot", "weather", "a", "temp", "-o", tmp_path / "a.svg")
    words = set(ElementTree.parse(done.out.strip()).getroot().itertext())
    png = Image.open(eventful.lake.plot("weather", "a", "temp"))

    assert {"a: temp", "spike: fail", "backlog", "no data", f"rejected by tester: {REASON}"} <= words
    assert png.format == "PNG"
    assert (0xD6, 0x38, 0x2F) in {colour for _, colour in png.convert("RGB").getcolors(2**20)}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("c temp", "no device `c`"),
        ("a tmp", "`temp`"),
        ("a note", "is text"),
        ("a temp -o a.gif", r"\.png, \.svg or \.html"),
        ("a temp --from 2027-01-01", "no readings in that range"),
        ("a temp --to 2026-01-01", "no readings in that range"),
        ("a temp --from 2026-03-01 --to 2026-03-01", "same time"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(eventful, arguments, hint):
    done = eventful.cli("plot", "weather", *arguments.split())

    assert done.status == 2
    assert re.search(hint, done.err)


def test_a_thumbnail_is_small_and_optional(eventful, monkeypatch):
    snapshot, first = eventful.lake._project.dataset("weather").head(), hour_of(at("00:00"))
    png = thumbnail(snapshot, range(first, first + 10_000), NO_MASK)

    assert Image.open(io.BytesIO(png)).width == 560
    assert len(png) < 30_000
    assert thumbnail(snapshot, range(first, first + 5), NO_MASK) is None
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert thumbnail(snapshot, range(first, first + 24), NO_MASK) is None
