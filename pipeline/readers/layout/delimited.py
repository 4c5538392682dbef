"""Text in columns, of any dialect: from files to sheets of cells."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...formats.encodings import (
    decoded,
    encoding_of,
    is_binary,
    is_wide,
    length_of_lines,
    plain,
    refuse_beyond_limits,
    wide_encoding,
)
from ...formats.table import Table
from ...model.errors import UnreadableError
from ..file import File, Part, Sheet
from ..numbers import decimal_shown
from .fields import split
from .layout import Head, Layout
from .refusals import refuse_lone_line
from .sections import sections_of
from .short_rows import forget_far_rows
from .sniffer import Sniffer
from .splitter import Body, joined, lines_in, split_carefully, split_quickly

# Which of a table's columns may be parsed as numbers straight away.
Numeric = Callable[[Sheet], Collection[str]]


def body_of(file: File, sniffer: Sniffer, data: bytes, member: int | None = None) -> Body | None:
    """The lines under the head of a file, or of a member of an archive. None if there are no rows yet."""
    piece, encoding = file.piece, encoding_of(data, file.source.encoding)
    # Line ends that only the setting shows are no place to cut a file.
    is_opaque = is_wide(encoding) and not wide_encoding(data)
    if is_binary(decoded(data[:2048], encoding).encode() if is_opaque else data) and not file.is_tail:
        raise UnreadableError(
            "this is neither text nor a format that sensorlake knows. Export it as CSV, or `exclude` it in the source."
        )
    text = plain(data[piece.head :], encoding)
    # numpy counts three times as fast as `bytes.count`.
    n_lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    file.report.last_line = piece.first_line - 1 + n_lines
    refuse_beyond_limits(text, piece.first_line, n_lines)
    is_finished = text.endswith(b"\n")
    if text and not is_finished:
        text, n_lines = text + b"\n", n_lines + 1
    if file.is_tail:
        return _tail(file, sniffer, plain(data[: piece.head], encoding), text, n_lines)
    if (head := sniffer.head_of(text)) is None:
        refuse_lone_line(text.decode(), file.source, is_finished=is_finished)
        return None
    if member is None and head.sample is not None and not is_opaque:
        file.report.head = length_of_lines(data, len(head.lines), wide_encoding(data))
        file.facts["sample"] = head.sample
    part, n_head = Part(file, head.meta, head.text, len(head.lines) + 1, member, text), len(head.lines)
    return Body(part, head, text, len(part.preamble.encode()), n_head + 1, n_lines - n_head)


def _tail(file: File, sniffer: Sniffer, top: bytes, text: bytes, n_lines: int) -> Body | None:
    """A later part is read as the file's first row was, unless another head has come since."""
    file.report.head, facts = file.piece.head, file.facts
    sample = f"{facts['sample']}\n".encode() if "sample" in facts else text
    head = sniffer.head_of(facts["head"].encode() + sample if "head" in facts else top + sample)
    if head is None:
        return None
    if "head" in facts and (first := sniffer.head_of(top + f"{facts.get('first_sample')}\n".encode())):
        head = head.after(first)
    forget_far_rows(file)
    rest = facts.pop("rest", "").encode()
    n_before = rest.count(b"\n")
    part = Part(file, head.meta, head.text + (top.decode() if "head" in facts else ""), file.piece.first_line)
    return Body(part, head, rest + text, 0, file.piece.first_line - n_before, n_lines + n_before)


def sheets_of(bodies: Sequence[Body], numeric: Numeric) -> Iterator[Sheet]:
    """Parses all the bodies of one layout at once."""
    sections = []
    for group in _grouped(bodies):
        if sheet := _quick_sheet(group, numeric):
            yield sheet
        else:
            sections += [section for body in group for section in _sections(body)]
    for group in _grouped(sections):
        sheet = _sheet(group)
        sheet.table.cells = split_carefully(group, group[0].head.layout)
        yield sheet


def _sections(body: Body) -> list[Body]:
    facts = body.part.file.facts
    first_sample = facts.get("sample")
    try:
        sections = sections_of(body, body.head)
    except UnreadableError as error:
        body.part.file.refuse(error)
        return []
    if "head" in facts:
        facts.setdefault("first_sample", first_sample)
    return [section for section in sections if section.n_lines]


def _grouped(bodies: Sequence[Body]) -> list[list[Body]]:
    groups: dict[tuple[Layout, str | None, int | None], list[Body]] = {}
    for body in bodies:
        # Frames are counted file by file.
        alone = body.part.file.number if body.part.file.source.counter else None
        groups.setdefault((body.head.layout, _decimal(body.head), alone), []).append(body)
    return list(groups.values())


def _decimal(head: Head) -> str | None:
    """The decimal mark that the first row shows."""
    cells = split(head.sample or "", head.layout.separator)
    timed = head.layout.time.headers if head.layout.time else ()
    return decimal_shown(cell for header, cell in zip(head.layout.headers, cells, strict=False) if header not in timed)


def _sheet(bodies: Sequence[Body]) -> Sheet:
    layout = bodies[0].head.layout
    table = Table(
        pl.DataFrame(schema=dict.fromkeys(layout.headers, pl.String)),
        units=dict(layout.units),
        descriptions=dict(layout.descriptions),
        processing=dict(layout.processing),
        missing=dict(layout.missing),
        cell_units=dict(layout.cell_units),
        short_names=dict(layout.short_names),
        zone=layout.zone,
        agency=layout.agency,
        format=layout.format,
        decimal=_decimal(bodies[0].head),
        likely_decimal="," if layout.separator == ";" else None,
    )
    return Sheet(table, layout.time, [body.part for body in bodies])


def _quick_sheet(bodies: Sequence[Body], numeric: Numeric) -> Sheet | None:
    sheet = _sheet(bodies)
    marks = {sheet.table.decimal, sheet.source.decimal, *(file.facts.get("decimal") for file in sheet.files.values())}
    cells = split_quickly(bodies, bodies[0].head.layout, () if "," in marks else numeric(sheet))
    if cells is None:
        return None
    sheet.table.cells = cells
    return replace(sheet, fetch_texts=lambda: lines_in(joined(bodies)))
