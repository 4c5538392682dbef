"""The tables that are stored in objects: their zones, their columns, and what the derived ones depend on."""

from datetime import timedelta

import polars as pl

from ..checks import reach_of
from ..features import counters
from ..model.reach import Reach
from ..model.time import HOUR_US, TIME
from ..rules.periods import Grain
from ..rules.states import State
from ..settings import DatasetSettings
from .derived import Columns, Derived, feature_columns, feature_roles, picked
from .optional import drift, filled, spectra
from .roles import WIDE

_TEXT, _INT, _FLOAT = pl.String(), pl.Int64(), pl.Float64()
_REFINING = "unit source_unit kind checks correction derive corrects corrections rating was"

# Rows that change the fold are `raw`. The others wait in staging, for a retraction or a decision.
RAW_KINDS = ("raw", "duplicates", "held")


def raw_columns(settings: DatasetSettings) -> Columns:
    columns: Columns = {"sid": _TEXT, "ts": settings.time_type, "_delivery": _INT, "_line": _INT, "_owner": _INT}
    return columns | {name: channel.dtype for name, channel in settings.read_channels.items()}


def _refined_columns(settings: DatasetSettings) -> Columns:
    columns: Columns = {"sid": _TEXT, "ts": settings.time_type, "ts_device": settings.time_type, "state_id": _TEXT}
    for name, channel in settings.channels.items():
        sources = [*channel.checks, *([] if channel.is_read else ["inputs"]), "review"]
        verdicts = [*(f"{name}_qc_{source}" for source in sources), f"{name}_qc"]
        columns |= {name: channel.dtype, **dict.fromkeys(verdicts, pl.Int8())}
    return columns


def _refining_reach(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    # A device may have a grid of its own, so its snapped time can lie in another window than the raw row.
    moved = 2 * (settings.snap or timedelta(0))
    return reach_of(settings, max_gap) + Reach(moved, moved)


def _counter_reach(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    has_counter = any(channel.kind == "counter" for channel in settings.channels.values())
    return counters.reach(settings, max_gap) if has_counter else Reach()


def _slots_and_series(state: State) -> object:
    """A cadence changes in device time, no counter looks across a new series, and a calibration moves its wrap."""
    facts = state.placement | {
        name: state.content[name] for name in ("cadence", "clock_offset") if name in state.content
    }
    calibrations = {name: probe.get("calibration") for name, probe in state.content.get("probes", {}).items()}
    return facts | {f"{name}.calibration": terms for name, terms in calibrations.items() if terms} or None


def _aggregates(name: str, grain: Grain) -> tuple[Derived, Derived]:
    keys = "start end cadence exclude_flags counter_gap" + (" day_timezone" if grain == "day" else "")

    def depends(settings: DatasetSettings) -> object:
        counting = [each for each in settings.channels.values() if each.kind == "counter"]
        more = " max_gap" * bool(counting) + " day_timezone" * any(each.restarts for each in counting)
        return picked(settings, keys + more, "kind derive corrects rating speed wraps_at restarts accuracy")

    statistics = dict.fromkeys(("mean", "min", "max", "std", "sum"), _FLOAT)
    counts = dict.fromkeys(("n", "n_expected", "n_suspect", "n_failed"), _INT)

    def columns(settings: DatasetSettings) -> Columns:
        own: Columns = {"sid": _TEXT, "window": TIME, "channel": _TEXT, **statistics, **counts, "completeness": _FLOAT}
        is_stated = any(channel.accuracy is not None for channel in settings.channels.values())
        return feature_columns(grain, **own, **({"uncertainty": _FLOAT} if is_stated else {}))(settings)

    devices = Derived(
        name=name,
        source="refined",
        grain=grain,
        columns=columns,
        key=("sid", "window", "channel"),
        roles=feature_roles(quality="n n_expected n_suspect n_failed n_filled completeness"),
        depends=depends,
        aspect=_slots_and_series,
        reach=_counter_reach,
        sees_strays=True,
        algorithm=2,
    )
    network = Derived(
        name=f"network_{name}",
        source=name,
        grain=grain,
        columns=feature_columns(
            grain, window=TIME, channel=_TEXT, mean=_FLOAT, n_devices=_INT, n_devices_expected=_INT, completeness=_FLOAT
        ),
        key=("window", "channel"),
        roles=feature_roles(quality="n_devices n_devices_expected completeness"),
        depends=devices.depends,
        aspect=lambda state: state.status,
        uses_roster=True,
        algorithm=2,
    )
    return devices, network


_REFINED = Derived(
    name="refined",
    source="raw",
    grain="hour",
    columns=_refined_columns,
    key=("sid", "ts", "ts_device"),
    roles=WIDE,
    depends=lambda settings: picked(settings, "cadence max_gap snap", _REFINING),
    aspect=lambda state: state.state_id,
    reach=_refining_reach,
    algorithm=3,
)

# Each comes after its source.
DERIVED = {
    table.name: table
    for table in (
        _REFINED,
        *_aggregates("hourly", "hour"),
        *_aggregates("daily", "day"),
        *drift.TABLES,
        filled.FILLED,
        *spectra.TABLES,
    )
}


def wanted(settings: DatasetSettings) -> list[Derived]:
    return [table for table in DERIVED.values() if table.is_wanted(settings)]


def is_daily(table: str) -> bool:
    return table in DERIVED and DERIVED[table].grain == "day"


def zone_of(table: str) -> str:
    return DERIVED[table].zone if table in DERIVED else "lake_raw" if table == "raw" else "staging"


def columns_of(table: str, settings: DatasetSettings) -> Columns:
    return DERIVED[table].columns(settings) if table in DERIVED else raw_columns(settings)


def hour_of_row(table: str, settings: DatasetSettings) -> pl.Expr:
    """The window, or for a day the first window, that a stored row belongs to."""
    if table in DERIVED and DERIVED[table].time == "window":
        return pl.col("window").cast(pl.Int64) // HOUR_US
    return settings.hour() if table in DERIVED else settings.device_hour()
