"""Parquet, with its types, and with the units that its fields state."""

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from ..model.errors import UnreadableError
from .cells import apart
from .json.nesting import as_text
from .limits import CELL_BYTES, NESTING, UNFINISHED, check_growth, check_table, room, too_deep
from .table import Table

_BATCH = 2**16


def decode(data: bytes) -> Table:
    """Structs become columns named by dotted path."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True)
        _check_size(data, file.metadata)
        table = pa.Table.from_batches(list(file.iter_batches(_BATCH)), file.schema_arrow)
        for _ in range(NESTING):
            if not any(pa.types.is_struct(field.type) for field in table.schema):
                break
            table = table.flatten()
        else:
            raise too_deep()
        table.validate(full=True)
        # Asking for the names refuses those that aren't UTF-8, at which polars would panic.
        frame = pl.DataFrame([_plain(column) for column in pl.DataFrame(table.rename_columns(table.column_names))])
        units = _stated(table.schema, b"unit", b"units") | _own_units(file.schema_arrow.metadata or {})
    except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UnreadableError(
            f"this Parquet file is cut short or damaged ({str(error).strip().partition(chr(10))[0]}). {UNFINISHED}"
        ) from None
    return Table(apart(frame), units, _stated(table.schema, b"description", b"long_name"), format="Parquet")


def _plain(column: pl.Series) -> pl.Series:
    """The column as text, unless it holds numbers, truths or times."""
    kind = column.dtype
    if kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Datetime):
        return column
    if kind.is_nested() or kind == pl.Binary:
        return pl.Series(column.name, [as_text(value) for value in column.to_list()], pl.String)
    return column.dt.total_seconds(fractional=True) if kind == pl.Duration else column.cast(pl.String)


def _own_units(metadata: dict[bytes, bytes]) -> dict[str, str]:
    units = json.loads(metadata.get(b"sensorlake.units", b"{}"))
    return {name: unit for name, unit in units.items() if isinstance(unit, str)} if isinstance(units, dict) else {}


def _check_size(data: bytes, metadata: Any) -> None:
    """Runs, dictionaries and shared beginnings let few bytes stand for many, which are counted before they exist."""
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    check_table(max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    check_growth(sum(group.total_byte_size for group in groups))
    size, texts = 0, {}
    for at in range(metadata.num_columns):
        column, chunks = metadata.schema.column(at), [group.column(at) for group in groups]
        size += sum(chunk.num_values for chunk in chunks) * max(CELL_BYTES, column.length or 0)
        if column.physical_type == "BYTE_ARRAY":
            texts[at] = chunks
    check_growth(size)
    # No text is longer than the chunk that it lies in.
    if sum(chunk.num_values * chunk.total_uncompressed_size for chunks in texts.values() for chunk in chunks) > room():
        size = 0
        for more in (more for at, chunks in texts.items() for more in _text_sizes(data, metadata, at, chunks)):
            check_growth(size := size + more)


def _text_sizes(data: bytes, metadata: Any, at: int, chunks: list[Any]) -> Iterator[int]:
    """Of one column, batch by batch, with its texts left in a dictionary or else in batches that can't be large."""
    import pyarrow.parquet as pq

    is_delta = any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings)
    file = pq.ParquetFile(
        io.BytesIO(data), metadata=metadata, read_dictionary=None if is_delta else [at], arrow_extensions_enabled=False
    )
    for group, chunk in enumerate(chunks):
        # All the values of a column of lists may lie in one row.
        longest = chunk.total_uncompressed_size * (1 + chunk.num_values - metadata.row_group(group).num_rows)
        check_growth(longest if is_delta else 0)
        n_rows = min(_BATCH, room() // max(1, longest)) if is_delta else _BATCH
        for batch in file.reader.iter_batches(n_rows, [group], column_indices=[at]):
            yield sum(map(_laid_out_size, batch.columns))


def _laid_out_size(array: Any) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_laid_out_size, array.flatten()))
    return _laid_out_size(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _stated(schema: Any, *keys: bytes) -> dict[str, str]:
    return {
        field.name: field.metadata[key].decode("utf-8", "replace")
        for field in schema
        for key in keys
        if (field.metadata or {}).get(key)
    }
