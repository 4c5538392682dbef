"""A grid of cells, such as a workbook's sheet, read as the same lines of text would be."""

from dataclasses import replace

import polars as pl

from ...formats.piece import Piece
from ...formats.table import Table
from ...model.errors import UnreadableError
from ...settings import Source
from ..file import File
from .delimited import body_of, sheets_of
from .sniffer import Sniffer


def table_of_grid(grid: pl.DataFrame, source: Source) -> Table | None:
    """The largest table of readings in a grid of text, with the grid's rows as its lines. None if there is none."""
    text = grid.select(pl.all().str.replace_all(r"[\s\x00-\x1f]+", " ")).write_csv(include_header=False, separator="\t")
    source = source.model_copy(update={"separator": "tab", "encoding": None})
    file = File(0, Piece("", text.encode()), source)
    try:
        body = body_of(file, Sniffer(source), file.piece.data)
    except UnreadableError:
        return None
    if body is None or body.head.layout.time is None:
        return None
    sheet = max(sheets_of([body], lambda _: ()), key=lambda each: each.table.cells.height, default=None)
    if sheet is None or sheet.time is None:
        return None
    part, cells = sheet.parts[0], sheet.table.cells.drop("_part", "_piece")
    # A workbook's numbers are numbers: only cells that were typed as text can have a comma.
    decimal = sheet.table.decimal or "."
    return replace(
        sheet.table,
        cells=cells,
        time=sheet.time.headers,
        meta=dict(part.meta),
        preamble=part.preamble,
        text=part.text,
        decimal=decimal,
    )
