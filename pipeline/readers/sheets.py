"""From pieces in any format, packed or not, to sheets of cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from ..formats import limits
from ..formats.archives import unpack
from ..formats.cells import size_of
from ..formats.encodings import text_framing
from ..formats.piece import Framing, Piece
from ..formats.table import FAULT, LINE, Table
from ..model.errors import UnreadableError
from . import structured
from .file import File, Part, Sheet
from .layout.delimited import Numeric, body_of, sheets_of
from .layout.refusals import no_time
from .layout.sniffer import Sniffer
from .layout.splitter import Body
from .messages import select
from .time.wall_clock import as_text
from .time_columns import TimeColumns, find_time

_ARCHIVES_IN_ARCHIVES = 3
_ROWS_TO_FIND_A_TIME = 20
_SOUNDS = (b"fLaC", b"RIFF", b"RF64", b"RIFX")


def framing(start: bytes) -> Framing:
    """How a file that starts with these bytes may be cut."""
    if start.startswith(_SOUNDS):
        return Framing()
    return structured.framing(start) or text_framing(start)


def decode(files: Sequence[File], sniffer: Sniffer, numeric: Numeric, memory: int) -> list[Sheet]:
    """The tables of these files. One that can't be decoded is refused."""
    found: list[Sheet | Body] = []
    for file in files:
        try:
            with limits.for_a_file_of(len(file.piece.data)):
                found += _contents(file, sniffer, min(limits.room(), memory // 4))
        except UnreadableError as error:
            file.refuse(error)
    texts = list(sheets_of([each for each in found if isinstance(each, Body)], numeric))
    for sheet in texts:
        _select(sheet)
    return [*(each for each in found if isinstance(each, Sheet)), *texts]


def _select(sheet: Sheet) -> None:
    file = sheet.parts[0].file
    try:
        if (file.source.where or file.source.counter) and (
            counts := select(sheet.table, file.source, file.facts.get("counts", {}))
        ):
            file.facts["counts"] = counts
    except UnreadableError as error:
        for file in sheet.files.values():
            file.refuse(error)


def _contents(file: File, sniffer: Sniffer, limit: int) -> list[Sheet | Body]:
    piece = file.piece
    if file.is_tail or (members := unpack(piece.data, limit)) is None:
        return _decoded(file, replace(piece, memo=file.facts.get("decoder")), sniffer, None)
    found, n_lines, size, problems = list[Sheet | Body](), 0, 0, list[tuple[int, str]]()
    for number, (name, data) in enumerate(_members(members, limit, 1)):
        try:
            contents = _decoded(file, Piece(f"{piece.path}/{name}", data), sniffer, number)
        except UnreadableError as error:
            problems.append((len(data), f"{name}: {error}" if len(members) > 1 else str(error)))
            continue
        n_lines = max([_number_on(each, n_lines) for each in contents], default=n_lines)
        found += contents
        size += sum(size_of(each.table.cells) for each in contents if isinstance(each, Sheet))
        limits.check_growth(size)
    if problems and not found:
        raise UnreadableError(max(problems)[1])
    file.report.warnings += [f"passed over its member {problem.split('. ')[0]}" for _, problem in problems[:5]]
    file.facts.clear()
    return found


def _members(members: list[tuple[str, bytes]], limit: int, depth: int) -> Iterator[tuple[str, bytes]]:
    """With archives in archives opened, all within one limit."""
    room = limit - sum(len(data) for _, data in members)
    for name, data in members:
        if (inner := unpack(data, max(room, 0))) is None:
            yield name, data
            continue
        if depth == _ARCHIVES_IN_ARCHIVES:
            raise UnreadableError(f"it has archives in archives, more than {depth} deep. Unpack it.")
        for each in _members(inner, room, depth + 1):
            room -= len(each[1])
            yield each


def _number_on(content: Sheet | Body, n_before: int) -> int:
    """Numbers a member's lines on from those of the members before it, and gives the last number."""
    if isinstance(content, Body):
        content.first_line += n_before
        content.part.n_before = n_before
        return content.first_line + content.n_lines - 1
    content.parts[0].n_before = n_before
    content.table.cells = content.table.cells.with_columns(pl.col(LINE) + n_before)
    return int(content.table.cells.select(pl.col(LINE).max()).item() or n_before)


def _decoded(file: File, piece: Piece, sniffer: Sniffer, member: int | None) -> list[Sheet | Body]:
    if piece.data.startswith(_SOUNDS):
        from ..formats import audio

        tables = audio.decode(piece, file.source)
    else:
        tables = None if "sample" in file.facts and file.is_tail else structured.decode(piece, file.source)
    if tables is None:
        return [body] if (body := body_of(file, sniffer, piece.data, member)) else []
    if member is None and tables and tables[0].head is not None:
        file.report.head = tables[0].head
        file.report.last_line = tables[0].last_line or piece.first_line - 1 + piece.data.count(b"\n", piece.head)
        file.facts["decoder"] = tables[0].memo
    return [_sheet(table, file, member) for table in tables]


def _sheet(table: Table, file: File, member: int | None) -> Sheet:
    file.report.warnings += table.warnings
    for doubt in table.doubts:
        file.doubt(doubt)
    table.cells = table.cells.with_columns(
        pl.col(LINE).cast(pl.Int64) if LINE in table.cells else pl.int_range(1, pl.len() + 1).alias(LINE),
        _part=pl.lit(0, pl.UInt32),
        _piece=pl.lit(file.number, pl.UInt32),
    )
    return Sheet(table, _time_of(table, file), [Part(file, table.meta, table.preamble, None, member, table.text)])


def _time_of(table: Table, file: File) -> TimeColumns | None:
    """None where there is no sound row to judge by, and for another table than the source's."""
    if file.source.table not in (None, table.meta.get("table")):
        return None
    is_counted = table.time and " since " in table.units.get(table.time[0], "")
    if is_counted and not file.source.time_format and file.source.time in ((), table.time):
        return TimeColumns((("stamp", table.time[0]),))
    cells = table.cells.filter(pl.col(FAULT).is_null()) if FAULT in table.cells else table.cells
    spread = cells.gather_every(max(1, cells.height // _ROWS_TO_FIND_A_TIME))
    texts = {name: as_text(spread[name]).fill_null("") for name in table.headers if not spread[name].dtype.is_nested()}
    rows = pl.DataFrame(texts).to_dicts()
    for row in rows:
        if time := find_time(row, file.source, table.time):
            return time
    if not rows or file.is_tail:
        return None
    raise no_time(rows[0], file.source)
