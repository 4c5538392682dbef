"""The drift table: each watched channel's day against its own past and against other devices."""

from datetime import timedelta

import polars as pl

from ...model.reach import Reach
from ...model.time import HOUR, TIME
from ...settings import DatasetSettings
from ...settings.quality import Drift
from ..derived import Derived, feature_columns, feature_roles, picked


def watched(settings: DatasetSettings) -> dict[str, Drift]:
    return {name: channel.drift for name, channel in settings.channels.items() if channel.drift}


def _reach(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    # Where clocks change, a day has 25 hours.
    longest = max((watch.baseline for watch in watched(settings).values()), default=timedelta(0))
    return Reach(back=longest + 2 * HOUR, other_devices=True)


_FLOAT, _INT, _FLAG = pl.Float64(), pl.Int64(), pl.Int8()

DRIFT = Derived(
    name="drift",
    source="daily",
    grain="day",
    columns=feature_columns(
        "day",
        sid=pl.String(),
        window=TIME,
        channel=pl.String(),
        qc=_FLAG,
        value=_FLOAT,
        baseline=_FLOAT,
        baseline_sigmas=_FLOAT,
        n_baseline=_INT,
        qc_baseline=_FLAG,
        offset=_FLOAT,
        usual_offset=_FLOAT,
        offset_sigmas=_FLOAT,
        n_neighbours=_INT,
        qc_neighbours=_FLAG,
    ),
    key=("sid", "window", "channel"),
    roles=feature_roles(quality="qc n_baseline qc_baseline n_neighbours qc_neighbours"),
    depends=lambda settings: picked(settings, "day_timezone", "kind drift derive corrects"),
    aspect=lambda state: state.placement or None,
    reach=_reach,
    is_wanted=lambda settings: bool(watched(settings)),
)
TABLES = (DRIFT,)
