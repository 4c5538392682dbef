"""How a file is read, with no project: what `inspect` shows, and what `init` writes settings from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from ..model.errors import UnreadableError
from ..model.flags import AUDIT_REASONS, Audit
from ..settings import Source
from . import limits
from .decoding import decode
from .drafts import timed_rows
from .feeds import Long, long_of, processing_of
from .files import File, Sheet
from .headers import distinct, label
from .interface import Piece
from .local_times import to_utc
from .numbers import markers, read_numbers, read_text
from .sids import sid_column
from .sniffing import Sniffer
from .table import FAULT, Table
from .time_columns import is_time_name, shape_of
from .times import as_text

_INDEX = re.compile(r"(?i)#|record|rec(?:no)?|index|id|row|no\.?|n|line#?|seq|elapsed.*|seconds|column 1|unnamed.*")


@dataclass(frozen=True)
class Column:
    """`from: header` reads just this column. `name` has no unit or serial number, and is its key in the rows."""

    header: str
    name: str
    unit: str | None
    type: Literal["number", "text", "time"]
    processing: str | None = None
    description: str | None = None
    serial: str | None = None
    # It counts rows or seconds, and measures nothing.
    is_index: bool = False
    n_unreadable: int = 0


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
    warnings: list[str] = field(default_factory=list)

    @property
    def n_rejected(self) -> int:
        return self.rejected.height


def describe(path: str, data: bytes, source: Source | None = None) -> list[Description]:
    """The tables of a file, the largest first. A missing zone is no error here, but all else that is ambiguous is."""
    source = source or Source(path=path)
    file = File(0, Piece(path, data), source)
    sheets = decode([file], Sniffer(source), lambda _: (), 4 * limits.DECOMPRESSED_BYTES)
    found = []
    for alike in _alike([sheet for sheet in sheets if sheet.time and sheet.table.cells.height], file):
        try:
            found.append(_described(alike, file))
        except UnreadableError as error:
            file.refuse(error)
    if file.report.error:
        raise UnreadableError(file.report.error)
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
    main, source = sheets[0], file.source
    assert main.time
    frames = [
        timed_rows(sheet)
        .hstack(
            sheet.table.cells.drop(sheet.time.headers if sheet.time else ()).select(
                pl.exclude("_piece", "_part", "_line", "_text", FAULT)
            )
        )
        .with_columns(_sheet=at)
        for at, sheet in enumerate(sheets)
    ]
    rows = pl.concat(frames, how="diagonal_relaxed").sort("_line", maintain_order=True)
    own = ("_row", "_sheet", "_wall", "_zone")
    table = replace(main.table, cells=rows.drop(own))
    sid = sid_column(table, source)
    long = long_of(table, source, [sid or ""])
    sid = sid or (None if source.sid else _likely_sid(rows, table, long))
    stated = rows["_zone"].drop_nulls().unique(maintain_order=True).to_list()
    is_stated = bool(stated) and (rows["_zone"].count() > 0.9 * rows["_wall"].count())
    zone = ", ".join(stated[:4]) if is_stated else source.timezone
    series = [pl.col(name).cast(pl.String).fill_null("") for name in (sid, long and long.variable) if name]
    times = rows.select(
        "_piece",
        "_line",
        "_wall",
        FAULT,
        _zone=pl.col("_zone").fill_null(pl.lit(source.timezone or (None if is_stated else "UTC"), pl.String)),
        _series=pl.concat_str(series or [pl.lit("")], separator="\x1f"),
    )
    times = to_utc(times, {0: file})
    is_good = times["ts"].is_not_null() & times[FAULT].is_null()
    ts = times["ts"].filter(is_good).cast(pl.Datetime("ns", "UTC" if zone else None))
    table.cells = table.cells.filter(is_good)
    if long:
        ts, table = _widened(ts, table, long, sid)
    columns, values = _columns(table, file, sid)
    return Description(
        main.table.format,
        pl.DataFrame([ts if (ts.cast(pl.Int64) % 1000 != 0).any() else ts.dt.cast_time_unit("us"), *values]),
        columns,
        main.time.headers,
        sid,
        zone,
        is_stated,
        file.date_order,
        main.parts[0].meta.get("stamp") or _stamp(main),
        long.headers if long else (),
        main.parts[0].meta,
        main.parts[0].preamble,
        tuple(main.table.headers),
        _rejected(rows.with_columns(times["_code"]).filter(~is_good), sheets),
        file.report.warnings,
    )


def _rejected(rows: pl.DataFrame, sheets: Sequence[Sheet]) -> pl.DataFrame:
    codes = {int(bit): reason for bit, reason in AUDIT_REASONS.items()}
    reason = pl.col(FAULT).fill_null(pl.col("_code").replace_strict(codes, default=AUDIT_REASONS[Audit.NO_TIME]))
    found = [
        some.select(line="_line", reason=reason, text=sheets[at].texts(some["_row"]))
        for (at,), some in rows.group_by("_sheet")
    ]
    return pl.concat(found).sort("line") if found else pl.DataFrame()


def _stamp(sheet: Sheet) -> Literal["start", "end"] | None:
    made = {(processing_of(sheet.table, header) or "").lower() for header in sheet.table.processing}
    if made & {"avg", "tot", "wvc", "max", "min", "std"}:
        return "end"
    named = re.search(r"(?i)(?<![a-z])(start|end)(?![a-z])", " ".join(sheet.time.headers if sheet.time else ()))
    return None if named is None else "start" if named[1].lower() == "start" else "end"


def _likely_sid(rows: pl.DataFrame, table: Table, long: Long | None) -> str | None:
    """Where times repeat, the column of words or whole numbers that tells the repeats apart."""
    key = ["_wall", *([long.variable] if long else [])]
    n_times = rows.select(key).n_unique()
    if n_times > 0.75 * rows.height:
        return None
    best: list[tuple[int, int, str]] = []
    for header in table.headers:
        cells = rows[header]
        if (
            (long and header in long.headers)
            or cells.dtype.is_float()
            or (n := cells.n_unique()) < 2
            or n > rows.height / 2
        ):
            continue
        texts = as_text(cells.unique())
        is_telling = rows.select(pl.struct(*key, cells).n_unique()).item() > 0.95 * rows.height
        if is_telling and not texts.has_nulls() and not texts.str.contains(r"^-?\d*[.,]\d+$").any():
            best.append((int(texts.str.contains(r"^\d+$").all()), n, header))
    return min(best, key=lambda each: each[:2])[2] if best else None


def _widened(ts: pl.Series, table: Table, long: Long, sid: str | None) -> tuple[pl.Series, Table]:
    """A long table with a column per variable. Of two values for one cell, the later one stands."""
    cells = table.cells
    rows = pl.DataFrame({"ts": ts, "variable": as_text(cells[long.variable]), "value": cells[long.value]})
    rows = rows.with_columns(
        cells["_line"], sid=cells[sid] if sid else pl.lit(""), unit=as_text(cells[long.unit]) if long.unit else None
    ).drop_nulls("variable")
    variables = rows["variable"].unique(maintain_order=True).to_list()
    if len(variables) > limits.COLUMNS:
        raise UnreadableError(f"it has more than the limit of {limits.COLUMNS:,} variables. Split the table.")
    names = dict(zip(variables, distinct([sid or "", *variables])[1:], strict=True))
    wide = rows.group_by("ts", "sid", maintain_order=True).agg(pl.col("_line").first())
    columns = [wide["sid"].alias(sid)] if sid else []
    for (variable,), some in rows.unique(["ts", "sid", "variable"], keep="last", maintain_order=True).group_by(
        "variable", maintain_order=True
    ):
        columns.append(
            wide.join(some, on=["ts", "sid"], how="left", maintain_order="left", nulls_equal=True)["value"].alias(
                names[variable]
            )
        )
    units = {
        names[variable]: unit
        for variable, unit in rows.select("variable", "unit").drop_nulls().unique("variable").iter_rows()
    }
    cells = pl.DataFrame([*columns, wide["_line"]]).with_columns(_piece=pl.lit(0, pl.UInt32))
    return wide["ts"], replace(table, cells=cells, units=table.units | units)


def _columns(table: Table, file: File, sid: str | None) -> tuple[list[Column], list[pl.Series]]:
    source, cells = file.source, table.cells
    maybe = {h: markers(table, h, source) for h in table.headers if h != sid and not cells[h].dtype.is_temporal()}
    numbers = read_numbers(table, maybe, {0: file})
    short = {header: header if header == sid else label(header).name for header in table.headers}
    counts = Counter(["ts", *short.values(), *(header for header in short if header != short[header])])
    columns, values = [], []
    for header in table.headers:
        name = short[header] if counts[short[header]] == 1 else header if header != "ts" else "ts #2"
        series, unreadable = numbers.get(header, (None, None))
        n_unreadable = 0 if unreadable is None else unreadable.count()
        kind: Literal["number", "text", "time"] = "number"
        if series is None or n_unreadable > series.count():
            series, n_unreadable = read_text(cells[header], markers(table, header, source, is_text=True)), 0
            first = series.drop_nulls().first()
            kind = "time" if header != sid and shape_of(str(first)) in {"stamp", "date", "clock"} else "text"
        elif (
            is_time_name(header) and shape_of(f"{series.first() or 0:.0f}") == "long number" and series.first() > 10**8
        ):
            kind, series = "time", as_text(cells[header])
        found = label(header)
        unit = table.units.get(header) or found.unit if kind == "number" else None
        is_index = kind == "number" and _INDEX.fullmatch(header) is not None
        columns.append(
            Column(
                header,
                name,
                unit,
                kind,
                processing_of(table, header),
                table.descriptions.get(header),
                found.serial,
                is_index,
                n_unreadable,
            )
        )
        values.append(series.alias(name))
    return columns, values
