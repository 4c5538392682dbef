"""What it takes to declare a derived table."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl

from ..model.reach import Reach
from ..model.time import TIME
from ..rules.periods import Grain
from ..rules.states import State
from ..settings import DatasetSettings
from .roles import Roles

Columns = dict[str, pl.DataType]
_INT = pl.Int64()


@dataclass(frozen=True)
class Derived:
    """A table that is computed, period by period, from the table `source`."""

    name: str
    source: str
    grain: Grain
    columns: Callable[[DatasetSettings], Columns]
    # The columns that tell its rows apart, in the order of sorting.
    key: tuple[str, ...]
    roles: Roles
    # The part of the settings that it depends on.
    depends: Callable[[DatasetSettings], Any]
    # What it takes from a device state.
    aspect: Callable[[State], object]
    # How far it looks in its source, given the widest `max_gap`.
    reach: Callable[[DatasetSettings, timedelta], Reach] = lambda settings, max_gap: Reach()
    is_wanted: Callable[[DatasetSettings], bool] = lambda settings: True
    # Raises if these rows must not be read together.
    vet: Callable[[pl.DataFrame], object] = lambda rows: None
    uses_roster: bool = False
    # Whether it looks into the next and the last window once the lake has stamps that wobble around their edges.
    sees_strays: bool = False
    # Raise this when the same inputs come to give another result. Every lake then recomputes the table.
    algorithm: int = 1

    @property
    def zone(self) -> str:
        return "lake_refined" if self.name == "refined" else "lake_feature"

    @property
    def stamped(self) -> tuple[str, ...]:
        """The columns that say when a row was computed. In `refined`, these are names that a channel may have."""
        return () if self.name == "refined" else ("cutoff", "cutoff_ts")

    def digest(self, settings: DatasetSettings) -> str:
        text = json.dumps(self.depends(settings), sort_keys=True, default=str)
        return f"{self.algorithm}:{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def feature_columns(grain: Grain, **own: pl.DataType) -> Callable[[DatasetSettings], Columns]:
    """A feature table's own columns, then the cut-off and, for days, the local date."""
    return lambda settings: own | {"cutoff": _INT, "cutoff_ts": TIME} | ({"date": pl.Date()} if grain == "day" else {})


def feature_roles(facts: str = "", quality: str = "") -> Roles:
    """Beside these and the columns that all feature tables have, every one tells of the channel's values."""
    return Roles(f"sid window channel unit cutoff cutoff_ts date {facts}", quality)


def picked(settings: DatasetSettings, keys: str, channel_keys: str) -> dict[str, Any]:
    """Some of the settings. Defaults are left out, so that a setting added later makes nothing stale."""
    include = dict.fromkeys(keys.split(), True) | {"channels": {"__all__": set(channel_keys.split())}}
    return settings.model_dump(mode="json", include=include, exclude_defaults=True)
