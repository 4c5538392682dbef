"""What the formats of lines share: numbered lines, their fields, and numbers that are stored scaled."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from ...model.flags import AUDIT_REASONS, Audit
from ..cells import apart
from ..limits import MEMBERS, check_table, too_many
from ..table import FAULT, LINE, TEXT, Table

WRONG_LENGTH = AUDIT_REASONS[Audit.FIELD_COUNT]
FIELDS = "fields"
# The tables in some lines, and the lines that a later part of the file must be read after.
Found = tuple[list[Table], list[str]]


def numbered_lines(text: str, first_line: int) -> pl.DataFrame:
    texts = pl.Series(TEXT, [text.removesuffix("\n")]).str.split("\n").explode()
    return texts.to_frame().with_columns((pl.int_range(pl.len()) + first_line).alias(LINE))


def bare_rows(lines: pl.DataFrame) -> pl.DataFrame:
    """Lines of numbers, however a spreadsheet has saved them: `bare`, with commas between them, and as `fields`."""
    text = pl.col(TEXT).str.replace_all('"', "", literal=True)
    text = pl.when(text.str.contains("[;\t]")).then(text.str.replace_all(",", ".", literal=True)).otherwise(text)
    rows = lines.with_columns(bare=text.str.replace_all(" *[;\t,] *", ",").str.strip_chars().str.strip_chars_end(","))
    return rows.filter(pl.col("bare") != "").with_columns(pl.col("bare").str.split(",").alias(FIELDS))


def first_rows(start: str) -> pl.DataFrame:
    return bare_rows(numbered_lines(re.sub("\r\n?", "\n", start), 1))


def by_section(lines: pl.DataFrame, is_first: pl.Expr, decode: Callable[[pl.DataFrame], Found]) -> Found:
    """For files that were joined end to end. Each header holds for the rows below it alone."""
    starts = lines.select(is_first.fill_null(False)).to_series().arg_true().to_list()
    if len(starts) > MEMBERS:
        raise too_many(MEMBERS, "headers")
    found = [decode(lines[start:end]) for start, end in zip(starts, [*starts[1:], lines.height], strict=False)]
    return [table for tables, _ in found for table in tables], found[-1][1] if found else []


def cells_of(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """From lines with a list of `fields`. A line that has more or fewer than there are names is a fault."""
    check_table(rows.height, len(names))
    fits = pl.col(FIELDS).list.len() == len(names)
    fields = rows.select(pl.when(fits).then(FIELDS)).to_series()
    columns = [fields.list.get(at, null_on_oob=True).str.strip_chars().alias(name) for at, name in enumerate(names)]
    own = rows.select(LINE, TEXT, pl.when(~fits).then(pl.lit(WRONG_LENGTH)).alias(FAULT))
    return apart(pl.DataFrame(columns)).hstack(own)


def scaled(cells: pl.Series, missing: float | None, factor: float = 1, offset: float = 0) -> pl.Series:
    """The marker is that of the stored number. A cell that is no number stays as it is."""
    numbers = cells.cast(pl.Float64, strict=False)
    if (factor, offset) != (1, 0):
        # Rounded, so that 10176 times 0.1 is 1017.6.
        cells = (numbers * factor + offset).round_sig_figs(14).cast(pl.String).fill_null(cells)
    return cells if missing is None else cells.set(numbers.eq_missing(missing), None)


def text_of_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
