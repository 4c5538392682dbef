"""How a file is read, with no project: what `inspect` shows, and what `init` writes settings from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from ..formats.piece import Piece
from ..formats.table import FAULT, LINE, TEXT, Table
from ..model.errors import UnreadableError
from ..model.flags import AUDIT_REASONS, Audit
from ..settings import Source
from .columns import Column, likely_sid, typed_columns, widened
from .file import PARSER_ERRORS, File, Sheet
from .interface import Request
from .layout.sniffer import Sniffer
from .layout.splitter import lines_in
from .mapping.channels import long_of
from .mapping.rows import timed_rows
from .mapping.sids import sid_column
from .sheets import decode
from .time.stamps import likely_edge
from .time.utc import ZONED_SHARE, to_utc


@dataclass
class Description:
    """One table of a file. `rows` has `ts`, in UTC if the `timezone` is known, and then the `columns` by name."""

    format: str
    rows: pl.DataFrame
    columns: list[Column]
    # The headers of the time, and of the likely sid.
    time: tuple[str, ...] = ()
    sid: str | None = None
    timezone: str | None = None
    zone_is_stated: bool = False
    date_order: str | None = None
    stamp: Literal["start", "end"] | None = None
    long: tuple[str, ...] = ()
    meta: dict[str, Any] = field(default_factory=dict)
    preamble: str = ""
    # The file's headers, in its order.
    headers: tuple[str, ...] = ()
    # `line`, `reason` and `text` of the lines that give no row.
    rejected: pl.DataFrame = field(default_factory=pl.DataFrame)
    # `line` and `text` of all other lines that aren't blank: above the first row, and amid or below the rows.
    header: pl.DataFrame = field(default_factory=pl.DataFrame)
    footer: pl.DataFrame = field(default_factory=pl.DataFrame)
    warnings: list[str] = field(default_factory=list)
    # Rows that would replace other numbers of the same device and time.
    n_conflicts: int = 0

    @property
    def doubt(self) -> str | None:
        """Many conflicts are no corrections: a part of the time, or the device, was not recognised."""
        if 10 * self.n_conflicts <= self.rows.height:
            return None
        return (
            f"{self.n_conflicts:,} of its {self.rows.height:,} rows would replace another of the same time. "
            "If they are no corrections, name all the columns of the `time`, or the `sid` that tells them apart"
        )

    @property
    def n_rejected(self) -> int:
        return self.rejected.height

    @property
    def n_rivals(self) -> int:
        """`n_conflicts`, by its released name."""
        return self.n_conflicts


def describe(path: str, data: bytes, source: Source | None = None) -> list[Description]:
    """The tables of a file, the largest first. A missing zone is no error here, but all else that is ambiguous is."""
    source = source or Source(path=path)
    file = File(0, Piece(path, data), source)
    found = []
    try:
        sheets = decode([file], Sniffer(source), lambda _: (), Request.memory_budget)
        timed = [sheet for sheet in sheets if sheet.time and sheet.table.cells.height]
        found = [_described(alike, file) for alike in _alike(timed, file)]
    except UnreadableError as error:
        file.refuse(error)
    except PARSER_ERRORS as error:
        file.give_up(error)
    if file.refusal:
        raise file.refusal
    return found


def _alike(sheets: Sequence[Sheet], file: File) -> list[list[Sheet]]:
    """Sheets that continue each other go together. Other tables in the same text are left out."""
    groups: list[list[Sheet]] = []
    for sheet in sorted(sheets, key=lambda each: -each.table.cells.height):
        part, headers = sheet.parts[0], set(sheet.table.headers)
        if file.source.table not in (None, part.meta.get("table")):
            continue
        same = [group for group in groups if group[0].parts[0].meta.get("table") == part.meta.get("table")]
        if like := [group for group in same if _continues(sheet, headers, group[0])]:
            like[0].append(sheet)
        elif part.line is not None and any(group[0].parts[0].member == part.member for group in same):
            file.report.warnings.append(f"passed over another table, at line {part.line}")
        else:
            groups.append([sheet])
    return groups


def _continues(sheet: Sheet, headers: set[str], other: Sheet) -> bool:
    assert sheet.time and other.time
    shared = (headers - set(sheet.time.headers)) & set(other.table.headers)
    return sheet.time.has_clock == other.time.has_clock and 2 * len(shared) >= len(headers) - len(sheet.time.headers)


def _described(sheets: Sequence[Sheet], file: File) -> Description:
    main, source, part = sheets[0], file.source, sheets[0].parts[0]
    times, table = _in_one(sheets)
    sid = sid_column(table, source)
    long = long_of(table, source, [sid or ""])
    sid = sid or (None if source.sid else likely_sid(table, times["_wall"], long))
    stated = times["_zone"].drop_nulls().unique(maintain_order=True)
    is_stated = times["_zone"].count() > ZONED_SHARE * times["_wall"].count() and not file.needs_timezone
    zone = ", ".join(stated.head(4)) if is_stated else source.timezone
    series = [table.cells[name].cast(pl.String).fill_null("") for name in (sid, long and long.variable) if name]
    times = times.with_columns(
        pl.col("_zone").fill_null(pl.lit(source.timezone if zone else "UTC", pl.String)),
        _series=pl.concat_str(series or [pl.lit("")], separator="\x1f"),
    )
    times = to_utc(times, {file.number: file})
    is_good = times["ts"].is_not_null() & times[FAULT].is_null()
    ts = times["ts"].filter(is_good)
    unit: Literal["us", "ns"] = "ns" if (ts % 1000 != 0).any() else "us"
    ts = (ts if unit == "ns" else ts // 1000).cast(pl.Datetime(unit, "UTC" if zone else None))
    table.cells = table.cells.filter(is_good)
    table, ts, units = widened(table, ts, long, sid, file) if long else (table, ts, {})
    columns = typed_columns(table, file, sid, units)
    rows = pl.DataFrame([ts, *(values for _, values in columns)])
    header, footer = _other_lines(sheets)
    return Description(
        format=table.format,
        rows=rows,
        columns=[column for column, _ in columns],
        time=main.time.headers if main.time else (),
        sid=sid,
        timezone=zone,
        zone_is_stated=is_stated,
        date_order=file.date_order,
        stamp=likely_edge(main),
        long=long.headers if long else (),
        meta=file.with_doubts(part.meta),
        preamble=part.preamble,
        headers=tuple(main.table.headers),
        rejected=_rejected(times.filter(~is_good), sheets),
        header=header,
        footer=footer,
        warnings=list(file.report.warnings),
        n_conflicts=_n_conflicts(rows, [column for column, _ in columns], sid),
    )


def _n_conflicts(rows: pl.DataFrame, columns: Sequence[Column], sid: str | None) -> int:
    key = ["ts", *(column.name for column in columns if column.header == sid)]
    numbers = [column.name for column in columns if column.type == "number" and not column.is_index]
    shared = rows.filter(rows.select(key).is_duplicated())
    if shared.is_empty() or not numbers:
        return 0
    n_values = (
        pl.DataFrame([shared[name] for name in (*key, *numbers)]).group_by(key).agg(pl.all().drop_nulls().n_unique())
    )
    return int((n_values.drop(key).max_horizontal().cast(pl.Int64) - 1).clip(0).sum())


def _in_one(sheets: Sequence[Sheet]) -> tuple[pl.DataFrame, Table]:
    """The sheets' times, and one table of all their other cells, in the order of the lines."""
    times = pl.concat(timed_rows(sheet).with_columns(_sheet=at) for at, sheet in enumerate(sheets))
    others = [sheet.table.cells.drop(sheet.time.headers if sheet.time else ()) for sheet in sheets]
    order = times["_line"].arg_sort() if len(sheets) > 1 else slice(None)
    return times[order], replace(sheets[0].table, cells=pl.concat(others, how="diagonal_relaxed")[order])


def _other_lines(sheets: Sequence[Sheet]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The header and the footer. A row spans several lines where a quoted cell has line ends in it."""
    line, spans = pl.col(LINE), []
    for cells in (sheet.table.cells for sheet in sheets):
        n_more = pl.col(TEXT).str.count_matches("\n", literal=True).fill_null(0) if TEXT in cells else 0
        spans.append(cells.select(pl.int_ranges(line, line + n_more + 1)).to_series().explode())
    taken, texts = pl.concat(spans), {part.n_before: part.text for sheet in sheets for part in sheet.parts}
    lines = pl.concat(
        lines_in(texts[at]).to_frame("text").select(line=pl.int_range(pl.len()) + at + 1, text="text")
        for at in sorted(texts)
    )
    lines = lines.filter(~pl.col("line").is_in(taken.implode())).filter(pl.col("text").str.contains(r"\S"))
    return lines.filter(pl.col("line") < taken.min()), lines.filter(pl.col("line") > taken.min())


def _rejected(rows: pl.DataFrame, sheets: Sequence[Sheet]) -> pl.DataFrame:
    codes = {int(bit): reason for bit, reason in AUDIT_REASONS.items()}
    reason = pl.col(FAULT).fill_null(pl.col("_code").replace_strict(codes, default=AUDIT_REASONS[Audit.NO_TIME]))
    found = [
        some.select(line="_line", reason=reason, text=sheets[at].texts(some["_row"]))
        for (at,), some in rows.group_by("_sheet")
    ]
    return pl.concat(found).sort("line") if found else pl.DataFrame()
