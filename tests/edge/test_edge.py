"""The edge's writer, and what staging makes of its chunks."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from sensorlake import SensorlakeError, UsageError, edge
from sensorlake.model.errors import StoreError
from sensorlake.store import LocalStore
from sensors import fast_site, manifests, send, times
from sites import DAY, SIGNED

ROWS = pl.DataFrame({"ts": times(100), "x": np.arange(100.0)})


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.delenv("SENSORLAKE_HMAC_KEY", raising=False)
    return fast_site(tmp_path)


def refusals(site):
    return list(site.run(at="00:30").quarantined.values())


def test_samples_are_cut_at_the_chunk_size_and_at_each_hour_and_none_is_lost(site):
    site.configure(chunk_size="20KiB")
    values = np.arange(5000.0)
    with edge.Writer(site.inbox, "a", rate=1000, start="2026-03-01T00:59:58.5Z") as writer:
        chunks = [chunk for block in np.array_split(values, 37) for chunk in writer.write({"x": block})]
        assert writer.n_held == 5000 - sum(chunk.manifest["n_records"] for chunk in chunks) > 0
    site.run(at="02:05")

    # 16 KiB are left beside the header, and a row has 16 bytes.
    assert [chunk.manifest["n_records"] for chunk in chunks] == [1024, 476, 1024, 1024, 1024]
    assert all(hashlib.sha256(Path(c.uri).read_bytes()).hexdigest() == c.manifest["hash_sha256"] for c in chunks)
    assert site.rows("raw", "ts", "x") == list(zip(times(5000, after=3598.5), values, strict=True))
    assert site.rows("deliveries", "status") == ["ingested"] * 6


@pytest.mark.parametrize(
    ("fmt", "compress"),
    [("parquet", "lz4"), ("csv", None), ("jsonl", "zstd"), ("csv", "gzip"), ("nc", None), ("flac", None)],
)
def test_staging_reads_a_chunk_in_any_format_to_the_nanosecond(site, fmt, compress):
    rows = ROWS.with_columns(times(100, 44_100, "ns"))
    site.configure(cadence="23us")
    send(site, rows, "007", fmt=fmt, compress=compress, units={"x": "V"})
    assert refusals(site) == []
    assert site.query("raw").equals(rows.select(pl.lit("007").alias("sid"), pl.all()))


def test_what_the_edge_said_reaches_the_manifest_of_the_object_and_outlives_a_rereading(site):
    (chunk,) = send(site, ROWS, ref_cond={"temp": 21.5}, delta_form="general")
    site.run(at="01:05")
    site.lake.reread("weather", path="inbox/**", **SIGNED)

    (manifest,) = manifests(site, "raw")
    (said,) = manifest["chunks"]
    assert (said["eid"], said["ts_edge"]) == (chunk.manifest["eid"], chunk.manifest["ts_edge"])
    assert (manifest["ref_cond"], manifest["delta_form"]) == ({"a": {"temp": 21.5}}, "general")
    assert manifest["idemp_keys"] == chunk.manifest["idemp_keys"]


@pytest.mark.parametrize("fmt", ["parquet", "csv"])
def test_a_changed_chunk_is_quarantined_and_goes_in_when_it_is_sent_again(site, fmt):
    (chunk,) = send(site, ROWS, fmt=fmt)
    Path(chunk.uri).write_bytes(edge.serialize(ROWS.with_columns(sid=pl.lit("a"), x=0.0), fmt).data)
    send(site, ROWS, "b", fmt=fmt)

    (error,) = refusals(site)
    assert "SHA-256" in error
    assert set(site.rows("raw", "sid")) == {"b"}
    send(site, ROWS, fmt=fmt)
    assert refusals(site) == []
    assert site.rows("raw", "x", sid="a") == ROWS["x"].to_list()


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (ROWS.rename({"x": "y"}), {}, "`x`|lacks x|no column"),
        (ROWS.cast({"x": pl.String}), {}, "has text in `x`"),
        (ROWS, {"units": {"x": "mV"}, "fmt": "csv"}, "unit `mV`"),
        (ROWS, {"units": {"x": "kg"}}, "kg"),
        (ROWS, {"dataset_manifest": {"schema_id": "another", "schema_version": "1.0.0"}}, "schema id is another"),
    ],
)
def test_a_chunk_of_another_schema_is_quarantined(site, rows, options, words):
    send(site, rows, **options)
    (error,) = refusals(site)
    assert pl.Series([error]).str.contains(words).item(), error
    assert site.query("raw").is_empty()


def test_the_manifest_of_the_dataset_gives_a_distant_edge_its_schema_and_sizes(site, tmp_path_factory):
    site.configure(codec="lz4", chunk_size="5KiB").run()
    path = next(site.folder.glob("lake/**/dataset.json"))
    with edge.Writer(tmp_path_factory.mktemp("far"), "a", dataset_manifest=path) as writer:
        (chunk,) = writer.write(ROWS)
    assert (chunk.manifest["encoding"]["codec"], chunk.manifest["n_records"]) == ("lz4", 64)

    stated = json.loads(path.read_text())
    send(site, ROWS[:50], dataset_manifest=stated)
    send(site, ROWS[50:], dataset_manifest=stated | {"schema_version": "2.0.0"})
    (error,) = refusals(site)
    assert "schema version is 2.0.0" in error
    assert site.query("raw").height == 50


def test_with_a_key_only_what_was_signed_with_it_goes_in(site, monkeypatch):
    site.configure(source={"hmac_key_env": "PIER_KEY"})
    for sid, key in {"right": "secret", "wrong": "guess", "unsigned": None}.items():
        send(site, ROWS, sid, key=key)
    (chunk,) = send(site, ROWS, "edited", key="secret")
    Path(f"{chunk.uri}.manifest.json").write_text(json.dumps(chunk.manifest | {"delta_form": "other"}))
    site.write("bare.parquet", edge.serialize(ROWS.with_columns(sid=pl.lit("bare"))).data)

    assert sum("PIER_KEY is not set" in error for error in refusals(site)) == 4
    monkeypatch.setenv("PIER_KEY", "secret")
    assert sum("HMAC" in error for error in refusals(site)) == 3
    assert set(site.rows("raw", "sid")) == {"right"}
    assert not any(b"secret" in path.read_bytes() for path in site.folder.rglob("*") if path.is_file())


def test_a_chunk_that_needs_a_manifest_goes_in_once_that_has_come(site):
    site.configure(source={"manifests": "required", "path": "inbox/*.parquet"})
    rows = ROWS.with_columns(sid=pl.lit("a"))
    site.write("one.parquet", edge.serialize(rows).data)
    assert "needs a manifest" in refusals(site)[0]
    site.write("one.manifest.json", "{")
    assert "no chunk's manifest" in refusals(site)[0]
    site.write("one.manifest.json", json.dumps(edge.export_manifest(rows)))
    assert refusals(site) == []
    assert site.query("raw").height == 100


def test_a_failing_inbox_is_tried_again_and_never_shows_a_chunk_without_its_manifest(site, monkeypatch):
    create, failures = LocalStore.create, iter([True, False, True, True, False, True, True, False])

    def flaky(store, key, data):
        assert all(Path(f"{path}.manifest.json").exists() for path in site.inbox.rglob("*.parquet"))
        if next(failures, False):
            raise StoreError("The link is down.")
        create(store, key, data)

    monkeypatch.setattr(LocalStore, "create", flaky)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    writer = edge.Writer(site.inbox, "a", retries=1)
    writer.write(ROWS)
    for _ in range(2):
        with pytest.raises(SensorlakeError, match=r"link is down\. The samples are kept"):
            writer.flush()
    assert writer.n_held == 100
    (chunk,) = writer.flush()

    name = Path(chunk.uri).name
    assert sorted(path.name for path in site.inbox.iterdir()) == [name, f"{name}.manifest.json"]


def test_the_edge_holds_its_samples_while_staging_is_full(site):
    site.configure(staging={"capacity": 2}, chunk_size=4096 + 16 * 25)
    writer = edge.Writer(site.inbox, "a", timeout=0)

    with pytest.raises(edge.BackpressureError, match="call `flush`"):
        writer.write(ROWS)
    assert (len(list(site.inbox.rglob("*.parquet"))), writer.n_held) == (2, 50)
    site.run(at="00:30")
    writer.flush()
    site.run()
    assert site.rows("raw", "x") == ROWS["x"].to_list()


def test_the_edge_waits_until_there_is_room(site, monkeypatch):
    levels, pauses = iter([1.0, 1.0, 0.5]), []
    monkeypatch.setattr("time.sleep", pauses.append)
    assert len(send(site, ROWS, backpressure=lambda: next(levels))) == 1
    assert len(pauses) == 2


def test_whole_numbers_and_fractions_may_take_turns(site):
    with edge.Writer(site.inbox, "a", rate=1000, start=DAY) as writer:
        for value in (1, 1.5, 2):
            writer.write({"x": [value]})
    site.run(at="00:30")
    assert site.rows("raw", "x") == [1, 1.5, 2]


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ({"x": [1.0]}, "no times"),
        (ROWS.with_columns(pl.col("ts").dt.replace_time_zone(None)), "with a zone"),
        (ROWS.with_columns(sid=pl.lit("b")), "name others"),
        (ROWS.rename({"x": "y"}), "Call `flush` before changing"),
    ],
)
def test_samples_that_would_be_misread_are_refused_at_once(site, samples, words):
    writer = edge.Writer(site.inbox, "a")
    writer.write(ROWS)
    with pytest.raises(UsageError, match=words):
        writer.write(samples)
    assert writer.n_held == 100


def test_chunks_go_through_an_inbox_on_s3(site, moto):
    site.configure(source={"path": f"{moto}/inbox/*.parquet", "manifests": "required"})
    with edge.Writer(f"{moto}/inbox", "a", project=site.folder) as writer:
        writer.write(ROWS)
    assert refusals(site) == []
    assert site.rows("raw", "x") == ROWS["x"].to_list()
