"""From what a clock showed to UTC. The hour that autumn repeats is resolved by row order, earlier parts included."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import polars as pl

from ...formats.times.texts import DAY, NANOS
from ...formats.times.zones import offset_seconds
from ...model.flags import Audit
from ...model.runs import begins
from ..file import File
from .zones import n_without_zone, zones_in

# Where more than this share of a file's times state a zone, the others were cut short.
ZONED_SHARE = 0.9
_HOUR = 3600 * NANOS
# Rows no further apart than this follow on from each other, whatever the cadence.
_NEAR = _HOUR // 2
_SERIES = ("_piece", "_series")
_PAST = pl.Schema({"_piece": pl.UInt32, "_series": pl.String, "_wall": pl.Int64, "step": pl.Int64})


@dataclass
class _Row:
    wall: int
    # From the row before, in the order of time.
    step: int | None
    # How long the repeated span is that this row lies in; 0 outside one.
    width: int
    index: int | None


def to_utc(rows: pl.DataFrame, files: Mapping[int, File]) -> pl.DataFrame:
    """Adds `ts` in nanoseconds, and `_code` for local times that are none. A `_series` is one device's rows."""
    shifts = {zone: offset_seconds(zone) for zone in zones_in(rows)}
    fixed = {zone: seconds * NANOS for zone, seconds in shifts.items() if seconds is not None}
    shift: pl.Expr
    if len(shifts) == len(fixed) == 1:
        shift = pl.lit(next(iter(fixed.values())), pl.Int64)
        shift = pl.when(pl.col("_zone").is_not_null()).then(shift) if n_without_zone(rows) else shift
    else:
        shift = pl.col("_zone").replace_strict(fixed, default=None, return_dtype=pl.Int64)
    rows = rows.with_columns(ts=pl.col("_wall") - shift, _code=pl.lit(0, pl.Int16))
    for zone in shifts.keys() - fixed.keys():
        rows = _in_zone(rows, zone, files)
    return rows


def _instant(zone: str, which: Literal["earliest", "latest"]) -> pl.Expr:
    local = pl.col("_wall").cast(pl.Datetime("ns"))
    return local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").cast(pl.Int64)


def _in_zone(rows: pl.DataFrame, zone: str, files: Mapping[int, File]) -> pl.DataFrame:
    times = rows.select(early=_instant(zone, "earliest"), late=_instant(zone, "latest"))
    is_here = ((rows["_zone"] == zone) & rows["_wall"].is_not_null()).fill_null(False)
    is_repeated = (is_here & (times["early"] != times["late"])).fill_null(False)
    instants = times["early"].set(is_repeated, None)
    if is_repeated.any():
        sound = rows.select(*_SERIES, "_wall").with_row_index().filter(is_here & rows["_fault"].is_null())
        for name, indexes in zip(("early", "late"), _passes(sound, zone, files), strict=True):
            instants = instants.scatter(indexes, times[name].gather(indexes)) if indexes else instants
    code = pl.when(is_repeated).then(Audit.AMBIGUOUS_TIME.value).otherwise(Audit.NONEXISTENT_TIME.value)
    return rows.with_columns(
        ts=pl.when(is_here).then(instants).otherwise("ts"),
        _code=pl.when(is_here & instants.is_null()).then(code).otherwise("_code").cast(pl.Int16),
    )


def _with_past(rows: pl.DataFrame, files: Mapping[int, File]) -> pl.DataFrame:
    """Each series by itself, after what is remembered of it, with the `step` from row to row."""
    past = [
        (file.number, series, wall, step)
        for file in files.values()
        for series, remembered in file.facts.get("clock_before", {}).items()
        for wall, step in remembered
    ]
    rows = pl.concat([pl.DataFrame(past, _PAST, orient="row"), rows], how="diagonal_relaxed")
    step = pl.when(_follows_own_series()).then(pl.col("_wall").diff())
    # Mostly a piece is one series, and none has a past.
    is_grouped = not past and rows.select(begins(*_SERIES).sum() == pl.col("_piece").n_unique()).item()
    return (rows if is_grouped else rows.sort(_SERIES, maintain_order=True)).with_columns(
        pl.col("step").fill_null(step)
    )


def _follows_own_series() -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in _SERIES)


def _passes(rows: pl.DataFrame, zone: str, files: Mapping[int, File]) -> tuple[list[int], list[int]]:
    """The indexes of the rows in the first pass through a repeated hour, and of those in the second."""
    rows = _with_past(rows, files)
    rows = rows.with_columns(width=(_instant(zone, "latest") - _instant(zone, "earliest")).fill_null(0))
    is_near = pl.any_horizontal(pl.col("width").shift(n, fill_value=0) > 0 for n in range(-3, 4))
    rows = rows.with_columns(is_backward=pl.col("step").sign().sum().over(_SERIES) < 0).filter(is_near)
    passes: tuple[list[int], list[int]] = ([], [])
    for (piece, _), series in rows.group_by(_SERIES):
        found = [_Row(*row) for row in series.select("_wall", "step", "width", "index").iter_rows()]
        if series["is_backward"][0]:
            steps = [None if row.step is None else -row.step for row in found[1:]] + [None]
            found = [_Row(row.wall, step, row.width, row.index) for row, step in zip(found, steps, strict=True)][::-1]
        for row, number in _resolved(found):
            if row.index is not None:
                passes[number].append(row.index)
        _await_more(files[piece], found)
    return passes


def _await_more(file: File, rows: Sequence[_Row]) -> None:
    """A file that begins in the repeated hour, and is still in it, is read whole again when it has grown."""
    if not file.is_tail and all(row.width for row in rows) and len(file.piece.data) < 2**16:
        file.report.head = None


def _resolved(rows: Sequence[_Row]) -> list[tuple[_Row, int]]:
    found, at = list[tuple[_Row, int]](), 0
    for (is_repeated, _), members in groupby(rows, lambda row: (row.width > 0, row.wall // DAY)):
        run = list(members)
        if is_repeated:
            before, after = rows[max(0, at - 2) : at], rows[at + len(run) : at + len(run) + 3]
            if (turn := _turn(before, run, after)) is not None:
                found += [(row, int(n >= turn)) for n, row in enumerate(run)]
        at += len(run)
    return found


def _turn(before: Sequence[_Row], run: Sequence[_Row], after: Sequence[_Row]) -> int | None:
    """How many rows of a run through the repeated hour came before the clocks went back, if that can be told."""
    steps = [row.step for row in (*before, *run[1:], *after[1:]) if row.step and row.step > 0]
    cadence = min(steps, default=run[0].width)
    # At a shorter cadence, the same time twice is one reading sent twice.
    repeats_are_turns = cadence >= run[0].width
    turns = [n for n, row in enumerate(run) if n and row.step is not None and row.step < int(repeats_are_turns)]
    if turns:
        return turns[0] if len(turns) == 1 else None
    reach = max(_NEAR, cadence * 3 // 2)
    follows_on, leads_on = (0 < (step or 0) <= reach for step in (run[0].step, after[0].step if after else None))
    if follows_on == leads_on:
        return None
    return len(run) if follows_on else 0


def remember(rows: pl.DataFrame, files: Mapping[int, File]) -> None:
    """Notes how the clock ran at the end of each piece. That holds in any zone, so a later one can be given.

    The rows of a piece lie together.
    """
    files = {number: file for number, file in files.items() if file.report.head is not None}
    wall = pl.col("_wall")
    rows = rows.select(*_SERIES, "_wall", "_fault")
    if rows["_wall"].has_nulls() or rows.select(pl.col("_fault").count()).item():
        rows = rows.filter(wall.is_not_null(), pl.col("_fault").is_null())
    # Clocks go back at night, and only a piece's last hours can matter to the next one.
    is_night = (wall + 4 * _HOUR) % DAY < 9 * _HOUR
    is_recent = (wall - wall.last().over("_piece")).abs() <= 4 * _HOUR
    lengths, pieces = rows["_piece"].rle().struct.unnest()
    walls, ends = rows["_wall"].to_numpy(), set(pieces)
    lasts = np.repeat(walls[lengths.cum_sum().to_numpy() - 1], lengths.to_numpy())
    rows = rows.drop("_fault")[np.flatnonzero(np.abs(walls - lasts) <= 4 * _HOUR)]
    rows = _with_past(rows.filter(is_night), files).filter(is_recent)
    is_break = ~pl.col("step").is_between(0, _NEAR).fill_null(False)
    is_last = ~_follows_own_series().shift(-1, fill_value=False)
    rows = rows.filter(is_break | is_break.shift(-1, fill_value=False) | is_last | is_last.shift(-1, fill_value=False))
    found: dict[int, dict[str, list[tuple[int, int | None]]]] = {}
    for piece, series, time, step in rows.group_by(_SERIES, maintain_order=True).tail(6).iter_rows():
        found.setdefault(piece, {}).setdefault(series, []).append((time, step))
    for number in ends & files.keys():
        files[number].facts.pop("clock_before", None)
        if number in found:
            files[number].facts["clock_before"] = found[number]
