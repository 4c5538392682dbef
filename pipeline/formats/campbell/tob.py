"""TOB1, TOB2 and TOB3: lines of text that describe a logger's table, and then its records in binary."""

import csv
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...model.errors import UnreadableError
from ..cells import KEPT_CHARACTERS, numbered, unique_names
from ..encodings import decoded
from ..limits import LINE_BYTES, check_table
from ..piece import Framing
from ..table import Table
from ..times.texts import DAY, NANOS
from .conventions import logger_in, markers_of
from .frames import Frames, bytes_at, records_in
from .values import Array, signs_of_reversal, stored_as, times_of, values_of

SIGNATURES = (b'"TOB1",', b'"TOB2",', b'"TOB3",')
_STEPS = {"": 1, "NSEC": 1, "USEC": 10**3, "MSEC": 10**6, "SEC": NANOS, "MIN": 60 * NANOS, "HR": DAY // 24, "DAY": DAY}
_AGAIN = "Copy it from the logger again, in binary mode, or convert it to TOA5."
_TIME, _NUMBER = "TIMESTAMP", "RECORD"
_Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class _Header:
    format: str
    text: str
    size: int
    meta: dict[str, str]
    names: list[str]
    units: list[str]
    processing: list[str]
    types: list[str]
    record: np.dtype[Any]
    frames: Frames | None


def framing(start: bytes) -> Framing:
    """A file may be cut after any frame, or in TOB1 after any record."""
    try:
        header = _header(start)
    except UnreadableError:
        header = None
    if header is None:
        return Framing()
    return Framing(head=header.size, record=header.frames.size if header.frames else header.record.itemsize)


def decode(data: bytes, first_line: int, reversal: int) -> tuple[list[Table], int]:
    """The table that the logger's TOA5 file would hold, or none while the header is unfinished. A record is a line.

    Some loggers write IEEE8 with its high byte first. `reversal` counts the signs of that in a file's parts so far.
    """
    if (header := _header(data)) is None:
        return [], reversal
    body = np.frombuffer(data, np.uint8, offset=header.size)
    check_table(len(body) // header.record.itemsize, len(header.names))
    records, own, damaged = _framed(body, header, header.frames) if header.frames else _unframed(data, header)
    table = Table(pl.DataFrame(), time=(_TIME,), meta=dict(header.meta), preamble=header.text, format=header.format)
    reversal += signs_of_reversal([records[f"f{at}"] for at, type in enumerate(header.types) if type == "IEEE8"])
    if reversal > 0:
        table.warnings.append("its IEEE8 numbers are read high byte first, against its header: else they are absurd")
    fields = [at for at, name in enumerate(header.names) if header.frames or name not in ("SECONDS", "NANOSECONDS")]
    for at, name in zip(fields, unique_names([*own, *(header.names[at] for at in fields)])[len(own) :], strict=True):
        stored, type = records[f"f{at}"], header.types[at]
        own[name] = values_of(stored.byteswap() if type == "IEEE8" and reversal > 0 else stored, type)
        if name != _NUMBER:
            table.missing[name] = markers_of(header.meta.get("model", ""))
            table.units |= {name: header.units[at]} if header.units[at] else {}
            table.processing |= {name: header.processing[at]} if header.processing[at] else {}
    first = max(first_line, header.text.count("\n") + 1)
    faults = [
        (line, body[start:end][:KEPT_CHARACTERS].tobytes().hex(), f"{end - start:,} bytes are cut short or damaged")
        for line, (start, end) in enumerate(damaged, first + len(records))
    ]
    table.cells = numbered(pl.DataFrame(own), pl.int_range(first, first + len(records), eager=True), faults)
    table.head, table.last_line = header.size, first + table.cells.height - 1
    return [table], reversal


def _framed(body: Array, header: _Header, frames: Frames) -> tuple[Array, dict[str, pl.Series], _Spans]:
    """The records, the columns that their frames give them, and the damaged bytes."""
    found = records_in(body, frames, header.record.itemsize)
    own = {_TIME: times_of(found.seconds, found.nanoseconds)}
    own |= {_NUMBER: pl.Series(found.numbers)} if header.format == "TOB3" else {}
    return bytes_at(body, found.places, header.record.itemsize).view(header.record).ravel(), own, found.damaged


def _unframed(data: bytes, header: _Header) -> tuple[Array, dict[str, pl.Series], _Spans]:
    """Nothing marks where a record starts, so none is trusted after one whose time is impossible."""
    if data.find(SIGNATURES[0], header.size) > 0:
        raise UnreadableError("it has a second header among its records. Split it there into two files.")
    n_bytes, size = len(data) - header.size, header.record.itemsize
    records = np.frombuffer(data, header.record, n_bytes // size, header.size)
    clock = {
        name: records[f"f{at}"].astype(np.int64)
        for at, name in enumerate(header.names)
        if name in ("SECONDS", "NANOSECONDS") and header.types[at] in ("ULONG", "LONG", "UINT4", "INT4")
    }
    if "SECONDS" not in clock:
        raise UnreadableError("line 2: its records have no time. Collect the table again, with time stamps.")
    nanoseconds = clock.get("NANOSECONDS", np.zeros(len(records), np.int64))
    n_sound = int(np.append((nanoseconds < 0) | (nanoseconds >= NANOS), True).argmax())
    own = {_TIME: times_of(clock["SECONDS"], nanoseconds)[:n_sound]}
    return records[:n_sound], own, [(n_sound * size, n_bytes)] if n_sound * size < n_bytes else []


def _header(data: bytes) -> _Header | None:
    format = data[1:5].decode()
    n_lines = 5 if format == "TOB1" else 6
    *lines, _ = data[:LINE_BYTES].split(b"\n", n_lines)
    if len(lines) < n_lines and len(data) < LINE_BYTES and b"\0" not in data:
        return None
    texts = [decoded(line, None).strip() for line in lines]
    try:
        rows = [next(csv.reader([text])) for text in texts]
    except csv.Error:
        rows = []
    if len(rows) < n_lines or len({len(row) for row in rows[-4:]}) > 1 or not rows[-1]:
        raise UnreadableError(f"its header doesn't give each field a name, a unit, a processing and a type. {_AGAIN}")
    names, units, processing, types = ([cell.strip() for cell in row] for row in rows[-4:])
    types = [type.upper() for type in types]
    check_table(1, len(names))
    for name, type in zip(names, types, strict=True):
        if stored_as(type) is None:
            raise UnreadableError(f"line {n_lines}: `{name}` has the unknown type `{type[:20]}`. Convert it to TOA5.")
    record = np.dtype([(f"f{at}", stored_as(type)) for at, type in enumerate(types)])
    frames = None if format == "TOB1" else _frames(rows[1], 12 if format == "TOB3" else 8, record.itemsize)
    meta = logger_in([*rows[0][:7], rows[1][0]] if frames else rows[0])
    text, size = "".join(f"{text}\n" for text in texts), sum(map(len, lines)) + n_lines
    return _Header(format, text, size, meta, names, units, processing, types, record, frames)


def _frames(fields: list[str], header: int, record_size: int) -> Frames:
    """The second line has the table's name, its interval, a frame's size, the table's size, the stamp and the tick."""
    steps = "|".join(_STEPS)
    said = re.fullmatch(
        rf"(\d{{1,9}}) *({steps}),(\d{{1,6}}),\d*,(\d{{1,5}}),SEC(\d{{0,3}})([NUM]SEC)",
        ",".join(field.strip().upper() for field in fields[1:6]),
    )
    if not said or int(said[3]) < header + record_size + 4 or int(said[1]) * _STEPS[said[2]] > 366 * DAY:
        raise UnreadableError(f"line 2: it doesn't describe frames that could hold these records. {_AGAIN}")
    # By Campbell's own reader, the old `SecUsec` counts tens of microseconds.
    tick = int(said[5] or (10 if said[6] == "USEC" else 1)) * _STEPS[said[6]]
    return Frames(int(said[3]), header, int(said[4]), int(said[1]) * _STEPS[said[2]], tick)
