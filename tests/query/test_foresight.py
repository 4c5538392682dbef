"""A dry run gives the very numbers that the real thing moves, as `diff` tells them after a run."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sensorlake.derive import inputs
from sites import SIGNED, Site, at, minutes

TABLES = ("hourly", "daily", "network_hourly", "network_daily")
SPAN = {"start": at("23:20"), "end": at("1 01:10")}
ACTS = {
    "review": lambda lake, **given: lake.review("weather", "a", "temp", **SPAN, reject=True, **given),
    "correction": lambda lake, **given: lake.correct("weather", "a", "temp", **SPAN, drift=2, **given),
    "visit": lambda lake, **given: lake.visit_add("weather", "b", "temp", at=at("1 03:00"), reference=20, **given),
    "clock": lambda lake, **given: lake.device_set("weather", "a", at=at("20:00"), clock_offset="90m", **given),
    "retirement": lambda lake, **given: lake.device_retire("weather", "c", at=at("1 00:00"), **given),
    "retraction": lambda lake, **given: lake.retract("weather", path="inbox/b.csv", **given),
}


def network(folder, checks):
    site = Site(folder, cadence="10m", day_timezone="Europe/Brussels")
    site.configure(channels={"temp": {"unit": "degC", "checks": checks}, "mended": {"corrects": "temp"}})
    for shift, sid in enumerate("abcd"):
        rows = minutes("00:00", 144 if sid == "c" else 288, lambda i, shift=shift: 10 + 2 * shift + i % 7, every=10)
        site.deliver(sid, rows, f"{sid}.csv", ["temp"])
    site.run(at="2 01:00")
    return site


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return network(tmp_path_factory.mktemp("built"), {"spike": {"suspect": 2}})


def held_to_the_real_thing(site, act):
    commit, foreseen = site.commit, act(site.lake, dry_run=True, **SIGNED).changes
    assert site.commit == commit
    site.run()
    commit = site.commit
    act(site.lake, **SIGNED)
    site.run()
    lake = site.lake
    real = pl.concat(lake.diff("weather", name, since=commit).with_columns(table=pl.lit(name)) for name in TABLES)
    assert real.height
    assert_frame_equal(foreseen.drop("commit"), real.select(foreseen.columns).drop("commit"), check_exact=True)
    return foreseen


def copy_of(built, folder):
    site = Site(folder, **built.dataset)
    shutil.copytree(built.folder, folder, dirs_exist_ok=True)
    site.now = built.now
    return site


@pytest.mark.parametrize("name", ACTS)
def test_a_dry_run_gives_what_the_real_thing_moves(built, tmp_path, name):
    held_to_the_real_thing(copy_of(built, tmp_path), ACTS[name])


def test_what_was_stale_already_is_not_the_commands_doing(built, tmp_path):
    site = copy_of(built, tmp_path)
    for sid in "ab":
        site.lake.review("weather", sid, "temp", start=at("23:00"), end=at("23:40"), reject=True, **SIGNED)
    assert set(held_to_the_real_thing(site, ACTS["review"])["sid"]) == {"a", None}


def test_a_rejection_moves_the_devices_that_were_checked_against_it(tmp_path):
    site = network(tmp_path, {"cross_sensor": {"suspect": 2.5}})
    assert set(held_to_the_real_thing(site, ACTS["review"])["sid"]) > {"a", None}


def test_a_small_memory_budget_changes_no_number(built, tmp_path, monkeypatch):
    site = copy_of(built, tmp_path)
    whole = ACTS["visit"](site.lake, dry_run=True, **SIGNED).changes
    monkeypatch.setattr("sensorlake.ledger.dataset.Dataset.rows_per_batch", 200)
    assert_frame_equal(ACTS["visit"](site.lake, dry_run=True, **SIGNED).changes, whole, check_exact=True)


def test_what_others_commit_meanwhile_is_no_part_of_a_dry_run(built, tmp_path, monkeypatch):
    site, renew = copy_of(built, tmp_path), inputs.renew
    alone = ACTS["review"](site.lake, dry_run=True, **SIGNED).changes

    def interrupted(dataset, table):
        site.lake.review("weather", "d", "temp", **SPAN, reject=True, **SIGNED)
        renew(dataset, table)

    monkeypatch.setattr(inputs, "renew", interrupted)
    assert_frame_equal(ACTS["review"](site.lake, dry_run=True, **SIGNED).changes, alone)
