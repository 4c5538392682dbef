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
from serving import served
from sites import ROOT, SIGNED, Site, at
from write_format_lake import KEY
from write_record_lake import N_FAST, TOKEN

HERE = Path(__file__).parent


def copy_of(name, tmp_path, monkeypatch, now):
    monkeypatch.setenv("SENSORLAKE_HMAC_KEY", KEY)
    site = Site(tmp_path / "old")
    shutil.copytree(HERE / name, site.folder, dirs_exist_ok=True)
    site.now = at(now)
    return site


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path, monkeypatch):
    return copy_of(f"format-{request.param}", tmp_path, monkeypatch, "3 00:05")


@pytest.fixture(params=range(2, FORMAT_VERSION + 1))
def recorded(request, tmp_path, monkeypatch):
    return copy_of(f"format-{request.param}-records", tmp_path, monkeypatch, "9 00:20")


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


def test_what_people_recorded_in_an_old_lake_stands(recorded):
    lake, own = recorded.lake, {"sid": "a"}

    assert [checked.problems for checked in lake.verify().values()] == [[], [], []]
    assert recorded.rows("refined", "ts", "temp_corrected", "temp_qc", **own) == [
        (at("09:00"), 10 + 1, 2),
        (at("09:30"), 12 + 1, 2),
        (at("10:30"), 16, 2),
        (at("11:00"), 99 + (18 - 16), 4),
    ]
    assert recorded.rows("refined", "temp", approved=True) == [10, 12]
    assert (at("10:00"), 14, "linear") in recorded.rows("filled", "ts", "value", "method", **own)
    assert [each.kind for each in lake.status()["weather"].findings if each.acknowledged] == ["conflict"]
    assert lake.query("stream", "refined")["above"].to_list() == [15 - 10]
    assert lake.query("fast", "raw", sid="y")["level"].to_list() == [2] * N_FAST
    with served(recorded) as server:
        assert server.get("session", token=TOKEN).json["role"] == "approver"


def test_the_packed_history_of_an_old_lake_is_whole_and_the_lake_can_be_continued(recorded):
    assert all(any(recorded.folder.rglob(kind)) for kind in ("*.jsonl.zst", "*.tar.zst"))
    shutil.rmtree(recorded.folder / "lake/_ledger/test/weather/checkpoints")

    assert recorded.rows("hourly", "channel", "mean", sid="a", as_of=6) == [("t", 11), ("t", 16), ("t", 99)]
    recorded.append("a.csv", "2026-03-10 00:00:00,a,30\n").run("9 01:05")
    assert recorded.rows("refined", "temp_corrected", sid="a")[-1] == 30 + (18 - 16)
    assert problems(recorded) == []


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
