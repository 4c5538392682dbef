"""Batches of rows to a file, by format."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ..formats.cell_text import iso_text
from ..model.errors import UsageError, require
from .dialect import SEPARATORS, Dialect
from .header import Heading
from .sheets import MOST_EXACT

_Batches = Iterable[pl.DataFrame]
_ROWS_IN_A_SHEET, _LETTERS_IN_A_CELL = 2**20 - 1, 2**15 - 1


def write(path: Path, format: str, schema: pl.Schema, batches: _Batches) -> None:
    """Parquet is compressed with zstd."""
    if format == "parquet":
        _parquet(path, schema, batches)
    elif format in SEPARATORS:
        write_delimited(path, Dialect(SEPARATORS[format], Heading(0, schema.names()), is_quoted=True), batches)
    elif format == "xlsx":
        _workbook(path, schema, batches)
    elif format == "msgpack":
        write_records(path, format, (rows.iter_rows(named=True) for rows in batches))
    else:
        _json(path, format, (_printable(rows).write_ndjson() for rows in batches))


def write_delimited(path: Path, dialect: Dialect, batches: _Batches) -> None:
    heading = dialect.heading
    options: dict[str, Any] = {"separator": dialect.separator or "\t", "quote_style": "never"}
    if dialect.is_quoted:
        # A row of one empty cell would be an empty line, which readers skip.
        options |= {"quote_style": "necessary", "null_value": '""' * (len(heading.names) == 1)}
    with open(path, "wb") as file:
        pl.DataFrame(schema=heading.names).write_csv(file, include_header=heading.has_header, **options)
        for rows in batches:
            _flat(rows).write_csv(file, include_header=False, **options)


def write_records(path: Path, format: str, batches: Iterable[Iterable[Any]]) -> None:
    if format == "msgpack":
        import msgpack

        pack = msgpack.Packer(datetime=True, default=_spelled).pack
        with open(path, "wb") as file:
            file.writelines(pack(each if type(each) is dict else [each]) for batch in batches for each in batch)
    else:
        encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
        _json(path, format, ("".join(f"{encode(each)}\n" for each in batch) for batch in batches))


def _parquet(path: Path, schema: pl.Schema, batches: _Batches) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, pl.DataFrame(schema=schema).to_arrow().schema, compression="zstd") as writer:
        for rows in batches:
            writer.write_table(rows.to_arrow())


def _json(path: Path, format: str, blocks: Iterable[str]) -> None:
    """Each block has a line for each of its records."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        if format != "json":
            file.writelines(blocks)
            return
        file.write("[")
        for number, block in enumerate(filter(None, blocks)):
            file.write(",\n" * bool(number) + block[:-1].replace("\n", ",\n"))
        file.write("]\n")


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
                sheet.write_row(number, 0, [_cell(value) for value in row])
            n_rows += rows.height


def _cell(value: Any) -> Any:
    """A workbook would round a long whole number, and cut a long text short."""
    if isinstance(value, str) and len(value) > _LETTERS_IN_A_CELL:
        raise UsageError(f"`{value[:40]}...` is longer than a workbook's cell can be. Choose another --format.")
    return str(value) if isinstance(value, int) and abs(value) > MOST_EXACT else value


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
