"""Tables of device events and of reviews, as people keep them."""

import csv
import getpass
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ..model.errors import UsageError, nearest
from .entries import Event, Review, entry

Sheet = str | Path | pl.DataFrame
Row = dict[str, Any]

_EVENT_COLUMNS = {name: name for name in (*Event.model_fields, "lat", "lon")}
_EVENT_COLUMNS |= {"valid_from": "at", "time": "at", "latitude": "lat", "longitude": "lon"}
# What the `reviews` table prints can be read back, but the time of recording is always now.
_REVIEW_COLUMNS = {name: name for name in (*Review.model_fields, "recorded_ts")}
_REVIEW_COLUMNS |= {"channel": "channels", "from": "start", "to": "end"}


def events_in(sheet: Sheet, by: str | None, reason: str | None) -> dict[str, Event]:
    """The events of a table, by their place in it. `by` and `reason` sign the rows that have none."""
    found = {}
    for place, row in _rows(sheet, _EVENT_COLUMNS, by, reason):
        if position := [row.pop(name) for name in ("lat", "lon") if name in row]:
            row["position"] = position
        found[place] = entry(Event, row, place)
    return found


def reviews_in(sheet: Sheet, by: str | None, reason: str | None) -> dict[str, Review]:
    """The reviews of a table, by their place in it. One cell may name several channels."""
    found = {}
    for place, row in _rows(sheet, _REVIEW_COLUMNS, by, reason):
        row.pop("recorded_ts", None)
        if isinstance(row.get("channels"), str):
            row["channels"] = re.findall(r"[^\s,;]+", row["channels"])
        found[place] = entry(Review, row, place)
    return found


def _rows(sheet: Sheet, columns: dict[str, str], by: str | None, reason: str | None) -> Iterator[tuple[str, Row]]:
    title = "the table" if isinstance(sheet, pl.DataFrame) else str(sheet)
    header, lines = _cells(sheet)
    spelled = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in header]
    if unknown := [name for name in spelled if name not in columns]:
        raise UsageError(f"{title}: unknown column `{unknown[0]}`. {nearest(unknown[0], columns)}")
    names = [columns[name] for name in spelled]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{title}: two columns give `{twice[0]}`. Remove one.")
    signature = {"by": by or _user(), "reason": reason or f"imported from {Path(title).name}"}
    for place, cells in lines:
        row = {name: cell for name, cell in zip(names, cells, strict=False) if cell is not None and str(cell).strip()}
        if len(cells) > len(names):
            raise UsageError(f"{title}, {place}: more cells than columns. Put quotes around a cell that holds commas.")
        if row:
            yield f"{title}, {place}", signature | row


def _cells(sheet: Sheet) -> tuple[list[str], list[tuple[str, list[Any]]]]:
    try:
        if not isinstance(sheet, pl.DataFrame) and Path(sheet).suffix.lower() in {".parquet", ".json"}:
            content = Path(sheet).read_bytes()
            sheet = pl.read_json(content) if Path(sheet).suffix.lower() == ".json" else pl.read_parquet(content)
        if isinstance(sheet, pl.DataFrame):
            return sheet.columns, [(f"row {n}", list(row)) for n, row in enumerate(sheet.iter_rows(), 1)]
        text = Path(sheet).read_text(encoding="utf-8-sig")
        reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count), strict=True)
        return next(reader, []), [(f"line {reader.line_num}", row) for row in reader]
    except OSError as error:
        raise UsageError(f"{sheet}: {error.strerror}. Name a table in CSV, JSON or Parquet.") from None
    except (UnicodeError, csv.Error, pl.exceptions.PolarsError) as error:
        raise UsageError(f"{sheet}: can't be read as a table: {error}. Save it as CSV in UTF-8.") from None


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"


def corrections_in(sheet: Sheet, by: str | None, reason: str | None, **_: Any) -> Any:
    from .corrections import Correction
    return {p: entry(Correction, r, p) for p, r in _rows(sheet, {n: n for n in Correction.model_fields}, by, reason)}


def visits_in(sheet: Sheet, by: str | None, reason: str | None, **_: Any) -> Any:
    from .corrections import Visit
    return {p: entry(Visit, r, p) for p, r in _rows(sheet, {n: n for n in Visit.model_fields}, by, reason)}
