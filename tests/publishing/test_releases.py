"""Releases: what they hold, what they refuse, and what they outlast."""

import json
import shutil
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

from references import place  # noqa: F401
from sensorlake import SensorlakeError, UsageError
from sensorlake.model.errors import StoreError
from servers import FailingStore, require_program
from sites import SIGNED, SIGNED_FLAGS, at, cli, minutes

# ruff: noqa: F811


def filled(site):
    site.deliver("mast", minutes("09:00", 40) + minutes("10:00", 60)).run("11:05")
    return site


def release(site, name="v1", **options):
    return site.lake.create_release("weather", name, **SIGNED, **options)


def outdated(site):
    return [finding.text for finding in site.lake.status()["weather"].findings if finding.kind == "release"]


def test_a_release_is_a_plain_folder_that_verifies_anywhere(site, tmp_path):
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 15]}}}})
    site.cli("device", "set", "weather", "mast", "--at", "2026-03-01T09:00Z", "--serial", "S1", *SIGNED_FLAGS)
    span = ("--from", "2026-03-01T09:00Z", "--to", "2026-03-01T09:05Z")
    site.cli("review", "weather", "mast", *span, "--reject", *SIGNED_FLAGS)
    done = filled(site).cli("release", "create", "weather", "v1", *SIGNED_FLAGS, "--author", "The Harbour", "--json")
    folder = shutil.copytree(json.loads(done.out)["uri"], tmp_path / "copy")
    expected = {table: site.query(table) for table in ("refined", "hourly", "device_states", "reviews")}
    shutil.rmtree(site.folder)

    for table, rows in expected.items():
        assert_frame_equal(pl.read_parquet(next(folder.glob(f"{table}*"))), rows)
    # Five reviewed, and the nine above 15.
    assert (expected["refined"]["temp_qc"] == 4).sum() == 14
    assert json.loads((folder / "settings.json").read_text())["channels"]["temp"]["unit"] == "degC"
    citation = yaml.safe_load((folder / "CITATION.cff").read_text())
    assert (citation["version"], citation["authors"]) == ("v1", [{"name": "The Harbour"}])
    assert cli("release", "verify", folder).status == 0
    subprocess.run([require_program("sha256sum"), "--quiet", "-c", "SHA256SUMS"], cwd=folder, check=True)

    (folder / "refined" / "more.parquet").write_text("x")
    assert "more.parquet is no part of the release" in cli("release", "verify", folder).err
    (manifest := folder / "manifest.json").write_text(manifest.read_text().replace("a test", "a jest"))
    assert "manifest.json is damaged" in cli("release", "verify", folder).err


def test_damage_to_any_file_of_a_release_is_named(site, place):
    uri = release(filled(site.configure(project={"lake": place})))["uri"]
    store, lake = site.lake._project.store, site.lake

    for entry in store.entries("releases"):
        whole = store.read(entry.key)
        store.replace(entry.key, whole[:-1] + b"?")
        with pytest.raises(SensorlakeError, match=f"{entry.key} is damaged"):
            lake.verify_release("weather", "v1")
        store.replace(entry.key, whole)

    assert site.cli("release", "verify", "weather", "v1").status == cli("release", "verify", uri).status == 0
    store.delete(entry.key)
    assert site.cli("release", "verify", "weather", "v1").status == 1


def test_a_range_holds_its_own_windows_and_only_they_outdate_it(site):
    made = release(filled(site), start=at("10:00"), end=at("11:00"))
    assert pl.read_parquet(f"{made['uri']}/refined")["ts"].to_list() == [time for time, _ in minutes("10:00", 60)]

    site.deliver("mast", minutes("09:40", 20)).run("11:10")
    assert outdated(site) == []
    site.deliver("mast", minutes("10:30", 1, 99)).run("11:15")
    assert "v1 is outdated (revision)" in outdated(site)[0]
    assert json.loads(site.cli("release", "list", "--json").out)[0]["outdated"]


def test_a_range_holds_only_the_days_that_lie_wholly_in_it(site):
    filled(site).deliver("mast", minutes("1 09:00", 5) + minutes("2 09:00", 5)).run("3 00:05")

    made = release(site, start=at("10:00"), end=at("2 05:00"))

    assert pl.read_parquet(f"{made['uri']}/daily").select("window", "n").rows() == [(at("1 00:00"), 5)]
    assert release(site, "v2", start=at("10:00"), end=at("11:00"))["rows"]["daily"] == 0
    assert release(site, "v3")["rows"]["daily"] == 3


def test_the_citation_takes_a_licence_and_a_doi_only_in_valid_form(site):
    made = release(filled(site), license="https://example.org/terms", doi="https://doi.org/10.5281/zenodo.1")

    citation = yaml.safe_load(Path(made["uri"], "CITATION.cff").read_text())
    assert (citation["license-url"], citation["doi"]) == ("https://example.org/terms", "10.5281/zenodo.1")
    for wrong in ({"license": "Creative Commons"}, {"doi": "zenodo.1"}):
        with pytest.raises(UsageError, match="Write it like"):
            release(site, "v2", **wrong)


def test_readings_that_come_on_time_outdate_nothing(site):
    release(filled(site.configure(channels={"temp": {"unit": "degC", "checks": {"spike": {"fail": 5}}}})))

    site.deliver("mast", minutes("11:00", 60)).run("1 00:05")

    assert (outdated(site), site.query("daily").height) == ([], 1)


def test_a_release_outlasts_amendments_compaction_and_retention(site):
    spans = dict.fromkeys(("staging", "lake_raw", "lake_refined", "lake_feature", "history"), "5d")
    filled(site.configure(retention=spans, grace="0s")).deliver("mast", minutes("11:00", 5)).run("12:05")
    before = {table: site.query(table) for table in ("raw", "refined", "hourly")}
    release(site)

    site.deliver("mast", minutes("09:40", 20)).run("12:10")
    assert "v1 is outdated (backlog)" in site.cli("status").out
    assert site.lake.diff("weather", "hourly", since="v1").height > 0
    for day in ("3", "20", "40"):
        site.run(f"{day} 00:00")
        assert site.cli("compact").status == site.cli("expire").status == 0

    assert site.query("refined").is_empty()
    for table, rows in before.items():
        assert_frame_equal(site.query(table, as_of="v1"), rows)
    assert site.cli("release", "verify", "weather", "v1").status == site.cli("verify").status == 0


def test_stale_data_is_refused_and_pending_data_unless_allowed(site):
    filled(site.configure(lateness_horizon="2h")).deliver("mast", minutes("09:40", 5)).run("11:10", ingest_only=True)
    with pytest.raises(SensorlakeError, match="stale periods"):
        release(site, allow_pending=True)

    site.deliver("mast", minutes("09:50", 5)).run("15:05")
    refused = site.cli("release", "create", "weather", "v1", *SIGNED_FLAGS)
    assert (refused.status, "1 pending amendment" in refused.err) == (1, True)
    with pytest.raises(SensorlakeError, match="still open"):
        release(site, start=at("10:00"), end=at("18:00"))
    assert not (site.folder / "lake" / "releases").exists()

    made = release(site, allow_pending=True)
    assert (made["n_pending"], made["rows"]["refined"], made["outdated"]) == (1, 105, False)
    site.lake.decide("weather", all=True, accept=True, **SIGNED)
    assert len(outdated(site)) == 1


def test_a_name_is_used_once_and_cannot_be_mistaken(site):
    with pytest.raises(SensorlakeError, match="no closed window"):
        release(site)
    release(filled(site))

    for name in ("v1", "V1", "2026", "2026-03-01", "../v2", ""):
        with pytest.raises(UsageError):
            release(site, name)
    assert [each["name"] for each in site.lake.releases()] == ["v1"]
    with pytest.raises(UsageError, match="Did you mean `v1`"):
        site.query("hourly", as_of="v11")


def test_personal_data_is_left_out_unless_asked_for(site):
    filled(site.configure(channels={"temp": {"unit": "degC", "pii": True}}))

    for name, n_values in (("masked", 0), ("whole", 100)):
        uri = release(site, name, unmask=name == "whole")["uri"]
        assert pl.read_parquet(f"{uri}/refined")["temp"].count() == n_values
        assert pl.read_parquet(f"{uri}/hourly")["mean"].count() == n_values // 50


@pytest.mark.parametrize("rival", ["v1", "v2"])
def test_of_two_releases_at_once_each_name_gets_one(site, place, rival):
    other = filled(site.configure(project={"lake": place})).lake

    class Overtaken(FailingStore):
        def create(self, key, data):
            if "/commits/" in key and not other.releases():
                other.create_release("weather", rival, by="rival", reason="first")
            super().create(key, data)

    site.store = Overtaken(other._project.store)
    with suppress(UsageError):
        release(site)

    assert {each["name"]: each["by"] for each in other.releases()} == {"v1": "tester"} | {rival: "rival"}
    assert all(other.verify_release("weather", name)["verified"] for name in ("v1", rival))
    assert sum(entry.key.endswith("manifest.json") for entry in other._project.store.entries("releases")) == len(
        {"v1", rival}
    )


def test_a_crash_at_any_step_leaves_no_release_and_a_rerun_makes_it(site, place):
    crashing = site.store = FailingStore(
        filled(site.configure(project={"lake": place})).lake._project.store, fault="crash"
    )
    lake = site.lake
    lake.create_release("weather", "v0", **SIGNED)
    n_writes = [verb for verb, _ in crashing.calls].count("create")
    # On MinIO, where each costs more: the first write, and those of the checksums, the manifest and the commit.
    for step in (0, *range(n_writes - 3, n_writes)) if "://" in place else range(n_writes):
        writes = count()
        crashing.at = lambda verb, key, step=step, writes=writes: verb == "create" and next(writes) == step
        with pytest.raises(StoreError):
            lake.create_release("weather", "v1", **SIGNED)
        crashing.at, crashing.has_failed = None, False
        with pytest.raises(UsageError, match="no release"):
            lake.verify_release("weather", "v1")

    assert release(site)["manifest"] == lake.verify_release("weather", "v1")["manifest"]
    # Of the failed attempts, only the one that got as far as its manifest is kept.
    assert len({Path(entry.key).parts[4] for entry in crashing.entries("releases/test/weather/v1")}) == 2
