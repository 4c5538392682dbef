"""The files that TOMST's Lolly writes for its TMS probes, thermologgers and dendrometers. They have no header."""

import re

import polars as pl

from ..table import LINE, TEXT, Table
from ..times.abbreviations import offset_of
from .rows import Found, bare_rows, cells_of, first_rows, text_of_lines

_ROW = r"^\d+,\d+[-./] ?\d+[-./] ?\d+(?: \d+:\d+(?::\d+)?)?,-?\d\d?(?:,-?[\d.eE+-]+){3},-?\d+,\d+,\d+$"
_TITLE = re.compile(r"(?:(?=[^\r\n]*[^\W\d_]{2}|[;, \t]*[\r\n])(?!\d+[;\t])[^\r\n]*(?:\r\n?|\n)){1,8}")
_NAMES = ("index", "time", "quarters", "T1", "T2", "T3", "signal", "shake", "error_flag")
_MEANINGS = {"T1": "temperature, lowest sensor", "T2": "temperature, middle sensor", "T3": "temperature, top sensor"}
_MEANINGS |= {"signal": "raw count of soil moisture, or of a dendrometer"}
# What a model gives for a sensor that it lacks: -200, which in 16 bits without a sign is 65336.
_ABSENT = ("-200", "65336")


def is_tomst(start: str) -> bool:
    """By most of its first lines, under any title."""
    if ";" not in start and "\t" not in start:
        return False
    start = start[len(_title_of(start)) :]
    if not re.match(r'\s*"?\d+"?[;\t] ?"?\d+[-./]', start):
        return False
    fits = first_rows(start)["bare"].str.contains(_ROW)
    return 2 * fits.sum() >= len(fits)


def _title_of(start: str) -> str:
    """The first lines, if they have words, and too few fields to be the names of the columns."""
    top = match[0] if (match := _TITLE.match(start)) else ""
    is_title = all(len(re.split("[;\t,]", line.rstrip(";\t, "))) <= len(_NAMES) // 2 for line in top.splitlines())
    return top if is_title else ""


def serial_in(path: str) -> str | None:
    """Lolly names a file like `data_94226401_2026_03_01_0.csv`."""
    return match[1] if (match := re.search(r"data_(\d{8})(?!\d)[^/]*$", path)) else None


def decode(lines: pl.DataFrame) -> Found:
    """The times are in UTC. The third field only says by how many quarters of an hour local time is ahead."""
    title = _title_of(text_of_lines(lines[TEXT].head(9))) if lines[LINE][0] == 1 else ""
    cells = cells_of(bare_rows(lines[title.count("\n") :]), _NAMES)
    quarters = cells.drop_in_place("quarters").cast(pl.Int8, strict=False).drop_nulls().first()
    table = Table(
        # Windows leaves out the time of day at midnight.
        cells.with_columns(pl.col("time").str.replace(r"^([^:]+)$", "$1 00:00")),
        units={"T1": "degC", "T2": "degC", "T3": "degC", "signal": "count"},
        descriptions=dict(_MEANINGS),
        missing=dict.fromkeys(_MEANINGS, _ABSENT),
        time=("time",),
        zone="UTC",
        agency="TOMST",
        meta={"local_zone": offset_of(quarters / 4)} if isinstance(quarters, int) and abs(quarters) <= 56 else {},
        preamble=title,
        format="TOMST",
    )
    return [table], []
