"""What messages from devices need before they are read as a table: their time, their sender, and a selection."""

import re
from collections.abc import Sequence

import polars as pl

from ..formats.table import FAULT, Table
from ..model.errors import UnreadableError, nearest
from ..settings import Source

# Best first. The time of measuring comes before those of sending and receiving; an EUI outlasts a device's name.
_TIMES = ["ts", "time", "timestamp", "datetime", "measuredat", "observedat", "recordedat", "phenomenontime", "dt", "t"]
_TIMES += ["reportedat", "receivedat", "createdat", "publishedat", "date"]
_SENDERS = ["sid", "deviceid", "deveui", "devid", "stationid", "station", "sensorid", "device", "devicename"]
_SENDERS += ["sensor", "nodeid", "node", "siteid", "site"]
_WHOLE_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*|\d{9,10}(\.\d+)?|\d{12,13}(\.\d+)?|\d{15,16}|\d{18,19}"
_SAMPLE = 100


def time_header(table: Table) -> str | None:
    """The outermost key that is named like a time and holds a whole one, in the first record that has such a key."""
    return _first(table, _TIMES, _WHOLE_TIME)


def sender_header(table: Table) -> str | None:
    return _first(table, _SENDERS, ".+")


def _first(table: Table, words: Sequence[str], pattern: str) -> str | None:
    ranked = sorted(
        (header.count("."), words.index(word), header)
        for header in table.headers
        if (word := re.sub(r"[^a-z]", "", header.rpartition(".")[2].lower())) in words
        # A list holds what several gateways said of the message.
        and not re.search(r"\.\d+\.", header)
    )
    for record in table.cells[:_SAMPLE, [header for *_, header in ranked]].iter_rows(named=True):
        for header, value in record.items():
            if isinstance(value, str) and re.fullmatch(pattern, value):
                return header
    return None


def select(table: Table, source: Source, last_counts: dict[str, str], *, is_whole: bool = True) -> dict[str, str]:
    """Gives a fault to each row that `where` leaves out or that repeats a frame.

    `last_counts` has each device's last frame in the earlier parts of the file. The result has them after this part.
    """
    for name, wanted in source.where.items():
        value = _cells(table, name, "where", is_whole)
        _reject(table, ~_is_among(value, wanted), pl.lit(f"left out by `where`: {name} is not {' or '.join(wanted)}"))
    if source.counter is None:
        return last_counts
    header = source.sid.column if source.sid and source.sid.column else table.sid or sender_header(table)
    frames = table.cells.select(
        device=_cells(table, header, "sid", is_whole).fill_null("") if header else pl.repeat("", pl.len()),
        count=pl.when(_fault(table).is_null()).then(_cells(table, source.counter, "counter", is_whole)),
    )
    earlier = pl.col("device").replace_strict(last_counts, default=None, return_dtype=pl.String)
    before = pl.col("count").forward_fill().shift().over("device").fill_null(earlier)
    is_repeat = frames.select((pl.col("count") == before).fill_null(False)).to_series()
    _reject(table, pl.lit(is_repeat), "repeats frame " + pl.lit(frames["count"]))
    return last_counts | dict(frames.drop_nulls().unique("device", keep="last", maintain_order=True).iter_rows())


def _cells(table: Table, name: str, setting: str, is_whole: bool) -> pl.Expr:
    """A key may well be absent from the few records that were appended to a log."""
    for spell in (str, str.casefold, lambda header: header.rpartition(".")[2].casefold()):
        if len(found := [header for header in table.headers if spell(header) in (name, name.casefold())]) == 1:
            return pl.col(found[0]).cast(pl.String).str.strip_chars()
    if is_whole:
        raise UnreadableError(
            f"it has no `{name}`, which `{setting}` names. {nearest(name, table.headers)} "
            "Mend the source in sensorlake.yaml, then run again."
        )
    return pl.repeat(None, pl.len(), dtype=pl.String)


def _is_among(value: pl.Expr, wanted: Sequence[str]) -> pl.Expr:
    """Numbers match however they are spelled, and true and false are 1 and 0."""
    truths = {"true": "1", "false": "0"}
    numbers = pl.Series(wanted).replace(truths).cast(pl.Float64, strict=False).drop_nulls()
    number = value.str.to_lowercase().replace(truths).cast(pl.Float64, strict=False)
    # Longer numbers are identifiers, which a float would round.
    is_equal = number.is_in(numbers.implode()) & (number.abs() < 2**53)
    return (value.is_in(list(wanted)) | is_equal).fill_null(False)


def _fault(table: Table) -> pl.Expr:
    return pl.col(FAULT) if FAULT in table.cells.columns else pl.lit(None, pl.String)


def _reject(table: Table, rows: pl.Expr, reason: pl.Expr) -> None:
    table.cells = table.cells.with_columns(pl.coalesce(_fault(table), pl.when(rows).then(reason)).alias(FAULT))
