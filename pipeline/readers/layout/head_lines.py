"""The lines of a head: which may be the names, and which tell more of each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...formats import limits
from ...settings import Source
from ..numbers import is_number
from ..time_columns import is_plain_time_name, shape_of, speaks_of_time
from .fields import DELIMITERS, SEPARATORS, split
from .layout import PROSE, is_toa5, role_of_row

_LONGEST_ALIGNED = 2**14


@dataclass(frozen=True)
class Names:
    at: int
    cells: list[str]
    is_timed: bool
    # It has numbers, and no plain name of a time: it may be a row that has lost its time.
    is_like_a_row: bool = False


def separators_of(lines: Sequence[str], source: Source) -> tuple[str, ...]:
    if source.separator == "space":
        return tuple(separator for separator in SEPARATORS if separator not in DELIMITERS)
    if source.separator:
        return ("\t" if source.separator == "tab" else source.separator,)
    stated = re.match(r'"?sep=([,;\t|:])', lines[0], re.IGNORECASE) if lines else None
    if stated:
        return (stated[1],)
    return SEPARATORS if max(map(len, lines), default=0) < _LONGEST_ALIGNED else DELIMITERS


def names_at(lines: Sequence[str], at: int, separator: str) -> Names | None:
    """The line as a row of names, if it can be one. A quoted name may run over several lines."""
    line = lines[at]
    if is_toa5(line) or (separator not in DELIMITERS and re.match(r"[^=]*\s=", line)):
        return None
    for before in range(at - 1, max(at - 40, -1), -1) if line.count('"') % 2 else ():
        if len(line := f"{lines[before]} {line}") > _LONGEST_ALIGNED:
            return None
        if line.count('"') % 2 == 0 and _opens_a_field(line, separator):
            break
    else:
        line = lines[at]
    cells = split(re.sub(r"^\s*(?:#+|//|%)\s*(?=[^\W\d]|\")", "", line), separator)[: limits.COLUMNS]
    said = [cell for cell in cells if cell]
    is_timed = any(speaks_of_time(cell) and not PROSE.search(cell) for cell in said)
    has_values = any(is_number(cell) or cell.lower() in {"nan", "null"} for cell in said)
    if not said or len(cells) < 2 or (not is_timed and has_values):
        return None
    is_plain = any(map(is_plain_time_name, said))
    is_title = said == cells[:1] or any(map(PROSE.search, said[:2]))
    if (is_title and not is_plain) or (separator not in DELIMITERS and PROSE.search(line)):
        return None
    if not is_timed and any(cell.endswith(":") for cell in said[:-1]):
        return None
    if is_number(cells[0]) or any(shape_of(cell) in {"date", "stamp", "clock"} for cell in said):
        return None
    return Names(at, cells, is_timed, has_values and not is_plain)


def _opens_a_field(line: str, separator: str) -> bool:
    return all('"' not in cell for cell in split(line, separator))


def rows_below(
    lines: Sequence[str],
    start: int,
    stop: int,
    separator: str,
    time_at: Sequence[int],
    *,
    has_labels: bool = False,
) -> tuple[dict[str, list[str]], int]:
    """The rows of units and the like by their role, and where they end.

    With `has_labels`, the first column has no name, and a word in it may say what its row holds: the role is `word:`.
    """
    if start > 1 and is_toa5(lines[start - 2]) and stop == start + 2:
        return {"units": split(lines[start], separator), "processing": split(lines[start + 1], separator)}, start + 2
    rows: dict[str, list[str]] = {}
    for at in range(start, stop):
        cells = split(lines[at].lstrip("#"), separator)
        if any(cells) and not (len(cells) == 1 and lines[at].startswith(("#", "//", "--", "=="))):
            role = role_of_row(cells, time_at) if len(cells) > 1 else None
            is_labelled = has_labels and cells[0][:1].isalpha() and not any(any(cells[n : n + 1]) for n in time_at)
            if is_labelled and role != "units":
                role = f"{cells[0].lower()}:"
            if role is None:
                return rows, at
            rows.setdefault(role, cells)
    return rows, stop
