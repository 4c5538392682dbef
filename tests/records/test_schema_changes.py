"""A schema has an id and a version. It may grow; what would misread the past is refused, with the way forward."""

import json
from pathlib import Path

import pytest

from lakes import answers, compact, expire, problems
from sensorlake.ledger.snapshot import parse_settings
from sensorlake.model.errors import SensorlakeError
from sites import at, minutes

TEMP, WIND = {"unit": "degC"}, {"unit": "m/s"}


def schema(site):
    described = json.loads((site.folder / "lake/_ledger/test/weather/dataset.json").read_text())
    return described["schema_id"], described["schema_version"]


@pytest.fixture
def running(site):
    site.deliver("a", [("09:00", 10), ("09:01", 20)]).run("10:05")
    return site


@pytest.mark.parametrize(
    ("change", "version"),
    [
        ({"lateness_horizon": "1h"}, "1.0.0"),
        ({"channels": {"temp": TEMP | {"desc": "Air"}}}, "1.0.1"),
        ({"channels": {"temp": TEMP, "wind": WIND}}, "1.1.0"),
        ({"channels": {"temp": TEMP | {"checks": {"range": {"fail": [0, 15]}}}}}, "1.1.0"),
        ({"channels": {"wind": WIND}}, "2.0.0"),
        ({"channels": {"temp": {"unit": "K", "source_unit": "degC"}}}, "2.0.0"),
        ({"channels": {"temp": TEMP | {"kind": "total"}}}, "2.0.0"),
    ],
)
def test_the_version_says_how_the_schema_changed_and_the_id_stays(running, change, version):
    schema_id, first = schema(running)
    before, commit = answers(running), running.commit

    running.configure(**change).run()

    assert (first, schema(running)) == ("1.0.0", (schema_id, version))
    assert answers(running, as_of=commit) == before
    assert problems(running, reproduce=True) == []


def test_a_new_channel_is_null_in_the_past(running):
    running.configure(channels={"temp": TEMP, "wind": WIND}).deliver("a", [("10:00", 30, 5)]).run("11:05")

    for _ in ("before compaction", "after it"):
        assert running.rows("raw", "temp", "wind") == [(10, None), (20, None), (30, 5)]
        assert running.rows("refined", "wind", "wind_qc") == [(None, 9), (None, 9), (5, 2)]
        compact(running, force=True)
    manifests = (Path(uri).with_suffix(".manifest.json") for uri in running.rows("objects", "uri") if ".raw." in uri)
    assert [json.loads(path.read_text())["schema_version"] for path in manifests] == ["1.1.0"]


def test_a_new_channel_is_filled_from_the_kept_bytes(site):
    site.deliver("a", [("09:00", 10, 5)], "gone.csv", ["temp", "wind"]).run("10:05")
    (site.inbox / "gone.csv").unlink()

    site.configure(channels={"temp": TEMP, "wind": WIND}).run("30 00:00")

    assert site.rows("hourly", "channel", "mean") == [("temp", 10), ("wind", 5)]


def test_a_new_channel_leaves_expired_days_alone(site):
    site.configure(retention={"lake_raw": "2d"})
    site.deliver("a", [("09:00", 10, 5), ("2 09:00", 20, 6)], columns=["temp", "wind"]).run("3 00:05")
    expire(site)

    site.configure(channels={"temp": TEMP, "wind": WIND}).run()

    assert site.rows("refined", "temp", "wind", "wind_qc", "wind_qc_review") == [(10, None, 9, 2), (20, 6, 2, 2)]
    assert site.query("daily").drop_nulls("mean")["mean"].to_list() == [10, 20, 6]
    assert problems(site, reproduce=True) == []


def test_a_channel_that_comes_back_has_its_past_and_what_came_meanwhile(site):
    both = {"temp": TEMP, "wind": WIND}
    site.configure(channels=both).deliver("a", [("09:00", 10, 5)]).run("10:05")
    site.configure(channels={"temp": TEMP}).deliver("a", [("10:00", 20, 6)], columns=both).run("11:05")
    assert "wind" not in site.query("refined").columns

    site.configure(channels=both).run()

    assert (site.rows("refined", "wind"), schema(site)[1]) == ([5, 6], "2.1.0")


@pytest.mark.parametrize(
    ("change", "way_forward"),
    [
        ({"channels": {"temp": {"kind": "text"}}}, "under a new name"),
        ({"channels": {"temp": {"unit": "K"}}}, "`source_unit: degC` converts them"),
        ({"stamp": "end"}, "give the dataset a new name"),
        ({"cadence": "20us"}, "give the dataset a new name"),
    ],
)
def test_an_incompatible_change_is_refused_with_the_way_forward(running, change, way_forward):
    before, commit = answers(running), running.commit

    result = running.configure(**change).cli("run")

    assert (result.status, way_forward in result.err) == (2, True)
    assert (answers(running), running.commit) == (before, commit)


def test_the_way_forward_for_a_unit_converts_the_past(running):
    running.configure(channels={"temp": {"unit": "K", "source_unit": "degC"}}).run()
    assert (running.rows("raw", "temp"), running.rows("refined", "temp")) == ([10, 20], [283.15, 293.15])

    running.configure(channels={"temp": TEMP}).run()
    assert running.rows("refined", "temp") == [10, 20]


def test_a_dropped_channel_cannot_come_back_as_something_else(running):
    running.configure(channels={"wind": WIND}).run()

    assert running.configure(channels={"wind": WIND, "temp": {"kind": "text"}}).cli("run").status == 2


def test_anything_may_change_before_the_first_reading(site):
    site.run("10:05")

    site.configure(stamp="end", channels={"temp": {"kind": "text"}}).deliver("a", [("09:30", "warm")]).run()

    assert site.rows("raw", "temp") == ["warm"]


@pytest.mark.parametrize(
    "change", [{"channels": {"temp": {"unit": "K", "source_unit": "degC"}}}, {"day_timezone": "+02:00"}]
)
def test_a_meaning_cannot_change_once_results_have_outlived_their_readings(running, change):
    running.configure(retention={"lake_raw": "1d"}).run("5 00:05")
    expire(running)

    result = running.configure(**change).cli("run")

    assert (result.status, "expired" in result.err) == (2, True)


def test_days_are_cut_anew_when_their_zone_changes(site):
    site.deliver("a", minutes("21:00", 3, lambda i: i, every=60)).run("3 00:05")

    site.configure(day_timezone="+02:00").run()

    assert site.rows("daily", "window", "mean") == [(at("-1 22:00"), 0), (at("22:00"), 1.5)]
    assert problems(site, reproduce=True) == []


def test_settings_that_a_newer_version_stored_ask_for_an_upgrade(running):
    stored = running.lake._project.dataset("weather").head().settings.stored() | {"telepathy": True}

    with pytest.raises(SensorlakeError, match=r"`telepathy`.*upgrade sensorlake"):
        parse_settings(json.dumps(stored))
