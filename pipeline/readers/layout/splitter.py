"""Splitting the rows of many texts of one layout into cells: quickly where that is provably right, else with care."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...formats.table import FAULT, TEXT
from ...model.flags import AUDIT_REASONS, Audit
from ..file import Part
from ..headers import matching, sid_header
from .alignment import with_blanks
from .fields import DELIMITERS, PADDING, split, split_all
from .layout import Head, Layout
from .long_cells import leaves_open, long_rows
from .short_rows import N_SHORT, TORN, may_be_short, waiting_rows, with_habits

WRONG_LENGTH = AUDIT_REASONS[Audit.FIELD_COUNT]
# How a cell of a time starts: with a digit, or with the name of a month or a weekday.
STARTS_TIME = r"^\s*(?:\d|[^\W\d]{3,10}\.?,? +(?:[^\W\d]{3} +)?\d)"
_COMMENT = r"^[\s\"]*(?:#|//|\\|```|[-=*_~]{3})"
# A whole line in angle brackets is a remark, whatever it says after a comma.
_TAG = r"^<[A-Za-z][^<>]*>\s*$"
_SUMMARY = (
    r"(?:grand |sub)?totals?|sum(?:me|mary)?|means?|averages?|avg|median|std[a-z]*|count|min(?:imum)?|max(?:imum)?"
)
# A word that goes on, as in `source-1`, is a name.
_FOOTER = (
    rf"(?i)^\W*(?:{_SUMMARY}|end(?:e|-of-\w+)?|eof|generated|exported|downloaded|created|notes?|source|copyright"
    r"|(?:\d+ )?(?:records|rows))(?:$|[^\w-])"
)
# What a logger or a spreadsheet writes where it has no time.
_LOST_TIME = r"^\s*(?:[-=*_~#][-=*_~#:/ ]+|#[A-Z/0]+[!?]?|\\N)?\s*$"
_CELLS_AT_A_TIME = 400_000


@dataclass
class Body:
    """The lines under a head, in UTF-8. They start at `start` in `text`, with the number `first_line`."""

    part: Part
    head: Head
    text: bytes
    start: int
    first_line: int
    n_lines: int

    @property
    def lines(self) -> memoryview:
        return memoryview(self.text)[self.start :]


def joined(bodies: Sequence[Body]) -> bytes:
    return b"".join(body.lines for body in bodies)


def lines_in(text: bytes) -> pl.Series:
    return pl.read_lines(text).to_series() if text else pl.Series(dtype=pl.String)


def _origins(bodies: Sequence[Body]) -> pl.DataFrame:
    """`_part`, `_piece` and `_line` of every line."""
    sizes = np.array([max(0, body.n_lines) for body in bodies], np.int64)
    shifts = np.array([body.first_line for body in bodies], np.int64) - (sizes.cumsum() - sizes)
    return pl.DataFrame(
        {
            "_part": np.arange(len(bodies), dtype=np.uint32).repeat(sizes),
            "_piece": np.array([body.part.file.number for body in bodies], np.uint32).repeat(sizes),
            "_line": np.arange(sizes.sum()) + shifts.repeat(sizes),
        }
    )


def split_quickly(bodies: Sequence[Body], layout: Layout, numeric: Collection[str]) -> pl.DataFrame | None:
    """The cells, if every line is a row of the same number of fields and no quote hides a separator or a line end."""
    sample, separator = bodies[0].head.sample, layout.separator
    if separator not in DELIMITERS or layout.time is None or sample is None:
        return None
    text, n_fields, origins = joined(bodies), len(split(sample, separator)), _origins(bodies)
    if not layout.least <= n_fields <= layout.most or origins.is_empty() or not _is_simply_quoted(text, separator):
        return None
    names = [*layout.headers, *(f"\0{n}" for n in range(len(layout.headers), n_fields))]
    cells = _parsed(text, names[:n_fields], separator, numeric) if numeric else None
    if cells is None or any(cells[name].is_infinite().any() for name in numeric if name in cells):
        cells = _parsed(text, names[:n_fields], separator, ())
    if cells is None or cells.height != origins.height:
        return None
    # The parser refuses a long line, but fills a short one with nulls.
    if cells[:, -1].has_nulls() and text.count(separator.encode()) != cells.height * (n_fields - 1):
        return None
    beyond = names[len(layout.headers) :]
    if any((cells[name].str.strip_chars(PADDING) != "").any() for name in beyond):
        return None
    if layout.time.headers[0] not in cells or not _all_start_times(cells[layout.time.headers[0]]):
        return None
    absent = [pl.lit(None, pl.String).alias(name) for name in layout.headers[n_fields:]]
    return cells.drop(beyond).with_columns(absent).hstack(origins)


def _is_simply_quoted(text: bytes, separator: str) -> bool:
    if b'"' not in text:
        return True
    plain = f'[^"{separator}\\n]*'
    return bool(pl.Series([text]).cast(pl.String).str.contains(f'\\A(?:(?:"{plain}"|{plain})[{separator}\\n])*\\z')[0])


def _parsed(text: bytes, names: Sequence[str], separator: str, numeric: Collection[str]) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            quote_char='"' if b'"' in text else None,
            schema={name: pl.Float64 if name in numeric else pl.String for name in names},
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _all_start_times(cells: pl.Series) -> bool:
    if cells.has_nulls():
        return False
    return "0" <= str(cells.min()) <= str(cells.max()) < ":" or bool(cells.str.contains(STARTS_TIME).all())


def split_carefully(bodies: Sequence[Body], layout: Layout) -> pl.DataFrame:
    """The cells of the data lines. Blank lines, comments, footers and repeats of the head are none."""
    lines = _origins(bodies).with_columns(lines_in(joined(bodies)).alias(TEXT))
    if layout.separator in DELIMITERS:
        lines = _with_cells_of_many_lines(lines, layout)
    lines = _of_this_piece(lines.filter(pl.col(TEXT).str.contains(f'[^\\s"{layout.separator[0]}]')), bodies)
    heads = pl.DataFrame(
        [(at, line.strip()) for at, body in enumerate(bodies) for line in set(body.head.lines)],
        {"_part": pl.UInt32, "repeat": pl.String},
        orient="row",
    )
    rule = bodies[0].part.file.source.sid
    sid = (
        next(iter(matching(rule.column, layout.headers)), None) if rule and rule.column else sid_header(layout.headers)
    )
    size = max(1, _CELLS_AT_A_TIME // layout.most)
    cells = pl.concat(_cells_of(lines.slice(at, size), heads, layout, sid) for at in range(0, lines.height or 1, size))
    files = [body.part.file for body in bodies]
    if not may_be_short(bodies[0].head, files[0]):
        cells = cells.with_columns(pl.lit(None).alias(N_SHORT))
    cells = with_habits(cells, [body.head for body in bodies], files)
    cells = cells.filter(_ends_in_piece(bodies) | pl.col(FAULT).is_null())
    for part, line, text in cells.filter(pl.col("_line") < _first_line(bodies)).select("_part", "_line", TEXT).rows():
        files[part].report.retaken += range(line, min(line + text.count("\n") + 1, files[part].piece.first_line))
    return cells


def _first_line(bodies: Sequence[Body]) -> pl.Expr:
    return pl.lit(pl.Series([body.part.file.piece.first_line for body in bodies])).gather(pl.col("_part"))


def _ends_in_piece(bodies: Sequence[Body]) -> pl.Expr:
    return pl.col("_line") + pl.col(TEXT).str.count_matches("\n", literal=True) >= _first_line(bodies)


def _of_this_piece(lines: pl.DataFrame, bodies: Sequence[Body]) -> pl.DataFrame:
    """Without the lines that an earlier part of the file has settled, and with the short rows that it left open."""
    waiting = [
        (at, body.part.file.number, *row)
        for at, body in enumerate(bodies)
        for row in (waiting_rows(body.head, body.part.file) if body.part.file.is_tail else ())
    ]
    lines = lines.filter(_ends_in_piece(bodies))
    return (
        pl.concat([pl.DataFrame(waiting, lines.schema, orient="row"), lines]).sort("_part", "_line")
        if waiting
        else lines
    )


def _cells_of(lines: pl.DataFrame, heads: pl.DataFrame, layout: Layout, sid: str | None) -> pl.DataFrame:
    fields, text = pl.col("fields"), pl.col(TEXT)
    lines = lines.with_columns(fields=split_all(lines[TEXT], layout.separator))
    if layout.spans and layout.time:
        n_leading = max(map(layout.headers.index, layout.time.headers)) + 1
        lines = lines.with_columns(
            fields=with_blanks(lines[TEXT], lines["fields"], layout.separator, layout.spans, n_leading)
        )
    time_at = layout.time_at
    is_timed = fields.list.get(time_at, null_on_oob=True).str.contains(STARTS_TIME).fill_null(False)
    lines = lines.with_columns(repeat=text.str.strip_chars()).join(
        heads, on=heads.columns, how="anti", maintain_order="left"
    )
    n_fields = fields.list.len()
    fits = n_fields.is_between(layout.least, layout.most)
    lines = lines.filter(is_timed | (fits & _is_a_row(layout, sid)) | ~is_remark(text), ~text.str.contains(_TAG))
    if layout.most > len(layout.headers):
        fits &= fields.list.slice(len(layout.headers)).list.join("").str.strip_chars(PADDING) == ""
    # A quote that never closes marks a line that was cut short.
    is_cut = fields.list.last().str.contains(r'^"[^"]*$').fill_null(False)
    if layout.separator in DELIMITERS:
        is_cut |= leaves_open(text, layout.separator)
    fits &= ~is_cut
    needed = [*(layout.time.headers if layout.time else ()), *filter(None, [sid])]
    n_needed = max(map(layout.headers.index, needed), default=0) + 2
    is_short = (
        is_timed & n_fields.is_between(n_needed, layout.least - 1) & ~is_cut & ~fields.list.last().str.contains(TORN)
    )
    cells = [fields.list.get(at, null_on_oob=True).alias(header) for at, header in enumerate(layout.headers)]
    return lines.select(
        *cells,
        "_part",
        "_piece",
        "_line",
        TEXT,
        pl.when(~fits).then(pl.lit(WRONG_LENGTH)).alias(FAULT),
        pl.when(is_short).then(n_fields).alias(N_SHORT),
    )


def is_remark(text: pl.Expr) -> pl.Expr:
    """Whether a line starts like a comment or a footer."""
    return text.str.contains(_COMMENT) | text.str.contains(_FOOTER)


def _is_a_row(layout: Layout, sid: str | None) -> pl.Expr:
    """Whether a line that has every field is data, though it starts like a remark: "max" may be its sid."""
    fields = pl.col("fields").list
    time = fields.get(layout.time_at, null_on_oob=True)
    has_values = fields.eval(pl.element().str.contains(r"^\s*[-+]?[.,]?\d[\d.,eE+-]*\s*$")).list.any()
    labels = [fields.get(at, null_on_oob=True) for at, header in enumerate(layout.headers[:3]) if header != sid]
    is_summary = pl.any_horizontal(False, *(cell.str.contains(rf"(?i)^\W*(?:{_SUMMARY})\W*$") for cell in labels))
    has_lost_time = has_values & time.str.contains(_LOST_TIME) & ~is_summary.fill_null(False)
    return (has_lost_time | (time.str.contains(r"\S") & (layout.time_at > 0))).fill_null(False)


def _with_cells_of_many_lines(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Joins the lines of quoted cells that have line ends in them, where that makes one whole row."""
    texts, parts, rows, absorbed = lines[TEXT], lines["_part"], dict[int, str](), list[int]()
    for first, last in long_rows(texts, layout.separator, parts):
        if last and len(split(row := "\n".join(texts[first : last + 1]), layout.separator)) <= layout.most:
            rows[first] = row
            absorbed += range(first + 1, last + 1)
    if not rows:
        return lines
    whole = texts.clone().scatter(list(rows), list(rows.values()))
    return lines.with_columns(whole).filter(~pl.int_range(pl.len()).is_in(absorbed))
