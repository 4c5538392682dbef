"""Lakes that earlier versions wrote stay readable and writable, and docs/format.md is enough to read one."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import zstandard

import sensorlake
from lakes import compact, problems
from sensorlake.ledger.records import RECORDS
from sensorlake.model.manifests import ObjectManifest
from sensorlake.model.version import FORMAT_VERSION
from sites import ROOT, SIGNED, Site, at
from write_format_lake import KEY

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SENSORLAKE_HMAC_KEY", KEY)
    site = Site(tmp_path / "old")
    shutil.copytree(HERE / f"format-{request.param}", site.folder, dirs_exist_ok=True)
    site.now = at("3 00:05")
    return site


def test_an_old_lake_is_sound_and_gives_its_answers(old):
    assert problems(old) == []
    assert old.rows("raw", "sid", "temp") == [("a", 10.5), ("a", 11.5), ("b", 20)]
    assert old.rows("refined", "temp") == [1, 2, 10.5, 11.5, 1 + 2 * 20]
    assert old.rows("daily", "sid", "mean") == [("a", 1.5), ("a", 11), ("b", 41)]
    assert old.rows("refined", "temp", "temp_qc", sid="a", as_of=at("1 10:05"))[-1] == (99, 4)
    assert old.rows("amendments", "status") == ["applied", "pending"]
    assert old.query("rejected").height == 201


def test_an_old_lake_can_be_continued_without_its_checkpoints(old):
    shutil.rmtree(old.folder / "lake/_ledger/test/weather/checkpoints")

    old.lake.decide("weather", all=True, accept=True, **SIGNED)
    old.lake.reread("weather", path="inbox/b.csv", **SIGNED)
    result = old.append("a.csv", "2026-03-04 00:00:00,a,30\n").run("4 00:05", accept_late=True)
    compact(old, force=True)

    assert (result.n_deliveries, result.n_rows) == (1, 1)
    assert old.rows("daily", "sid", "mean") == [("a", 1.5), ("a", 11), ("a", 30), ("b", 43)]
    assert problems(old) == []


def test_what_an_old_lake_published_is_whole_and_can_be_built_on(old):
    (release,), registry = old.lake.releases(), old.lake.registry
    (old.folder / "normals.csv").unlink()

    assert sensorlake.verify_release(release["uri"])["manifest"] == release["manifest"]
    assert old.rows("daily", "mean", as_of="v1") == [1.5, 11, 41]
    assert registry.publish("normals")["action"] == "unchanged"
    first = registry.history("normals")["history"][0]["manifest"]
    registry.rollback("normals", manifest=first)
    assert registry.resolve("normals")["manifest"] == first
    gold = sensorlake.files.gold(Path(release["uri"], "daily"), old.folder / "gold", version="v1")
    assert sorted(pl.read_parquet(f"{gold['uri']}/*.parquet")["mean"]) == [1.5, 11, 41]


def test_the_lake_can_be_read_without_sensorlake():
    lake, parent, records = HERE / "format-1/lake", None, {"objects": {}, "deliveries": {}}
    for path in sorted(lake.glob("_ledger/test/weather/commits/*")):
        body, seal = path.read_bytes().splitlines()
        commit = json.loads(body)
        assert (commit["parent"], json.loads(seal)["sha256"]) == (parent, parent := hashlib.sha256(body).hexdigest())
        for table, key in (("objects", "key"), ("deliveries", "delivery")):
            rows = pl.DataFrame(commit["records"].get(table, {}).get("columns")).to_dicts()
            records[table] |= {row[key]: row for row in rows}

    live = [lake / key for key, row in records["objects"].items() if row["live"] and row["table"] == "daily"]
    assert sorted(pl.read_parquet(live)["mean"]) == [1.5, 11, 41]
    first = records["deliveries"][1]
    frame = (lake / first["pack"]).read_bytes()[first["pack_offset"] :][: first["pack_length"]]
    assert zstandard.decompress(frame) == (lake.parent / first["path"]).read_bytes()


def test_the_specification_names_every_record_table_and_manifest_field():
    text = (ROOT / "docs/format.md").read_text()

    assert {*RECORDS, *ObjectManifest.model_fields} - set(re.findall(r"`(\w+)`", text)) == set()
    assert f"format version **{FORMAT_VERSION}**" in text
