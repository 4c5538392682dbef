"""An approval of numbers that rest on another dataset's."""

import shlex

import pytest

from lakes import clone
from sensorlake import SensorlakeError
from sites import SIGNED, SIGNED_FLAGS, at
from streams import AIR, WATER, Stream, heads

ANN = {"by": "ann", "reason": "final"}
APPROVED = {"start": at("01:00"), "end": at("02:00")}


@pytest.fixture(scope="module")
def _approved(tmp_path_factory):
    """The barometer's reading of 03:00 is missing. `head` is approved for an hour."""
    site = Stream(tmp_path_factory.mktemp("borrowed") / "site", channel="true_air")
    site.baro["channels"]["true_air"] = {"corrects": "air"}
    site.configure().air(AIR[:3] + AIR[4:]).lake.run()
    site.lake.approve("weather", "a", "head", **APPROVED, **ANN)
    return site


@pytest.fixture
def site(_approved, tmp_path):
    return clone(_approved, tmp_path / "site")


def reject(site, start, end, sid="b", **options):
    return site.lake.review("baro", sid, start=at(start), end=at(end), reject=True, **SIGNED | options)


def test_an_entry_in_the_lender_that_would_move_them_is_refused_with_a_way_forward(site):
    site.baro["lateness_horizon"] = "1h"
    site.configure().air([("02:00", 90)]).lake.run()
    commits = site.lake.query("baro", "commits").height
    entries = [
        lambda: site.lake.correct("baro", "b", "air", start=at("01:00"), end=at("01:01"), offset=1, **SIGNED),
        lambda: site.lake.visit_add("baro", "b", "air", at=at("00:00"), reference=101, **SIGNED),
        lambda: site.lake.device_set("baro", "b", at=at("00:00"), calibration={"air": [1, 1]}, **SIGNED),
        lambda: site.lake.retract("baro", "d0000001", **SIGNED),
        lambda: site.lake.decide("baro", all=True, accept=True, **SIGNED),
        lambda: reject(site, "02:00", "02:01", dry_run=True),
        lambda: reject(site, "02:00", "02:01"),
    ]
    for entry in entries:
        with pytest.raises(
            SensorlakeError, match=r"(?s)weather borrows what comes from baro.*p0000001, approved by ann"
        ) as error:
            entry()
    assert site.lake.query("baro", "commits").height == commits

    offered = str(error.value).splitlines()[-1].replace("--by WHO --reason WHY", shlex.join(SIGNED_FLAGS))
    assert site.cli(*shlex.split(offered)[1:]).status == 0
    reject(site, "02:00", "02:01")


def test_an_entry_that_leaves_them_alone_goes_through_and_its_dry_run_shows_the_borrower(site):
    offset = {"start": at("00:00"), "end": at("00:01"), "offset": 2} | SIGNED
    moves = site.lake.correct("baro", "b", "air", **offset, dry_run=True).changes
    (mean,) = moves.filter(table="weather.hourly", statistic="mean").to_dicts()
    # The offset fades over the hour: 2, 1.5, 1 and 0.5.
    assert (mean["window"], mean["channel"]) == (at("00:00"), "head")
    assert mean["after"] - mean["before"] == pytest.approx(-1.25)

    site.lake.correct("baro", "b", "air", **offset)
    site.lake.run()
    assert site.rows("hourly", "mean", channel="head")[0] == mean["after"]
    assert site.rows("approvals", "status") == ["approved"]


@pytest.mark.parametrize("cause", ["settings", "backlog"])
def test_what_is_no_entry_goes_through_and_outdates_the_approval(site, cause):
    if cause == "settings":
        site.baro["channels"]["true_air"]["corrections"] = [{"offset": 1} | SIGNED]
    else:
        site.air([("02:00", 90)])
    site.configure().lake.run("baro", **SIGNED)
    # What is on its way already is not the doing of an entry beside it.
    site.lake.review("baro", "b", start=at("00:00"), end=at("05:00"), clear=True, **SIGNED)
    site.lake.run()
    assert site.rows("approvals", "status") == ["outdated"]
    assert "approval" in [each.kind for each in site.lake.status()["weather"].findings]
    assert site.rows("refined", "head", approved=True) == pytest.approx(heads().expected[4:8])


def test_a_range_is_not_approved_while_its_lender_has_yet_to_recompute_it(site):
    reject(site, "00:00", "00:01")
    with pytest.raises(SensorlakeError, match=r"stale periods?\. Run `sensorlake run` first"):
        site.lake.approve("weather", "a", "head", start=at("00:00"), end=at("01:00"), allow_flagged=True, **ANN)


def test_a_borrowers_borrower_is_guarded_too(tmp_path):
    site = Stream(tmp_path)
    loan = {"dataset": "weather", "sid": "a", "channel": "head", "tolerance": "1m"}
    drop = {"unit": "kPa", "derive": {"expression": "water - above", "borrow": {"above": loan}}}
    source = site.dataset["sources"][0] | {"path": "inbox/c-*"}
    site.others["weir"] = site.dataset | {"sources": [source], "channels": {"water": {"unit": "kPa"}, "drop": drop}}
    site.configure().air(AIR).deliver("c", WATER, columns=["water"]).lake.run()
    site.lake.approve("weir", "c", "drop", **APPROVED, **ANN)
    with pytest.raises(SensorlakeError, match=r"(?s)weir borrows what comes from baro.*p0000001"):
        reject(site, "02:00", "02:01")
    assert "weir.hourly" in reject(site, "04:00", "04:01", dry_run=True).changes["table"]
