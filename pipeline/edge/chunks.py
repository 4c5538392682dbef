"""Cutting a stream of samples into chunks."""

from datetime import datetime
from typing import Any

import polars as pl

from ..model.errors import UsageError
from ..model.time import micros
from .samples import as_frame, column_types, offsets

# What is set aside in each chunk for the format's header and footer.
HEADER_BYTES = 4096


def samples_per_chunk(chunk_size: int, bits_per_row: float, header: int = HEADER_BYTES) -> int:
    if (n := int((chunk_size - header) * 8 // bits_per_row)) < 1:
        raise UsageError(f"A chunk of {chunk_size:,} bytes has no room after its header of {header:,}. Make it larger.")
    return n


class Cutter:
    """Holds one device's samples until they fill a chunk or their hour is over, so that no window waits for one."""

    def __init__(self, sid: str, chunk_size: int, rate: float | None, start: datetime | None) -> None:
        self._sid, self.chunk_size, self._rate, self._start = sid, chunk_size, rate, start
        self._parts: list[pl.DataFrame] = []
        self._n_counted, self._n_held, self._length = 0, 0, 0
        self._hours: set[int] = set()

    def __len__(self) -> int:
        return self._n_held

    def add(self, samples: Any) -> None:
        """Takes all of the samples or, if it raises, none."""
        rows = self._timed(as_frame(samples))
        if rows.is_empty():
            return
        if self._parts and rows.schema != self._parts[0].schema:
            rows = self._like(rows, self._parts[0].schema)
        if not self._parts:
            self._length = samples_per_chunk(self.chunk_size, 8 * rows.drop("sid").estimated_size() / rows.height)
        self._parts.append(rows)
        self._hours.update(_hours(rows).unique())
        self._n_held += rows.height
        self._n_counted += rows.height

    def next(self, *, is_last: bool) -> pl.DataFrame | None:
        """The first chunk, if it is complete or nothing more will come. It is held until it is `done`."""
        if not self._n_held or not (is_last or self._n_held >= self._length or len(self._hours) > 1):
            return None
        if len(self._parts) > 1 or not self._parts[0]["ts"].is_sorted():
            self._parts = [pl.concat(self._parts).sort("ts", maintain_order=True)]
        rows = self._parts[0].head(self._length)
        return rows.filter(_hours(rows) == min(self._hours))

    def done(self, chunk: pl.DataFrame) -> None:
        rest = self._parts[0][chunk.height :]
        self._parts, self._n_held = [rest] if rest.height else [], rest.height
        self._hours = {hour for hour in self._hours if rest.height and hour >= _hours(rest[:1])[0]}

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        if "ts" not in rows.columns:
            if self._rate is None or self._start is None:
                raise UsageError("The samples have no times. Give them `ts`, or the writer `rate` and `start`.")
            since = offsets(self._n_counted, self._n_counted + rows.height, self._rate)
            rows = rows.with_columns(ts=pl.Series(micros(self._start) * 1000 + since).cast(pl.Datetime("ns", "UTC")))
        if getattr(rows.schema["ts"], "time_zone", None) is None or rows["ts"].has_nulls():
            raise UsageError("Every sample's `ts` must be a time with a zone. Give them one, such as UTC.")
        if "sid" in rows.columns and not rows["sid"].cast(pl.String).eq_missing(self._sid).all():
            raise UsageError(f"This writer is for `{self._sid}`, and the samples name others. Use one for each device.")
        return rows.with_columns(sid=pl.lit(self._sid)).select("sid", "ts", pl.exclude("sid", "ts"))

    def _like(self, rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        """A sample of 1 may follow one of 1.5, or the other way round, so the types of both widen."""
        if set(rows.columns) != set(schema):
            raise UsageError(
                f"These samples have the columns {', '.join(rows.columns)}, and those before had {', '.join(schema)}. "
                "Call `flush` before changing columns."
            )
        if column_types(rows) != column_types(self._parts[0]):
            raise UsageError("These samples have text where those before had numbers, or the reverse. Keep to one.")
        if rows.schema["ts"] != schema["ts"]:
            rows, *self._parts = (each.cast({"ts": pl.Datetime("ns", "UTC")}) for each in (rows, *self._parts))
        rows = rows.select(schema.names())
        wide = pl.concat([self._parts[0].clear(), rows.clear()], how="vertical_relaxed").schema
        if wide != self._parts[0].schema:
            self._parts = [part.cast(wide) for part in self._parts]
        return rows.cast(wide)


def _hours(rows: pl.DataFrame) -> pl.Series:
    return rows["ts"].dt.epoch("s") // 3600
