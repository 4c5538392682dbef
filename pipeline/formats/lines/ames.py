"""NASA Ames files of format index 1001, and ICARTT, which is built on them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from ...model.errors import UnreadableError
from ..cells import unique_names
from ..limits import COLUMNS, PREAMBLE_LINES
from ..table import LINE, TEXT, Table
from .rows import FIELDS, Found, by_section, cells_of, scaled, text_of_lines

_FIRST = r"^\s*(\d{1,5})[\s,]+(1001|10[12]0|[234]010|21[16]0|2310)(?:[\s,]+[Vv]\d[\w.]*)?[\s,]*"
_NAME = r"^[^\n]*?[^\W\d_]{2}"
_MEND = "Mend the header, or download the file again."
_STEPS = {"seconds": r"sec(?:ond)?s?|(?<!/)s(?!\^?-)", "minutes": "min(?:ute)?s?", "hours": "h(?:(?:ou)?rs?)?"}
_STEPS |= {"days": "days?"}
_MIDNIGHT = (
    r"(?:since|from|after|past) (?:the )?(?:midnight|0[0:.]*(?![\d/-])|(?:file )?reference|(?:\w+ of )?(?:the )?da[ty])"
)
_NO_UNIT = {"", "none", "no unit", "n/a", "na"}


@dataclass(frozen=True)
class _Header:
    n_lines: int
    day: date
    # The line of the independent variable, and then that of each other.
    variables: list[str]
    factors: list[float]
    markers: list[float]
    # The comments of the form `KEY: value`.
    keys: dict[str, str]
    is_icartt: bool


class _Unfinished(Exception):
    """The header goes on beyond the last line."""


class _Cursor:
    def __init__(self, lines: pl.DataFrame) -> None:
        self._texts, self._first, self.at = lines[TEXT][:PREAMBLE_LINES].to_list(), lines[LINE][0], 0

    def texts(self, count: int) -> list[str]:
        if self.at + count > len(self._texts):
            raise _Unfinished
        self.at += count
        return [text.strip() for text in self._texts[self.at - count : self.at]]

    def numbers(self, count: int, what: str) -> list[float]:
        """They may run over several lines, and a remark may follow them."""
        found: list[float] = []
        while len(found) < count:
            words = re.findall(r"[^\s,]+", self.texts(1)[0])[: count - len(found)]
            try:
                found += [float(word.upper().replace("D", "E")) for word in words or [""]]
            except ValueError:
                raise self.lacks(what) from None
        return found

    def count(self, what: str) -> int:
        (number,) = self.numbers(1, what)
        if not (number.is_integer() and 0 <= number <= COLUMNS):
            raise self.lacks(what)
        return int(number)

    def lacks(self, what: str) -> UnreadableError:
        return UnreadableError(f"line {self._first + self.at - 1}: it should give {what}, and doesn't. {_MEND}")


def is_ames(start: str) -> bool:
    """By the number of header lines and the format index, with a person's name below them."""
    first, _, rest = start.lstrip("\r\n").replace("\r\n", "\n").replace("\r", "\n").partition("\n")
    return re.fullmatch(_FIRST, first) is not None and (not rest or re.match(_NAME, rest) is not None)


def decode(lines: pl.DataFrame) -> Found:
    """A table has no `time` if its header leaves open what the first column counts."""
    text = pl.col(TEXT)
    is_named = text.shift(-1).str.contains(_NAME) & ~text.shift(-1).str.contains(r"^\s*[-+.\d]")
    is_top = (text != "").cum_sum() == 1
    return by_section(lines, text.str.contains(f"{_FIRST}$") & (is_named | is_top), _volume)


def _volume(lines: pl.DataFrame) -> Found:
    n_stated, index = map(int, re.findall(r"\d+", lines[TEXT][0])[:2])
    place = f"line {lines[LINE][0]}"
    if index != 1001:
        raise UnreadableError(
            f"{place}: its format index is {index}, and only 1001 is a plain time series. Export it as 1001 or as CSV."
        )
    try:
        header = _header(_Cursor(lines))
    except _Unfinished:
        if lines.height < min(n_stated, PREAMBLE_LINES):
            return [], lines[TEXT].to_list()
        header = None
    if header is None or header.n_lines != n_stated:
        raise UnreadableError(
            f"{place}: it announces {n_stated} lines of header, but by the counts in them there are "
            f"{header.n_lines if header else 'more'}. {_MEND}"
        )
    head, names = lines[TEXT][:n_stated].to_list(), _names(header)
    rows = lines[n_stated:].filter(pl.col(TEXT).str.contains(r"[^\s,]"))
    text = pl.col(TEXT).str.replace(r"[\s,]+$", "")
    fields = pl.when(text.str.contains(",")).then(text.str.split(",")).otherwise(text.str.extract_all(r"\S+"))
    rows, unfinished = _unwrapped(rows.with_columns(fields.alias(FIELDS)), len(names), header)
    table = Table(cells_of(rows, names), preamble=text_of_lines(head), format="NASA Ames")
    table.format = "ICARTT" if header.is_icartt else table.format
    table.meta = {"station": header.keys["STATION CODE"]} if header.keys.get("STATION CODE") else {}
    _describe(table, header)
    table.cells = table.cells.with_columns(
        _values(table.cells[name], at, header) for at, name in enumerate(table.headers[1:])
    )
    return [table], head + unfinished


def _header(cursor: _Cursor) -> _Header:
    first = cursor.texts(6)[0]
    try:
        day = date(*map(int, cursor.numbers(3, "the date of the data")))
    except (ValueError, OverflowError):
        raise cursor.lacks("the date of the data") from None
    _, axis = cursor.texts(2)
    count = cursor.count("the number of variables")
    factors = cursor.numbers(count, f"{count} scale factors")
    markers = cursor.numbers(count, f"{count} markers of a missing value")
    variables = cursor.texts(count)
    comments = cursor.texts(cursor.count("the number of special comment lines"))
    comments += cursor.texts(cursor.count("the number of normal comment lines"))
    keys = {key.strip().upper(): value.strip() for key, _, value in (line.partition(":") for line in comments)}
    is_icartt = "," in first or "LLOD_FLAG" in keys or "PI_CONTACT_INFO" in keys
    return _Header(cursor.at, day, [axis, *variables], factors, markers, keys, is_icartt)


def _parts(variable: str, header: _Header) -> tuple[str, str, str]:
    """The name, unit and description in `O3, ppbv, ozone`. In `Wind, mean (m/s)` all is the name."""
    parts = [part.strip() for part in variable.split(",")]
    is_listed = header.is_icartt or not variable.endswith((")", "]"))
    name, unit, *rest = [*parts, ""] if is_listed and not re.search(r"\([^)]*$", parts[0]) else [variable, ""]
    return name, "" if unit.lower() in _NO_UNIT else unit, ", ".join(filter(None, rest))


def _names(header: _Header) -> list[str]:
    parts = [_parts(variable, header) for variable in header.variables]
    counts = Counter(name for name, _, _ in parts)
    return unique_names([f"{name} {rest}".strip() if counts[name] > 1 else name for name, _, rest in parts])


def _describe(table: Table, header: _Header) -> None:
    counted = _counted(header)
    for at, (name, variable) in enumerate(zip(table.headers, header.variables, strict=True)):
        _, unit, description = _parts(variable, header)
        is_edge = re.match(r"(?i)(?:time|utc)?[ _]?(?:stop|end|mid)[ _]?(?:time|utc|$)", name) and at < 3
        unit = counted if not at or (counted and is_edge) else unit
        table.units |= {name: unit} if unit else {}
        table.descriptions |= {name: description} if description and at else {}
    table.time = tuple(table.headers[:1]) if counted else ()


def _counted(header: _Header) -> str:
    """What the independent variable counts, as in `seconds since 2026-03-01 00:00:00 UTC`. Empty if that is open."""
    said = header.variables[0].lower().replace("_", " ")
    found = sorted((m.start(), step) for step, words in _STEPS.items() if (m := re.search(rf"\b(?:{words})\b", said)))
    step, zone = found[0][1] if found else "", "" if re.search(r"\b(?:local|lst|lt)\b", said) else " UTC"
    if dated := re.search(
        r"(?:since|from) (\d{4}-\d\d?-\d\d?)(?:[ t](\d\d:\d\d(?::\d\d)?))?(?: ?(?:utc?|gmt|z))?\W*$", said
    ):
        return step and f"{step} since {dated[1]} {dated[2] or '00:00:00'}{zone}"
    is_open = re.search(r"year|\bjan|julian|\bdoy\b|launch|take.?off|\b(?:19|20)\d\d\b", said)
    if header.is_icartt and not is_open and step != "days" and re.search(r"time|ut|gmt|start|sec", said):
        step = step or "seconds"
    elif is_open or not (re.search(_MIDNIGHT, said) or (step != "days" and _is_time_of_day(said))):
        return ""
    return step and f"{step} since {header.day} 00:00:00{zone}"


def _is_time_of_day(said: str) -> bool:
    return bool(re.search(r"\b(?:utc?|gmt|universal|local|of day)\b", said)) and not re.search("since|from|after", said)


def _unwrapped(rows: pl.DataFrame, width: int, header: _Header) -> tuple[pl.DataFrame, list[str]]:
    """A record may run over several lines. Gives a row per record, and the lines of a last one that is unfinished."""
    counts = rows[FIELDS].list.len()
    if header.is_icartt or rows.is_empty() or (counts >= width).any():
        return rows, []
    rows = rows.with_columns(record=(counts.cum_sum() - counts) // width, last=(counts.cum_sum() - 1) // width)
    shapes = rows.group_by("record", maintain_order=True).agg(pl.col(LINE).first(), shape=pl.col(FIELDS).list.len())
    odd = shapes[:-1].filter(pl.col("shape") != pl.col("shape").first())[LINE]
    if (line := odd.append(rows.filter(pl.col("record") != pl.col("last"))[LINE]).min()) is not None:
        raise UnreadableError(
            f"line {line!s}: its records run over several lines, and here they don't add up to the {width} variables "
            "of the header. Mend the line, or download the file again."
        )
    records = rows.group_by("record", maintain_order=True).agg(
        pl.col(LINE).first(), pl.col(TEXT).str.join("\n"), pl.col(FIELDS).explode()
    )
    return records, records[TEXT][-1].split("\n") if len(records[FIELDS][-1]) < width else []


def _values(cells: pl.Series, at: int, header: _Header) -> pl.Series:
    """Beyond a limit of detection, a cell reads `<0.5`, or `<LOD` if the limit isn't given as a plain number."""
    cells = cells.str.replace(r"^([-+.\d]+)[dD]([-+]?\d+)$", "${1}e${2}")
    values, numbers = scaled(cells, header.markers[at], header.factors[at]), cells.cast(pl.Float64, strict=False)
    for key, sign, digit in (("LLOD", "<", "8"), ("ULOD", ">", "7")) if header.is_icartt else ():
        flag, limit = (_own(header.keys.get(f"{key}_{part}", ""), at, header.factors) for part in ("FLAG", "VALUE"))
        flags = [-float(digit * length) for length in range(4, 10)] + ([float(flag)] if flag else [])
        word = sign + (limit if limit and header.factors[at] == 1 else "LOD")
        values = values.set(numbers.is_in(flags).fill_null(False) & values.is_not_null(), word)
    return values


def _own(listed: str, at: int, variables: Sequence[float]) -> str | None:
    """A variable's number in a list that has one for each, with or without the time, or one for all."""
    words = re.split(r"\s*[,;]\s*", listed)
    word = words[0] if len(words) == 1 else words[at - len(variables)] if len(words) - len(variables) in (0, 1) else ""
    return word if re.fullmatch(r"-?\d*\.?\d+(?:[eE][-+]?\d+)?", word) else None
