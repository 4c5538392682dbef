"""Tables of device events and of reviews, as people keep them."""

import getpass
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from ..model.errors import UnreadableError, UsageError, nearest
from ..model.time import iso, local_midnight, parse_time, zone_in
from ..model.units import spelled
from ..readers.headers import label, sid_header
from ..readers.typed_tables import TypedTable, numbers_in, times_in, typed_table
from .entries import Approval, Event, Review, entry, keyword, on_local_days

Sheet = str | Path | pl.DataFrame
Row = dict[str, Any]
# Takes a sentence on what was assumed or passed over.
Tell = Callable[[str], None]
_Range = TypeVar("_Range", Review, Approval)

_EVENT_COLUMNS = {name: name for name in (*Event.model_fields, "lat", "lon")}
_EVENT_COLUMNS |= dict.fromkeys(("valid_from", "time", "date", "datetime", "timestamp", "from", "since"), "at")
_EVENT_COLUMNS |= {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon", "serial_number": "serial"}
_EVENT_COLUMNS |= dict.fromkeys(("station_name", "site_name", "device_name"), "name")
# What the `reviews` table prints can be read back, but the time of recording is always now.
_REVIEW_COLUMNS = {name: name for name in (*Review.model_fields, "recorded_ts")}
_REVIEW_COLUMNS |= {"channel": "channels", "from": "start", "to": "end"}
_APPROVAL_COLUMNS = {header: name for header, name in _REVIEW_COLUMNS.items() if name != "verdict"}

# What these columns hold, in any table.
_AMOUNTS = ("reference", "found", "offset", "drift", "drift_from", "drift_to")
_NUMBERS, _TIMES = ("lat", "lon", "height", *_AMOUNTS), ("at", "start", "end", "until", "calibration_expires")
_CLOCK = re.compile(r"(?<![-+\d])\d\d?:\d\d(?::\d\d)?")
_KEYWORDS = ("action", "verdict")
# What a list of stations can say without a time. All else would change numbers, and must say from when.
_LISTED = {"sid", "by", "reason", "name", "attributes", "position", "height", "serial", "firmware"}
_REMEDIES = {
    "date_order": "Write the dates like 2026-03-01.",
    "decimal": "Write the numbers with a decimal point, and without separators of thousands.",
}
_TOTAL = r"(?i)(?:grand |sub)?totals?:?|sum(?:me)?:?"


def events_in(
    sheet: Sheet,
    by: str | None,
    reason: str | None,
    *,
    timezone: str | None = None,
    at: str | date | None = None,
    listed_from: datetime | None = None,
    tell: Tell = lambda _: None,
) -> dict[str, Event]:
    """The events of a table, by their place in it. `by` and `reason` sign the rows that have none, and `at` dates them.

    Further columns are attributes. A list that has each device once, and no time at all, holds from `listed_from`.
    """
    rows, kept = dict(rows_in(sheet, _EVENT_COLUMNS, by, reason, timezone=timezone, tell=tell)), dict[str, None]()
    for place, row in rows.items():
        if position := [row.pop(name) for name in ("lat", "lon") if name in row]:
            row["position"] = position
        if others := row.pop("others", None):
            if "attributes" in row:
                raise UsageError(f"{place}: attributes are given both in `attributes` and in columns. Choose one way.")
            row["attributes"], kept = others, kept | dict.fromkeys(others)
    if kept:
        tell(f"Kept as attributes: {', '.join(kept)}.")
    is_list = len({row.get("sid") for row in rows.values()}) == len(rows) > 0
    if at is None and listed_from and is_list and all(row.keys() <= _LISTED for row in rows.values()):
        at = listed_from
        tell(f"The table has no `at`, so it holds from the dataset's start, {iso(listed_from)}.")
    return {place: entry(Event, {"at": at} | row, place) for place, row in rows.items()}


def reviews_in(
    sheet: Sheet, by: str | None, reason: str | None, *, timezone: str | None = None, tell: Tell = lambda _: None
) -> dict[str, Review]:
    """The reviews of a table, by their place in it. One cell may name several channels."""
    return _ranges(Review, sheet, dict(rows_in(sheet, _REVIEW_COLUMNS, by, reason, timezone=timezone, tell=tell)), tell)


def approvals_in(
    sheet: Sheet, by: str | None, reason: str | None, *, timezone: str | None, day_zone: str, tell: Tell
) -> dict[str, Approval]:
    """The ranges of a table, by their place in it. Without `timezone`, a bare date is the day in `day_zone`."""
    rows = rows_in(sheet, _APPROVAL_COLUMNS, by, reason, timezone=timezone, tell=tell, day_zone=day_zone)
    return _ranges(Approval, sheet, {place: on_local_days(row, day_zone) for place, row in rows}, tell)


def _ranges(kind: type[_Range], sheet: Sheet, rows: dict[str, Row], tell: Tell) -> dict[str, _Range]:
    others = list(dict.fromkeys(name for row in rows.values() for name in row.pop("others", ())))
    found = {}
    for place, row in rows.items():
        row.pop("recorded_ts", None)
        if isinstance(row.get("channels"), str):
            row["channels"] = re.findall(r"[^\s,;]+", row["channels"])
        found[place] = entry(kind, row, place)
    if others and not any(each.channels for each in found.values()):
        raise UsageError(
            f"{_title(sheet)}: unknown column `{others[0]}`, and no row names a channel. "
            "Call it `channel` if it does that, or else remove it."
        )
    if others:
        tell(f"Passed over these columns: {', '.join(others)}.")
    return found


def rows_in(
    sheet: Sheet,
    columns: dict[str, str],
    by: str | None,
    reason: str | None,
    *,
    timezone: str | None = None,
    tell: Tell | None = None,
    day_zone: str | None = None,
) -> Iterator[tuple[str, Row]]:
    """Each row's place, and its filled cells under the names that `columns` gives their headers.

    Without `tell`, nothing is assumed or passed over. With it, a row's `others` has the cells of unknown columns.
    """
    title = _title(sheet)
    zone_in(timezone or "UTC", "--timezone")
    try:
        table, word = _table(sheet, columns)
        if table is None:
            return
        names = _names(table, columns, title, tell)
        rows = {
            line: _row(cells, names, table.headers, f"{title}, {word} {line}") for line, cells in table.rows.items()
        }
        if tell and len(rows) > 1 and _is_total(table.rows[last := max(rows)], rows[last]):
            del rows[last]
            tell(f"Passed over the totals in {word} {last}.")
        _read_numbers(rows, table)
        _read_times(rows, table, dict(zip(names, table.headers, strict=True)), timezone, day_zone)
    except UnreadableError as error:
        remedy = _REMEDIES.get(error.setting or "", error.remedy)
        if error.setting == "columns":
            remedy += f" Choose from: {', '.join(dict.fromkeys(columns.values()))}."
        raise UsageError(f"{title}{', ' if error.cause.startswith('line ') else ': '}{error.cause} {remedy}") from None
    signature = {"by": by or _user(), "reason": reason or f"imported from {Path(title).name}"}
    stated = (_unit(table, at) for at, name in enumerate(names) if name in _AMOUNTS)
    shared = signature | ({"units": units} if (units := list(filter(None, stated))) else {})
    for line, row in rows.items():
        if row:
            yield f"{title}, {word} {line}", shared | row


def _unit(table: TypedTable, column: int) -> str | None:
    return table.units.get(column) or label(table.headers[column]).unit


def _title(sheet: Sheet) -> str:
    return "the table" if isinstance(sheet, pl.DataFrame) else str(sheet)


def _table(sheet: Sheet, columns: Mapping[str, str]) -> tuple[TypedTable | None, str]:
    """And the word for its rows."""
    try:
        if not isinstance(sheet, pl.DataFrame):
            content, suffix = Path(sheet).read_bytes(), Path(sheet).suffix.lower()
            if suffix not in {".parquet", ".json"}:
                return typed_table(content, lambda cell: _key(cell) in columns or bool(sid_header([cell]))), "line"
            sheet = pl.read_json(content) if suffix == ".json" else pl.read_parquet(content)
        return TypedTable(sheet.columns, {n: list(row) for n, row in enumerate(sheet.iter_rows(), 1)}, {}), "row"
    except OSError as error:
        raise UsageError(f"{sheet}: {error.strerror}. Name a table in CSV, xlsx, JSON or Parquet.") from None
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"{sheet}: can't be read as a table: {error}. Save it as CSV.") from None


def _key(header: str) -> str:
    """A header without its unit or zone, as in `Height (m)` or `at (UTC)`."""
    bare = re.sub(r"\s*[(\[].*[)\]]$|(?i:[ _]utc)$", "", unicodedata.normalize("NFKC", header).strip())
    return re.sub(r"[\s-]+", "_", bare.lstrip("# ").lower())


def _names(table: TypedTable, columns: Mapping[str, str], title: str, tell: Tell | None) -> list[str | None]:
    """What each column gives, or None for one that is unknown."""
    headers, keys = table.headers, list(map(_key, table.headers))
    names = [columns.get(key) for key in keys]
    if "sid" in columns and "sid" not in names and headers:
        first = next(at for at, header in enumerate([*headers, "?"]) if header) % len(headers)
        if plain := sid_header(headers):
            names[headers.index(plain)] = "sid"
        elif tell and names[first] in (None, "name"):
            names[first] = "sid"
            tell(f"The table has no `sid`, so its first column, `{headers[first]}`, names the devices.")
    if {"date", "time"} <= set(keys) and names[keys.index("date")] == names[keys.index("time")] == "at":
        names[keys.index("time")] = "clock"
    for at, (header, key, name) in enumerate(zip(headers, keys, names, strict=True)):
        lacking = [known for known in columns if columns[known] not in names]
        if name is None and header and (not tell or get_close_matches(key, lacking, cutoff=0.82)):
            way_out = " If not, give it a name that is less alike." if tell else ""
            raise UsageError(f"{title}: unknown column `{header}`. {nearest(key, lacking or columns)}{way_out}")
        if (name and names.count(name) > 1) or (header and headers.count(header) > 1):
            raise UsageError(f"{title}: two columns give `{name or header}`. Remove or rename one.")
        unit = _unit(table, at)
        if name == "height" and unit and spelled(unit) != "m":
            raise UsageError(f"{title}: `{header}` is in {unit}. Give heights in metres.")
    return names


def _row(cells: list[Any], names: list[str | None], headers: list[str], place: str) -> Row:
    row, others = dict[str, Any](), dict[str, str]()
    for at, cell in enumerate(cells):
        if isinstance(cell, str):
            cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
        # A first column without a name numbers the rows.
        if cell is None or (isinstance(cell, str) and not cell) or (at == 0 and not headers[0] and str(cell).isdigit()):
            continue
        if at >= len(headers) or not headers[at]:
            raise UsageError(f"{place}: more cells than columns. Put quotes around a cell that holds commas.")
        if (name := names[at]) is None:
            others[" ".join(headers[at].split())] = str(cell)
        elif name in _KEYWORDS and isinstance(cell, str):
            row[name] = keyword(cell)
        else:
            row[name] = cell
    if clock := row.pop("clock", None):
        row["at"] = f"{str(row.get('at', '')).removesuffix(' 00:00:00')} {clock}"
    if _CLOCK.fullmatch(str(row.get("until"))) and isinstance(row.get("at"), str):
        row["until"] = _CLOCK.sub(row["until"], row["at"], count=1)
    return row | ({"others": others} if others else {})


def _is_total(cells: list[Any], row: Row) -> bool:
    first = next((str(cell) for cell in cells if cell), "")
    return bool(re.fullmatch(_TOTAL, first)) and not any(re.search(r"\d", str(row.get(name))) for name in _TIMES)


def _read_numbers(rows: dict[int, Row], table: TypedTable) -> None:
    def texts(name: str) -> list[str | None]:
        return [cell if isinstance(cell := row.get(name), str) else None for row in rows.values()]

    cells = {name: texts(name) for name in _NUMBERS}
    # Degrees have no thousands, so their mark is the decimal one.
    marks = {mark for name in ("lat", "lon") for cell in cells[name] for mark in ",." if mark in (cell or "")}
    degrees = {name: [cell and cell.replace(",", ".") for cell in cells[name]] for name in ("lat", "lon")}
    decimal = marks.pop() if len(marks) == 1 else None
    read = numbers_in(degrees, list(rows), ".", None)
    read |= numbers_in({name: cells[name] for name in ("height", *_AMOUNTS)}, list(rows), decimal, table.likely_decimal)
    for at, (line, row) in enumerate(rows.items()):
        for name in (name for name in _NUMBERS if cells[name][at]):
            del row[name]
            row |= {} if read[name][at] is None else {name: read[name][at]}
        if re.fullmatch(r"[^.,]*,[^.,]*", drift := cells["drift"][at] or "") and table.likely_decimal != ",":
            raise UnreadableError(f'line {line}: the drift "{drift}" could be one number or two.', setting="decimal")
        terms = row.get("calibration")
        if decimal == "," and isinstance(terms, str) and re.search(r"(?:^|=)[^.;]*,[^.;]*,[^.;]*(?:$|;)", terms):
            raise UnreadableError(f'line {line}: the commas of "{terms}" could be decimal marks.', setting="decimal")


def _read_times(
    rows: dict[int, Row], table: TypedTable, headers: Mapping[str | None, str], zone: str | None, day_zone: str | None
) -> None:
    places = []
    for line, name in ((line, name) for line, row in rows.items() for name in _TIMES if name in row):
        cell = rows[line][name]
        with suppress(UsageError):
            rows[line][name] = parse_time(cell if isinstance(cell, datetime) else str(cell))
            continue
        if isinstance(cell, str | datetime) or zone:
            places.append((line, name))
    units = {header: table.units.get(at, "") for at, header in enumerate(table.headers)}
    said = {name: f"{header} {units[header]}" for name, header in headers.items()}
    cells = [(line, said.get(name, ""), str(rows[line][name])) for line, name in places]
    for (line, name), time in zip(places, times_in(cells, zone, table.serial_shift), strict=True):
        if isinstance(time, datetime) and day_zone and time == datetime.combine(time.date(), datetime.min.time()):
            time = local_midnight(time.date(), day_zone) or time
        if isinstance(time, datetime) and time.tzinfo is None:
            raise UnreadableError(
                f"line {line}, column `{name}`: `{rows[line][name]}` has no zone.",
                f"Write {time.isoformat()}Z for UTC, add an offset, or give --timezone.",
            )
        rows[line][name] = time


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"
