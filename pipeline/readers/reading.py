"""Reading pieces: group them by dialect, parse each group once, and make rows of the cells."""

import re
from collections.abc import Sequence
from datetime import timezone

import polars as pl

from ..model.errors import UnreadableError
from ..model.flags import AUDIT_REASONS, Audit
from ..model.time import micros, parse_zone
from .delimited import Dialect, cells_of, lines_of, sniff
from .interface import REJECTED, UNREADABLE, Framing, Piece, Reading, Report, Request

_MISSING = ["", "nan", "na", "null", "mm", "---"]


def framing(start: bytes) -> Framing:
    """How a file that starts with these bytes may be cut."""
    return Framing(None if b"\0" in start[:4096] else b"\n")


def read(pieces: Sequence[Piece], request: Request) -> Reading:
    """Never raises for bad input: that comes back as a report's error, or as rejected rows."""
    reports = [Report() for _ in pieces]
    groups: dict[Dialect, list[tuple[int, Piece, int]]] = {}
    for number, (piece, report) in enumerate(zip(pieces, reports, strict=True)):
        try:
            dialect, report.head, report.meta = sniff(piece)
        except UnreadableError as error:
            report.error = str(error)
            continue
        report.last_line = piece.first_line - 1 + piece.data.count(b"\n", piece.head)
        report.foreign = request.source.table not in (None, report.meta.get("table"))
        if not report.foreign and piece.data[report.head :].strip():
            groups.setdefault(dialect, []).append((number, piece, report.head))
    schema = {
        "_piece": pl.Int64(),
        "_line": pl.Int64(),
        "sid": pl.String(),
        "ts": pl.Datetime(request.time_unit, "UTC"),
    }
    schema |= {name: channel.dtype for name, channel in request.channels.items()}
    parts = [(pl.DataFrame(schema=schema), pl.DataFrame(schema=REJECTED), pl.DataFrame(schema=UNREADABLE))]
    for dialect, members in groups.items():
        try:
            parts.append(_read_group(dialect, members, reports, request))
        except UnreadableError as error:
            for number, piece, _ in members:
                reports[number].error = f"{piece.path}: {error}"
    return Reading(reports, *(pl.concat(frames, how="vertical_relaxed") for frames in zip(*parts, strict=True)))


def _read_group(
    dialect: Dialect, members: list[tuple[int, Piece, int]], reports: list[Report], request: Request
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    names, source = [name.casefold() for name in dialect.names], request.source

    def cell(name: str) -> pl.Expr:
        if name.casefold() not in names:
            raise UnreadableError(f"there is no column `{name}`. Mend the source in sensorlake.yaml, then run again.")
        return pl.col("_cells").list.get(names.index(name.casefold()), null_on_oob=True)

    time_names = source.time or [next((n for n in names if n in {"timestamp", "time", "ts", "datetime"}), "time")]
    table = cells_of(lines_of(members, dialect), dialect)
    table = table.with_columns(_time=pl.concat_str([cell(name) for name in time_names], separator=" "))
    rule = source.sid
    if rule and rule.column:
        sid = cell(rule.column)
    else:
        sids = {number: _sid(piece, head, reports[number], request) for number, piece, head in members}
        sid = pl.col("_piece").replace_strict(sids, return_dtype=pl.String)
    found = {
        name: next((header for header in channel.headers or [name] if header.casefold() in names), None)
        for name, channel in request.channels.items()
    }
    taken = {name.casefold() for name in (*time_names, *found.values(), rule and rule.column) if name}
    stated = dict(zip(names, dialect.units, strict=False))
    for number, _, _ in members:
        reports[number].unmapped = [name for name in dialect.names if name.casefold() not in taken]
        reports[number].missing = [name for name, header in found.items() if header is None]
        reports[number].units = {n: stated[h.casefold()] for n, h in found.items() if h and stated.get(h.casefold())}
    absent = [*_MISSING, *(word.lower() for word in source.missing)]
    texts = {
        name: pl.when(~cell(header).str.to_lowercase().is_in(absent)).then(cell(header))
        if header
        else pl.lit(None, pl.String)
        for name, header in found.items()
    }
    table = table.with_columns(sid=sid, ts=_times(table["_time"], request), **texts)
    table = table.with_columns(code=_audit(len(names), request))
    reasons = [pl.when(pl.col("code") & bit.value > 0).then(pl.lit(text)) for bit, text in AUDIT_REASONS.items()]
    rejected = table.filter(pl.col("code") > 0).select(
        "_piece",
        "_line",
        "code",
        reason=pl.concat_str(reasons, separator="; ", ignore_nulls=True),
        text="_text",
        ts="ts",
    )
    table = table.filter(pl.col("code") == 0)
    numbers = {
        name: pl.col(name).cast(pl.Float64, strict=False) for name, c in request.channels.items() if c.kind != "text"
    }
    numbers = {
        name: pl.when(number == 0).then(0.0).when(number.is_finite()).then(number) for name, number in numbers.items()
    }
    unreadable = [
        table.filter(number.is_null() & pl.col(name).is_not_null()).select(
            "_piece", "_line", "sid", "ts", channel=pl.lit(name), text=name
        )
        for name, number in numbers.items()
    ]
    rows = table.with_columns(**numbers).select("_piece", "_line", "sid", "ts", *request.channels)
    return rows, rejected, pl.concat([pl.DataFrame(schema=UNREADABLE), *unreadable], how="vertical_relaxed")


def _sid(piece: Piece, head: int, report: Report, request: Request) -> str | None:
    rule = request.source.sid
    if rule is None or rule.value:
        return rule.value if rule else report.meta.get("station")
    match = re.search(rule.path or rule.header or "", piece.path if rule.path else piece.data[:head].decode("latin-1"))
    return match[match.lastindex or 0] if match else None


def _times(text: pl.Series, request: Request) -> pl.Series:
    text, unit = text.str.replace("T", " "), request.time_unit
    formats = [request.source.time_format] if request.source.time_format else ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"]
    zoned = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit=unit, time_zone="UTC", strict=False)
    local = pl.select(pl.coalesce(text.str.to_datetime(f, time_unit=unit, strict=False) for f in formats)).to_series()
    if local.null_count() == len(local):
        return zoned
    if (name := request.timezone or request.source.timezone) is None:
        raise UnreadableError(
            "its times state no zone. Set `timezone` for this source in sensorlake.yaml, then run again."
        )
    zone = parse_zone(name)
    if isinstance(zone, timezone):
        return zoned.fill_null((local - zone.utcoffset(None)).dt.replace_time_zone("UTC"))
    return zoned.fill_null(
        local.dt.replace_time_zone(name, ambiguous="null", non_existent="null").dt.convert_time_zone("UTC")
    )


def _audit(n_fields: int, request: Request) -> pl.Expr:
    position = (pl.col("ts").cast(pl.Int64) - int(request.stamp_end)) // (1000 if request.time_unit == "ns" else 1)
    faults = {
        Audit.NO_TIME: pl.col("ts").is_null(),
        Audit.NO_SID: pl.col("sid").fill_null("") == "",
        Audit.FIELD_COUNT: pl.col("_cells").list.len() != n_fields,
        Audit.BEFORE_START: position < micros(request.start) if request.start else pl.lit(False),
        Audit.AFTER_END: position >= micros(request.end) if request.end else pl.lit(False),
        Audit.FUTURE: pl.col("ts").dt.epoch("us") > micros(request.latest) if request.latest else pl.lit(False),
    }
    return pl.sum_horizontal(fault.cast(pl.Int64) * bit.value for bit, fault in faults.items())
