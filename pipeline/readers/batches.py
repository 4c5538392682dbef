"""Reading pieces: decode them, make rows of the cells, and tell the good rows from those to reject."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import polars as pl

from ..formats.piece import Piece
from ..formats.table import FAULT
from ..model.errors import UnreadableError
from ..model.flags import AUDIT_REASONS, Audit
from ..model.threads import MANY_ROWS, in_threads
from ..model.time import micros
from ..model.units import unit_column
from .file import PARSER_ERRORS, File, Sheet
from .interface import REJECTED, UNREADABLE, Reading, Report, Request
from .layout.sniffer import Sniffer
from .layout.splitter import WRONG_LENGTH
from .mapping.row_units import note_row_units
from .mapping.rows import numeric_headers, rows_of
from .mapping.series import refuse_mixed_series
from .mapping.sids import looked_up
from .mapping.tables import choose
from .mapping.values import UNREADABLE_IN
from .sheets import decode, framing
from .time.stamps import at_stamped_edge, doubt_the_stamp
from .time.utc import ZONED_SHARE, remember, to_utc
from .time.zones import n_without_zone

# So many bytes are parsed at a time: enough to keep the parser busy, few enough to leave little behind.
_BATCH_BYTES = 12 * 2**20
_MEMORY_PER_BYTE = 8
_PACKED = (b"\x1f\x8b", b"PK", b"\x28\xb5\x2f\xfd")

_Frames = tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]


def read(pieces: Sequence[Piece], request: Request) -> Reading:
    """Never raises for bad input: that comes back as a report's error, or as rejected rows."""
    schema = {
        "_piece": pl.Int64(),
        "_line": pl.Int64(),
        "sid": pl.String(),
        "ts": pl.Datetime(request.time_unit, "UTC"),
    }
    schema |= {name: channel.dtype for name, channel in request.channels.items()}
    nothing = (pl.DataFrame(schema=schema), pl.DataFrame(schema=REJECTED), pl.DataFrame(schema=UNREADABLE))
    batches = list(_batches(pieces))
    each = in_threads(
        lambda batch: list(_read_apart_if_need_be(batch, Sniffer(request.source), request)),
        batches,
        worthwhile=len(batches) > 1 and all(map(_is_light, pieces)),
        bytes_each=_MEMORY_PER_BYTE * _BATCH_BYTES,
    )
    reports = [_finished(file) for files, _ in chain(*each) for file in files]
    parts = [nothing, *(frames for _, frames in chain(*each) if frames)]
    rows, rejected, unreadable = (pl.concat(frames, how="diagonal") for frames in zip(*parts, strict=True))
    columns, is_long = rows.to_dict(), rows.height >= MANY_ROWS
    del each, parts, rows
    # polars would join the pieces anew for many a later step, and all columns at once.
    whole = in_threads(lambda name: columns.pop(name).rechunk(), list(columns), worthwhile=is_long)
    return Reading(reports, pl.DataFrame(whole), rejected, unreadable)


def _is_light(piece: Piece) -> bool:
    """Whether memory allows another batch to be read beside this piece's: it is small, and made of lines."""
    return len(piece.data) <= _BATCH_BYTES and (piece.framing or framing(piece.data[:1024])).line_end is not None


def _batches(pieces: Sequence[Piece]) -> Iterator[dict[int, Piece]]:
    batch, size = dict[int, Piece](), 0
    for number, piece in enumerate(pieces):
        batch[number] = piece
        # What is packed may grow a thousandfold.
        size += len(piece.data) * (1000 if piece.data.startswith(_PACKED) else 1)
        if size >= _BATCH_BYTES * (16 if piece.data.startswith(_PACKED) else 1):
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _read_apart_if_need_be(
    pieces: Mapping[int, Piece], sniffer: Sniffer, request: Request
) -> Iterator[tuple[Iterable[File], _Frames | None]]:
    """One file that trips the parser must not hold up the others."""
    files = {number: _opened(number, piece, request) for number, piece in pieces.items()}
    try:
        frames = _read_batch(files, sniffer, request)
    except PARSER_ERRORS as error:
        if len(pieces) > 1:
            for number, piece in pieces.items():
                yield from _read_apart_if_need_be({number: piece}, sniffer, request)
            return
        frames = None
        for file in files.values():
            file.give_up(error)
    yield files.values(), frames


def _opened(number: int, piece: Piece, request: Request) -> File:
    period = request.start, min(filter(None, (request.end, request.latest)), default=None)
    report = Report(missing=list(request.channels))
    return File(number, piece, request.source, report, timezone=request.timezone, period=period)


def _finished(file: File) -> Report:
    report = file.report
    report.unmapped, report.warnings = list(dict.fromkeys(report.unmapped)), list(dict.fromkeys(report.warnings))
    report.meta = file.with_doubts(report.meta)
    report.memo = json.dumps(file.facts, separators=(",", ":")) if file.facts and report.head is not None else None
    return report


def _read_batch(files: Mapping[int, File], sniffer: Sniffer, request: Request) -> _Frames | None:
    decoded = decode(list(files.values()), sniffer, partial(numeric_headers, request=request), request.memory_budget)
    sheets, mapped, unread = list[Sheet](), [], []
    for sheet, plan in choose([at_stamped_edge(sheet, request) for sheet in decoded], request):
        doubt_the_stamp(sheet, request)
        try:
            mapped.append(rows_of(sheet, plan, request).with_columns(_sheet=pl.lit(len(sheets), pl.UInt32)))
            sheets.append(sheet)
            unread.append((sheet, plan.sid, plan.unmapped))
        except UnreadableError as error:
            for file in sheet.files.values():
                file.refuse(error)
    if not mapped:
        return None
    rows = pl.concat(mapped, how="diagonal")
    if len(mapped) > 1 or rows.height > sheets[0].table.cells.height:
        rows = rows.sort("_piece", "_line", maintain_order=True)
    if n_open := n_without_zone(rows):
        home = pl.lit(request.source.timezone, pl.String)
        rows = rows.with_columns(_zone=home if n_open == rows.height else pl.col("_zone").fill_null(home))
    _refuse_without_zone(rows, files)
    rows = to_utc(rows, files)
    refuse_mixed_series(rows, unread, list(request.channels), files)
    remember(rows, files)
    rows = rows.with_columns(pl.col("ts") // (1000 if request.time_unit == "us" else 1))
    if request.source.sid and request.source.sid.serial:
        rows = _by_serial(rows, files, request)
    if refused := [number for number, file in files.items() if file.report.error]:
        rows = rows.filter(~pl.col("_piece").is_in(refused))
    frames = _sorted_out(rows.with_columns(_code=_audit(rows, files, request)), sheets, request)
    note_row_units(frames[0], request.channels, files)
    return frames


def _refuse_without_zone(rows: pl.DataFrame, files: Mapping[int, File]) -> None:
    if n_without_zone(rows):
        bare = rows.filter(pl.col("_zone").is_null(), pl.col("_wall").is_not_null(), pl.col(FAULT).is_null())
        zoned = (
            rows.group_by("_piece")
            .agg(share=pl.col("_zone").is_not_null().mean())
            .filter(pl.col("share") > ZONED_SHARE)
        )
        for piece in set(bare["_piece"].unique()) - set(zoned["_piece"]):
            files[piece].refuse(
                "its times state no zone. Set `timezone` for this source in sensorlake.yaml, then run again."
            )


def _position(request: Request) -> pl.Expr:
    return (pl.col("ts") - int(request.stamp_end)) // (1000 if request.time_unit == "ns" else 1)


def _by_serial(rows: pl.DataFrame, files: Mapping[int, File], request: Request) -> pl.DataFrame:
    sids = looked_up(request.serials, rows, _position(request))
    serials = rows.with_columns(is_known=sids.is_not_null()).drop_nulls(["sid", "ts"])
    unknown = serials.group_by("_piece", "sid").agg(pl.col("is_known").any()).filter(~pl.col("is_known"))
    for piece, serial, _ in unknown.sort("_piece", "sid").iter_rows():
        files[piece].refuse(
            f"no device has the serial number {serial} at these times. Record where it stood, with "
            f"`sensorlake device set DATASET SID --serial {serial} --at TIME`, then run again."
        )
    return rows.with_columns(sid=sids)


def _audit(rows: pl.DataFrame, files: Mapping[int, File], request: Request) -> pl.Expr:
    """Tests only for the faults that some row can have."""
    time, position, faults = pl.col("ts"), _position(request), dict[int, pl.Expr]()
    micro = time // (1000 if request.time_unit == "ns" else 1)
    edges = rows.select(pl.col("ts").min().append(pl.col("ts").max()))
    for bit, bound, is_beyond in (
        (Audit.BEFORE_START, request.start, position.lt),
        (Audit.AFTER_END, request.end, position.ge),
        (Audit.FUTURE, request.latest, micro.gt),
    ):
        if bound and edges.select(is_beyond(micros(bound)).any()).item():
            faults[bit] = is_beyond(micros(bound))
    if own := {number: micros(file.piece.latest) for number, file in files.items() if file.piece.latest}:
        faults[Audit.FUTURE] = micro > pl.col("_piece").replace_strict(own, default=None, return_dtype=pl.Int64)
    if rows["ts"].has_nulls():
        faults[Audit.NO_TIME] = time.is_null() & (pl.col("_code") == 0)
    if rows["sid"].has_nulls():
        faults[Audit.NO_SID] = pl.col("sid").is_null()
    if rows.select(pl.col(FAULT).count()).item():
        faults[Audit.FIELD_COUNT], faults[Audit.LEFT_OUT] = pl.col(FAULT) == WRONG_LENGTH, pl.col(FAULT) != WRONG_LENGTH
    return pl.sum_horizontal("_code", *(fault.cast(pl.Int16) * int(bit) for bit, fault in faults.items()))


def _sorted_out(rows: pl.DataFrame, sheets: Sequence[Sheet], request: Request) -> _Frames:
    rows = rows.with_columns(pl.col("_piece").cast(pl.Int64), pl.col("ts").cast(pl.Datetime(request.time_unit, "UTC")))
    rejected = pl.DataFrame(schema=REJECTED)
    if (is_bad := rows["_code"] != 0).any():
        rejected, rows = _rejected(rows.filter(is_bad), sheets), rows.filter(~is_bad)
    unreadable = [
        rows.drop_nulls(UNREADABLE_IN + name).select(
            "_piece",
            "_line",
            "sid",
            pl.col("ts").cast(UNREADABLE["ts"]),
            channel=pl.lit(name),
            text=UNREADABLE_IN + name,
        )
        for name in request.channels
        if UNREADABLE_IN + name in rows
    ]
    values = [
        pl.col(name) if name in rows else pl.lit(None, c.dtype).alias(name) for name, c in request.channels.items()
    ]
    units = [column for column in map(unit_column, request.channels) if column in rows]
    return (
        rows.select("_piece", "_line", "sid", "ts", *values, *units),
        rejected,
        pl.concat([pl.DataFrame(schema=UNREADABLE), *unreadable]),
    )


def _rejected(rows: pl.DataFrame, sheets: Sequence[Sheet]) -> pl.DataFrame:
    rows = rows.unique(["_piece", "_sheet", "_row"], keep="first", maintain_order=True)
    texts = [some.with_columns(text=sheets[at].texts(some["_row"])) for (at,), some in rows.group_by("_sheet")]
    code = pl.col("_code")
    reasons = [pl.when(code & bit.value > 0).then(pl.lit(text)) for bit, text in AUDIT_REASONS.items()]
    listed = pl.concat_str(reasons, separator="; ", ignore_nulls=True)
    reason = pl.when(code & Audit.LEFT_OUT.value > 0).then(FAULT).otherwise(listed)
    return (
        pl.concat(texts)
        .sort("_piece", "_line")
        .select(
            "_piece",
            "_line",
            code=code.cast(pl.Int64),
            reason=reason,
            text="text",
            ts=pl.col("ts").cast(REJECTED["ts"]),
        )
    )
