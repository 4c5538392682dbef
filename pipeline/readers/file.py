"""A piece while it is being read, and the tables that pieces are decoded to."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from ..formats.piece import Piece
from ..formats.table import TEXT, Table
from ..model.errors import UnreadableError
from ..settings import Source
from .interface import Report
from .time_columns import TimeColumns

PARSER_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass
class File:
    number: int
    piece: Piece
    source: Source
    report: Report = field(default_factory=Report)
    # What the earlier parts of the file have shown, whatever the settings were. It becomes the report's memo.
    facts: dict[str, Any] = field(default_factory=dict)
    date_order: str | None = None
    # Overrides even a zone that the file states.
    timezone: str | None = None
    # The first and the last time that the dataset would take.
    period: tuple[datetime | None, datetime | None] = (None, None)
    # What it states of its zone has a meaning only with the source's `timezone`.
    needs_timezone: bool = False
    doubts: list[str] = field(default_factory=list)
    refusal: UnreadableError | None = None

    def __post_init__(self) -> None:
        with suppress(ValueError, TypeError):
            self.facts = dict(json.loads(self.piece.memo)) if self.piece.memo else {}

    @property
    def is_tail(self) -> bool:
        return self.piece.first_line > 1

    def refuse(self, problem: Exception | str) -> None:
        """The first problem stands."""
        if not self.report.error:
            why = problem if isinstance(problem, UnreadableError) else UnreadableError(str(problem))
            place = self.piece.path + (", " if re.match(r"line \d", why.cause) else ": ")
            self.refusal = UnreadableError(place + why.cause, why.remedy, why.setting, why.choices)
            self.report.error = str(self.refusal)

    def doubt(self, sentences: str) -> None:
        """It can be read, but a person must look. The words give the cause and the remedy, and quote no reading."""
        if sentences not in self.doubts:
            self.doubts.append(sentences)

    def with_doubts(self, meta: dict[str, Any]) -> dict[str, Any]:
        return meta | {"doubts": self.doubts} if self.doubts else meta

    def give_up(self, error: BaseException) -> None:
        cause = str(error).partition("\n")[0][:200]
        self.refuse(f"the parser failed on it ({cause}). Export it as plain CSV, or `exclude` it in the source.")


@dataclass
class Part:
    """One table of one file: all of it, or a sheet, a member of an archive, or the lines under one header."""

    file: File
    meta: dict[str, Any]
    preamble: str
    # It lies among other tables in one text, from this line on.
    line: int | None = None
    # Its place in an archive.
    member: int | None = None
    # The whole text that it lies in, in UTF-8, if its rows are lines, and how many lines an archive has before.
    text: bytes = b""
    n_before: int = 0


@dataclass
class Sheet:
    """Parts of one shape, in one table, whose columns `_piece` and `_part` say where each row is from."""

    table: Table
    time: TimeColumns | None
    parts: list[Part]
    # Gives each row's text, where the table was made without.
    fetch_texts: Callable[[], pl.Series] | None = None

    @property
    def files(self) -> dict[int, File]:
        return {part.file.number: part.file for part in self.parts}

    @property
    def source(self) -> Source:
        return self.parts[0].file.source

    def texts(self, rows: pl.Series) -> pl.Series:
        """What to keep of these rows if they are rejected."""
        if self.fetch_texts:
            return self.fetch_texts().gather(rows)
        cells = self.table.cells[rows]
        plain = [cells[name].cast(pl.String, strict=False).fill_null("") for name in self.table.headers]
        joined = pl.select(pl.concat_str(plain or [pl.lit("")], separator=",")).to_series()
        return cells[TEXT].cast(pl.String).fill_null(joined) if TEXT in cells else joined
