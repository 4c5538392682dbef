"""Telling the row of names from a title or a note that speaks of time too. Where nothing tells, a person must."""

import re
from collections.abc import Iterable, Sequence

from ...model.errors import UnreadableError
from ..headers import is_unit, label, names_a_quantity, words_of
from ..time_columns import is_plain_time_name, speaks_of_time

# What a title answers its key with: a state, a signature, a span of time or a zone.
_ANSWER = re.compile(
    r"(?i)ok|yes|no|on|off|true|false|none|auto\w*|manual|default|(?:en|dis)abled|done|failed|unknown|now|today"
    r"|yesterday|local|utc|gmt|(?:by|from|at|every|via|since|until) .+|\w+ ?[:=] .+"
    r"|[\d.,]+ ?(?:m?s|secs?|seconds?|min|mins|minutes?|h|hrs?|hours?|d|days?|hz)"
)
# A time that is the file's or the logger's, and no reading's.
_OF_THE_FILE = re.compile(r"\b(?:export|download|print|generat|sync|step|format|setting|readout)")
_WEEKDAY = re.compile(r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)day")
_SETTLE = "for this source in sensorlake.yaml, then run again."


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row reads as a key with its answers, as `Export date,today,by ann` does."""
    said = [cell for cell in cells if cell]
    rest = [cell for cell in said[1:] if not is_plain_time_name(cell)]
    if not rest or _has_quantity(rest):
        return False
    # Columns may be named for the days of the week, but not for just one.
    tells_when = _OF_THE_FILE.search(words_of(said[0])) or sum(bool(_WEEKDAY.fullmatch(c)) for c in rest) == 1
    return bool(tells_when) or 2 * sum(bool(_ANSWER.fullmatch(c)) for c in rest) > len(rest)


def outdoes(cells: Sequence[str], note: Sequence[str]) -> bool:
    """Whether a row is the header rather than a note. `time,on,off` yields only to one that shows as much."""
    return not is_note(cells) and (_shows_names(cells) or not any(map(is_plain_time_name, note)))


def _shows_names(cells: Sequence[str]) -> bool:
    return _has_quantity(cells) or any(map(is_plain_time_name, cells))


def _has_quantity(cells: Iterable[str]) -> bool:
    others = (cell for cell in cells if not speaks_of_time(cell) and not _ANSWER.fullmatch(cell))
    return any(names_a_quantity(cell) or is_unit(cell) or label(cell).unit for cell in others)


def doubt_of(
    names: Sequence[str], at: int, time: Sequence[str], n_fields: int, rivals: Iterable[tuple[int, Sequence[str]]]
) -> UnreadableError | None:
    """The refusal, if the row at this index may be a title after all.

    The rows under it have `n_fields`, and so have its `rivals`, which are no other part of the head.
    """
    if _has_quantity(names):
        return None
    is_plain, shown = any(map(is_plain_time_name, time)), ",".join(names).rstrip(",")[:60]
    remedy = f"set `time: [{', '.join(time)}]` {_SETTLE}"
    for other, cells in rivals:
        is_better = _shows_names(cells)
        # Titles mostly stand above the names, so a row further down needs less in its favour.
        is_as_likely = (is_better or not is_plain or is_note(names)) if other > at else (is_better and not is_plain)
        if is_as_likely and not is_note(cells):
            first = f"set `skip: {other}`" if other > at else "give its name for the time as `time`"
            return UnreadableError(
                f'line {at + 1}: "{shown}" or line {other + 1} could be the header.',
                f"If line {other + 1} is, {first}; if line {at + 1} is, {remedy}",
            )
    if sum((not is_plain, len(names) < n_fields, is_note(names))) >= 2:
        return UnreadableError(
            f'line {at + 1}: "{shown}" reads as a title, and then there is no header above the data.',
            f"Name the `columns`, and the `time` among them; or, if that line is the header, {remedy}",
            "columns",
        )
    return None
