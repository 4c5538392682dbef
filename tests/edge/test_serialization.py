"""`serialize`, its readers, and manifests on their way in and out."""

import gzip
import hashlib
import hmac
import io
import json
import struct

import netCDF4
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import soundfile
import zstandard
from polars.testing import assert_frame_equal

from sensorlake import SensorlakeError, UsageError
from sensorlake.edge import deserialize, export_manifest, import_manifest, serialize
from sensors import START_NS, times

ROWS = pl.DataFrame(
    {
        "sid": ["007"] * 4,
        "ts": times(4, rate=44_100, unit="ns"),
        "x": [0.1, None, -1e300, 1 / 3],
        "n": [1, -(2**62), None, 0],
        "note": ["a, b", None, "é\n", "x"],
        "ok": [True, False, None, True],
    }
)
UNITS = {"x": "m/s^2"}


@pytest.mark.parametrize(
    ("fmt", "compress"),
    [
        *[("parquet", codec) for codec in (None, "zstd-19", "lz4", "lz4-9", "none")],
        *[(fmt, codec) for fmt in ("jsonl", "csv", "tfrecord") for codec in (None, "zstd", "gzip", "lz4")],
        *[("nc", codec) for codec in (None, "none")],
    ],
)
def test_each_format_gives_the_samples_back_and_the_same_bytes_each_time(fmt, compress):
    data, digest = serialize(ROWS, fmt, compress, units=UNITS)

    assert digest == hashlib.sha256(data).hexdigest()
    assert_frame_equal(deserialize(data), ROWS, check_exact=True)
    assert_frame_equal(deserialize(data, fmt), ROWS, check_exact=True)
    assert serialize(ROWS, fmt, compress, units=UNITS).data == data


def test_other_programs_read_what_is_written():
    parquet = pq.ParquetFile(io.BytesIO(serialize(ROWS, "parquet", "lz4").data))
    assert parquet.read()["x"].to_pylist() == [0.1, None, -1e300, 1 / 3]
    assert parquet.metadata.row_group(0).column(0).compression.startswith("LZ4")

    first = json.loads(zstandard.decompress(serialize(ROWS, "jsonl", "zstd").data).splitlines()[0])
    assert (first["ts"], first["x"]) == ("2026-03-01T00:00:00.000000000Z", 0.1)
    assert gzip.decompress(serialize(ROWS, "csv", "gzip").data).startswith(b"sid,ts,x,n,note,ok\n007,2026-")

    with netCDF4.Dataset("x.nc", memory=serialize(ROWS, "nc", units=UNITS).data) as file:
        assert (file["x"].units, file["x"][0], file["ts"][1]) == ("m/s^2", 0.1, START_NS + 22_676)
        assert file["x"].filters()["zlib"]


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def test_a_tfrecord_is_framed_and_encoded_as_tensorflow_specifies():
    data = serialize({"x": [0.0, 1.5]}, "tfrecord").data

    # Example { features { feature { key: "x" value { float_list { value: 1.5 } } } } }
    example = b"\x0a\x0f\x0a\x0d\x0a\x01x\x12\x08\x12\x06\x0a\x04" + struct.pack("<f", 1.5)
    length = struct.pack("<Q", len(example))
    assert data.endswith(length + masked_crc32c(length) + example + masked_crc32c(example))


@pytest.mark.parametrize("fmt", ["parquet", "nc", "tfrecord", "flac"])
def test_damaged_bytes_are_an_error(fmt):
    data = serialize({"ts": times(9000), "x": np.arange(9000) ** 2 % 30_011}, fmt).data
    with pytest.raises(SensorlakeError, match="can't be read"):
        deserialize(data[: len(data) * 3 // 4 + 1], fmt)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_flac_holds_counts_and_full_scale_floats_exactly(unit):
    counts = np.array([-(2**23), 2**23 - 1, 0, 17] * 50)
    rows = pl.DataFrame({"sid": "mic", "ts": times(200, 44_100, unit), "a": counts, "b": counts / 2**23})[3:]

    data = serialize(rows, "flac").data

    assert_frame_equal(deserialize(data), rows, check_exact=True)
    samples, rate = soundfile.read(io.BytesIO(data))
    assert rate == 44_100
    assert np.array_equal(samples, np.column_stack([counts, counts])[3:] / 2**23)


def test_flac_takes_a_bare_array_with_a_rate():
    samples = np.arange(-50, 50, dtype=np.int16).reshape(50, 2)
    assert np.array_equal(deserialize(serialize(samples, "flac", rate=8000)).to_numpy(), samples)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [0.1, 0.2, 0.3]},
        {"x": [0, 2**23, 0]},
        {"x": [1, None, 3]},
        {"x": [1.0, float("nan"), 3.0]},
        {"x": ["a", "b", "c"]},
        {"x": [1, 2, 3], "ts": times(4).gather([0, 1, 3])},
        {"x": [1, 2, 3], "sid": ["a", "a", "b"]},
        {f"x{at}": [1, 2, 3] for at in range(9)},
    ],
)
def test_flac_refuses_what_it_would_change(columns):
    with pytest.raises(UsageError, match=r"FLAC can't hold .*Use parquet"):
        serialize({"ts": times(3)} | columns, "flac")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((ROWS, "parqet"), "Did you mean `parquet`"),
        ((ROWS, "nc", "zstd"), "Choose from: deflate, none"),
        ((ROWS, "parquet", "lz4-13"), "highest is 12"),
        (({"a": [1], "b": [1, 2, 3], "c": [1, 2]},), "no table"),
        (({"a": [[1, 2]]},), "Column `a`"),
    ],
)
def test_a_wrong_request_says_what_to_do(arguments, words):
    with pytest.raises(UsageError, match=words):
        serialize(*arguments)


def test_a_manifest_describes_the_bytes_that_serialize_makes():
    data, digest = serialize(ROWS, "csv", "zstd-3")

    manifest = json.loads(json.dumps(export_manifest(ROWS, "csv", "zstd-3", units=UNITS, ref_cond={"temp": 20})))

    span = ["2026-03-01T00:00:00Z", "2026-03-01T00:00:00.000068027Z"]
    expected = {
        "hash_sha256": digest,
        "size_bytes": len(data),
        "sids": ["007"],
        "ts_range": span,
        "n_records": 4,
        "n_missing": 4,
        "q_score": 0.75,
        "idemp_keys": [hashlib.sha256(f"007||{span[0]}/2026-03-01T00:00:00.000068Z||{digest}".encode()).hexdigest()],
        "units": UNITS,
        "ref_cond": {"007": {"temp": 20}},
        "format": "csv",
        "encoding": {"codec": "zstd", "codec_level": 3},
    }
    assert {name: manifest[name] for name in expected} == expected
    assert import_manifest(manifest) == import_manifest(json.dumps(manifest)) == manifest
    assert export_manifest(serialize(ROWS, "csv", "zstd-3"))["idemp_keys"] == expected["idemp_keys"]


def test_the_hmac_is_that_of_the_rest_of_the_manifest():
    manifest = export_manifest(ROWS, key="secret")
    stated = manifest.pop("hmac_sha256")
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":"))
    assert stated == hmac.new(b"secret", text.encode(), "sha256").hexdigest()


@pytest.fixture(scope="module")
def manifest():
    return export_manifest(ROWS, units=UNITS, schema_id="ours", schema_version="2.1.0")


@pytest.mark.parametrize("mode", ["strict", "lenient"])
@pytest.mark.parametrize(
    ("expected", "words"),
    [
        ({"schema_id": "theirs"}, "schema id ours, and not theirs"),
        ({"schema_version": "1.9.0"}, "can't be read as 1.9.0"),
        ({"units": {"x": "degC"}}, "and not `degC`"),
        ({"like": {"schema_id": "theirs"}}, "schema id"),
    ],
)
def test_another_schema_is_an_error_in_either_mode(manifest, mode, expected, words):
    with pytest.raises(SensorlakeError, match=words):
        import_manifest(manifest, mode, **expected)


@pytest.mark.parametrize("expected", [{"schema_version": "2.0.5"}, {"units": {"x": "cm/s^2"}}, {"units": {"n": "V"}}])
def test_lenient_warns_of_what_strict_refuses(manifest, expected):
    with pytest.raises(SensorlakeError, match="`lenient` lets that pass"):
        import_manifest(manifest, **expected)
    with pytest.warns(UserWarning, match="The manifest"):
        assert import_manifest(manifest, "lenient", **expected) == manifest


def test_only_lenient_fills_in_missing_fields_and_neither_takes_a_wrong_one(manifest):
    partial = {name: value for name, value in manifest.items() if name not in ("units", "q_score")}
    with pytest.raises(SensorlakeError, match="lacks q_score, units"):
        import_manifest(partial)
    assert import_manifest(partial, "lenient") == partial | {"units": {}, "q_score": None}
    with pytest.raises(SensorlakeError, match="`n_records`"):
        import_manifest(partial | {"n_records": "many"}, "lenient")
    assert import_manifest(manifest, schema_id="ours", schema_version="2.3.0", units={"x": "m s-2"}) == manifest
