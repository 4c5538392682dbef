"""JSON, JSON Lines and MessagePack as a table: a row per record, a column per key, nested values kept nested."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from ..formats.json.stream import JsonStream
from ..model.errors import UnreadableError
from ..model.time import TIME
from .table import FileTable, open_text

Record = dict[str, Any]
# Values, each with the number of bytes that it took in the file.
_Values = Iterator[tuple[Any, int]]
_SCALARS: dict[type, pl.DataType] = {bool: pl.Boolean(), float: pl.Float64(), str: pl.String(), bytes: pl.Binary()}
_SCALARS |= {datetime: TIME}


@dataclass
class Shape:
    """All that was seen at one place in the records."""

    kinds: set[type] = field(default_factory=set)
    n_present: int = 0
    least: int = 0
    most: int = 0
    fields: dict[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None

    def see(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {NoneType}
        self.kinds |= kinds
        self.n_present += len(values) - values.count(None)
        if int in kinds:
            whole = [value for value in values if type(value) is int]
            self.least, self.most = min(self.least, *whole), max(self.most, *whole)
        if dict in kinds:
            records = [value for value in values if type(value) is dict]
            for key in dict.fromkeys(chain.from_iterable(records)):
                self.fields.setdefault(key, Shape()).see([record.get(key) for record in records])
        if list in kinds:
            self.item = self.item or Shape()
            self.item.see([item for value in values if type(value) is list for item in value])

    @property
    def dtype(self) -> pl.DataType | None:
        """The type that holds every value exactly, if there is one."""
        if self.kinds == {int}:
            if self.most < 2**63:
                return pl.Int64() if self.least >= -(2**63) else None
            return pl.UInt64() if self.least >= 0 and self.most < 2**64 else None
        if self.kinds == {int, float}:
            return pl.Float64() if max(self.most, -self.least) <= 2**53 else None
        if self.kinds == {dict}:
            inner = {key: dtype for key, shape in self.fields.items() if (dtype := shape.dtype) is not None}
            return pl.Struct(inner) if inner and len(inner) == len(self.fields) else None
        if self.kinds == {list} and self.item:
            return None if (item := self.item.dtype) is None else pl.List(item)
        return _SCALARS.get(next(iter(self.kinds), str)) if len(self.kinds) <= 1 else None


def shape_of(path: Path, format: str, memory: int) -> Shape:
    shape = Shape()
    for records in _batches(path, format, memory):
        shape.see(records)
    return shape


def records_table(path: Path, format: str, memory: int) -> FileTable:
    """A column whose values have no common type holds them as JSON text."""
    shape = shape_of(path, format, memory)
    dtypes = {key: each.dtype if each.kinds else pl.Null() for key, each in shape.fields.items()}

    def batches() -> Iterator[pl.DataFrame]:
        for records in _batches(path, format, memory):
            yield pl.DataFrame({key: _column([each.get(key) for each in records], dtypes[key]) for key in dtypes})

    schema = pl.Schema({key: pl.String() if dtype is None else dtype for key, dtype in dtypes.items()})
    return FileTable(schema, shape.n_present if dtypes else 0, batches)


def _column(values: list[Any], dtype: pl.DataType | None) -> pl.Series:
    import pyarrow as pa

    if dtype is None:
        texts = [v if v is None or type(v) is str else json.dumps(v, ensure_ascii=False, default=str) for v in values]
        return pl.Series(texts, dtype=pl.String)
    return pl.Series(pa.array(values, pl.Series(dtype=dtype).to_arrow().type))


def values_in(path: Path, format: str, memory: int) -> Iterator[list[Any]]:
    """The records as they were written, a batch at a time."""
    # As Python objects, records take some forty times the room that they do in a file.
    limit, size, batch = min(memory // 128, 4 * 2**20), 0, []
    for value, n_bytes in _READERS[format](path):
        batch.append(value)
        if (size := size + n_bytes) >= limit:
            yield batch
            size, batch = 0, []
    if batch:
        yield batch


def _batches(path: Path, format: str, memory: int) -> Iterator[list[Record]]:
    for values in values_in(path, format, memory):
        yield [value if type(value) is dict else {"value": value} for value in values]


def _json_lines(path: Path) -> _Values:
    with open_text(path) as text:
        for number, line in enumerate(text, 1):
            try:
                if not line.isspace():
                    yield json.loads(line.removeprefix("\ufeff")), len(line)
            except json.JSONDecodeError as error:
                remedy = "Mend that line; or, if a value spans several lines, give the file the suffix .json."
                raise UnreadableError(f"line {number} is not JSON: {error.msg}. {remedy}") from None


def _json(path: Path) -> _Values:
    """The items of an array, or values that follow one another. Only one at a time is held in memory."""
    with open_text(path) as text:
        stream = JsonStream(json.JSONDecoder(), "", text.read)
        try:
            while stream.peek():
                if stream.take("["):
                    yield from ((value, len(spelled)) for value, spelled in stream.items())
                else:
                    yield from _unwrapped(*stream.value())
        except json.JSONDecodeError as error:
            remedy = "Mend the file; it may have been cut short."
            raise UnreadableError(f"line {stream.line()} is not JSON: {error.msg}. {remedy}") from None


def _unwrapped(value: Any, text: str) -> _Values:
    """`{"data": [records]}` stands for its records."""
    inner = next(iter(value.values())) if type(value) is dict and len(value) == 1 else None
    records = inner if type(inner) is list and set(map(type, inner)) == {dict} else [value]
    return ((record, len(text) // len(records)) for record in records)


def _msgpack(path: Path) -> _Values:
    """Maps, or arrays of them, that follow one another."""
    import msgpack

    with open(path, "rb") as file:
        unpacker = msgpack.Unpacker(file, timestamp=3, strict_map_key=False, object_pairs_hook=_with_text_keys)
        size = path.stat().st_size
        try:
            while unpacker.tell() < size:
                n_items = None
                with suppress(ValueError):
                    n_items = unpacker.read_array_header()
                for _ in range(1 if n_items is None else n_items):
                    start, value = unpacker.tell(), unpacker.unpack()
                    # Any text would pass for a stream of small numbers.
                    if n_items is None and type(value) is not dict:
                        raise UnreadableError(f"byte {start:,} begins no MessagePack map or array. Check the suffix.")
                    yield value, unpacker.tell() - start
        except (ValueError, msgpack.UnpackException):
            raise UnreadableError(
                f"this is not MessagePack from byte {unpacker.tell():,} on. Mend the file; it may have been cut short."
            ) from None


def _with_text_keys(pairs: list[tuple[Any, Any]]) -> Record:
    return {key.decode() if type(key) is bytes else str(key): value for key, value in pairs}


_READERS: dict[str, Callable[[Path], _Values]] = {
    "json": _json,
    "jsonl": _json_lines,
    "ndjson": _json_lines,
    "msgpack": _msgpack,
}
RECORD_FORMATS = tuple(_READERS)
