"""Parquet, with its types, and with the units that its fields state."""

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from ..model.errors import UnreadableError
from .cells import apart
from .json.nesting import as_text
from .limits import DECOMPRESSED_BYTES, NESTING, UNFINISHED, check_bytes, check_table, too_deep
from .table import Table

_BATCH = 2**16


def decode(data: bytes) -> Table:
    """Structs become columns named by dotted path."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True)
        _check_size(file.metadata)
        table = pa.Table.from_batches(list(_batches(file)), file.schema_arrow)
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


def _check_size(metadata: Any) -> None:
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    check_table(max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    check_bytes(sum(group.total_byte_size for group in groups), DECOMPRESSED_BYTES, "it unpacks to")


def _batches(file: Any) -> Iterator[Any]:
    """A dictionary lets few bytes stand for many, so what comes out is counted too."""
    size = 0
    for batch in file.iter_batches(_BATCH):
        size += batch.nbytes
        check_bytes(size, DECOMPRESSED_BYTES, "it unpacks to")
        yield batch


def _stated(schema: Any, *keys: bytes) -> dict[str, str]:
    return {
        field.name: field.metadata[key].decode("utf-8", "replace")
        for field in schema
        for key in keys
        if (field.metadata or {}).get(key)
    }
