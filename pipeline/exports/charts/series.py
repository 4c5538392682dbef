"""What a chart shows, whichever library draws it."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ...ledger import Snapshot
from ...model.errors import UsageError
from ...model.time import HOUR, TICK, hour_start, time_of
from ...model.units import spelled
from ...query.scope import Scope
from ...rules.states import attach, cadence_of
from ...tables.devices import states_of
from ..batches import batches, parts, require_devices
from ..table import raw_with_units
from ..verdicts import verdict_columns
from . import thinning
from .events import events


class Series:
    """One channel of some devices, thinned as the batches of its rows come in."""

    def __init__(self, snapshot: Snapshot, channel: str, width: pl.Expr) -> None:
        self._snapshot, self._channel, self._width = snapshot, channel, width
        self._line, self._marks = thinning.Line(width), [pl.DataFrame(schema=thinning.MARKS)]

    def add(self, rows: pl.DataFrame) -> None:
        """Takes raw or refined rows that lie after all earlier ones."""
        verdicts = verdict_columns(self._snapshot.settings, self._channel)
        verdicts = {check: column for check, column in verdicts.items() if column in rows.columns}
        y = pl.col(self._channel) if self._channel in rows.columns else pl.lit(None, pl.Float64)
        rows = rows.select("sid", *verdicts.values(), t=pl.col("ts").dt.epoch("us"), y=pl.when(y.is_finite()).then(y))
        self._line.add(self._open_at_north(self._with_max_gap(rows)))
        self._marks.append(thinning.marks(rows, verdicts, self._width))

    @property
    def points(self) -> pl.DataFrame:
        return self._line.points()

    @property
    def marks(self) -> pl.DataFrame:
        return pl.concat(self._marks)

    def _open_at_north(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A line from 359 to 1 degree would cross the whole chart, the way that the wind did not turn."""
        channel = self._snapshot.settings.channels[self._channel]
        if channel.kind != "direction" or spelled(channel.unit or "") != "degree":
            return rows
        return rows.with_columns(max_gap=pl.when(pl.col("y").diff().abs() > 180).then(-1).otherwise("max_gap"))

    def _with_max_gap(self, rows: pl.DataFrame) -> pl.DataFrame:
        settings, states = self._snapshot.settings, states_of(self._snapshot)
        if settings.max_gap or not any("cadence" in state.content for state in states):
            return rows.with_columns(max_gap=settings.gap_at(settings.cadence) // TICK)
        return attach(rows, states, pl.col("t")).with_columns(max_gap=3 * cadence_of(states, settings.cadence))


@dataclass(frozen=True)
class Chart:
    """One channel of one device, from `start` to `end`."""

    sid: str
    channel: str
    title: str
    subtitle: str
    start: datetime
    end: datetime
    raw: pl.DataFrame
    raw_unit: str
    refined: pl.DataFrame
    unit: str
    checks: list[str]
    marks: pl.DataFrame
    events: pl.DataFrame


def chart(snapshot: Snapshot, scope: Scope, n_slots: int) -> Chart:
    """The chart of the scope's one device and channel, with at most four points for each of `n_slots` time slots."""
    (sid,), (name,) = scope.sids, scope.channels_of(snapshot)
    channel = snapshot.settings.channels[name]
    require_devices(snapshot, scope)
    if channel.kind == "text":
        raise UsageError(f"`{name}` is text, which can't be plotted. Read it with `sensorlake query`.")
    happened = events(snapshot, scope)
    start, end = _extent(snapshot, scope, happened)
    width = pl.lit(max(1, (end - start) // TICK // n_slots))
    raw, refined = Series(snapshot, name, width), Series(snapshot, name, width)
    raw_units: set[str] = set()
    for part in parts(snapshot, scope):
        rows, units = raw_with_units(snapshot, part)
        raw.add(rows)
        raw_units |= {unit for column in units for unit in column.filter(rows[name].is_not_null()).unique()}
    for rows in batches(snapshot, "refined", scope):
        refined.add(rows)
    return Chart(
        sid=sid,
        channel=name,
        title=f"{sid}: {channel.desc or name}",
        subtitle=f"{snapshot.dataset_id}, channel {name}, as of commit {snapshot.number}",
        start=start,
        end=end,
        raw=raw.points,
        raw_unit=" | ".join(sorted(raw_units)) or channel.unit or "",
        refined=refined.points,
        unit=channel.unit or "",
        checks=list(verdict_columns(snapshot.settings, name)),
        marks=refined.marks,
        events=happened.filter(pl.col("end") >= start, pl.col("start") < end),
    )


def _extent(snapshot: Snapshot, scope: Scope, happened: pl.DataFrame) -> tuple[datetime, datetime]:
    """The range asked for; an open side reaches the device's readings, and enough of a last gap to show it."""
    readings = scope.narrow(snapshot.table("readings", scope.hours), None).filter(pl.col("n_records") > 0)
    held = happened.filter(pl.col("kind") == "held").select("start", "end")
    spans = pl.concat([readings.select(start=hour_start(pl.col("hour")), end=hour_start(pl.col("hour") + 1)), held])
    first, last = scope.narrow(spans, "start", "end").select(pl.col("start").min(), pl.col("end").max()).row(0)
    if first is None and not (scope.start and scope.end):
        raise UsageError(
            f"{scope.sids[0]} has no readings{' in that range' if scope.start or scope.end else ''}. "
            f"`sensorlake query {snapshot.dataset_name} hourly` shows where there are some."
        )
    if scope.start and scope.start == scope.end:
        raise UsageError("--from and --to are the same time, and --to is not included. Give a later --to.")
    start = scope.start or first
    if scope.end:
        return start, scope.end
    is_silent = happened.filter(pl.col("kind") == "gap", pl.col("end") > last).height > 0
    return start, min(time_of(snapshot.closed.stop), last + max(last - start, HOUR)) if is_silent else last
