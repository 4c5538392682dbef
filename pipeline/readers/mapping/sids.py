"""Which device a row is from."""

import re
from collections.abc import Sequence
from datetime import datetime

import polars as pl

from ...formats.table import Table
from ...model.time import micros
from ...settings import Source
from ..file import Part, Sheet
from ..headers import first_named, header_for, label, sid_header
from .series import joined_sid

_SETTLE = "for this source in sensorlake.yaml, then run again."


def sid_column(table: Table, source: Source) -> str | None:
    """The header of the column that names the device, or gives its serial number. One of several is added."""
    rule = source.sid
    if rule is None:
        # A Campbell logger names itself, whatever its program calls a column.
        return None if table.format.startswith(("TOA5", "TOB")) else table.sid or sid_header(table.headers)
    if rule.columns:
        return joined_sid(table, [header_for("sid", name, table.headers) for name in rule.columns])
    if rule.column:
        return header_for("sid", rule.column, table.headers)
    if rule.value or rule.path or rule.header:
        return None
    return first_named(table.headers, ("serial", "serialnumber", "serialno", "sn"))


def columns_by_device(headers: Sequence[str], source: Source) -> dict[str | None, dict[str, str]]:
    """Where headers name devices: each device's headers, by their spelling without its name. Else all, under None."""
    rule, found = source.sid, dict[str | None, dict[str, str]]()
    is_by_serial = rule and not (rule.column or rule.columns or rule.value or rule.path or rule.header)
    for header in headers:
        if rule and rule.header and (match := re.search(rule.header, header)):
            bare = (header[: match.start()] + header[match.end() :]).strip(" _-.:")
            found.setdefault(_taken(match), {})[bare if bare not in found.get(_taken(match), ()) else header] = header
        elif is_by_serial and (serial := label(header).serial):
            found.setdefault(serial, {})[header] = header
    if len(found) == 1:
        (own,) = found.values()
        own |= {header: header for header in headers if header not in own.values()}
    return found or {None: {header: header for header in headers}}


def _taken(match: re.Match[str]) -> str:
    if "sid" in match.re.groupindex:
        return match["sid"] or ""
    return next((group for group in match.groups() if group is not None), match[0]).strip()


def sids_of_parts(sheet: Sheet) -> pl.Series:
    """For a table without a column of them. A file that gives none is refused."""
    sids = pl.Series([_sid_of(part) for part in sheet.parts], dtype=pl.String)
    return sids.gather(sheet.table.cells["_part"])


def _sid_of(part: Part) -> str | None:
    rule, file = part.file.source.sid, part.file
    sid: object
    if rule is None:
        sid = part.meta.get("station") or part.meta.get("serial")
        problem = "nothing in it names the device. Set `sid`, such as {value: mast-1} or {column: Station},"
    elif pattern := rule.path or rule.header:
        match = re.search(pattern, file.piece.path) if rule.path else re.search(pattern, part.preamble, re.MULTILINE)
        sid = match and _taken(match)
        problem = f"`{pattern}` finds no sid in its {'path' if rule.path else 'header'}. Mend `sid`"
    else:
        sid = rule.value or part.meta.get("serial")
        problem = "it states no serial number. Say where that is, as in `sid: {serial: true, header: REGEX}`,"
    if not sid:
        file.refuse(f"{problem} {_SETTLE}")
    return str(sid) if sid else None


def looked_up(
    serials: Sequence[tuple[str, datetime, datetime, str]], rows: pl.DataFrame, position: pl.Expr
) -> pl.Series:
    """The one sid that had each row's serial number, now in `sid`, at its position in microseconds."""
    states = pl.DataFrame(
        [(str(serial), micros(start), micros(end) if end else 2**62, sid) for serial, start, end, sid in serials],
        {"sid": pl.String, "start": pl.Int64, "end": pl.Int64, "place": pl.String},
        orient="row",
    )
    found = (
        rows.select("sid", position=position)
        .with_row_index()
        .join(states, on="sid")
        .filter(pl.col("position").is_between("start", "end", closed="left"))
        .group_by("index")
        .agg(pl.when(pl.col("place").n_unique() == 1).then(pl.col("place").first()))
    )
    return pl.repeat(None, rows.height, dtype=pl.String, eager=True).scatter(found["index"], found["place"])
