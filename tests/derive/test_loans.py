"""A level logger that borrows from a barometer in another dataset."""

import shutil

import pytest

from sensorlake import SettingsError, UsageError
from sites import SIGNED, at
from streams import AIR, Stream, heads


@pytest.fixture
def site(tmp_path):
    site = Stream(tmp_path).air(AIR)
    assert list(site.lake.run()) == ["baro", "weather"]
    return site


def test_a_lenders_backlog_recomputes_what_borrowed_from_it_and_the_past_still_reproduces(tmp_path):
    site = Stream(tmp_path).air(AIR[:3] + AIR[4:])
    site.lake.run()
    before = site.commit
    assert [value is None for value in site.rows("refined", "head")] == [False] * 9 + [True] * 3 + [False] + [
        True
    ] * 3 + [False]

    site.air(AIR[3:4])
    assert set(site.lake.run(dry_run=True)["weather"].changes["cause"]) == {"borrowed"}
    site.lake.run("baro")
    assert "Stale periods" in site.cli("status", "weather").out
    assert site.cli("verify", "--reproduce").status == 0
    site.run()
    assert site.rows("refined", "head") == heads()
    assert set(site.lake.diff("weather", "hourly", since=before)["cause"]) == {"borrowed"}
    assert site.rows("refined", "head", as_of=before)[9] is None
    assert all(result.commit == result.since for result in site.lake.run().values())


def test_flags_are_inherited_from_both_sides_and_explain_leads_to_the_lenders_lines(site):
    site.lake.review("baro", "b", start=at("02:00"), end=at("02:01"), reject=True, **SIGNED)
    site.lake.run()
    assert [code == 4 for code in site.rows("refined", "head_qc")] == [False] * 5 + [True] * 7 + [False] * 5

    told = site.cli("explain", "weather", "a", "head", "--at", "2026-03-01T01:15Z", "--table", "refined").out
    assert "outside: air of b in baro, as of its commit" in told
    assert "inbox/air-1.csv, lines 3 to 4" in told
    assert "rejected by tester" in told


def test_repair_rebuilds_from_what_was_borrowed_then(site):
    site.air([("02:00", 90)]).lake.run("baro")
    before = site.commit
    for path in site.folder.glob("lake/lake_refined/test/weather/**/*.parquet"):
        path.write_bytes(b"damaged")
    assert site.cli("repair", "weather", "--by", "tester", "--reason", "a test").status == 0
    assert site.rows("refined", "head", as_of=before) == heads()


def test_a_lender_that_was_built_anew_is_borrowed_from_anew(site):
    for folder in site.folder.glob("lake/*/test/baro"):
        shutil.rmtree(folder)
    site.air([("02:00", 90)]).lake.run()
    assert site.rows("refined", "head") == heads([*AIR[:2], (at("02:00"), 90), *AIR[3:]])


def test_what_borrows_personal_data_is_masked(site):
    site.baro["channels"]["air"]["pii"] = True
    site.configure()
    assert set(site.rows("refined", "head")) == {None}
    assert site.rows("refined", "head", unmask=True) == heads()
    assert (
        "100.5" not in site.cli("explain", "weather", "a", "head", "--at", "2026-03-01T02:00Z", "--format", "json").out
    )


def test_a_lender_that_has_yet_to_take_up_its_settings_is_not_borrowed_from(site):
    site.baro["channels"] = {"outside": {"unit": "kPa", "was": "air"}}
    site.loan["channel"] = "outside"
    with pytest.raises(UsageError, match="Run `sensorlake run baro` first"):
        site.configure().run()
    site.lake.run()
    assert site.rows("refined", "head") == heads()


def test_a_device_of_the_same_dataset_lends_a_line_too_and_is_not_expected_itself(tmp_path):
    site = Stream(tmp_path, dataset=None, channel="water")
    site.deliver("b", AIR, "a-air.csv", ["water"]).run()
    assert site.rows("refined", "head", sid="a") == heads()
    assert site.rows("network_hourly", "n_devices_expected", "completeness", channel="head")[0] == (1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda site: site.loan.update(dataset="barro"), "there is no dataset `barro`. Did you mean `baro`"),
        (lambda site: site.loan.update(channel="ari"), "`baro` has no channel `ari`"),
        (lambda site: site.baro["channels"]["air"].update(unit="hPa"), "mixes kPa with hPa"),
        (lambda site: site.baro.update(retention={"lake_refined": "30d"}), "keeps `lake_refined` for less time"),
        (
            lambda site: site.baro["channels"].update(
                back={
                    "unit": "kPa",
                    "derive": {
                        "expression": "x",
                        "borrow": {"x": site.loan | {"dataset": "weather", "channel": "water"}},
                    },
                }
            ),
            "it borrows from itself",
        ),
    ],
)
def test_a_loan_that_cannot_be_right_is_refused_with_its_line(tmp_path, change, message):
    change(site := Stream(tmp_path))
    with pytest.raises(SettingsError, match=rf"line \d+.*{message}"):
        site.configure().run()
