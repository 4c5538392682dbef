"""xlsx workbooks, as a grid of text for each sheet."""

import io
import re
import zipfile
from typing import Any

import polars as pl

from ..model.errors import UnreadableError
from .archives import Unpacker
from .limits import DOCUMENT_BYTES, check_table

_PLACE = r"""\sr\s*=\s*["'][A-Za-z]*\d+"""


def grids(data: bytes) -> dict[str, pl.DataFrame]:
    """The sheets that hold something, hidden ones aside. Each starts at the sheet's first row."""
    import fastexcel

    for _, part in Unpacker(2 * DOCUMENT_BYTES).members(data):
        _check_extent(part)
    day_zero = "1904-01-01" if serial_shift(data) else "1899-12-3[01]"
    try:
        book = fastexcel.read_excel(data)
        sheets = [(name, _grid(book, name, day_zero)) for name in book.sheet_names]
    except (fastexcel.FastExcelError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableError(f"this workbook is damaged ({cause}). Save it again, or export it as CSV.") from None
    return {name: grid for name, grid in sheets if grid.height}


def serial_shift(data: bytes) -> int:
    """By how many days the numbers of a workbook that counts from 1904, as old Macs did, fall short of the usual."""
    about = zipfile.ZipFile(io.BytesIO(data)).read("xl/workbook.xml")
    return 1462 if re.search(rb"""\bdate1904\s*=\s*["'](?:1|true)""", about) else 0


def _check_extent(part: bytes) -> None:
    """The library lays out a sheet's whole rectangle, so one stray cell in a far corner would exhaust the memory."""
    if claimed := re.search(rb"""uniqueCount\s*=\s*["'](\d{1,20})""", part[:4096]):
        check_table(int(claimed[1]), 1)
    if b"sheetData" not in part:
        return
    # A cell with a style and no content closes at once, and takes no room.
    cells = pl.Series([part.decode("utf-8", "replace")]).str.extract_all(r"<(\w+:)?(c|row)\s[^>]*[^/>]>").explode()
    places = cells.str.extract(f"({_PLACE})").drop_nulls()
    n_rows = places.str.extract(r"(\d+)$").cast(pl.Float64).max()
    letters = places.str.extract(r"([A-Za-z]+)\d+$").drop_nulls().str.to_uppercase().unique()
    last = max(letters, key=lambda name: (len(name), name), default="A")[-8:]
    n_columns = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(last)))
    check_table(int(min(n_rows, 1e18)) if isinstance(n_rows, float) else 0, n_columns)


def _grid(book: Any, name: str, day_zero: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return pl.DataFrame()
    texts, numbers = sheet.to_polars(), book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    grid = pl.DataFrame({f"column_{at + 1}": _cells(texts[:, at], numbers[:, at]) for at in range(texts.width)})
    # The library gives a time of day the date from which the workbook counts.
    return grid.select(pl.all().str.replace(f"^{day_zero} ", ""))


def _cells(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, the library rounds a number to nine decimals."""
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    is_truth = (texts.is_in(["true", "false"]) & numbers.is_not_null()).fill_null(False)
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    return exact.zip_with(is_rounded | is_truth, texts)
