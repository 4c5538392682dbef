"""How rows become objects, and what their manifests say."""

import hashlib
import io
import json
from pathlib import Path

import deltalake
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sensorlake import SettingsError
from sensorlake.edge import import_manifest
from sensorlake.settings.encoding import EncodingOptions
from sensorlake.tables.storage.parquet import decode, decode_all, encode
from sensors import fast_site, manifests, send, times
from sites import SIGNED_FLAGS, Site, minutes

DECIMALS = st.builds(
    lambda whole, scale: float(f"{whole}e-{scale}"), st.integers(-(10**17), 10**17), st.integers(0, 10)
)
SHORT = st.integers(-(10**6), 10**6).map(lambda whole: whole / 100)


def bits(column):
    return column.is_null().to_list(), column.fill_null(0.0).to_numpy().view(np.int64).tolist()


@given(
    st.one_of(st.lists(st.none() | each) for each in (st.floats(), DECIMALS, SHORT, SHORT | st.floats())), st.booleans()
)
@example([1.5, -0.0], True)
@example([1.5, float("nan"), None, float("inf")], True)
@example([-999_999_999.0, 999_999_999.0, 1e9, 2.0**53, 5e-324], True)
@example([-999_999_999.0, 999_999_999.0, -999_999_999.0], True)
def test_any_floats_come_back_bit_for_bit(values, as_sent):
    rows = pl.DataFrame({"x": values}, {"x": pl.Float64})
    assert bits(decode(encode(rows, EncodingOptions(), {}, as_sent=as_sent))["x"]) == bits(rows["x"])


@given(st.lists(st.tuples(st.lists(st.none() | SHORT | DECIMALS, min_size=1), st.booleans()), min_size=1))
@example([([1.5], False), ([2.25], False), ([3.5], False), ([4.5], False), ([5.5], True), ([None, 6.5], False)])
def test_objects_that_are_decoded_together_give_their_own_numbers_in_their_order(objects):
    # Only a column that has an empty cell is stored as one that may.
    frames = [pl.DataFrame({"x": values}, {"x": pl.Float64}) for values, _ in objects]
    frames = [rows.with_columns(x_qc=pl.when(pl.col("x") > 0).then(1).cast(pl.Int8), other=0) for rows in frames]
    sources = [
        (rows if is_at_hand else encode(rows, EncodingOptions(), {}, as_sent=True), None)
        for rows, (_, is_at_hand) in zip(frames, objects, strict=True)
    ]

    found, expected = pl.concat(decode_all(sources, lambda name: name != "other", None)), pl.concat(frames)

    assert bits(found["x"]) == bits(expected["x"])
    assert found.equals(expected.drop("other"))


@pytest.mark.parametrize("sids", [["b", "a", "b", "é"], ["a", None, "b", "b"]])
def test_long_runs_of_sids_and_verdicts_are_plain_columns_to_another_reader(sids):
    rows = pl.DataFrame({"sid": sids, "x_qc": [1, 4, 1, 9]}, {"sid": pl.String, "x_qc": pl.Int8})
    rows = rows[np.repeat(np.arange(4), 60_000)]

    table = pq.read_table(io.BytesIO(encode(rows, EncodingOptions(), {}, as_sent=False)))

    assert table.to_pydict() == rows.to_dict(as_series=False)
    assert [(str(field.type), field.nullable) for field in table.schema] == [("string", None in sids), ("int8", False)]


@pytest.mark.parametrize("odd", [0.125, 1 / 3, -0.0])
def test_one_odd_value_among_many_is_not_rounded_away(odd):
    values = np.arange(100_000) / 100
    values[77_777] = odd
    rows = pl.DataFrame({"x": values, "noise": np.random.default_rng(0).normal(size=100_000)})
    back = decode(encode(rows, EncodingOptions(), {}, as_sent=True))
    assert [bits(column) for column in back] == [bits(column) for column in rows]


def test_raw_readings_take_under_seven_tenths_of_a_delta_table(tmp_path):
    random, day = np.random.default_rng(0), np.sin(np.arange(1440) / 1440 * 2 * np.pi)
    channels = {
        name: (random.normal(level, 2, (100, 1)) + swing * day + random.normal(0, noise, (100, 1440))).round(2).ravel()
        + 0
        for name, (level, swing, noise) in {"t": (15, 5, 0.05), "rh": (60, 15, 0.2), "p": (1013, 1, 0.05)}.items()
    }
    rows = pl.DataFrame({"sid": np.repeat(np.arange(100).astype(str), 1440), **channels})
    rows = rows.with_columns(pl.concat([times(1440, 1 / 60)] * 100))
    site = Site(tmp_path / "site", channels={name: {"unit": "1"} for name in channels})
    site.write("all.csv", rows.rename({"ts": "time"}).write_csv(datetime_format="%F %T")).run(
        ingest_only=True, at="1 00:00"
    )
    deltalake.write_deltalake(tmp_path / "delta", rows.to_arrow())

    ours, theirs = (sum(f.stat().st_size for f in (tmp_path / d).rglob("*.*")) for d in ("site/lake/lake_raw", "delta"))
    assert ours < 0.7 * theirs
    assert site.query("raw").select(rows.columns).equals(rows.sort("sid", "ts"))


def test_every_object_has_a_manifest_with_every_field(tmp_path):
    channels = {"temp": {"unit": "degC", "source_unit": "degF", "checks": {"range": {"fail": [0, 40]}}}}
    site = Site(tmp_path, channels=channels | {"rh": {"unit": "percent"}})
    assert (
        site.cli(
            "device", "set", "weather", "a", "--at", "2026-03-01T00:00Z", "--ref-cond", "temp=20", *SIGNED_FLAGS
        ).status
        == 0
    )
    site.deliver("a", [("09:00", 50, 1), ("09:01", 500, None)], "a.csv").deliver("b", [("09:30", 60, 2)], "b.csv")
    site.run(at="10:05")

    dataset = json.loads(next(tmp_path.glob("lake/**/dataset.json")).read_text())
    for record in site.query("objects").iter_rows(named=True):
        path = Path(record["uri"])
        data, manifest = path.read_bytes(), import_manifest(path.with_suffix(".manifest.json"))
        assert manifest["object_id"] == path.stem
        assert manifest["hash_sha256"] == hashlib.sha256(data).hexdigest() == record["hash_sha256"]
        assert manifest["size_bytes"] == len(data)
        assert manifest["compression_ratio"] == manifest["raw_bytes"] / len(data) > 0
        assert (manifest["schema_id"], manifest["schema_version"]) == (dataset["schema_id"], "1.0.0")
        assert manifest["format"] == path.suffix[1:]
        assert manifest["n_records"] == (pq.read_metadata(path).num_rows if path.suffix == ".parquet" else 2)
        assert manifest["idemp_keys"]
        assert manifest["parents"]

    (kept,), (raw,), (refined,), (hourly,) = (manifests(site, name) for name in ("bytes", "raw", "refined", "hourly"))
    spans = {"a": "2026-03-01T09:00:00Z/2026-03-01T09:01:00Z", "b": "2026-03-01T09:30:00Z/2026-03-01T09:30:00Z"}
    hashes = {sid: hashlib.sha256((site.inbox / f"{sid}.csv").read_bytes()).hexdigest() for sid in "ab"}
    assert raw["idemp_keys"] == [hashlib.sha256(f"{s}||{spans[s]}||{hashes[s]}".encode()).hexdigest() for s in "ab"]
    for manifest in (raw, refined):
        assert manifest["sids"] == ["a", "b"]
        assert manifest["ts_range"] == ["2026-03-01T09:00:00Z", "2026-03-01T09:30:00Z"]
        assert (manifest["n_records"], manifest["n_missing"]) == (3, 1)
        assert manifest["ref_cond"] == {"a": {"temp": "20"}}
    assert (raw["q_score"], refined["q_score"]) == pytest.approx((5 / 6, 4 / 6))
    assert (raw["units"], refined["units"]) == ({"temp": "degF", "rh": "percent"}, {"temp": "degC", "rh": "percent"})
    assert kept["parents"] == ["inbox/a.csv", "inbox/b.csv"]
    for child, parent in ((raw, kept), (refined, raw), (hourly, refined)):
        assert [Path(key).stem for key in child["parents"]] == [parent["object_id"]]


def test_the_dataset_has_a_manifest_with_the_default_sizes(tmp_path):
    Site(tmp_path).deliver("a", minutes("09:00", 2)).run(at="10:05")

    manifest = json.loads(next(tmp_path.glob("lake/**/dataset.json")).read_text())

    assert (manifest["dataset_id"], manifest["format"], manifest["compress"]) == ("test/weather", "parquet", "zstd-5")
    assert manifest["partition_template"] == "{zone}/test/weather/date={YYYY-MM-DD}/hour={HH}"
    assert manifest["target_object_bytes"] == 128 * 2**20
    sizes = [manifest["encoding"][f"{name}_size"] // 1024 for name in ("chunk", "page", "row_group", "object")]
    assert sizes == [16 * 1024, 256, 128 * 1024, 128 * 1024]
    assert (manifest["lineage"]["refined"], manifest["lineage"]["raw"]) == (["raw"], ["inbox/**/*"])
    assert manifest["slo"]["error_rate"] == 1e-4
    assert manifest["producer"].startswith("sensorlake ")
    assert manifest["created_ts"] == "2026-03-01T10:05:00Z"


def test_the_sizes_and_the_codec_are_obeyed_and_recorded(tmp_path):
    site = fast_site(
        tmp_path, codec="lz4", codec_level=9, object_size="100KiB", row_group_size="64KiB", page_size="4KiB"
    )
    values = np.random.default_rng(0).normal(size=50_000)
    send(site, {"ts": times(50_000, after=9 * 3600), "x": values}, sid="pier/1")
    site.run(at="10:05")

    for zone in ("lake_raw", "lake_refined"):
        paths = list(tmp_path.glob(f"lake/{zone}/test/weather/sid=pier%2F1/date=2026-03-01/hour=09/*.parquet"))
        assert len(paths) > 2
        assert all(path.stat().st_size <= 150 * 1024 for path in paths)
        metadata = pq.read_metadata(io.BytesIO(paths[0].read_bytes()))
        assert metadata.num_row_groups > 1
        assert metadata.row_group(0).column(0).compression.startswith("LZ4")
    sizes = {"chunk_size": 2**24, "page_size": 4096, "row_group_size": 65_536, "object_size": 102_400}
    assert manifests(site, "raw")[0]["encoding"] == {"layout": "per_device", "codec": "lz4", "codec_level": 9} | sizes
    assert site.rows("refined", "x") == values.tolist()
    with pytest.raises(SettingsError, match="lz4 has levels up to 12"):
        site.configure(codec_level=13).run()
