"""xlsx workbooks: their sheets as grids of cells, and a new one to write to."""

import io
import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import polars as pl

from ..model.errors import UnreadableError, require
from .archives import Unpacker
from .limits import DOCUMENT_BYTES, check_table

ROWS_PER_SHEET = 2**20 - 1
# A float holds every whole number up to this.
MOST_EXACT = 2**53
_PLACE = r"""\sr\s*=\s*["'][A-Za-z]*\d+"""


def sheets_in(data: bytes) -> dict[str, Callable[..., Any]]:
    """By name, what loads a sheet, given its `dtypes` and perhaps `skip_rows`. No row is taken for a header."""
    import fastexcel

    book = fastexcel.read_excel(data)
    load = partial(book.load_sheet, header_row=None, skip_rows=0, schema_sample_rows=None)
    return {name: partial(load, name) for name in book.sheet_names}


def is_rounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, the library rounds a number to nine decimals."""
    return (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)


def new_book(file: IO[bytes], **options: object) -> Any:
    """One that holds only the row being written in memory, and takes no text for a formula or a link."""
    options |= {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    return require("xlsxwriter", "xlsx").Workbook(file, options)


def grids(data: bytes) -> dict[str, pl.DataFrame]:
    """The sheets that hold something, hidden ones aside. Each starts at the sheet's first row."""
    import fastexcel

    for _, part in Unpacker(2 * DOCUMENT_BYTES).members(data):
        _check_extent(part)
    day_zero = "1904-01-01" if serial_shift(data) else "1899-12-3[01]"
    try:
        sheets = [(name, _grid(load, day_zero)) for name, load in sheets_in(data).items()]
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


def _grid(load: Callable[..., Any], day_zero: str) -> pl.DataFrame:
    sheet = load(dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return pl.DataFrame()
    texts, numbers = sheet.to_polars(), load(dtypes="float").to_polars()
    grid = pl.DataFrame({f"column_{at + 1}": _cells(texts[:, at], numbers[:, at]) for at in range(texts.width)})
    # The library gives a time of day the date from which the workbook counts.
    return grid.select(pl.all().str.replace(f"^{day_zero} ", ""))


def _cells(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    is_truth = (texts.is_in(["true", "false"]) & numbers.is_not_null()).fill_null(False)
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    return exact.zip_with(is_rounded(texts, numbers) | is_truth, texts)
