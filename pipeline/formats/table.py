"""A table of cells: what every format is decoded to, before times, sids and channels are made of it."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

LINE, TEXT, FAULT = "_line", "_text", "_fault"
# The unit of a time that counts from 1970, in seconds or in any of their thousandths.
UNIX_TIME = "Unix time"


@dataclass
class Table:
    """Cells under the file's own headers, in the file's order.

    A column is text, to be parsed, or already a number, a boolean or a datetime. A datetime without a zone is a
    wall-clock time. Three further columns are optional: `_line` (default: 1, 2, ...), `_text` (what to keep of a
    rejected row; default: its cells) and `_fault` (where not null, why the row is rejected).
    """

    cells: pl.DataFrame
    # By header. A unit that is part of a header is found without this.
    units: dict[str, str] = field(default_factory=dict)
    # By header: what the file says that the column holds, and how it was made (`Avg`, `Tot`, `Max`, `Smp`, ...).
    descriptions: dict[str, str] = field(default_factory=dict)
    processing: dict[str, str] = field(default_factory=dict)
    # By header: markers of a missing value that hold for that column alone.
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # By header: the unit that is written after its first number, and the name without the upper row's part.
    cell_units: dict[str, str] = field(default_factory=dict)
    short_names: dict[str, str] = field(default_factory=dict)
    # The headers of the time and of the sid, where the format fixes them. A source's settings come first.
    time: tuple[str, ...] = ()
    sid: str | None = None
    # The zone that the file states for its wall-clock times: UTC, an offset, an IANA name or an abbreviation.
    zone: str | None = None
    # Whose convention that zone is, if the file doesn't state it.
    agency: str | None = None
    # By how many days a spreadsheet's serial numbers fall short, if it counts them from 1904.
    serial_shift: int = 0
    # For a table with a row per variable: the headers of the variable's name, its value and perhaps its unit.
    long: tuple[str, ...] = ()
    # `table` is matched against the source's, `station` is the default sid, `serial` can be looked up, and
    # `stamp` is the edge of its interval that a time marks.
    meta: dict[str, Any] = field(default_factory=dict)
    # The text that `sid: {header: ...}` searches.
    preamble: str = ""
    # The whole text, in UTF-8, if its rows are lines.
    text: bytes = b""
    # The format's name, for people.
    format: str = "table"
    # The decimal mark that the format or the first row shows, and the one to assume for `1,234` if nothing shows any.
    decimal: str | None = "."
    likely_decimal: str | None = None
    # For a file that can be read in parts: how many first bytes a later part needs, and what it must be told.
    head: int | None = None
    memo: str | None = None
    # The number of this part's last line, where its line feeds don't tell.
    last_line: int | None = None
    warnings: list[str] = field(default_factory=list)
    # What a person must look into, each with its cause and remedy.
    doubts: list[str] = field(default_factory=list)

    @property
    def headers(self) -> list[str]:
        return [name for name in self.cells.columns if not is_own(name)]


def is_own(name: str) -> bool:
    """Whether a column is the readers' bookkeeping, and none of the file's."""
    return name in {LINE, TEXT, FAULT, "_piece", "_part"}
