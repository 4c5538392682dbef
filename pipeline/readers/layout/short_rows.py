"""Rows that leave off their last fields. One alone was cut short; many alike, close together, are the logger's habit.

A habit holds from the rows that first show it. Only nearby lines decide, so it doesn't matter where a file is cut.
"""

import zlib
from collections.abc import Sequence

import polars as pl

from ...formats.table import FAULT, TEXT
from ..file import File
from .fields import DELIMITERS, split
from .layout import Head

# So many rows of one length, within so many lines.
_SIGNS = ((4, 10), (10, 60))
_REACH = max(n_lines for _, n_lines in _SIGNS)
# A row's number of fields, if it may be one of these.
N_SHORT = "\0n_fields"
# The last field of a line that was torn within a number, or where bytes were lost.
TORN = r"^\s*(?:[-+]|[-+]?\d+[.,]|[-+]?[\d.,]+[eE][-+]?)$|\x{fffd}"


def may_be_short(head: Head, file: File) -> bool:
    """A Campbell logger writes every field, and without a header a shorter row is one of another table."""
    return head.layout.separator in DELIMITERS and head.layout.format != "TOA5" and not file.source.columns


def waiting_rows(head: Head, file: File) -> list[tuple[int, str]]:
    """The short rows at the end of the file's last part, which this part may yet show to be whole."""
    rows = file.facts.get("short_rows", {}).pop(_key(head), ())
    return [(line, text) for line, text in rows if line < file.piece.first_line]


def forget_far_rows(file: File) -> None:
    """Those that no later line can bear on."""
    waiting = file.facts.pop("short_rows", {})
    if near := {key: rows for key, rows in waiting.items() if max(rows)[0] > file.piece.first_line - _REACH}:
        file.facts["short_rows"] = near


def _key(head: Head) -> str:
    return f"{zlib.crc32(chr(9).join(head.layout.headers).encode()):x}"


def with_habits(cells: pl.DataFrame, heads: Sequence[Head], files: Sequence[File]) -> pl.DataFrame:
    """Clears the fault of the rows that follow a habit. `heads` and `files` are by `_part`."""
    whole = list[pl.Series]()
    short = cells.with_row_index("\0row").drop_nulls(N_SHORT)
    for (part, n_fields), rows in short.group_by("_part", N_SHORT, maintain_order=True):
        head, file = heads[part], files[part]
        habit = f"{_key(head)}/{n_fields}"
        if habit not in file.facts.get("habits", ()):
            if (start := _start(rows, head, n_fields)) is None:
                _keep_waiting(rows, head, file)
                continue
            file.facts.setdefault("habits", []).append(habit)
            rows = rows.filter(pl.col("_line") >= start)
        whole.append(rows["\0row"])
        lacking = ", ".join(head.layout.headers[n_fields:][:5])
        file.report.warnings.append(f"many rows end after {n_fields} fields, and are read as lacking {lacking}")
    for file in files:
        if not file.facts.get("short_rows"):
            file.facts.pop("short_rows", None)
    faults = cells[FAULT].clone().scatter(pl.concat(whole), None) if whole else cells[FAULT]
    return cells.drop(N_SHORT).with_columns(faults)


def _start(rows: pl.DataFrame, head: Head, n_fields: int) -> int | None:
    """The first line of the earliest sign to be complete. A row that has lost its decimals is no part of a sign."""
    lines, last = rows["_line"], rows[head.layout.headers[n_fields - 1]]
    first = "".join(split(head.sample or "", head.layout.separator)[n_fields - 1 : n_fields])
    if first[-1:].isdigit() and not first.lstrip("+-").isdigit():
        lines = lines.filter(~last.str.contains(r"^\s*[-+]?\d+$"))
    signs = [
        (lines[at[0]], lines[at[0] - n_rows + 1])
        for n_rows, n_lines in _SIGNS
        if len(at := (lines.diff(n_rows - 1) < n_lines).arg_true())
    ]
    return int(min(signs)[1]) if signs else None


def _keep_waiting(rows: pl.DataFrame, head: Head, file: File) -> None:
    recent = rows.filter(pl.col("_line") > file.report.last_line - _REACH, pl.col(TEXT).str.len_bytes() < 2**12)
    if recent.height:
        file.facts.setdefault("short_rows", {}).setdefault(_key(head), []).extend(recent.select("_line", TEXT).rows())
