"""Batches of rows to a file, by format. Exports, the commands that print tables and the file tools all write here."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, islice
from typing import IO, Any

import polars as pl

from ..model.errors import UsageError
from .cell_text import for_spreadsheets, iso_text, with_iso_times
from .workbook import MOST_EXACT, ROWS_PER_SHEET, new_book

SEPARATORS = {"csv": ",", "tsv": "\t", "psv": "|", "txt": "\t"}
_Batches = Iterable[pl.DataFrame]
_LETTERS_IN_A_CELL = 2**15 - 1
# As text, rows take several times their memory.
_CELLS_PER_BLOCK = 2**20


def write_result(
    file: IO[bytes], format: str, batches: Iterator[pl.DataFrame], about: Mapping[str, object], *, is_saved: bool = True
) -> None:
    file.writelines(result_bytes(format, batches, about, is_saved=is_saved))


def result_bytes(
    format: str, batches: Iterator[pl.DataFrame], about: Mapping[str, object], *, is_saved: bool = True
) -> Iterator[bytes]:
    """A table of the lake, from at least one batch. CSV that `is_saved` is safe to open in a spreadsheet."""
    if format == "csv":
        for number, rows in enumerate(map(for_spreadsheets if is_saved else with_iso_times, _blocks(batches))):
            rows.write_csv(buffer := io.BytesIO(), include_header=not number)
            yield buffer.getvalue()
    elif format in ("json", "jsonl"):
        yield from _json(format, (with_iso_times(rows).write_ndjson() for rows in _blocks(batches)), ",")
    else:
        # The same keys as in the lake's own objects.
        metadata = {f"sensorlake.{key}": json.dumps(value) for key, value in about.items()} or None
        ahead = list(islice(batches, 2))
        if len(ahead) == 1:
            ahead.pop().write_parquet(buffer := io.BytesIO(), metadata=metadata)
            yield buffer.getvalue()
        else:
            yield from _parquet(ahead[0].schema, chain((ahead.pop(0) for _ in range(2)), batches), metadata)


def _blocks(batches: _Batches) -> Iterator[pl.DataFrame]:
    for rows in batches:
        yield from rows.iter_slices(max(1, _CELLS_PER_BLOCK // rows.width)) if rows.height else [rows]


def write(file: IO[bytes], format: str, schema: pl.Schema, batches: _Batches, **dialect: Any) -> None:
    """Any table, with its text unchanged. Delimited text needs at least one batch, and takes polars' options."""
    if format == "parquet":
        file.writelines(_parquet(schema, batches))
    elif format in SEPARATORS:
        # A row of one empty cell would be an empty line, which readers skip.
        usual: dict[str, Any] = {"separator": SEPARATORS[format], "null_value": '""' * (len(schema) == 1)}
        for rows in batches:
            _flat(rows).write_csv(file, **usual | dialect)
            dialect["include_header"] = False
    elif format == "xlsx":
        _workbook(file, schema, batches)
    elif format == "msgpack":
        write_records(file, format, (rows.iter_rows(named=True) for rows in batches))
    else:
        file.writelines(_json(format, (_printable(rows).write_ndjson() for rows in batches)))


def write_records(file: IO[bytes], format: str, batches: Iterable[Iterable[Any]]) -> None:
    if format == "msgpack":
        import msgpack

        pack = msgpack.Packer(datetime=True, default=_spelled).pack
        file.writelines(pack(each if type(each) is dict else [each]) for batch in batches for each in batch)
    else:
        encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
        file.writelines(_json(format, ("".join(f"{encode(each)}\n" for each in batch) for batch in batches)))


def _parquet(schema: pl.Schema, batches: _Batches, metadata: dict[str, str] | None = None) -> Iterator[bytes]:
    """polars can't add to a Parquet file."""
    import pyarrow.parquet as pq

    fields, buffer = pl.DataFrame(schema=schema).to_arrow().schema, io.BytesIO()
    with pq.ParquetWriter(buffer, fields.with_metadata(metadata) if metadata else fields, compression="zstd") as writer:
        for rows in batches:
            writer.write_table(rows.to_arrow())
            yield buffer.getvalue()
            buffer.truncate(buffer.seek(0))
    yield buffer.getvalue()


def _json(format: str, blocks: Iterable[str], comma: str = ",\n") -> Iterator[bytes]:
    """Each block has a line for each of its records."""
    if format != "json":
        yield from map(str.encode, blocks)
        return
    opening = "["
    for block in filter(None, blocks):
        yield (opening + block[:-1].replace("\n", comma)).encode()
        opening = comma
    yield b"[]\n" if opening == "[" else b"]\n"


def _workbook(file: IO[bytes], schema: pl.Schema, batches: _Batches) -> None:
    with new_book(file, nan_inf_to_errors=True, default_date_format="yyyy-mm-dd hh:mm:ss") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, schema.names())
        for number, row in enumerate((row for rows in batches for row in _flat(rows).iter_rows()), 1):
            if number > ROWS_PER_SHEET:
                raise UsageError(f"A sheet holds {ROWS_PER_SHEET:,} rows at most. Lower --max-rows.")
            sheet.write_row(number, 0, [_cell(value) for value in row])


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
