"""Derived and corrected channels, and the settings that are refused."""

import math

import polars as pl
import pytest

from sensorlake.model.errors import SettingsError
from sensorlake.settings.expressions import Expression, Term
from sites import SHARED, SIGNED, at, minutes, needs_samples

PSI = {"unit": "psi", "checks": {"range": {"suspect": [0, 20], "fail": [0, 30]}}}
LOAN = {"air": {"sid": "baro", "channel": "pressure", "tolerance": "2m"}}
DEPTH = {"unit": "ft", "derive": {"expression": "(pressure - air) * 2", "borrow": LOAN, "by": "ann", "reason": "head"}}


@needs_samples
def test_depth_from_two_pressures_is_within_two_thousandths_of_a_foot_of_the_files_own(site):
    source = {"path": str(SHARED / "corpus/hobo/*.csv"), "sid": {"value": "creek"}, "timezone": None}
    channels = {
        "water": {"from": "Abs Pres", "unit": "psi"},
        "air": {"from": "Abs Pres Barom.", "unit": "psi"},
        "stated": {"from": "Sensor Depth", "unit": "ft"},
        "depth": {"derive": "(water - air) * 2.3108", "unit": "ft"},
    }
    site.configure(source=source, start="2017-07-26T00:00:00Z", end="2017-09-28T00:00:00Z", cadence="30m")
    site.configure(channels=channels).run()

    rows = site.query("refined").drop_nulls("stated")
    assert rows["depth"].count() == rows.height > 2900
    assert (rows["depth"] - rows["stated"]).abs().max() <= 0.002


@pytest.fixture
def well(site):
    site.configure(channels={"depth": DEPTH, "pressure": PSI})
    site.deliver("well", [("09:00", 16), ("09:10", 25), ("09:20", 16), ("09:59", 16)], columns=["pressure"])
    site.deliver("baro", [("08:59", 14), ("09:01", 15), ("09:12", 14), ("09:23", 14)], "baro.csv", ["pressure"])
    site.run(at="12:00")
    return site


def test_a_channel_borrows_the_nearest_reading_and_inherits_flags_and_staleness(well):
    assert well.rows("refined", "depth", "depth_qc_inputs", sid="well") == [(4, 1), (22, 3), (None, 9), (None, 9)]
    assert well.rows("refined", "depth", sid="baro") == [None] * 4
    assert well.query("raw").columns == ["sid", "ts", "pressure"]

    well.deliver("baro", [("10:01", 13)], columns=["pressure"])
    well.lake.review("weather", "baro", start=at("08:59"), end=at("09:00"), reject=True, **SIGNED)
    well.run()
    assert well.rows("refined", "depth", "depth_qc", sid="well") == [(4, 4), (22, 3), (None, 9), (6, 1)]
    assert well.rows("hourly", "mean", sid="well", channel="depth") == [14]


def test_explain_leads_from_a_derived_reading_to_the_lines_of_its_inputs(well):
    how = well.lake.explain("weather", "well", "depth", at=at("09:10"), table="refined")["computed_from"]
    found = [(each["sid"], r["ts"], r["value"]) for each in how["inputs"] for r in each["readings"]]
    assert found == [("well", "2026-03-01T09:10:00Z", 25), ("baro", "2026-03-01T09:12:00Z", 14)]

    told = well.cli("explain", "weather", "well", "depth", "--at", "2026-03-01T09:00Z").out
    assert all(words in told for words in ("(pressure - air) * 2, by ann: head", "baro.csv:2", "baro.csv:4"))


def test_corrections_make_a_series_of_their_own_that_says_who_and_why(site):
    corrections = [
        {"sid": "a", "offset": -1, "to": at("09:01"), "by": "ann", "reason": "bath check"},
        {"sid": "a", "drift": 2, "from": at("09:02"), "to": at("09:06"), "by": "bob", "reason": "fouling"},
        {"remove_spikes": 5, "by": "cy", "reason": "radio bursts"},
    ]
    site.configure(channels={"temp": {"unit": "degC"}, "clean": {"corrects": "temp", "corrections": corrections}})
    values = [10, 10, 10, 10, 40, 10, 10, 30, 30]
    for sid in "ab":
        site.deliver(sid, minutes("09:00", 9, values.__getitem__), columns=["temp"])
    site.run(at="11:00")

    assert site.rows("refined", "temp", sid="a") == values
    assert site.rows("refined", "clean", sid="a") == [9, 10, 10, 10.5, None, 11.5, 10, 30, 30]
    assert site.rows("refined", "clean", sid="b") == [10, 10, 10, 10, None, 10, 10, 30, 30]
    told = site.cli("explain", "weather", "a", "clean", "--at", "2026-03-01T09:03Z", "--table", "refined").out
    assert ("corrected copy of temp" in told, "by bob: fouling" in told, "bath check" in told) == (True, True, False)


def test_a_corrected_direction_wraps_and_is_as_private_as_its_source(site):
    vane = {"unit": "degree", "kind": "direction", "pii": True}
    site.configure(channels={"vane": vane, "true": {"corrects": "vane", "corrections": {"offset": 20} | SIGNED}})
    site.deliver("a", [("09:00", 350.25)], columns=["vane"]).run(at="11:00")

    assert (site.rows("refined", "true", unmask=True), site.rows("refined", "true")) == ([10.25], [None])
    assert "350.25" not in str(site.lake.explain("weather", "a", "true", at=at("09:00")))
    (source,) = site.lake.explain("weather", "a", "true", at=at("09:00"), unmask=True)["computed_from"]["inputs"]
    assert [(each["value"], each["sources"][0]["line"]) for each in source["readings"]] == [(350.25, 2)]
    site.configure(channels={"vane": vane, "true": {"unit": "degree"}})
    assert "350.25" not in str(site.lake.explain("weather", "a", "true", at=at("09:00")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + `b.c` % 3", -2),
        ("degrees(atan2(a, a)) / sqrt(a + 7)", 15),
        ("log(exp(a)) * max(a, `b.c`)", 10),
        ("a if 1 < a <= 2 and not a == 3 else 0", 2),
        ("coalesce(gone, a)", 2),
        ("min(gone, a)", None),
        ("1 if gone > 0 else a", None),
        ("1 / (a - 2)", None),
        ("sqrt(-a)", None),
    ],
)
def test_an_expression_means_what_it_does_in_python_and_is_empty_where_it_has_no_value(text, expected):
    rows = pl.DataFrame({"a": [2.0], "b.c": [5.0], "gone": pl.Series([None], dtype=pl.Float64)})
    value = rows.select(
        Expression(text).translate({n: Term(pl.col(n)) for n in rows.columns}, "a number").column
    ).item()
    assert value is None if expected is None else math.isclose(value, expected)


def derived(expression, unit="degC"):
    return {"x": {"unit": unit, "derive": expression}}


def checked(**checks):
    return {"x": {"unit": "m", "checks": checks}}


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"pressure": {"unit": "K"}}, "`K` is a unit of temperature"),
        ({"p": {"unit": "K", "quantity": "pressure"}}, "`K` is no unit of pressure"),
        ({"p": {"unit": "hPa", "source_unit": "K"}}, "they measure different things"),
        ({"wd": {"unit": "m/s", "kind": "direction"}}, "a direction has the `unit` degree"),
        (derived("temp - baro"), "mixes degC with hPa"),
        (derived("baro - 3", "Pa"), "this gives hPa, but the channel's unit is Pa"),
        (derived("tmp * 2"), "Did you mean `temp`?"),
        (derived("x + 1"), "computed from itself"),
        (derived("temp > 1"), "is a condition, where a number is needed"),
        (derived("temp ^ 2"), "can't stand in an expression"),
        (derived("temp.real"), "can't stand in an expression"),
        (derived("print(temp)"), "no function `print`"),
        (derived("temp +"), "is no expression"),
        ({"x": {"corrects": "tmp"}}, "Did you mean `temp`?"),
        ({"x": {"corrects": "temp", "corrections": [{"offset": 1}]}}, "`by` is required"),
        ({"x": {"corrects": "temp", "corrections": [{"drift": 1} | SIGNED]}}, "between two visits"),
        ({"x": {"unit": "m", "corrections": [{"offset": 1} | SIGNED]}}, "a series of their own"),
        (checked(spik={}), "Did you mean `spike`?"),
        (checked(spike={}), "give a `suspect` limit, a `fail` limit, or both.$"),
        (checked(range={"fail": [5, 1]}), "the lower bound first"),
        (checked(range={"fail": [1, 5], "overrides": [{"sid": "a", "fial": [1, 2]}]}), "overrides.0.fial: unknown key"),
        (checked(climatology=[{"months": [12, 1, 2], "fail": [1, 2]}]), "the first and the last"),
        (checked(consistency="temp + 1"), "where a condition is needed"),
        (checked(own="absent:check"), "Put absent.py beside sensorlake.yaml"),
    ],
)
def test_settings_that_cannot_be_right_are_refused_with_their_line(site, channels, message):
    site.configure(channels={"temp": {"unit": "degC"}, "baro": {"unit": "hPa"}, **channels})
    with pytest.raises(SettingsError, match=r"line \d+") as refused:
        site.query("raw")
    assert message in f"{refused.value}$"
