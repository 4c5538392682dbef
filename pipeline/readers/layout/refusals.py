"""Why a text has no rows: it may be too young to have any, or be no table that can be read."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from ...formats import limits
from ...model.errors import UnreadableError
from ...settings import Source
from ..headers import distinct, header_for
from ..numbers import is_number
from ..time_columns import speaks_of_time
from .fields import DELIMITERS, SPACE_BUT_TIME, split, trimmed
from .head_lines import Names, names_at, rows_below, separators_of
from .layout import Head, is_toa5, laid_out

_SETTLE = "for this source in sensorlake.yaml, then run again"
_EXPORT = "Export the readings as CSV, or `exclude` the file."
_LINES_SEARCHED = 200
_FAILURE = re.compile(
    r"(?i)[^,;\t|]*\b(?:error|failed|denied|forbidden|unauthori[sz]ed|not found|unavailable|timed out)\b[^,;\t|]*$"
)


def head_without_rows(lines: Sequence[str], source: Source) -> Head | None:
    """For a text in which no line has a time and values. That is no error in a head that is still being written."""
    said = [at for at, line in enumerate(lines) if at >= source.skip and line.strip(' \t,;"`')]
    if not said or (is_toa5(lines[said[0]]) and len(said) <= 4):
        return None
    if re.match(r"\s*<[!?a-zA-Z]", lines[said[0]]):
        raise UnreadableError(f"this is HTML or XML, and no table. {_EXPORT}")
    separators = [separator for separator in separators_of(lines, source) if separator != SPACE_BUT_TIME]
    timed = (
        (separator, names)
        for at in said[:_LINES_SEARCHED]
        for separator in separators
        if (separator in DELIMITERS or not re.search("[,;:]", lines[at]))
        and (names := names_at(lines, at, separator))
        and names.is_timed
    )
    found = None if source.columns else next(timed, None)
    if found and (head := _under_names(lines, said, *found, source)):
        return head
    for at in said[:_LINES_SEARCHED]:
        _refuse_a_row(lines, at, separators, source)
    is_at_limit = (
        len(lines) >= limits.PREAMBLE_LINES or sum(len(line) + 1 for line in lines) >= limits.PREAMBLE_BYTES // 2
    )
    is_prose = len(said) > 1 and not any(re.search(r'[#:;=|\t"]|,\S', lines[at]) for at in said)
    if (is_prose and not (found and found[1].at >= said[-2])) or is_at_limit or _has_records(lines):
        raise UnreadableError(f"there is no table of readings in its first {len(lines):,} lines. {_EXPORT}")
    return None


def refuse_lone_line(text: str, source: Source, *, is_finished: bool) -> None:
    """A text of one line may be the start of a head, unless it is plain words or tells of a failure."""
    line = text.strip()
    if not line or "\n" in line or source.skip or is_toa5(line) or line.startswith(("#", "//", "*")):
        return
    separators = separators_of([line], source)
    is_header = any((names := names_at([line], 0, each)) and names.is_timed for each in separators)
    is_plain = not re.search(r"[:;=|\t]|,\S", line) and (is_finished or len(line.split()) > 2)
    if (is_plain and not is_header) or _FAILURE.match(line):
        raise UnreadableError(f'its only line, "{line[:60]}", is neither a header nor a reading. {_EXPORT}')


def _has_records(lines: Sequence[str]) -> bool:
    """Lines that start with a date, or that differ only in their numbers, are readings in some other format."""
    numbered = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    shapes = Counter(re.sub(r"[-\d.]+", "0", line) for line in numbered)
    is_dated = any(re.match(r'["\[]?\d+[-/.]\d+[-/.]\d+[ T]\d+:\d+\S* .*\d|.* \d{13,19}$', line) for line in numbered)
    return is_dated or max(shapes.values(), default=0) >= 3


def _under_names(
    lines: Sequence[str], said: Sequence[int], separator: str, names: Names, source: Source
) -> Head | None:
    """Refuses whole rows whose time can't be read. One row that is cut short is a line to reject."""
    time_at = [n for n, cell in enumerate(names.cells) if speaks_of_time(cell)]
    _, end = rows_below(lines, names.at + 1, len(lines), separator, time_at)
    for at in (at for at in said if at >= end and not lines[at].startswith("#")):
        cells = split(lines[at], separator)
        if len(trimmed(cells)) >= len(trimmed(names.cells)) and any(map(is_number, cells)):
            raise no_time(dict(zip(distinct(names.cells), cells, strict=False)), source, f"line {at + 1}: ")
    if said[-1] == end and re.search(r"\d", lines[end]) and not lines[end].startswith("#"):
        return Head(laid_out(separator, names.cells, 0, None, {}), tuple(lines[:end]), None, {}, names.at)
    return None


def _refuse_a_row(lines: Sequence[str], at: int, separators: Sequence[str], source: Source) -> None:
    """Refuses the text if this line is a row of numbers, and no `key, value` of a preamble."""
    separator = max(separators, key=lambda each: sum(map(is_number, split(lines[at], each))))
    cells = split(lines[at], separator)
    n_numbers = sum(map(is_number, cells))
    is_row = n_numbers and (2 * n_numbers > len(cells) > 1 or any(cell[:1].isdigit() for cell in cells[:-1]))
    if not is_row or lines[at].startswith("#") or (separator not in DELIMITERS and 2 * n_numbers <= len(cells)):
        return
    place = f"line {at + 1}: "
    if source.columns:
        raise UnreadableError(
            f"{place}no row has a time and all the `columns`.", f"Mend `columns` and `time` {_SETTLE}.", "columns"
        )
    if at and (names := names_at(lines, at - 1, separator)) and len(names.cells) == len(cells):
        raise no_time(dict(zip(distinct(names.cells), cells, strict=True)), source, place)
    raise UnreadableError(
        f"{place}there is no header above the data.",
        f"Name the `columns`, and the `time` among them, {_SETTLE}.",
        "columns",
    )


def no_time(row: dict[str, str], source: Source, place: str = "") -> UnreadableError:
    """Says why a row of cells by header has no time."""
    timed = [header_for("time", name, tuple(row)) for name in source.time] or list(filter(speaks_of_time, row))[:6]
    if not timed:
        return UnreadableError(
            f"{place}no column holds a time (there are: {', '.join(islice(row, 12))}). "
            f"`exclude` the file, or set `time` {_SETTLE}."
        )
    example = " ".join(row[header] for header in timed)[:80]
    return UnreadableError(
        f'{place}"{example}" in {", ".join(f"`{header}`" for header in timed)} is no date and time that can be read. '
        f"Set `time` and `time_format`, or `year` if that is lacking, {_SETTLE}."
    )
