"""Guessing where the time stands in a file without a header, so that settings can name its columns."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from ..readers.time_columns import shape_of

_YEAR, _DAY, _HOUR, _MINUTE = r"(19|20)\d\d", r"0?[1-9]|[12]\d|3[01]", r"[01]?\d|2[0-4]", r"[0-5]?\d"
_PARTS = {"year": _YEAR, "month": r"0?[1-9]|1[0-2]", "day": _DAY, "hour": _HOUR, "minute": _MINUTE, "second": _MINUTE}
_PARTS |= {"doy": r"[0-3]?\d?\d", "hhmm": r"([012]?\d)?[0-5]?\d", "yyyymmdd": rf"{_YEAR}[01]\d[0-3]\d"}
_PARTS |= {"timestamp": rf"1\d{{9}}(\d{{3}}|\.\d+)?|{_YEAR}[01]\d[0-3]\d\d{{4}}(\d\d)?"}
# The shorter of two like runs comes first: a further number is a part of the time only if times repeat without it.
_RUNS = (
    "stamp",
    "date clock",
    "timestamp",
    "yyyymmdd clock",
    "yyyymmdd hhmm",
    "year doy month day hour minute",
    "year month day hour",
    "year month day hour minute",
    "year month day hour minute second",
    "year doy hhmm",
    "date",
    "yyyymmdd",
)
_NAMES = {"stamp": "timestamp", "clock": "time", "yyyymmdd": "date"}
_LINES, _LEADING_COLUMNS = 40, 3


def guesses(data: bytes) -> Iterator[dict[str, Any]]:
    """Settings that may read the file, the likeliest first. The caller tries them."""
    lines = data[: 2**16].decode("latin-1").splitlines()[:_LINES]
    rows = [_cells(line) for line in lines]
    widths = [len(row) for row in rows if row]
    width = max(widths, key=widths.count, default=0)
    at = next((at for at, row in enumerate(rows) if len(row) == width), 0)
    body = [row for row in rows[at:] if len(row) == width]
    if width < 2:
        return
    for run in map(str.split, _RUNS):
        for lead in range(min(_LEADING_COLUMNS, width - len(run))):
            if all(_fits(run, row[lead:]) for row in body):
                yield _settings(run, lead, at)
    years = [cell for row in rows[: at + 1] for cell in row if re.fullmatch(_YEAR, cell)]
    if years and len(body) > 2 and all(_fits(["doy", "hhmm"], row) for row in body[1:]):
        yield _settings(["doy", "hhmm"], 0, at + (years[0] in body[0])) | {"year": int(years[0])}


def _cells(line: str) -> list[str]:
    separator = next((sign for sign in "\t;," if sign in line), None)
    return [cell.strip(' "') for cell in line.strip("\0 ï»¿").split(separator)] if line.strip("\0 ") else []


def _fits(run: list[str], cells: list[str]) -> bool:
    parts = dict(zip(run, cells, strict=False))
    if not all(re.fullmatch(_PARTS[n], cell) if n in _PARTS else shape_of(cell) == n for n, cell in parts.items()):
        return False
    if {"doy", "month"} <= parts.keys():
        day = date.fromordinal(date(int(parts["year"]), 1, 1).toordinal() + int(parts["doy"]) - 1)
        return (day.month, day.day) == (int(parts["month"]), int(parts["day"]))
    return True


def _settings(run: list[str], lead: int, skip: int) -> dict[str, Any]:
    names = [_NAMES.get(name, name) for name in run]
    time = [name for name in names if name != "doy" or "month" not in names]
    columns = [*(f"column_{n + 1}" for n in range(lead)), *names]
    return {"columns": columns, "time": time} | ({"skip": skip} if skip else {})
