"""Splitting the rows of many texts of one layout into cells: quickly where that is provably right, else with care."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from ...formats.table import FAULT, TEXT
from ...model.flags import AUDIT_REASONS, Audit
from ..file import Part
from ..headers import matching, sid_header
from .alignment import with_blanks
from .fields import DELIMITERS, PADDING, split, split_all
from .layout import Head, Layout

WRONG_LENGTH = AUDIT_REASONS[Audit.FIELD_COUNT]
# How a cell of a time starts: with a digit, or with the name of a month or a weekday.
STARTS_TIME = r"^\s*(?:\d|[^\W\d]{3,10}\.?,? +(?:[^\W\d]{3} +)?\d)"
_COMMENT = r"^[\s\"]*(?:#|//|\\|```|[-=*_~]{3})"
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
_LINES_IN_A_CELL = 20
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
    spans = pl.DataFrame(
        {
            "_piece": pl.Series([body.part.file.number for body in bodies], dtype=pl.UInt32),
            "first": [body.first_line for body in bodies],
            "stop": [body.first_line + body.n_lines for body in bodies],
        }
    ).with_row_index("_part")
    spans = spans.filter(pl.col("stop") > pl.col("first"))
    return spans.select("_part", "_piece", _line=pl.int_ranges("first", "stop")).explode("_line")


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
    lines = lines.filter(pl.col(TEXT).str.contains(f'[^\\s"{layout.separator[0]}]'))
    if layout.separator in DELIMITERS:
        lines = _with_cells_of_many_lines(lines, layout)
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
    return pl.concat(_cells_of(lines.slice(at, size), heads, layout, sid) for at in range(0, lines.height or 1, size))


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
    lines = lines.filter(is_timed | (fits & _is_a_row(layout, sid)) | ~is_remark(text))
    if layout.most > len(layout.headers):
        fits &= fields.list.slice(len(layout.headers)).list.join("").str.strip_chars(PADDING) == ""
    # A quote that never closes marks a line that was cut short.
    fits &= ~fields.list.last().str.contains(r'^"[^"]*$').fill_null(False)
    cells = [fields.list.get(at, null_on_oob=True).alias(header) for at, header in enumerate(layout.headers)]
    return lines.select(
        *cells, "_part", "_piece", "_line", TEXT, pl.when(~fits).then(pl.lit(WRONG_LENGTH)).alias(FAULT)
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
    """Joins the lines of a quoted cell that has line ends in it, where that makes exactly one whole row."""
    odd = (lines[TEXT].str.count_matches('"', literal=True) % 2 == 1).arg_true().to_list()
    rows, absorbed = dict[int, str](), list[int]()
    for first, last in pairwise(odd):
        if last - first > _LINES_IN_A_CELL or first in absorbed[-1:] or lines["_part"][first] != lines["_part"][last]:
            continue
        texts = lines[TEXT][first : last + 1].to_list()
        cells = split("\n".join(texts), layout.separator)
        is_cell = any(cell.count("\n") == last - first and not cell.startswith('"') for cell in cells)
        hides_a_row = any(
            len(split(text, layout.separator)) >= layout.least and text[:1].isdigit() for text in texts[1:]
        )
        if is_cell and layout.least <= len(cells) <= layout.most and not hides_a_row:
            rows[first] = "\n".join(texts)
            absorbed += range(first + 1, last + 1)
    if not rows:
        return lines
    whole = lines[TEXT].clone().scatter(list(rows), list(rows.values()))
    return lines.with_columns(whole).filter(~pl.int_range(pl.len()).is_in(absorbed))
