"""The tables of fast sensors: spectra, the levels of their bands, and the health of the clocks."""

from functools import partial
from typing import Any

import polars as pl

from ...model.errors import SensorlakeError
from ...model.time import TIME
from ...model.units import is_label
from ...settings import DatasetSettings
from ...settings.signal import MONOTONIC_CLOCK
from ..derived import Derived, feature_columns, feature_roles, picked

_TEXT, _INT, _FLOAT = pl.String(), pl.Int64(), pl.Float64()


def density_unit(unit: str) -> str:
    if is_label(unit):
        return f"{{({unit[1:-1]})^2/Hz}}"
    return "1/Hz" if unit == "1" else f"{unit if unit.isalpha() else f'({unit})'}^2/Hz"


def conventions_of(rows: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """By channel, how these rows of `psd` are scaled. Rows that differ in that can't be compared, and are an error."""
    found: dict[str, dict[str, Any]] = {}
    for channel, sided, unit in rows.select("channel", "sided", "unit").unique().sort(pl.all()).iter_rows():
        if first := found.get(channel):
            raise SensorlakeError(
                f"The spectra of `{channel}` mix conventions: {first['sided']}-sided in {first['units']}, and "
                f"{sided}-sided in {unit}. `sensorlake run` recomputes them under today's settings; where their "
                "readings have expired, read each span by itself, with --from and --to."
            )
        found[channel] = {"sided": sided, "scaling": "density", "units": unit}
    return found


def _has_spectra(settings: DatasetSettings) -> bool:
    return any(channel.psd for channel in settings.channels.values())


def _spectral_settings(settings: DatasetSettings, *unused: str) -> Any:
    channels = {
        name: [channel.unit, channel.psd.model_dump(exclude=set(unused), exclude_defaults=True)]
        for name, channel in settings.channels.items()
        if channel.psd
    }
    return [settings.model_dump(mode="json", include={"cadence", "exclude_flags"}, exclude_defaults=True), channels]


# Each of these tables is about the refined readings of one device in one hour.
_hourly = partial(Derived, source="refined", grain="hour", aspect=lambda state: state.state_id)
_columns = partial(feature_columns, "hour", sid=_TEXT, window=TIME)

PSD = _hourly(
    name="psd",
    columns=_columns(
        channel=_TEXT,
        frequency=_FLOAT,
        psd=_FLOAT,
        unit=_TEXT,
        sided=_TEXT,
        deconvolved=pl.Boolean(),
        n_segments=_INT,
    ),
    key=("sid", "window", "channel", "frequency"),
    roles=feature_roles("frequency sided deconvolved", "n_segments"),
    depends=lambda settings: _spectral_settings(settings, "bands"),
    is_wanted=_has_spectra,
    vet=conventions_of,
)

BANDS = _hourly(
    name="bands",
    columns=_columns(
        channel=_TEXT,
        band=_TEXT,
        **dict.fromkeys(("low", "high", "rms", "peak", "crest_factor", "peak_frequency"), _FLOAT),
    ),
    key=("sid", "window", "channel", "band"),
    roles=feature_roles("band", "low high"),
    depends=lambda settings: _spectral_settings(settings, "sided"),
    is_wanted=_has_spectra,
)

CLOCKS = _hourly(
    name="clocks",
    columns=_columns(
        n=_INT,
        n_backward=_INT,
        **dict.fromkeys(("interval", "jitter", "ts_jitter", "skew_ppm"), _FLOAT),
    ),
    key=("sid", "window"),
    roles=feature_roles(quality="n n_backward interval jitter ts_jitter skew_ppm"),
    depends=lambda settings: picked(settings, "cadence", "unit")["channels"][MONOTONIC_CLOCK],
    is_wanted=lambda settings: MONOTONIC_CLOCK in settings.channels,
)

TABLES = (PSD, BANDS, CLOCKS)
