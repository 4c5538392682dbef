"""Telling the formats of lines apart, and reading a file of one part by part."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from ...model.errors import UnreadableError
from ..encodings import refuse_beyond_limits
from ..table import FAULT, LINE, TEXT, Table
from . import ames, arrays, smet, tomst, zrxp
from .rows import Found, numbered_lines, text_of_lines

_DECODERS: dict[str, Callable[[pl.DataFrame], Found]] = {
    "smet": smet.decode,
    "zrxp": zrxp.decode,
    "ames": ames.decode,
    "tomst": tomst.decode,
}
FORMATS = (*_DECODERS, "arrays")


def decode(
    text: bytes, format: str, first_line: int, carried: Sequence[str], time: Sequence[str]
) -> tuple[list[Table], list[str]]:
    """The tables in plain text that follows the `carried` lines of earlier parts, and the lines to carry on."""
    refuse_beyond_limits(text, first_line, n_lines := text.count(b"\n"))
    lines = numbered_lines(text_of_lines(carried) + text.decode(), first_line - len(carried))
    tables, carried = (_DECODERS.get(format) or partial(arrays.decode, time=time))(lines)
    if not tables and first_line > 1:
        tables = [Table(lines.clear())]
    for table in tables:
        if first_line == 1 and FAULT in table.cells and table.cells[FAULT].count() == table.cells.height > 1:
            raise UnreadableError(
                f"line {table.cells[LINE][0]}: neither this row nor any other has the fields that are named for it. "
                "Mend the header, or export the file again."
            )
        # A row may span lines, and is this part's if it ends here.
        n_more = pl.col(TEXT).str.count_matches("\n", literal=True).fill_null(0) if TEXT in table.cells else 0
        table.cells = table.cells.filter(pl.col(LINE) + n_more >= first_line).with_columns(
            pl.col(LINE).clip(first_line)
        )
        table.text, table.last_line = table.text or text, first_line - 1 + n_lines
    return tables, carried
