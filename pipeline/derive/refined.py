"""Refining: raw readings with their states applied, the channels computed from them, and a verdict per check."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from ..checks import Series, checks_of
from ..checks.series import links
from ..checks.verdicts import all_verdicts
from ..ledger import Snapshot
from ..model.flags import Flag
from ..model.time import HOUR_US, TICK, time_of
from ..rules import response
from ..rules import states as rule
from ..rules.calibration import refined_value
from ..rules.fold import in_order
from ..rules.reviews import flag, review_verdict, summary
from ..settings.dependencies import in_computing_order, probes_of
from ..tables import raw, staleness
from ..tables.catalog import DERIVED
from ..tables.corrections import verdicts_of
from ..tables.derived import Derived
from ..tables.devices import states_of
from .computed_channels import computed, input_summaries


def refined(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    """The refined rows of consecutive hours. The checks see all within their reach, so batching changes nothing."""
    settings, hours = snapshot.settings, range(periods["hour"][0], periods["hour_end"][-1])
    batch = valued(snapshot, hours, None if staleness.reach(snapshot, table).other_devices else sids)
    if batch is None:
        return pl.DataFrame()
    batch.judge(list(settings.read_channels))
    for name in in_computing_order(settings.channels):
        if not settings.channels[name].is_read:
            batch.judge([name])

    state_id = rule.of_state(states_of(snapshot), lambda state: state.state_id, pl.String())
    rows = batch.rows.with_columns(state_id=state_id, _hour=pl.col("_position") // HOUR_US)
    wanted = pl.col("_hour").is_between(hours.start, hours.stop, closed="left")
    wanted = wanted if sids is None else wanted & pl.col("sid").is_in(list(sids))
    return rows.select(*table.columns(settings), "_hour").filter(wanted)


def valued(snapshot: Snapshot, hours: range, sids: Collection[str] | None) -> "Batch | None":
    """The values of all channels, not judged yet, for the hours and all within their reach, if there are any."""
    if (rows := _values(snapshot, hours, sids)).is_empty():
        return None
    batch, channels = Batch(snapshot, rows), snapshot.settings.channels
    for name in in_computing_order(channels):
        if not channels[name].is_read:
            batch.add(*computed(snapshot, batch.series(name)))
    return batch


def _values(snapshot: Snapshot, hours: range, sids: Collection[str] | None) -> pl.DataFrame:
    """Calibrated values at corrected times, sorted, for the hours and all within their reach."""
    settings, states, table = snapshot.settings, states_of(snapshot), DERIVED["refined"]
    spans, reach = staleness.input_hours(snapshot, table, hours), staleness.reach(snapshot, table)
    offsets = [TICK * state.content.get("clock_offset", 0) for state in states] + [-TICK, TICK]
    times = (
        time_of(hours.start) - reach.back - max(offsets) - TICK,
        time_of(hours.stop) + reach.forward - min(offsets) + TICK,
    )
    read = spans[0] if len(spans) == 1 else [hour for span in spans for hour in span]
    rows = raw.folded(snapshot, read, sids, times=times if settings.layout == "per_device" else None)
    rows = rule.attach(rows, states, settings.device_position())
    rows = rows.with_columns(
        *(refined_value(rows, name, channel, states) for name, channel in settings.read_channels.items()),
        ts_device="ts",
    )
    rows = rows.with_columns(response.corrected(settings.read_channels, states))
    if settings.snap or any(state.content.get("clock_offset") for state in states):
        offset = rule.of_state(states, lambda state: state.content.get("clock_offset"), pl.Int64(), 0)
        corrected = pl.col("ts") + offset.cast(pl.Duration("us")).cast(pl.Duration(settings.time_unit))
        rows = rows.with_columns(ts=settings.snapped(corrected, rule.cadence_of(states, settings.cadence)))
        rows = in_order(rows, table.key)
    first, last = hours.start * HOUR_US - reach.back // TICK, hours.stop * HOUR_US + reach.forward // TICK
    return (
        rows.with_columns(_position=settings.position()).filter(pl.col("_position").is_between(first, last)).rechunk()
    )


class Batch:
    """The rows that are being refined. They gain columns, and never change their order."""

    def __init__(self, snapshot: Snapshot, rows: pl.DataFrame) -> None:
        self._settings, self._states = settings, states = snapshot.settings, states_of(snapshot)
        self._ticks = 1000 if settings.time_unit == "ns" else 1
        cadence = rule.cadence_of(states, settings.cadence)
        max_gap = pl.lit(settings.max_gap // TICK, pl.Int64) if settings.max_gap else 3 * cadence
        self.rows = rows.with_columns(
            _device=pl.col("sid").rle_id(),
            _tick=pl.col("ts").cast(pl.Int64),
            _cadence=cadence * self._ticks,
            _max_gap=max_gap * self._ticks,
        )
        first, last = rows["ts"].dt.epoch("us").min(), rows["ts"].dt.epoch("us").max()
        self._reviews = verdicts_of(snapshot).filter(
            pl.col("start").dt.epoch("us") <= last, pl.col("end").dt.epoch("us") > first
        )
        self._links: dict[tuple[int, ...], pl.DataFrame] = {}
        self._linked_rows: dict[tuple[int, ...], pl.DataFrame] = {}

    def add(self, *columns: pl.Series | pl.Expr) -> None:
        self.rows = self.rows.with_columns(columns)
        self._linked_rows.clear()

    def series(self, name: str) -> Series:
        probes = probes_of(self._settings.channels, name)
        # Channels whose series begin anew at the same times share their links.
        if (key := tuple(state.series(*probes) for state in self._states)) not in self._links:
            self._links[key] = links(self.rows, rule.series_of(self._states, *probes), self._ticks * 1_000_000)
        if key not in self._linked_rows:
            self._linked_rows[key] = self.rows.hstack(self._links[key])
        facts = partial(rule.of_content, self._states)
        return Series(self._linked_rows[key], name, self._settings.channels, self._ticks * 1_000_000, facts)

    def judge(self, names: Sequence[str]) -> None:
        """Adds the verdicts of channels whose inputs have been judged."""
        channels, each = self._settings.channels, {name: self.series(name) for name in names}
        # By channel, the columns that its summary is made from.
        sources: dict[str, list[str]] = {name: [] for name in names}

        def judged(some: dict[str, Series], *, across: bool) -> list[pl.Series]:
            asked = [
                (check, configured, series)
                for name, series in some.items()
                for check, configured in checks_of(channels[name]).items()
                if configured.compares_devices == across
            ]
            found = all_verdicts(asked)
            for (_, _, series), column in zip(asked, found, strict=True):
                sources[series.name].append(column.name)
            return found

        def summed_up(name: str) -> pl.Expr:
            review = pl.col(f"{name}_qc_review") if self._reviews.height else None
            return summary(pl.col(name), [pl.col(column) for column in sources[name]], review)

        inherited = []
        for name in (name for name in names if not channels[name].is_read):
            sources[name].append(column := f"{name}_qc_inputs")
            inherited.append(summary(pl.col(name), input_summaries(name, channels[name])).alias(column))
        reviewed = (self.reviewed(series).alias(f"{name}_qc_review") for name, series in each.items())
        self.add(*judged(each, across=False), *inherited, *reviewed)
        for name, series in each.items():
            if any(check.compares_devices for check in checks_of(channels[name]).values()):
                lends = self.rows.select(summed_up(name) < Flag.SUSPECT.value).to_series()
                self.add(*judged({name: replace(series, lends=lends)}, across=True))
        self.add(*(summed_up(name).alias(f"{name}_qc") for name in names))

    def reviewed(self, series: Series) -> pl.Expr:
        """What people have said of each reading of a channel."""
        if self._reviews.is_empty():
            return flag(Flag.NOT_EVALUATED)
        return review_verdict(self._reviews, series.name, self.rows["ts"], series.devices)
