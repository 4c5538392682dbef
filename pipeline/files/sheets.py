"""A workbook's sheets as tables. Cells keep the types that the workbook gave them."""

from datetime import date, time
from pathlib import Path
from typing import Any

import polars as pl

from ..model.errors import UnreadableError
from .header import MISSING, SAMPLE_ROWS, heading_of

# A float holds every whole number up to this.
MOST_EXACT = 2**53


def sheets_in(path: Path) -> dict[str, pl.DataFrame]:
    """Those that hold something, without their empty rows."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableError(f"this is no workbook that can be read ({cause}). Save it as .xlsx again.") from None
    return {name: rows for name, rows in sheets.items() if rows.width} or {"": pl.DataFrame()}


def _sheet(book: Any, name: str) -> pl.DataFrame:
    def load(start: int, dtypes: Any) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None, dtypes=dtypes)
        return pl.DataFrame(sheet.to_polars())

    texts = load(0, "string")
    if not (used := [position for position, column in enumerate(texts) if column.count()]):
        return pl.DataFrame()
    is_filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    heading = heading_of(texts[:, used].filter(is_filled).head(SAMPLE_ROWS).fill_null("").rows())
    start = is_filled.arg_true()[heading.n_titles] + heading.has_header
    if not is_filled[start:].any():
        return pl.DataFrame(schema=dict.fromkeys(heading.names, pl.Null))
    texts, numbers = texts[start:], load(start, "float")
    # The library complains of a column of nothing but NA.
    typed = load(start, {column.name: "string" for column in texts if column.is_in(MISSING).all()})
    columns = (_exact(typed[:, position], texts[:, position], numbers[:, position]) for position in used)
    return pl.DataFrame(dict(zip(heading.names, columns, strict=True))).filter(is_filled[start:])


def _exact(typed: pl.Series, texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """The library takes TRUE among numbers for 1, rounds numbers among text, and gives a time of day a date in 1899."""
    if not typed.count():
        return pl.repeat(None, len(typed), eager=True)
    if typed.dtype == pl.String or (typed.dtype.is_numeric() and texts.is_in(["true", "false"]).any()):
        is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        return numbers.cast(pl.String).zip_with(is_rounded, texts)
    if typed.dtype.is_float() and ((typed == typed.floor()) & (typed.abs() <= MOST_EXACT)).all():
        return typed.cast(pl.Int64)
    if typed.dtype == pl.Datetime:
        if (typed.dt.date() == date(1899, 12, 31)).all():
            return typed.dt.time()
        return typed.dt.date() if (typed.dt.time() == time()).all() else typed
    return typed
