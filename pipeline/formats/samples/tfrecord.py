"""TFRecord: a `tf.train.Example` per row, with a feature per cell that has a value. It needs no TensorFlow.

Times are whole numbers since 1970. TensorFlow's floats have 32 bits, so where those would change a value its 64 bits
go with it, as the integer `<name>/float64`. The first record has the columns' types, as `sensorlake/schema`.
"""

import json
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any

import google_crc32c
import numpy as np
import polars as pl

from ...model.errors import UnreadableError, UsageError

_SCHEMA, _EXACT = "sensorlake/schema", "/float64"
_LISTS = ("bytes_list", "float_list", "int64_list")
_TYPES: dict[str, pl.DataType] = {
    str(dtype): dtype
    for dtype in (
        *(pl.String(), pl.Boolean(), pl.Date(), pl.Float32(), pl.Float64()),
        *(pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64(), pl.UInt8(), pl.UInt16(), pl.UInt32(), pl.UInt64()),
        *(pl.Datetime("us"), pl.Datetime("ns"), pl.Datetime("us", "UTC"), pl.Datetime("ns", "UTC")),
    )
}


def write(rows: pl.DataFrame) -> bytes:
    features, records = [feature for column in rows for feature in _features(column)], list[bytes]()
    for at in range(rows.height):
        example = _example_class()()
        cells = example.features.feature
        for name, kind, values in features:
            if values[at] is not None:
                getattr(cells[name], kind).value.append(values[at])
        if not records:
            schema = json.dumps({name: str(dtype) for name, dtype in rows.schema.items()})
            cells[_SCHEMA].bytes_list.value.append(schema.encode())
        records.append(example.SerializeToString(deterministic=True))
    return b"".join(part + _checksum(part) for record in records for part in (struct.pack("<Q", len(record)), record))


def read(data: bytes) -> pl.DataFrame:
    from google.protobuf.message import DecodeError

    try:
        rows = [_cells(_example_class().FromString(record)) for record in _records(data)]
    except DecodeError:
        raise UnreadableError("a record is no tf.train.Example.") from None
    if not rows or _SCHEMA not in rows[0]:
        return pl.DataFrame(rows, infer_schema_length=None)
    return pl.DataFrame([_column(name, _TYPES[kind], rows) for name, kind in json.loads(rows[0][_SCHEMA]).items()])


def is_tfrecord(data: bytes) -> bool:
    return len(data) >= 16 and _checksum(data[:8]) == data[8:12]


def _features(column: pl.Series) -> Iterator[tuple[str, str, list[Any]]]:
    if str(column.dtype) not in _TYPES:
        raise UsageError(f"TFRecord can't hold column `{column.name}`, which is {column.dtype}. Cast it.")
    if column.dtype == pl.String:
        yield column.name, "bytes_list", column.cast(pl.Binary).to_list()
    elif not column.dtype.is_float():
        yield column.name, "int64_list", column.to_physical().cast(pl.Int64, wrap_numerical=True).to_list()
    else:
        short = column.cast(pl.Float32)
        yield column.name, "float_list", short.to_list()
        bits = pl.Series(column.cast(pl.Float64).to_numpy().view(np.int64))
        yield column.name + _EXACT, "int64_list", pl.select(pl.when(short != column).then(bits)).to_series().to_list()


def _cells(example: Any) -> dict[str, Any]:
    cells = {}
    for name, feature in example.features.feature.items():
        values = next((list(getattr(feature, kind).value) for kind in _LISTS if feature.HasField(kind)), [])
        cells[name] = values[0] if len(values) == 1 else values or None
    return cells


def _column(name: str, dtype: pl.DataType, rows: list[dict[str, Any]]) -> pl.Series:
    values = [row.get(name) for row in rows]
    if dtype == pl.String:
        return pl.Series(name, values, pl.Binary).cast(dtype)
    if not dtype.is_float():
        return pl.Series(name, values, pl.Int64).cast(dtype, wrap_numerical=dtype == pl.UInt64)
    bits = pl.Series([row.get(name + _EXACT) for row in rows], dtype=pl.Int64)
    exact = pl.Series(name, bits.fill_null(0).to_numpy().view(np.float64))
    return exact.zip_with(bits.is_not_null(), pl.Series(name, values, pl.Float64)).cast(dtype)


def _records(data: bytes) -> list[bytes]:
    records, at = list[bytes](), 0
    while at < len(data):
        end = at + 12 + int.from_bytes(length := data[at : at + 8], "little")
        if end + 4 > len(data):
            raise UnreadableError(f"record {len(records) + 1} is cut short.")
        records.append(data[at + 12 : end])
        if (_checksum(length), _checksum(records[-1])) != (data[at + 8 : at + 12], data[end : end + 4]):
            raise UnreadableError(f"record {len(records)} doesn't match its checksum.")
        at = end + 4
    return records


def _checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TensorFlow does."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _example_class() -> Any:
    """TensorFlow's example.proto and feature.proto, declared by their field numbers."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = file.message_type.add(name="Feature")
    for number, kind in enumerate((field.TYPE_BYTES, field.TYPE_FLOAT, field.TYPE_INT64), 1):
        values = file.message_type.add(name=f"List{number}")
        values.field.add(name="value", number=1, type=kind, label=field.LABEL_REPEATED)
        feature.field.add(name=_LISTS[number - 1], number=number, type_name=values.name)
    features = file.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name="Feature")
    features.field.add(name="feature", number=1, type_name="FeatureEntry", label=field.LABEL_REPEATED)
    file.message_type.add(name="Example").field.add(name="features", number=1, type_name="Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
