"""Gathering the inputs of the hourly, daily and network aggregates."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import polars as pl

from ..features import counters
from ..features.aggregates import aggregate, band_column, with_uncertainty
from ..features.network import network
from ..features.pooling import pooled, slice_hours
from ..ledger import Snapshot, marks
from ..model.flags import Flag
from ..model.runs import begins
from ..model.time import HOUR, HOUR_US, TICK, micros
from ..rules import states as rule
from ..rules.calibration import refined_value
from ..rules.fold import in_order
from ..rules.periods import each_hour
from ..rules.usable import used
from ..settings import DatasetSettings
from ..settings.dependencies import has_channel, probes_of
from ..tables import devices, objects, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived
from ..tables.optional.filled import MEASURED, filled_channels

# The devices that are read together in some periods. None stands for all.
DeviceGroups = Callable[[pl.DataFrame], Iterable[Collection[str] | None]]
_OF_DEVICES = ["channel", "date", "mean", "n", "completeness"]
_CADENCES = pl.Schema({"sid": pl.String, "since": pl.Int64, "cadence": pl.Int64})


def per_device(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    aggregation = Aggregation(snapshot, snapshot.settings)
    if table.grain == "hour" or (n_hours := slice_hours(snapshot.settings.cadence, 24 * HOUR)) >= 24:
        return aggregation.at_once(periods, sids)
    days = [aggregation.in_slices(day, n_hours, lambda part: [sids]) for day in periods.iter_slices(1)]
    return pl.concat(found).sort(table.key) if (found := [day for day in days if day.height]) else pl.DataFrame()


@dataclass(frozen=True)
class Aggregation:
    """The aggregates of the channels in `settings`, for `hourly`, `daily` and `resample` alike."""

    snapshot: Snapshot
    settings: DatasetSettings
    with_estimates: bool = False

    @staticmethod
    def of(snapshot: Snapshot, channels: Collection[str], with_estimates: bool) -> "Aggregation":
        """For these channels, and the speeds that weigh them."""
        known = snapshot.settings.channels
        needed = {*channels, *(known[name].speed for name in channels)}
        narrowed = {name: channel for name, channel in known.items() if name in needed}
        return Aggregation(snapshot, snapshot.settings.model_copy(update={"channels": narrowed}), with_estimates)

    def at_once(self, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
        """Consecutive periods."""
        return with_uncertainty(self._aggregate(self._readings(periods, sids), periods), self.settings)

    def in_slices(self, period: pl.DataFrame, n_hours: int, groups: DeviceGroups) -> pl.DataFrame:
        """One period that no memory holds at once."""
        slices, samples = [], []
        for hour in range(period["hour"][0], period["hour_end"][0], n_hours):
            part = period.with_columns(
                pl.col("start", "end").clip(hour * HOUR_US, (hour + n_hours) * HOUR_US),
                pl.col("hour", "hour_end").clip(hour, hour + n_hours),
            )
            for sids in groups(part):
                rows = self._readings(part, sids)
                if (found := self._aggregate(rows, part)).height:
                    slices.append(found)
                    inside = pl.col("_position").is_between(part["start"][0], part["end"][0], closed="left")
                    samples.append(rows.filter(inside & (begins("sid") | ~inside.shift())))
                del rows
        if not slices:
            return pl.DataFrame()
        # A few readings of each device are enough to lay out the period's rows.
        whole = self._aggregate(in_order(pl.concat(samples), DERIVED["refined"].key), period)
        return with_uncertainty(pooled(pl.concat(slices), whole, self.settings), self.settings)

    def _aggregate(self, rows: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
        states = devices.states_of(self.snapshot)
        counting = {name: used(name, self.settings, states) for name in self.settings.channels}
        counting |= {name: counting[name] | pl.col(band_column(name)).is_not_null() for name in self._estimated}
        table = aggregate(rows, counting, periods, _cadences(self.snapshot), self.settings)
        computed = [name for name, channel in self.settings.channels.items() if not channel.is_read]
        # Whether a device can have a channel goes by its inputs, which may not be among those asked for.
        can_have = [
            (pl.col("channel") != name) | has_channel(self.snapshot.settings.channels, name) for name in computed
        ]
        return table.filter(can_have) if can_have and table.height else table

    @property
    def _estimated(self) -> list[str]:
        return list(filled_channels(self.settings)) if self.with_estimates else []

    def _readings(self, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
        """The periods' readings and their neighbours, with each counter's steps. Only counters are read far back."""
        snapshot, channels = self.snapshot, self.settings.channels
        own, margin = range(periods["hour"][0], periods["hour_end"][-1]), int(bool(snapshot.mark(marks.STRAYS)))
        rows = _refined(snapshot, near := range(own.start - margin, own.stop + margin), sids, list(channels))
        if names := [name for name, channel in channels.items() if channel.kind == "counter"]:
            (hours,) = staleness.input_hours(snapshot, DERIVED["hourly"], own)
            counts = _refined(snapshot, hours, sids, names).sort("sid", "ts_device")
            steps = counts.select("sid", "ts_device", *(_steps(snapshot, counts, name) for name in names))
            rows = rows.join(steps, ["sid", "ts_device"], "left", maintain_order="left")
        return self._with_estimates(rows, near, sids) if self._estimated else rows

    def _with_estimates(self, rows: pl.DataFrame, hours: range, sids: Collection[str] | None) -> pl.DataFrame:
        """An estimate takes the place of a value that is not used, whose verdict stays, or else gets a row."""
        settings, states, key = self.settings, devices.states_of(self.snapshot), ["sid", "ts"]
        estimates = objects.read(self.snapshot, "filled", hours, sids, ["channel", "value", "method", "uncertainty"])
        estimates = estimates.filter(pl.col("method") != MEASURED, pl.col("channel").is_in(self._estimated))
        missing = {f"{name}_qc": pl.lit(Flag.MISSING.value, pl.Int8) for name in settings.channels}
        added = estimates.select(key).unique().join(rows.select(key), key, "anti")
        added = added.with_columns(ts_device="ts", _position=settings.position(), **missing)
        rows = in_order(pl.concat([rows, added], how="diagonal"), DERIVED["refined"].key)
        for name in self._estimated:
            own = estimates.filter(channel=name).select(*key, _value="value", _band="uncertainty")
            takes = pl.col("_value").is_not_null() & begins(*key) & ~used(name, settings, states)
            rows = rows.join(own, key, "left", maintain_order="left").with_columns(
                pl.when(takes).then("_value").otherwise(name).alias(name),
                pl.when(takes).then(pl.col("_band").fill_null(float("inf"))).alias(band_column(name)),
            )
            rows = rows.drop("_value", "_band")
        return rows


def _refined(snapshot: Snapshot, hours: range, sids: Collection[str] | None, channels: list[str]) -> pl.DataFrame:
    settings, columns = snapshot.settings, ["ts_device", *channels, *(f"{name}_qc" for name in channels)]
    rows = in_order(objects.read(snapshot, "refined", hours, sids, columns), DERIVED["refined"].key)
    if any(settings.channels[name].kind in ("counter", "direction") for name in channels):
        rows = rule.attach(rows, devices.states_of(snapshot), settings.device_position("ts_device"))
    return rows.with_columns(_position=settings.position())


def _steps(snapshot: Snapshot, rows: pl.DataFrame, name: str) -> pl.Series:
    settings, states, channel = snapshot.settings, devices.states_of(snapshot), snapshot.settings.channels[name]

    def patience(cadence: int | None) -> int:
        return counters.patience(settings, settings.gap_at(cadence * TICK if cadence else settings.cadence)) // TICK

    def refined(number: float | None) -> pl.Series:
        numbers = rows.select("_state", pl.lit(number, pl.Float64).alias(name))
        return numbers.select(refined_value(numbers, name, channel, states)).to_series()

    readings = rows.with_row_index("_row").select(
        used(name, settings, states).alias("_is_used"),
        row="_row",
        value=name,
        device=pl.col("sid").rle_id(),
        series=rule.series_of(states, *probes_of(settings.channels, name)),
        at="_position",
        patience=rule.of_state(
            states, lambda state: patience(state.content.get("cadence")), pl.Int64(), patience(None)
        ),
        modulus=refined(channel.wraps_at) - refined(0) if channel.wraps_at else pl.lit(None, pl.Float64),
    )
    found = counters.increases(readings.filter("_is_used").drop("_is_used"), settings, channel.restarts)
    return (
        pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        .scatter(found["row"], found["step"])
        .alias(f"{name}__step")
    )


def _cadences(snapshot: Snapshot) -> pl.DataFrame:
    settings, states = snapshot.settings, devices.states_of(snapshot)
    # States change in device time, and aggregates use corrected time.
    cadences = [
        (
            s.sid,
            micros(s.valid_from) + s.content.get("clock_offset", 0),
            s.content.get("cadence", settings.cadence // TICK),
        )
        for s in states
    ]
    return pl.DataFrame(cadences, _CADENCES, orient="row")


def per_network(
    snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None
) -> pl.DataFrame:
    hours = range(periods["hour"][0], periods["hour_end"][-1])
    rows = objects.read(snapshot, table.source, periods["hour"].to_list(), None, _OF_DEVICES)
    if table.grain == "hour":
        rows = rows.with_columns(date=None)
    spans = devices.expected(snapshot, hours)
    windows = each_hour(periods.select("hour", "hour_end", _hour="hour"), "at").select("at", "_hour")
    expected = each_hour(spans, "at").join(windows, on="at").select("sid", "_hour").unique()
    return network(rows, expected, snapshot.settings)
