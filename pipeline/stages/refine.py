"""Refining: raw readings with their states applied, and a verdict per check."""

from collections.abc import Collection

import polars as pl

from ..checks import Series, checks_of, verdicts
from ..ledger import Snapshot
from ..model.time import HOUR_US, TICK, time_of
from ..rules import states as rule
from ..rules.calibration import refined_value
from ..rules.fold import in_order
from ..rules.reviews import review_verdict, summary
from ..tables import raw, staleness
from ..tables.catalog import DERIVED
from ..tables.derived import Derived
from ..tables.devices import states_of


def refined(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    """The refined rows of consecutive hours. The checks see all within their reach, so batching changes nothing."""
    settings, hours = snapshot.settings, range(periods["hour"][0], periods["hour_end"][-1])
    rows = _values(snapshot, hours, None if staleness.reach(snapshot, table).other_devices else sids)
    rows = rows.with_columns(_verdicts(snapshot, rows)).with_columns(_hour=settings.hour())
    wanted = pl.col("_hour").is_between(hours.start, hours.stop, closed="left")
    rows = rows.filter(wanted if sids is None else wanted & pl.col("sid").is_in(list(sids)))

    reviews = snapshot.table("reviews").filter(
        pl.col("start") < time_of(hours.stop), pl.col("end") > time_of(hours.start)
    )
    rows = rows.with_columns(
        review_verdict(reviews, name, settings.position()).alias(f"{name}_qc_review") for name in settings.channels
    )
    return rows.with_columns(
        *(
            summary(
                pl.col(name), [pl.col(f"{name}_qc_{check}") for check in channel.checks], pl.col(f"{name}_qc_review")
            ).alias(f"{name}_qc")
            for name, channel in settings.channels.items()
        ),
        state_id=rule.of_state(states_of(snapshot), lambda state: state.state_id, pl.String()),
    )


def _values(snapshot: Snapshot, hours: range, sids: Collection[str] | None) -> pl.DataFrame:
    """Calibrated values at corrected times, sorted, for the hours and all within their reach."""
    settings, states, table = snapshot.settings, states_of(snapshot), DERIVED["refined"]
    spans, reach = staleness.input_hours(snapshot, table, hours), staleness.reach(snapshot, table)
    rows = raw.folded(snapshot, spans[0] if len(spans) == 1 else [hour for span in spans for hour in span], sids)
    rows = rule.attach(rows, states, settings.position())
    offset = rule.of_state(states, lambda state: state.content.get("clock_offset"), pl.Int64(), 0)
    rows = rows.with_columns(
        *(refined_value(rows, name, channel, states) for name, channel in settings.read_channels.items()),
        ts_device="ts",
        ts=pl.col("ts") + offset.cast(pl.Duration("us")).cast(pl.Duration(settings.time_unit)),
    )
    first, last = hours.start * HOUR_US - reach.back // TICK, hours.stop * HOUR_US + reach.forward // TICK
    return in_order(rows.filter(settings.position().is_between(first, last)), table.key).rechunk()


def _verdicts(snapshot: Snapshot, rows: pl.DataFrame) -> list[pl.Series]:
    settings, states = snapshot.settings, states_of(snapshot)
    ticks = 1000 if settings.time_unit == "ns" else 1
    max_gap = pl.lit(settings.max_gap // TICK) if settings.max_gap else 3 * rule.cadence_of(states, settings.cadence)
    rows = rows.with_columns(
        _device=pl.col("sid").rle_id(), _tick=pl.col("ts").cast(pl.Int64), _max_gap=max_gap * ticks
    )
    found = []
    for name, channel in settings.channels.items():
        mine = rows.with_columns(_instrument=rule.series_of(states, name))
        series = Series(mine, name, ticks * 1_000_000, pl.col("_max_gap"), pl.col("_instrument"))
        found += [verdicts(check_name, check, series) for check_name, check in checks_of(channel).items()]
    return found
