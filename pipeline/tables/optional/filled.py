"""The table `filled`: each series on its cadence's grid, with estimates in its holes."""

from collections.abc import Collection
from datetime import timedelta

import polars as pl

from ...model.errors import UsageError
from ...model.reach import Reach
from ...rules.states import State
from ...settings import DatasetSettings
from ...settings.quality import Fill
from ..derived import Columns, Derived, feature_columns, feature_roles, picked

METHODS = MEASURED, LINEAR, NEIGHBOURS = "measured", "linear", "neighbours"
# An estimate learns from so many blocks before the one in which its hole begins, and from as many from there on.
N_BLOCKS = 4


def filled_channels(settings: DatasetSettings) -> dict[str, Fill]:
    return {name: channel.fill for name, channel in settings.channels.items() if channel.fill}


def require_fill(settings: DatasetSettings, channels: Collection[str]) -> None:
    if not filled_channels(settings).keys() & channels:
        raise UsageError(
            f"There are no estimates of {', '.join(channels)}. Give a channel `fill: {{up_to: 6h}}` in "
            "sensorlake.yaml, then run `sensorlake run`."
        )


def block(settings: DatasetSettings, fill: Fill) -> timedelta:
    """Long enough for the longest hole, and for enough readings to learn from."""
    return max(fill.up_to, 24 * settings.cadence, min(timedelta(days=1), 288 * settings.cadence))


def _reach(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    longest = max((block(settings, fill) for fill in filled_channels(settings).values()), default=timedelta(0))
    # A hole begins anywhere in its block, and may be as long.
    return Reach((N_BLOCKS + 2) * longest, N_BLOCKS * longest, other_devices=True)


def _columns(settings: DatasetSettings) -> Columns:
    text, number = pl.String(), pl.Float64()
    own = {"channel": text, "value": number, "method": text, "uncertainty": number, "neighbours": text}
    return feature_columns("hour", sid=text, ts=settings.time_type, **own)(settings)


def _depends(settings: DatasetSettings) -> object:
    own = settings.model_copy(
        update={"channels": {name: settings.channels[name] for name in filled_channels(settings)}}
    )
    return picked(own, "start cadence exclude_flags day_timezone", "fill kind unit checks derive corrects")


def continuity(state: State) -> object:
    """No estimate looks across a change of this."""
    facts = state.placement | {name: fact for name, fact in state.content.items() if name == "cadence"}
    return facts | ({} if state.status == "active" else {"away": True}) or None


FILLED = Derived(
    name="filled",
    source="refined",
    grain="hour",
    columns=_columns,
    key=("sid", "ts", "channel"),
    roles=feature_roles(facts="ts method"),
    depends=_depends,
    aspect=continuity,
    reach=_reach,
    is_wanted=lambda settings: bool(filled_channels(settings)),
    uses_roster=True,
    spreads=True,
)
