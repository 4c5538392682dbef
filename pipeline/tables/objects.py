"""Finding and reading the objects that are live as of a snapshot."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain, groupby
from typing import Any

import polars as pl

from ..ledger import Ledger, Snapshot, marks
from ..ledger.commit import RESTORE, read_verified
from ..model.errors import DamagedError, ExpiredError, MissingError, SensorlakeError
from ..model.flags import Flag, channel_of
from ..model.ids import sha256
from ..model.time import within
from ..rules.fold import stacked
from ..rules.periods import each_hour
from ..rules.renames import Renames
from .catalog import RAW_KINDS, columns_of, hour_of_row
from .names import column_name, renamed_since, with_names
from .storage import recent, sections
from .storage.archives import Archives
from .storage.parquet import Source, decode_all

Hours = range | Collection[int]
_DAY = 24
_TO_FETCH = ("key", "hash_sha256", "size_bytes", "footer_bytes", "footer_sha256")
# What each thread fetches before it decodes.
_THREADS, _MOST_AT_ONCE, _BYTES_AT_ONCE = 4, 64, 2**23


class Overlay(Snapshot):
    """A snapshot with the ledger of the one `below`, and with rows of its own making: `live` and `read` ask it."""

    def __init__(self, below: Snapshot) -> None:
        super().__init__(below.history, below.tail, below.head, below.settings)
        self.below, self._retimed = below, below._retimed

    def live(self, table: str, hours: Hours, sids: Collection[str] | None) -> pl.DataFrame:
        return live(self.below, table, hours, sids)

    def read(
        self,
        table: str,
        hours: Hours,
        sids: Collection[str] | None,
        columns: Sequence[str] | None = None,
        times: tuple[datetime, datetime] | None = None,
    ) -> pl.DataFrame:
        return read(self.below, table, hours, sids, columns, times)


def live(snapshot: Snapshot, table: str, hours: Hours, sids: Collection[str] | None = None) -> pl.DataFrame:
    """The records of a table's objects that may hold rows of these hours and devices."""
    if isinstance(snapshot, Overlay):
        return snapshot.live(table, hours, sids)
    if isinstance(hours, range):
        found = snapshot.table("objects", range(hours.start - _DAY, hours.stop))
        found = found.filter("live", pl.col("table") == table, pl.col("hour_end") > hours.start, len(hours) > 0)
    else:
        days = {hour // _DAY for hour in hours}
        found = snapshot.table("objects", {day * _DAY + hour for day in days for hour in range(_DAY)})
        spread = each_hour(found.filter("live", pl.col("table") == table), "at")
        found = spread.filter(among(hours, "at")).drop("at").unique("key", maintain_order=True)
    if sids is not None:
        found = found.filter(pl.col("sid").is_null() | pl.col("sid").is_in(list(sids)))
    return found.sort("hour", "sid", "t0", "key")


def read(
    snapshot: Snapshot,
    table: str,
    hours: Hours,
    sids: Collection[str] | None = None,
    columns: Sequence[str] | None = None,
    times: tuple[datetime, datetime] | None = None,
) -> pl.DataFrame:
    """A table's rows of these hours and devices, with `_hour`, in no promised order.

    With `times`, only readings from the first up to the second are read: a fast device's hour is too large to waste.
    """
    if isinstance(snapshot, Overlay):
        return snapshot.read(table, hours, sids, columns, times)
    objects, conditions = live(snapshot, table, hours, sids), []
    if times is not None:
        objects = objects.filter(pl.col("t1") >= times[0], pl.col("t0") < times[1])
        # A bound that cuts nothing may lie beyond what nanoseconds can count.
        if (objects["t0"] < times[0]).any():
            conditions.append(pl.col("ts") >= pl.lit(times[0], snapshot.settings.time_type))
        if (objects["t1"] >= times[1]).any():
            conditions.append(pl.col("ts") < pl.lit(times[1], snapshot.settings.time_type))
    is_inside = among(hours) & among(hours, pl.col("hour_end") - 1)
    if not (isinstance(hours, range) and objects.select(is_inside.all()).item()):
        conditions.append(among(hours, hour_of_row(table, snapshot.settings)))
    rows = load(snapshot, table, objects, columns, pl.all_horizontal(conditions) if conditions else None, sids=sids)
    return _with_every_verdict(rows) if table == "refined" else rows


def _with_every_verdict(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows refined before a channel or a check was added have no verdict of it, and may never be refined again."""
    lacking = [column.name for column in rows if column.dtype == pl.Int8 and column.has_nulls()]
    return rows.with_columns(pl.col(name).fill_null(_unjudged(name, rows)) for name in lacking) if lacking else rows


def _unjudged(verdict: str, rows: pl.DataFrame) -> pl.Expr:
    """Only a channel that was not there has no summary, and its values are missing."""
    summary, missing = f"{channel_of(verdict)[0]}_qc", Flag.MISSING.value
    can_tell = summary in rows.columns and not verdict.endswith("_qc_review")
    is_missing = pl.col(summary).fill_null(missing) == missing if can_tell else pl.lit(False)
    return pl.when(is_missing).then(missing).otherwise(Flag.NOT_EVALUATED.value).cast(pl.Int8)


def load(
    snapshot: Snapshot,
    table: str,
    objects: pl.DataFrame,
    columns: Sequence[str] | None = None,
    where: pl.Expr | None = None,
    *,
    sids: Collection[str] | None = None,
    whole: bool = False,
    renamed: bool = True,
) -> pl.DataFrame:
    """The rows of these objects, with `_hour` and the columns of today's settings, which are empty in the past.

    Raw rows, and any that are loaded `whole`, keep every stored column, so that rewriting them loses nothing.
    Unless they are `renamed`, a channel's values stay under the name that they were stored with.
    With `sids`, only those devices' rows are given, and only their sections of an object are fetched.
    """
    schema = columns_of(table, snapshot.settings)
    if columns is not None:
        columns = list(dict.fromkeys([*(key for key in ("sid", "ts", "window") if key in schema), *columns]))
        schema = {name: schema[name] for name in columns if name in schema}

    if sids is not None:
        is_theirs = pl.col("sid").is_in(list(sids))
        where = is_theirs if where is None else is_theirs & where

    just_stored = recent.current()

    def source(record: dict[str, Any]) -> Source:
        kept = just_stored.rows(record["key"])
        return _fetch_for(snapshot, record, sids) if kept is None else (kept, None)

    def some(records: pl.DataFrame) -> list[pl.DataFrame]:
        frames, each = list[pl.DataFrame](), records.select(*_TO_FETCH, pl.col("named").fill_null(pl.col("commit")))
        for names, alike in groupby(
            each.iter_rows(named=True), lambda record: renamed_since(snapshot, record["named"]) if renamed else {}
        ):
            wanted = None if columns is None else partial(_is_among, columns, names)
            frames += (with_names(rows, names) for rows in decode_all(map(source, alike), wanted, where))
        return frames

    largest = max(objects["size_bytes"], default=1)
    at_once = max(1, min(_MOST_AT_ONCE, _BYTES_AT_ONCE // largest, objects.height // _THREADS))
    with ThreadPoolExecutor(_THREADS) as pool:
        frames = list(chain.from_iterable(pool.map(some, objects.iter_slices(at_once))))
    rows = stacked(pl.DataFrame(schema=schema), *frames)
    return (rows if whole or table in RAW_KINDS else rows.select(schema.keys())).with_columns(
        _hour=hour_of_row(table, snapshot.settings)
    )


def _is_among(columns: Sequence[str], names: Renames, stored: str) -> bool:
    return column_name(stored, names) in columns


def load_hours(
    snapshot: Snapshot, table: str, objects: pl.DataFrame, hours: Hours, *, renamed: bool = True
) -> pl.DataFrame:
    """Only the rows of these hours, since an object may hold far more than the caller has room for."""
    return load(snapshot, table, objects, where=among(hours, hour_of_row(table, snapshot.settings)), renamed=renamed)


def in_slices(objects: pl.DataFrame, hours: range, max_rows: int) -> Iterator[tuple[range, pl.DataFrame]]:
    """Spans of these hours with about so many rows, but an hour at least, each with the objects that reach into it."""
    length = max(1, len(hours) * max_rows // max(1, int(objects["n_records"].sum())))
    for at in range(0, len(hours), length):
        some = hours[at : at + length]
        yield some, objects.filter(pl.col("hour") < some.stop, pl.col("hour_end") > some.start)


def _fetch_for(
    snapshot: Snapshot, record: dict[str, Any], sids: Collection[str] | None
) -> tuple[bytes, list[range] | None]:
    """An object's bytes and, if only some sections of it are there, their rows."""
    if sids is not None and record["footer_sha256"]:
        # Reading it whole finds the stand-in, or says what is wrong.
        with suppress(MissingError, DamagedError):
            return sections.fetch(snapshot.store, record, sids)
    return fetch(snapshot, record["key"], record["hash_sha256"]), None


def fetch(snapshot: Snapshot, key: str, digest: str) -> bytes:
    """An object's bytes, checked against its hash: from its file or an archive, or those of its stand-in."""
    try:
        return read_verified(snapshot.store, key, digest)
    except (MissingError, DamagedError) as error:
        fault = error
    archives = snapshot.remember("archives", lambda: Archives(snapshot.store))
    if (data := archives.archived(key)) is not None and sha256(data) == digest:
        return data
    # Only a later commit can say that an object was rebuilt, or removed on purpose.
    head = Ledger(snapshot.store, snapshot.dataset_id, snapshot.settings).head()
    for repair in head.table("repairs").filter(key=key).iter_rows(named=True):
        if repair["outcome"] == "lost":
            raise ExpiredError(
                f"{snapshot.dataset_name}: `{repair['table']}` as of commit {snapshot.number} was lost in part; the "
                f"`repairs` table says what. The earliest commit that can be read is {repair['commit']}."
            )
        if repair["outcome"] == "rebuilt":
            with suppress(MissingError):
                return read_verified(snapshot.store, stand_in_key(key), repair["hash_sha256"])
    if isinstance(fault, MissingError):
        raise _why_missing(snapshot, head, key, archives.fault(key) or str(fault))
    raise fault


def stand_in_key(key: str) -> str:
    return f"{key}.rebuilt"


def _why_missing(snapshot: Snapshot, head: Snapshot, key: str, cause: str) -> SensorlakeError:
    deleted = deleted_objects(head)
    tables = deleted.filter(pl.col("key") == key)["table"]
    if tables.is_empty():
        return DamagedError(f"{cause} {RESTORE} `sensorlake verify` lists all damage.")
    earliest = deleted.filter(pl.col("table") == tables[0]).select(pl.col("retired").max()).item()
    return ExpiredError(
        f"{snapshot.dataset_name}: `{tables[0]}` as of commit {snapshot.number} has expired, by the `retention` "
        f"settings. The earliest commit that can be read is {earliest}."
    )


def lifetimes(snapshot: Snapshot) -> pl.DataFrame:
    """Every object, with the commit that `added` it and the one that `retired` it: for a live one, the next."""
    added = snapshot.log("objects").group_by("key").agg(added=pl.col("commit").min())
    retired = pl.when("live").then(snapshot.number + 1).otherwise("commit")
    return snapshot.table("objects").join(added, "key", maintain_order="left").with_columns(retired=retired)


def recorded_removals(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.table("removals").drop_nulls("recorded_ts")


def deleted_objects(snapshot: Snapshot) -> pl.DataFrame:
    """The removals whose grace is over."""
    removals, horizon = recorded_removals(snapshot), snapshot.mark(marks.SWEPT)
    return removals.filter(pl.col("recorded_ts") <= horizon) if horizon else removals.clear()


def among(hours: Hours, hour: str | pl.Expr = "hour") -> pl.Expr:
    if isinstance(hours, range):
        return within(hours, hour) if isinstance(hour, str) else hour.is_between(hours.start, hours.stop, closed="left")
    return (pl.col(hour) if isinstance(hour, str) else hour).is_in(list(hours))
