"""A table as an Excel workbook."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, Any

import polars as pl

from ..formats.cell_text import is_local, with_iso_times
from ..formats.workbook import ROWS_PER_SHEET, new_book
from .table import ExportTable

_MS_PER_DAY, _EXCEL_DAYS_TO_1970 = 86_400_000, 25_569
_ROWS_PER_BLOCK = 2**16


def write_xlsx(file: IO[bytes], batches: Iterator[pl.DataFrame], sample: ExportTable) -> None:
    """The rows, on as many sheets as they need, then a sheet about them. No cell is a formula or a link."""
    # A column's times are all shown as precisely as its finest needs.
    fractions = sample.with_units().select(pl.selectors.datetime().dt.nanosecond())
    steps = {part.name: next(step for step in (10**9, 10**6, 1) if (part % step == 0).all()) for part in fractions}
    with new_book(file, use_zip64=True) as book:
        for number, blocks in groupby(_blocks(batches), itemgetter(0)):
            name = f"{sample.name} {number + 1}" if number else sample.name
            _write_sheet(book, name, map(itemgetter(1), blocks), steps)
        _write_sheet(book, "about", iter([_about(sample)]), {})


def _blocks(batches: Iterator[pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
    """At least one, each with the number of its sheet."""
    n_rows = 0
    for rows in batches:
        if not n_rows and rows.is_empty():
            yield 0, rows
        while rows.height:
            number, line = divmod(n_rows, ROWS_PER_SHEET)
            block = rows[: min(ROWS_PER_SHEET - line, _ROWS_PER_BLOCK)]
            yield number, block
            rows, n_rows = rows[block.height :], n_rows + block.height


def _write_sheet(book: Any, name: str, blocks: Iterator[pl.DataFrame], steps: dict[str, int]) -> None:
    sheet, heading = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    for place, values in enumerate(first := next(blocks)):
        longest = values.head(500).cast(pl.String).str.len_chars().drop_nulls().clip(0, 70)
        sheet.set_column(place, place, max(10, len(values.name) + 3, *longest))
        sheet.write_string(0, place, values.name, heading)
    sheet.freeze_panes(1, 0)
    n_rows = 0
    for rows in chain([first], blocks):
        cells = (_cells(book, sheet, values, n_rows + 1, steps.get(values.name)) for values in rows)
        columns, writers = zip(*cells, strict=True)
        for line, row in enumerate(pl.DataFrame(columns).iter_rows(), n_rows + 1):
            for place, value in enumerate(row):
                if value is not None:
                    writers[place](line, place, value)
        n_rows += rows.height
    sheet.autofilter(0, 0, n_rows, first.width - 1)


def _cells(
    book: Any, sheet: Any, values: pl.Series, first_line: int, step: int | None
) -> tuple[pl.Series, Callable[..., object]]:
    """A column as Excel can hold it, and the method that writes a cell of it without guessing at its type.

    Its times are multiples of `step` nanoseconds.
    """
    if step == 1:
        # Excel's times end at the millisecond.
        return with_iso_times(values.to_frame()).to_series(), sheet.write_string
    if values.dtype in (pl.Datetime, pl.Date):
        ms = (values if values.dtype == pl.Date else values.dt.replace_time_zone(None)).dt.epoch("ms")
        clock = "" if values.dtype == pl.Date else ' hh:mm:ss.000"Z"' if step == 10**6 else ' hh:mm:ss"Z"'
        # Excel knows no zones, so a local time shows its offset as a part of its format.
        zones = values.dt.to_string("%:z") if is_local(values.dtype) else pl.repeat("Z", len(values), eager=True)
        shown = {
            zone: book.add_format({"num_format": f"yyyy-mm-dd{clock.replace('Z', zone)}"})
            for zone in zones.drop_nulls().unique(maintain_order=True)
        }
        of_line = list(map(shown.get, zones))
        days = ms / _MS_PER_DAY + _EXCEL_DAYS_TO_1970
        return days, lambda line, place, value: sheet.write_number(line, place, value, of_line[line - first_line])
    if values.dtype == pl.Boolean:
        return values, sheet.write_boolean
    if values.dtype.is_numeric():
        return values.set(~values.is_finite().fill_null(True), None), sheet.write_number
    return values.cast(pl.String), sheet.write_string


def _about(table: ExportTable) -> pl.DataFrame:
    facts = [("times", table.form.timezone or "UTC")]
    for key, value in table.about().items():
        each = value.items() if isinstance(value, dict) else [("", value)]
        facts += [(f"{key.removesuffix('s')} of {name}" if name else key, str(fact)) for name, fact in each]
    return pl.DataFrame(facts, ["about", "value"], orient="row")
