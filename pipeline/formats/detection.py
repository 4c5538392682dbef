"""Telling a format by its content, and decoding it. Nothing here needs a time, a sid or a channel."""

from typing import Literal

from . import archives, line_protocol, parquet, solinst
from .encodings import encoding_of, is_wide, text_of
from .json import messagepack
from .json import text as jsontext
from .table import Table

Format = Literal["json", "jsonl", "line protocol", "xle", "msgpack", "parquet", "netcdf", "xlsx"]

_SIGNATURES: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"\x89HDF\r\n\x1a\n": "netcdf"}
_SIGNATURES |= {b"CDF\x01": "netcdf", b"CDF\x02": "netcdf", b"CDF\x05": "netcdf"}
_OPENING = 2**16
_GLANCE = 2**11


def format_of(data: bytes, encoding: str | None = None) -> Format | None:
    """None for an archive, and for delimited or aligned text. Only a workbook needs more than the first bytes."""
    if found := next((name for signature, name in _SIGNATURES.items() if data.startswith(signature)), None):
        return found
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return "parquet"
    if archives.wrapper_of(data):
        return "xlsx" if archives.is_workbook(data) else None
    if messagepack.is_msgpack(data[:300]):
        return "msgpack"
    encoding = encoding_of(data, encoding)
    data = data if is_wide(encoding) else data.lstrip(b"\0")
    if not any(sign in data[:_GLANCE] for sign in (b"{", b"[", b"=", b"<")):
        return None
    start = text_of(data[:_OPENING], encoding)
    if jsontext.is_json(bare := jsontext.bare(start)):
        return "jsonl" if jsontext.is_json_lines(bare) else "json"
    if solinst.is_xle(start):
        return "xle"
    return "line protocol" if line_protocol.is_line_protocol(start) else None


def table_of(
    data: bytes, format: Format, *, first_line: int = 1, records: str | None = None, encoding: str | None = None
) -> Table:
    """The cells of any format but a workbook, which has `grids`. `records` is the dotted path of a list of records."""
    match format:
        case "json":
            return jsontext.decode_document(jsontext.bare(text_of(data, encoding)), records)
        case "jsonl":
            return jsontext.decode_lines(text_of(data, encoding), first_line, records)
        case "line protocol":
            return line_protocol.decode(text_of(data, encoding), first_line)
        case "xle":
            return solinst.decode(text_of(data, encoding))
        case "msgpack":
            return messagepack.decode(data, records)
        case "parquet":
            return parquet.decode(data)
        case "netcdf":
            from . import netcdf

            return netcdf.decode(data)
    raise ValueError(f"{format} is not one table.")
