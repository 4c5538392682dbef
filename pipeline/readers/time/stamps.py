"""Which edge of its interval a time marks: by what the file says, and by the dataset's `stamp`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ..file import Sheet
from ..headers import words_of
from ..interface import Request

Edge = Literal["start", "end"]
_EDGES: dict[Edge, str] = {
    "start": r"\b(?:start(?:ed|ing)?|beginn?(?:ing)?|from|von|anfang|d[eé]but|inicio)(?:\b|(?=time|date|zeit|datum))",
    "end": r"\b(?:end(?:e|ed|ing)?|stop|finish|to|until|till|bis|eind|fin)(?:\b|(?=time|date|zeit|datum))",
}
_OVER_AN_INTERVAL = {"avg", "tot", "wvc", "max", "min", "std"}


def _edge_of(header: str) -> Edge | None:
    found = [edge for edge, pattern in _EDGES.items() if re.search(pattern, words_of(header))]
    return found[0] if len(found) == 1 else None


def _stated_edge(sheet: Sheet) -> Edge | None:
    """By the format, or by the time's header. A lone `time from GPS` names no edge."""
    headers = [header for role, header in sheet.time.roles if role != "since"] if sheet.time else []
    if not set(map(_edge_of, sheet.table.headers)) >= _EDGES.keys():
        headers = [header for header in headers if re.search("(?i)start|begin|end", header)]
    return sheet.parts[0].meta.get("stamp") or next(filter(None, map(_edge_of, reversed(headers))), None)


def likely_edge(sheet: Sheet) -> Edge | None:
    """Where nothing is stated, loggers stamp their statistics at the end."""
    has_statistics = any(made.lower() in _OVER_AN_INTERVAL for made in sheet.table.processing.values())
    return _stated_edge(sheet) or ("end" if has_statistics else None)


def _wanted(request: Request) -> Edge | None:
    return "end" if request.stamp_end else "start" if request.stamp_start else None


def at_stamped_edge(sheet: Sheet, request: Request) -> Sheet:
    """Of a table that gives both edges, the time is the one that the dataset stamps, unless the source names it."""
    wanted = _wanted(request)
    if wanted is None or sheet.time is None or request.source.time:
        return sheet
    wrong = {header: role for role, header in sheet.time.roles if _edge_of(header) not in (None, wanted)}
    others = [header for header in sheet.table.headers if wrong and _edge_of(header) == wanted]
    twins = {header: twin for header in wrong if (twin := _twin(header, others, is_alone=len(wrong) == 1))}
    if not twins or any(role != "date" for header, role in wrong.items() if header not in twins):
        return sheet
    roles, by_role = [(role, twins.get(header, header)) for role, header in sheet.time.roles], dict(sheet.time.roles)
    if "date" in by_role and by_role["date"] not in twins and wanted == "end":
        if "clock" not in by_role:
            return sheet
        roles.append(("since", by_role["clock"]))
    return replace(sheet, time=replace(sheet.time, roles=tuple(roles)))


def _twin(header: str, others: Sequence[str], *, is_alone: bool) -> str | None:
    """The header that differs only in its edge. `time_start` may also go with a plain `end`."""
    edges = "|".join(_EDGES.values())
    for ignored in (edges, *([f"{edges}|date|time|stamp"] if is_alone else [])):
        own, *theirs = ("".join(re.sub(ignored, "", words_of(each)).split()) for each in (header, *others))
        if theirs.count(own) == 1:
            return others[theirs.index(own)]
    return None


def doubt_the_stamp(sheet: Sheet, request: Request) -> None:
    """An end counts in the window before it, so only `stamp: end` puts it there, and that puts a start astray."""
    stated = _stated_edge(sheet)
    if stated and (stated == "end") != request.stamp_end:
        for file in sheet.files.values():
            file.doubt(
                f"Its times mark the {stated} of each interval, but the dataset has `stamp: "
                f"{_wanted(request) or 'instant'}`, so readings count in the wrong hour and day. "
                f"Read it into a dataset with `stamp: {stated}` in sensorlake.yaml."
            )
