"""A table as an Excel workbook."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ..formats.cell_text import iso_text
from ..formats.workbook import ROWS_PER_SHEET, new_book
from .table import ExportTable

_MS_PER_DAY, _EXCEL_DAYS_TO_1970 = 86_400_000, 25_569


def write_xlsx(table: ExportTable, path: Path) -> None:
    """The rows, on as many sheets as they need, then a sheet about them. No cell is a formula or a link."""
    rows = table.with_units()
    with open(path, "wb") as file, new_book(file, use_zip64=True) as book:
        for number, first in enumerate(range(0, max(1, rows.height), ROWS_PER_SHEET), 1):
            name = table.name if number == 1 else f"{table.name} {number}"
            _write_sheet(book, name, rows.slice(first, ROWS_PER_SHEET))
        _write_sheet(book, "about", _about(table))


def _write_sheet(book: Any, name: str, rows: pl.DataFrame) -> None:
    sheet, heading = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    columns, writers = zip(*(_cells(book, sheet, values) for values in rows), strict=True)
    for place, values in enumerate(rows):
        longest = values.head(500).cast(pl.String).str.len_chars().drop_nulls().clip(0, 70)
        sheet.set_column(place, place, max(10, len(values.name) + 3, *longest))
        sheet.write_string(0, place, values.name, heading)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows.height, rows.width - 1)
    for line, row in enumerate(pl.DataFrame(columns).iter_rows(), 1):
        for place, value in enumerate(row):
            if value is not None:
                writers[place](line, place, value)


def _cells(book: Any, sheet: Any, values: pl.Series) -> tuple[pl.Series, Callable[..., object]]:
    """A column as Excel can hold it, and the method that writes a cell of it without guessing at its type."""
    if values.dtype == pl.Datetime and (values.dt.nanosecond() % 1_000_000 != 0).any():
        # Excel's times end at the millisecond.
        return values.to_frame().select(iso_text(values.name)).to_series(), sheet.write_string
    if values.dtype in (pl.Datetime, pl.Date):
        ms = values.cast(pl.Datetime("ms", "UTC")).dt.epoch("ms")
        clock = "" if values.dtype == pl.Date else ' hh:mm:ss.000"Z"' if (ms % 1000 != 0).any() else ' hh:mm:ss"Z"'
        shown = book.add_format({"num_format": f"yyyy-mm-dd{clock}"})
        return ms / _MS_PER_DAY + _EXCEL_DAYS_TO_1970, partial(sheet.write_number, cell_format=shown)
    if values.dtype == pl.Boolean:
        return values, sheet.write_boolean
    if values.dtype.is_numeric():
        return values.set(~values.is_finite().fill_null(True), None), sheet.write_number
    return values.cast(pl.String), sheet.write_string


def _about(table: ExportTable) -> pl.DataFrame:
    facts = [("times", "UTC")]
    for key, value in table.about().items():
        each = value.items() if isinstance(value, dict) else [("", value)]
        facts += [(f"{key.removesuffix('s')} of {name}" if name else key, str(fact)) for name, fact in each]
    return pl.DataFrame(facts, ["about", "value"], orient="row")
