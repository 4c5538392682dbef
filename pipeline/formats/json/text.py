"""JSON, as one document, as a record per line, or as documents one after the other."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ..cells import Fault, numbered, stacked
from ..limits import DOCUMENT_BYTES, LINE_BYTES, NESTING, TOO_DEEP, UNFINISHED, check_bytes, too_deep
from ..table import Table
from . import senml
from .documents import NO_RECORD, is_whole, records_in_message, table_of_documents
from .nesting import flattened, nests_too_deep
from .stream import JsonStream

# Numbers stay as they are written, so a nanosecond stamp or a long serial number loses no digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_START = re.compile(r'[\s\x1e]*(\{\s*["}]|\[\s*(\{\s*["}]|\[|\]\s*$))')
_REMARKS = re.compile(r"(?:(?:#|//|```|/\*.*\*/).*\n)+")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BATCH = 20_000


def bare(text: str) -> str:
    """The text without comments above it, or a Markdown fence around it. Its lines keep their numbers."""
    if not (lead := _REMARKS.match(text)):
        return text
    return "\n" * lead[0].count("\n") + re.sub(r"\n```\s*\Z", "\n", text[lead.end() :])


def is_json(start: str) -> bool:
    """A file whose first line was cut off, as by log rotation, is still JSON Lines."""
    lines = start.split("\n", 3)[1:3]
    return bool(_START.match(start)) or (len(lines) == 2 and all(re.match(r'\{".*\}\s*$', line) for line in lines))


def is_json_lines(start: str) -> bool:
    """Whether a file that starts like this has a record on each line, so that it can be read in parts."""
    first, *others = start.lstrip().split("\n", 8)
    try:
        value = _parsed(first.strip("\x1e"))
    except ValueError:
        # The first line is damaged, or it opens a document that goes on.
        whole = [line.rstrip() for line in others[:-1] if line.strip()]
        is_each_a_record = bool(whole) and all(line[:1] + line[-1:] == "{}" for line in whole[:2])
        return is_each_a_record and not first.rstrip().endswith(("[", ",")) and not first.startswith("[")
    return bool(others) and (not is_whole(value) or any(line.strip() for line in others))


def decode_document(text: str, path: str | None) -> Table:
    check_bytes(len(text), DOCUMENT_BYTES, "it is one JSON document of")
    return table_of_documents(list(_documents(text)), "JSON", path)


def decode_lines(text: str, first_line: int, path: str | None) -> Table:
    """A line that is not JSON is a fault, and the others count."""
    lines = [(number, line.strip("\x1e\r\0 \t")) for number, line in enumerate(text.split("\n"), first_line)]
    lines = [line for line in lines if line[1]]
    faults, kept, packs = list[Fault](), list[tuple[int, str]](), list[tuple[int | None, list[Any]]]()

    def frames() -> Iterator[pl.DataFrame]:
        for at in range(0, len(lines), _BATCH):
            records = []
            for number, line in lines[at : at + _BATCH]:
                try:
                    value = _parsed(line)
                    if senml.is_pack(value):
                        packs.append((number, value))
                        continue
                    found = _records_on(line, value, path)
                except (ValueError, UnreadableError) as error:
                    faults.append((number, line, _reason(error)))
                else:
                    records += found
                    kept.extend([(number, line)] * len(found))
            yield flattened(records)

    frame = stacked(frames())
    if len(packs) > len(kept):
        return senml.decode(packs, faults + [(number, line, "this is no SenML pack") for number, line in kept])
    faults += [(number or 0, json.dumps(pack), "a SenML pack among plain records") for number, pack in packs]
    rows = pl.DataFrame(kept, schema={"line": pl.Int64, "text": pl.String}, orient="row")
    return Table(numbered(frame, rows["line"], faults, rows["text"]), format="JSON Lines", text=text.encode())


def _records_on(line: str, value: Any, path: str | None) -> list[Any]:
    if line.count("{") + line.count("[") > NESTING and nests_too_deep(value):
        raise ValueError(TOO_DEEP)
    records = [value] if path is None and "[" not in line else records_in_message(value, path)
    if not all(isinstance(record, dict) for record in records):
        raise ValueError(NO_RECORD)
    return records


def _parsed(line: str) -> Any:
    if len(line) > LINE_BYTES:
        raise ValueError(f"the line is longer than {LINE_BYTES // 2**20} MiB")
    try:
        return _mended(_DECODER.decode(line), line)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _mended(value: Any, text: str) -> Any:
    """JSON can spell half a character, which no table can hold."""
    if "\\u" not in text or not _SURROGATE.search(text):
        return value
    return _DECODER.decode(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace").decode())


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"this is not JSON: {error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
    return str(error)


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each document, with the line on which it starts."""
    stream = JsonStream(_DECODER, text)
    while stream.peek():
        try:
            yield stream.line(), _mended(*stream.value())
        except RecursionError:
            raise too_deep() from None
        except json.JSONDecodeError as error:
            raise UnreadableError(
                f"line {error.lineno}, character {error.colno}: the JSON is cut short or damaged "
                f"({error.msg.lower().removesuffix(' at')}). {UNFINISHED}"
            ) from None
