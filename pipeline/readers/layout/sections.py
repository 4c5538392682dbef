"""Heads amid the data: files that were joined, loggers that restarted with other columns, tables after tables."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ...model.errors import UnreadableError
from ..headers import is_unnamed
from ..numbers import is_number
from ..time_columns import TIME_WORD, is_plain_time_name
from .fields import DELIMITERS, split
from .head_lines import names_at
from .layout import Head, is_toa5
from .long_cells import flattened
from .sniffer import find_head
from .splitter import STARTS_TIME, Body, lines_in
from .titles import is_note

_HEAD_LINES = 200
_LINES_TO_FIRST_ROW = 30
_LINES_UNDER_NAMES = 8


def sections_of(body: Body, first: Head) -> list[Body]:
    """The body, cut wherever another head starts. `first` is the head at the top of the file."""
    texts = lines_in(bytes(body.lines))
    file = body.part.file
    written, open_at = texts, None
    if body.head.layout.separator in DELIMITERS:
        texts, open_at = flattened(texts, body.head.layout.separator)
    _remember_rest(body, texts, written, open_at)
    is_wordy = texts.str.contains(TIME_WORD) & ~texts.str.contains(r'^[\s"]*\d')
    if file.source.columns or body.head.sample is None or not is_wordy.any():
        return [body]
    lines: list[str] = texts.to_list()
    as_written: list[str] = written.to_list()
    found, head, start = list[Body](), body.head, 0
    for at in is_wordy.arg_true():
        if at < start or not _nears_a_row(lines, at) or (cut := _next_head(lines, at, start, head, body)) is None:
            continue
        top, following = cut
        found.append(_section(body, head, as_written, start, top))
        if following is None:
            return found
        head, start = following.after(first), top + len(following.lines)
        file.facts |= {"head": following.text, "sample": following.sample}
    return [*found, _section(body, head, as_written, start, len(lines))] if found else [body]


def _nears_a_row(lines: Sequence[str], at: int) -> bool:
    """Whether a line with a digit follows as soon as it would under a row of names, or else the end."""
    following = lines[at + 1 : at + _LINES_UNDER_NAMES]
    return len(following) < _LINES_UNDER_NAMES - 1 or re.search(r"\d", "".join(following)) is not None


def _remember_rest(body: Body, texts: pl.Series, written: pl.Series, open_at: int | None) -> None:
    """The last lines may be the start of a head or of a long row, of which the next part has the end."""
    last = texts.tail(_HEAD_LINES).to_list()
    top = len(texts) - len(last) + _top(last, len(last), 0, body.head)
    while top < len(texts) and texts[top] != written[top] and not texts[top]:
        top += 1
    rest = written[top if open_at is None else min(top, open_at) :].to_list()
    if any(rest) and sum(map(len, rest)) < 2**16:
        body.part.file.facts["rest"] = "".join(f"{line}\n" for line in rest)


def _section(body: Body, head: Head, lines: Sequence[str], start: int, stop: int) -> Body:
    preamble = body.part.preamble if head is body.head else head.text + body.part.preamble
    part = replace(body.part, meta=head.meta, preamble=preamble, line=body.first_line + start)
    text = "".join(f"{line}\n" for line in lines[start:stop]).encode()
    return replace(
        body, part=part, head=head, text=text, start=0, first_line=body.first_line + start, n_lines=stop - start
    )


def _is_data(line: str, head: Head) -> bool:
    """Whether a line is a row under this head, be it damaged or cut short."""
    layout = head.layout
    if line in head.lines or is_toa5(line) or line.startswith("# ") or not (cells := split(line, layout.separator)):
        return False
    if any(re.match(rf'"?{re.escape(cells[0] or "$")}\b', other) for other in head.lines[: head.names_at]):
        return cells[0][:1].isdigit() and len(cells) >= layout.least
    timed = cells[layout.time_at] if layout.time_at < len(cells) else ""
    if re.match(STARTS_TIME, timed) and (len(cells) > 1 or re.match(r"\d+[-/.:]", timed)):
        return True
    is_cut_short = re.match(r'"\d+[-/.:]', timed) is not None
    return is_cut_short or (len(cells) >= layout.least and any(map(is_number, cells)) and not cells[0].endswith(":"))


def _top(lines: Sequence[str], at: int, start: int, head: Head) -> int:
    top = at
    while top > max(start, at - _HEAD_LINES) and not _is_data(lines[top - 1], head):
        top -= 1
    return top


def _next_head(lines: Sequence[str], at: int, start: int, head: Head, body: Body) -> tuple[int, Head | None] | None:
    """Where a new head starts that has this line in it, and that head, or None for one that has no rows yet."""
    separator = head.layout.separator
    if not (is_toa5(lines[at]) or any(names_at(lines, at, other) for other in {separator, *",;\t"})):
        return None
    top, stop = _top(lines, at, start, head), min(len(lines), at + _LINES_TO_FIRST_ROW)
    if at - top == _HEAD_LINES and lines[at] not in head.lines and _top(lines, top, start, head) == top - _HEAD_LINES:
        raise UnreadableError(
            f"line {body.first_line + at}: over {2 * _HEAD_LINES} lines in a row amid the readings are no rows. "
            "Mend the file, or `exclude` it."
        )
    found = find_head(lines[top:stop], body.part.file.source.model_copy(update={"skip": 0}))
    if found is None:
        is_last = stop == len(lines) and not any(_is_data(line, head) for line in lines[at:])
        return (top, None) if is_last else None
    if top + found.names_at > at + 2 or top + len(found.lines) <= at:
        return None
    if top + found.names_at > at and _is_data(lines[at], head):
        return None
    is_names_again = found.lines[found.names_at] in head.lines[head.names_at : head.names_at + 1]
    has_same_names = is_names_again or found.layout.headers == head.layout.headers
    if has_same_names and {line for line in found.lines if line.strip()} <= set(head.lines):
        return None
    old, new = head.layout, found.layout
    if found.doubt or (is_note(new.headers) and not has_same_names and old.most == new.most):
        return None
    is_shared = any(header in old.headers and not is_unnamed(header) for header in new.headers)
    is_plain = any(map(is_plain_time_name, new.headers))
    is_like_a_row = old.most == new.most or any(map(is_number, new.headers))
    if is_like_a_row and not (is_shared or is_plain) and old.time_at == new.time_at:
        # The rows go on as before, so this line is a note or a row that has lost its time.
        return None
    is_related = is_shared or old.least != new.least or found.names_at > 0
    is_remark = lines[top + found.names_at].startswith(("#", "//")) and old.time != new.time
    is_remark |= new.separator != old.separator and not (new.time and new.time.is_named)
    fits = new.least <= len(split(found.sample or "", new.separator)) <= len(new.headers) + 1
    return (top, found) if fits and not is_remark and (is_related or found.is_evident) else None
