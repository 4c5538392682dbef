"""How old each device's newest reading is."""

from datetime import datetime, timedelta

import polars as pl

from ..ledger import Snapshot
from ..model.time import HOUR, TICK, hour_of, micros
from ..rules.states import attach, cadence_of, of_state
from ..tables import devices
from .scope import Scope

# A file that is sent each hour may just miss a run that comes each hour.
_ROUTINE = 2 * HOUR + timedelta(minutes=5)


def lag(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """A row for each device that is expected now, so none once a campaign is over."""
    settings, states, hour = snapshot.settings, devices.states_of(snapshot), hour_of(scope.now)
    expected = devices.expected(snapshot, range(hour, hour + 1)).select("sid")
    rows = expected.join(devices.PRESENCE(snapshot).group_by("sid").agg(pl.max("newest")), "sid", "left")
    rows = attach(rows, states, pl.col("newest").cast(pl.Int64).fill_null(micros(scope.now)))
    offset = of_state(states, lambda state: state.content.get("clock_offset"), pl.Int64(), 0)
    if settings.slo.lag == "auto":
        routine = _ROUTINE + settings.close_after + (settings.expect_delivery or timedelta(0))
        allowed = cadence_of(states, settings.cadence) * 3 // 2 + routine // TICK
    else:
        allowed = pl.lit(settings.slo.lag // TICK if settings.slo.lag else None, pl.Int64)
    rows = rows.with_columns(pl.col("newest") + offset.cast(pl.Duration("us")), allowed_seconds=allowed / 1e6)
    rows = rows.with_columns(lag_seconds=(micros(scope.now) - pl.col("newest").cast(pl.Int64)).clip(0) / 1e6)
    is_behind = (pl.col("lag_seconds") > pl.col("allowed_seconds")).fill_null(False)
    rows = rows.select("sid", "newest", "lag_seconds", "allowed_seconds", behind=is_behind)
    return scope.narrow(rows, None).sort("sid")


def newest_reading(snapshot: Snapshot) -> datetime | None:
    """Of any device, by its own clock."""
    return devices.PRESENCE(snapshot).select(pl.max("newest")).item()  # type: ignore[no-any-return]
