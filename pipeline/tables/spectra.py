"""The tables of fast sensors: spectra, the levels of their bands, and the health of the clocks."""

from typing import Any

import polars as pl

from ..model.errors import SensorlakeError
from ..model.time import TIME
from ..model.units import is_label
from ..rules.states import State
from ..settings import DatasetSettings
from ..settings.signal import MONOTONIC_CLOCK
from .derived import Derived, feature_columns, feature_roles, picked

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


def _vet(rows: pl.DataFrame) -> None:
    conventions_of(rows)


def _has_spectra(settings: DatasetSettings) -> bool:
    return any(channel.psd for channel in settings.channels.values())


def _spectral_settings(settings: DatasetSettings, *unused: str) -> Any:
    channels = {
        name: [channel.unit, channel.psd.model_dump(exclude=set(unused), exclude_defaults=True)]
        for name, channel in settings.channels.items()
        if channel.psd
    }
    return [settings.model_dump(mode="json", include={"cadence", "exclude_flags"}, exclude_defaults=True), channels]


def _state_id(state: State) -> object:
    return state.state_id


PSD = Derived(
    name="psd",
    source="refined",
    grain="hour",
    columns=feature_columns(
        "hour",
        sid=_TEXT,
        window=TIME,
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
    aspect=_state_id,
    is_wanted=_has_spectra,
    vet=_vet,
)

BANDS = Derived(
    name="bands",
    source="refined",
    grain="hour",
    columns=feature_columns(
        "hour",
        sid=_TEXT,
        window=TIME,
        channel=_TEXT,
        band=_TEXT,
        **dict.fromkeys(("low", "high", "rms", "peak", "crest_factor", "peak_frequency"), _FLOAT),
    ),
    key=("sid", "window", "channel", "band"),
    roles=feature_roles("band", "low high"),
    depends=lambda settings: _spectral_settings(settings, "sided"),
    aspect=_state_id,
    is_wanted=_has_spectra,
)

CLOCKS = Derived(
    name="clocks",
    source="refined",
    grain="hour",
    columns=feature_columns(
        "hour",
        sid=_TEXT,
        window=TIME,
        n=_INT,
        n_backward=_INT,
        **dict.fromkeys(("interval", "jitter", "ts_jitter", "skew_ppm"), _FLOAT),
    ),
    key=("sid", "window"),
    roles=feature_roles(quality="n n_backward interval jitter ts_jitter skew_ppm"),
    depends=lambda settings: picked(settings, "cadence", "unit")["channels"][MONOTONIC_CLOCK],
    aspect=_state_id,
    is_wanted=lambda settings: MONOTONIC_CLOCK in settings.channels,
)

TABLES = (PSD, BANDS, CLOCKS)
