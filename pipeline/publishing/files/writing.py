"""Batches of rows to a file, by format."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ...model.errors import UsageError, require
from ...tables.printing import iso_text
from .delimited import SEPARATORS

_Batches = Iterable[pl.DataFrame]
_ROWS_IN_A_SHEET = 2**20 - 1


def write(path: Path, format: str, schema: pl.Schema, batches: _Batches) -> None:
    """Parquet is compressed with zstd."""
    if format == "parquet":
        _parquet(path, schema, batches)
    elif format in SEPARATORS:
        with open(path, "wb") as file:
            _flat(pl.DataFrame(schema=schema)).write_csv(file, separator=SEPARATORS[format])
            for rows in batches:
                _flat(rows).write_csv(file, separator=SEPARATORS[format], include_header=False)
    elif format == "xlsx":
        _workbook(path, schema, batches)
    else:
        with open(path, "wb") as file:
            file.writelines({"json": _json, "msgpack": _msgpack}.get(format, _json_lines)(batches))


def _parquet(path: Path, schema: pl.Schema, batches: _Batches) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, pl.DataFrame(schema=schema).to_arrow().schema, compression="zstd") as writer:
        for rows in batches:
            writer.write_table(rows.to_arrow())


def _json_lines(batches: _Batches) -> Iterator[bytes]:
    return (_printable(rows).write_ndjson().encode() for rows in batches)


def _json(batches: _Batches) -> Iterator[bytes]:
    yield b"["
    for number, items in enumerate(_printable(rows).write_json()[1:-1] for rows in batches if rows.height):
        yield b"," * bool(number) + items.encode()
    yield b"]\n"


def _msgpack(batches: _Batches) -> Iterator[bytes]:
    import msgpack

    packer = msgpack.Packer(datetime=True, default=_spelled)
    return (packer.pack(record) for rows in batches for record in rows.iter_rows(named=True))


def _workbook(path: Path, schema: pl.Schema, batches: _Batches) -> None:
    xlsxwriter, n_rows = require("xlsxwriter", "xlsx"), 0
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    options |= {"nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, schema.names())
        for rows in batches:
            if n_rows + rows.height > _ROWS_IN_A_SHEET:
                raise UsageError(f"A sheet holds {_ROWS_IN_A_SHEET:,} rows at most. Lower --max-rows.")
            for number, row in enumerate(_flat(rows).iter_rows(), n_rows + 1):
                sheet.write_row(number, 0, row)
            n_rows += rows.height


def _printable(rows: pl.DataFrame) -> pl.DataFrame:
    """With times in UTC, bytes in hexadecimal and durations in ISO 8601."""
    zoned = [name for name, dtype in rows.schema.items() if getattr(dtype, "time_zone", None)]
    rows = rows.with_columns(
        pl.col(zoned).dt.convert_time_zone("UTC"),
        pl.col(pl.Binary).bin.encode("hex"),
        pl.selectors.duration().dt.to_string("iso"),
    )
    return rows.with_columns(iso_text(name) for name in zoned)


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """With nested values as JSON text."""
    return _printable(rows).with_columns(
        pl.Series(column.name, [_as_json(value) for value in column.to_list()], pl.String)
        for column in rows
        if column.dtype.is_nested()
    )


def _as_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=_spelled)


def _spelled(value: Any) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)
