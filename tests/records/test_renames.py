"""A channel that is renamed keeps its readings and all that people have recorded of it."""

import polars as pl
import pytest

from lakes import compact, problems
from sensorlake import SettingsError
from sites import SIGNED, at

DEGREES = {"unit": "degC"}


@pytest.fixture
def judged(site):
    """Readings of 1, 99 and 3, calibrated to 2x, with the 99 rejected."""
    site.deliver("a", [("09:00", 1), ("09:01", 99), ("09:02", 3)])
    site.lake.device_set("weather", "a", at=at("00:00"), calibration={"temp": [0, 2]}, **SIGNED)
    site.lake.review("weather", "a", "temp", start=at("09:01"), end=at("09:02"), reject=True, **SIGNED)
    site.run(at="11:00")
    return site


def orphans(site):
    return [each for each in site.lake.status()["weather"].findings if each.kind == "orphan"]


@pytest.mark.parametrize("said", [{"was": ["temp"]}, {"from": "TEMP"}, {"was": "temp", "from": "other"}])
def test_its_reviews_and_calibrations_go_with_it_whether_that_is_said_or_plain(judged, said):
    commit = judged.commit
    judged.configure(channels={"air": DEGREES | said}).run()

    assert judged.rows("hourly", "channel", "mean") == [("air", 4)]
    assert judged.rows("raw", "air") == [1, 99, 3]
    assert (judged.rows("reviews", "channel"), judged.rows("device_states", "calibration")) == (["air"], ["air=0,2"])
    assert judged.rows("hourly", "channel", "mean", as_of=commit) == [("temp", 4)]
    assert "air" in pl.read_parquet(judged.query("objects").filter(zone="lake_refined")["uri"].to_list()).columns
    assert (orphans(judged), problems(judged, reproduce=True)) == ([], [])


def test_it_needs_no_kept_bytes_survives_more_renames_and_leaves_its_old_name_free(judged):
    judged.configure(retention={"staging": "1h"}, grace="0s").run(at="2 00:00")
    judged.lake.expire()
    judged.configure(channels={"air": DEGREES | {"was": "temp"}}).deliver("a", [("09:03", 5)], columns=["temp"]).run()
    judged.configure(channels={"t2m": DEGREES | {"was": "air"}}).run()
    judged.configure(channels={"t2m": DEGREES, "temp": DEGREES | {"from": "soil"}})
    judged.deliver("a", [("09:01", 7)], columns=["soil"]).run()
    compact(judged, force=True)
    judged.lake.retract("weather", "d0000002", **SIGNED)
    judged.run()

    assert judged.rows("hourly", "channel", "mean") == [("t2m", 4), ("temp", 7)]


def test_a_rename_that_is_not_plain_is_refused_until_it_is_said(judged):
    with pytest.raises(SettingsError, match=r"has reviews and device states.*`was: \[temp\]`"):
        judged.configure(channels={"air": DEGREES}).run()


def test_a_rename_cannot_relabel_the_stored_numbers(judged):
    with pytest.raises(SettingsError, match="changes its unit"):
        judged.configure(channels={"air": {"unit": "degF", "was": "temp"}}).run()


def test_records_of_a_channel_that_is_gone_are_a_finding_until_a_channel_claims_them(judged):
    judged.configure(channels={"temp": DEGREES, "air": DEGREES | {"from": "temp"}}).run()
    judged.configure(channels={"air": DEGREES | {"from": "temp"}}).run()
    (finding,) = orphans(judged)
    assert finding.alarm and "was: [temp]" in finding.text

    judged.configure(channels={"air": DEGREES | {"was": "temp"}}).run()
    assert (orphans(judged), judged.rows("hourly", "mean")) == ([], [4])


def test_records_of_a_device_that_never_reported_are_a_finding_until_they_are_withdrawn(site):
    site.deliver("mast", [("09:00", 1)]).run(at="10:05")
    stretch = {"start": at("09:00"), "end": at("10:00"), **SIGNED}
    site.lake.review("weather", "Mast", reject=True, **stretch)
    (event,) = site.lake.device_retire("weather", "mats", at=at("09:00"), **SIGNED).ids
    assert [(each.sid, "Did you mean `mast`?" in each.text) for each in orphans(site)] == [
        ("Mast", True),
        ("mats", True),
    ]
    assert site.cli("status", "--check").status == 1

    site.lake.review("weather", "Mast", clear=True, **stretch)
    site.lake.device_void("weather", event, **SIGNED)
    assert site.cli("status", "--check").status == 0


def test_personal_data_is_masked_under_its_former_name_too(judged):
    commit = judged.commit
    judged.configure(channels={"air": DEGREES | {"was": "temp", "pii": True}})

    assert judged.rows("raw", "temp") == [None] * 3
    judged.run()
    assert judged.rows("raw", "temp", as_of=commit) == judged.rows("raw", "air") == [None] * 3
