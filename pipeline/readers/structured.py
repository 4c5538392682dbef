"""The structured formats as the readers want them: piece by piece, under a source's settings."""

import codecs
import json
from typing import Any

import polars as pl

from ..formats import archives, limits, line_protocol
from ..formats.campbell import tob
from ..formats.cells import size_of
from ..formats.detection import Format, format_of, table_of
from ..formats.encodings import encoding_of, is_wide, plain, wide_encoding
from ..formats.lines import catalog, tomst
from ..formats.piece import Framing, Piece
from ..formats.table import Table
from ..formats.workbook import grids, serial_shift
from ..model.errors import UnreadableError
from ..settings import Source
from . import messages

_APPENDABLE = ("jsonl", "line protocol", *catalog.FORMATS)


def framing(start: bytes) -> Framing | None:
    """How a file that starts with these bytes may be cut, or None if it is of none of these formats."""
    if archives.wrapper_of(start):
        return Framing()
    if (format := format_of(start)) is None:
        return None
    if format == "tob":
        return tob.framing(start)
    return Framing(b"\n" if format in _APPENDABLE and not wide_encoding(start) else None)


def decode(piece: Piece, source: Source) -> list[Table] | None:
    """The tables of a piece, or None if it is of none of these formats."""
    memo = _recalled(piece)
    format = memo.get("format") or format_of(piece.data, source.encoding, source.time)
    # With `columns`, a source says for itself how its lines are to be read.
    if format is None or (format in catalog.FORMATS and source.columns and not memo):
        return None
    if format == "xlsx":
        return _sheets(piece.data, source)
    # A later part lacks the mark that overruled the setting.
    is_marked = memo.get("is_marked") or piece.data.startswith(codecs.BOM_UTF8)
    encoding = None if is_marked else encoding_of(piece.data, source.encoding)
    settled: dict[str, Any] = {"format": format} | ({"is_marked": True} if is_marked else {})
    if format == "tob":
        tables, settled["reversal"] = tob.decode(piece.data, piece.first_line, memo.get("reversal", 0))
    elif format in catalog.FORMATS:
        tables, settled["carried"] = _of_lines(piece, format, source, encoding, memo)
    else:
        tables = _of_records(piece, format, source, encoding, memo)
        settled |= {"time": tables[0].time, "sid": tables[0].sid} if tables else {}
    if format == "line protocol" and source.table:
        source = source.model_copy(update={"where": {"measurement": (source.table,), **source.where}})
    settled["counts"] = memo.get("counts", {})
    for table in tables:
        limits.check_growth(size_of(table.cells))
        if memo and (format in ("jsonl", "line protocol") or not table.headers):
            _keep_named_columns(table, source)
        settled["counts"] = messages.select(table, source, settled["counts"], is_whole=format not in _APPENDABLE)
        if format in _APPENDABLE and not is_wide(encoding):
            table.head = 0
    if tables and tables[0].head is not None:
        tables[0].memo = json.dumps(settled)
    return tables


def _of_records(
    piece: Piece, format: Format, source: Source, encoding: str | None, memo: dict[str, Any]
) -> list[Table]:
    # A source that names GeoJSON's own fields reads it as the plain JSON that it is, even if an agency wrote it.
    is_plain = format == "json" and '"properties.' in source.model_dump_json() and b'"features"' in piece.data
    records = source.records or ("features" if is_plain else None)
    table = table_of(piece.data[piece.head :], format, first_line=piece.first_line, records=records, encoding=encoding)
    if table.cells.is_empty() and not memo:
        return []
    if format not in ("parquet", "netcdf"):
        _find_roles(table, memo)
    if format == "line protocol" and source.table:
        table.meta["table"] = source.table
    if format == "line protocol" and not source.sid:
        line_protocol.warn_of_shared_sids(table)
    return [table]


def _of_lines(
    piece: Piece, format: Format, source: Source, encoding: str | None, memo: dict[str, Any]
) -> tuple[list[Table], list[str]]:
    text = plain(piece.data, encoding)
    tables, carried = catalog.decode(text, format, piece.first_line, memo.get("carried", ()), source.time)
    for table in tables:
        if format == "tomst" and (serial := tomst.serial_in(piece.path)):
            table.meta["serial"] = serial
        if format == "ames" and table.headers and not table.time:
            table.time = (table.headers[0],)
            if not source.time_format:
                raise UnreadableError(
                    f"its header doesn't say that `{table.headers[0][:80]}` is a time, and from when it counts.",
                    'If it is one, set `time_format`, such as "days since 2025-12-31", for this source in '
                    "sensorlake.yaml, then run again.",
                    "time_format",
                )
    return tables, carried


def _recalled(piece: Piece) -> dict[str, Any]:
    """What the earlier parts of an appended file have settled."""
    return json.loads(piece.memo) if piece.memo and piece.memo.startswith('{"format"') else {}


def _find_roles(table: Table, memo: dict[str, Any]) -> None:
    if not table.time:
        table.time = tuple(memo.get("time") or filter(None, [messages.time_header(table)]))
    table.sid = table.sid or memo.get("sid") or messages.sender_header(table)
    if table.format == line_protocol.FORMAT and table.sid is None:
        table.sid = "series"


def _keep_named_columns(table: Table, source: Source) -> None:
    """The few records of a later part may all lack a key. They are then rejected, and the file is not refused."""
    named = {*(source.time or table.time), source.sid.column if source.sid else table.sid}
    present = {word.casefold() for header in table.headers for word in (header, header.rpartition(".")[2])}
    absent = sorted(name for name in named if name and name.casefold() not in present)
    table.cells = table.cells.hstack([pl.Series(name, [None] * table.cells.height, pl.String) for name in absent])
    table.time = table.time if set(table.time) <= set(table.headers) else ()
    table.sid = table.sid if table.sid in table.headers else None


def _sheets(data: bytes, source: Source) -> list[Table]:
    from .layout.grids import table_of_grid

    tables, sheets = [], grids(data)
    chosen = [name for name in sheets if name == source.table] or list(sheets)
    for name in chosen:
        if (table := table_of_grid(sheets[name], source)) is not None:
            table.format, table.meta["table"], table.serial_shift = "xlsx", name, serial_shift(data)
            messages.select(table, source, {})
            tables.append(table)
    # A workbook with no number in it has only its headers so far, which is no error.
    if not tables and any(column.str.contains(r"^-?\d").any() for grid in sheets.values() for column in grid):
        raise UnreadableError(
            f"no sheet holds a time series (there are: {', '.join(sheets)}). "
            "Name the time column with `time` for this source in sensorlake.yaml, or exclude the file."
        )
    return tables
