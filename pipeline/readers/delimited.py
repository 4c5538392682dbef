"""Delimited text and Campbell TOA5, as a table of text cells."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ..model.errors import UnreadableError
from .interface import Piece


@dataclass(frozen=True)
class Dialect:
    """All that the head of a file says. Files with equal dialects are parsed together."""

    separator: str
    names: tuple[str, ...]
    units: tuple[str, ...] = ()
    n_head_lines: int = 1


def sniff(piece: Piece) -> tuple[Dialect, int, dict[str, str]]:
    """The dialect, the length of the head, and what the file says of itself."""
    if b"\0" in piece.data[:4096]:
        raise UnreadableError(f"{piece.path}: this is not a text file. Export it as CSV, or exclude it in the source.")
    lines = piece.data[:65536].split(b"\n", 4)[:4]
    texts = [line.decode("utf-8-sig", "replace").rstrip("\r") for line in lines]
    if texts[0].lstrip('"').startswith("TOA5"):
        about, names, units, _ = csv.reader([*texts, "", "", ""][:4])
        meta = dict(zip(("station", "model", "serial", "table"), (*about[1:4], *about[7:8]), strict=False))
        return Dialect(",", tuple(names), tuple(units), 4), sum(len(line) + 1 for line in lines), meta
    separator = max(",;\t", key=texts[0].count)
    names = next(csv.reader(texts[:1], delimiter=separator), [])
    return Dialect(separator, tuple(name.strip() for name in names)), len(lines[0]) + 1, {}


def lines_of(pieces: Sequence[tuple[int, Piece, int]], dialect: Dialect) -> pl.DataFrame:
    """The data lines of numbered pieces, each given with the length of its head: `_piece`, `_line` and `_text`."""
    bodies = pl.DataFrame(
        {
            "_piece": [number for number, _, _ in pieces],
            "first": [piece.first_line if piece.head else dialect.n_head_lines + 1 for _, piece, _ in pieces],
            "_text": [piece.data[head:].decode("utf-8", "replace") for _, piece, head in pieces],
        }
    ).with_columns(pl.col("_text").str.split("\n"))
    numbered = bodies.with_columns(_line=pl.int_ranges("first", pl.col("first") + pl.col("_text").list.len()))
    lines = numbered.explode("_text", "_line").select("_piece", "_line", pl.col("_text").str.strip_suffix("\r"))
    return lines.filter(pl.col("_text") != "")


def cells_of(lines: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    """The lines with `_cells`, a list of their fields."""
    sep = dialect.separator
    cells = (pl.col("_text") + sep).str.extract_all(f'(?:"(?:[^"]|"")*"|[^{sep}]*){sep}')
    return lines.with_columns(_cells=cells.list.eval(pl.element().str.strip_suffix(sep).str.strip_chars('" ')))
