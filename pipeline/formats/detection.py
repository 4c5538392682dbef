"""Telling a format by its content, and decoding it. Nothing here needs a time, a sid or a channel."""

from collections.abc import Callable
from typing import Literal

from . import archives, line_protocol, parquet
from .campbell import tob
from .encodings import encoding_of, is_wide, text_of
from .json import messagepack
from .json import text as jsontext
from .lines import ames, arrays, smet, tomst, zrxp
from .markup import solinst, waterml1, waterml2
from .table import Table

Format = Literal[
    "json", "jsonl", "line protocol", "msgpack", "parquet", "netcdf", "xlsx", "tob",
    "xle", "waterml 1", "waterml 2",
    "smet", "zrxp", "ames", "tomst", "arrays",
]  # fmt: skip

_SIGNATURES: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"\x89HDF\r\n\x1a\n": "netcdf"}
_SIGNATURES |= {b"CDF\x01": "netcdf", b"CDF\x02": "netcdf", b"CDF\x05": "netcdf"}
_SIGNATURES |= dict.fromkeys(tob.SIGNATURES, "tob")
_OF_LINES: dict[Format, Callable[[str], bool]] = {"smet": smet.is_smet, "zrxp": zrxp.is_zrxp, "ames": ames.is_ames}
_OF_LINES |= {"tomst": tomst.is_tomst}
_OF_XML: dict[Format, Callable[[str], bool]] = {"xle": solinst.is_xle, "waterml 1": waterml1.is_waterml1}
_OF_XML |= {"waterml 2": waterml2.is_waterml2}
_OPENING = 2**16
_GLANCE = 2**11


def format_of(data: bytes, encoding: str | None = None, time: tuple[str, ...] = ()) -> Format | None:
    """None for an archive, and for delimited or aligned text. Only a workbook needs more than the first bytes.

    A source's `time` settles whether lines without a header are a logger's arrays.
    """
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
    glance = text_of(data[:_GLANCE], encoding)
    if found := next((name for name, is_it in _OF_LINES.items() if is_it(glance)), None):
        return found
    if arrays.starts_like_arrays(glance) and arrays.are_arrays(text_of(data[:_OPENING], encoding), time):
        return "arrays"
    if not any(sign in data[:_GLANCE] for sign in (b"{", b"[", b"=", b"<")):
        return None
    start = text_of(data[:_OPENING], encoding)
    if jsontext.is_json(bare := jsontext.bare(start)):
        return "jsonl" if jsontext.is_json_lines(bare) else "json"
    if start.lstrip().startswith("<") and (found := next((n for n, is_it in _OF_XML.items() if is_it(start)), None)):
        return found
    return "line protocol" if line_protocol.is_line_protocol(start) else None


def table_of(
    data: bytes, format: Format, *, first_line: int = 1, records: str | None = None, encoding: str | None = None
) -> Table:
    """The cells of a format that is one table of records. `records` is the dotted path of a list of records."""
    match format:
        case "json":
            return jsontext.decode_document(jsontext.bare(text_of(data, encoding)), records)
        case "jsonl":
            return jsontext.decode_lines(text_of(data, encoding), first_line, records)
        case "line protocol":
            return line_protocol.decode(text_of(data, encoding), first_line)
        case "xle":
            return solinst.decode(text_of(data, encoding))
        case "waterml 1":
            return waterml1.decode(text_of(data, encoding))
        case "waterml 2":
            return waterml2.decode(text_of(data, encoding))
        case "msgpack":
            return messagepack.decode(data, records)
        case "parquet":
            return parquet.decode(data)
        case "netcdf":
            from . import netcdf

            return netcdf.decode(data)
    raise ValueError(f"{format} is not one table.")
