"""Hiding what is labelled `pii`, by the roles of a table's columns. Every question's scope carries its mask."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..ledger.dataset import Dataset
from ..ledger.snapshot import parse_settings
from ..settings import DatasetSettings
from ..settings.channel import Channel
from ..store.inbox import may_meet
from ..tables.names import former_names, renamed_by
from ..tables.roles import Role, Roles

_POSITION = ("lat", "lon", "latitude", "longitude", "position")
_WITHHELD = ": the cause is masked, as it may quote personal data. Query `deliveries` with --unmask to see it."


@dataclass(frozen=True)
class Mask:
    """What is hidden. Masked values are empty; times, counts and verdicts stay. An empty mask is false."""

    channels: frozenset[str] = frozenset()
    positions: bool = False
    # Whether the files may have another dataset's personal data in them.
    shared_lines: bool = False

    def __bool__(self) -> bool:
        return bool(self.channels or self.positions)

    @property
    def hides_quotes(self) -> bool:
        """Whether the files' lines are hidden, and errors that may quote them."""
        return bool(self) or self.shared_lines

    def __call__(self, rows: pl.DataFrame, roles: Roles) -> pl.DataFrame:
        """The same columns and types, without the hidden values."""
        if not self.hides_quotes:
            return rows
        return rows.with_columns(self._shown(name, roles.of(name)) for name in rows.columns)

    def _shown(self, name: str, role: Role) -> pl.Expr:
        if role is Role.ERROR:
            return (_place_of_error(name) + _WITHHELD).alias(name)
        is_hidden: dict[Role, pl.Expr | bool] = {
            Role.VALUE: pl.col("channel").is_in(self.channels),
            Role.CHANNEL: name in self.channels,
            Role.POSITION: self.positions,
            Role.QUOTE: True,
        }
        return pl.when(is_hidden.get(role, False)).then(None).otherwise(pl.col(name)).alias(name)

    def trace(self, trace: dict[str, Any], roles: Roles) -> dict[str, Any]:
        """What `explain` gives, without the hidden values. `masked` says whether its channel is among them."""
        channel, hidden = trace["channel"], set(_POSITION if self.positions else ())
        if channel in self.channels:
            hidden |= {channel, "raw", "value", "before", "after"}
            hidden |= {name for name in trace["number"] if roles.of(name) is Role.VALUE}
        kept = {"settings": trace["settings"], "channel": channel, "masked": channel in self.channels}
        return dict(self._emptied(trace, hidden)) | kept

    def _emptied(self, part: Any, keys: set[str]) -> Any:
        if not isinstance(part, dict):
            return [self._emptied(item, keys) for item in part] if isinstance(part, list) else part
        # In the past, a channel that is public today may have been computed from a masked one.
        keys = keys | {"raw", "value"} if part.get("channel") in self.channels else keys
        return {key: None if key in keys else self._emptied(value, keys) for key, value in part.items()}

    @property
    def notice(self) -> str:
        """What to tell the reader of a masked result."""
        what = [*sorted(self.channels), *(["positions"] if self.positions else [])]
        return f"Masked as personal data: {', '.join(what)}. Add --unmask to see the values."


NO_MASK = Mask()


def mask_of(dataset: Dataset, head: Snapshot) -> Mask:
    """Today's labels, from the settings file, so that a new one covers the past and needs no run first.

    A channel that has left the settings keeps the label that it last had, and one that is computed from a
    masked channel is masked too, as are its former names.
    """
    settings, channels = dataset.settings, dict[str, Channel]()
    for each in (*map(parse_settings, head.log("settings")["settings"]), settings):
        channels |= each.channels
    positions = settings.positions.pii
    hidden = {name for name, channel in channels.items() if channel.pii or (positions and name in _POSITION)}
    hidden |= {name for name, channel in channels.items() if channel.borrows_pii}
    # Each pair is a channel and one that gives its values away.
    ties = [(source, name) for name, channel in channels.items() for source in channel.inputs]
    ties += [(new, old) for old, new in (*former_names(head), *renamed_by(head, settings).items())]
    while telling := {name for source, name in ties if source in hidden} - hidden:
        hidden |= telling
    return Mask(frozenset(hidden), positions, any(_gives_away(settings, other) for other in dataset.others))


def _gives_away(settings: DatasetSettings, other: DatasetSettings) -> bool:
    """Whether a dataset may read files from which the other takes personal data."""
    is_personal = any(c.pii or (other.positions.pii and name in _POSITION) for name, c in other.read_channels.items())
    return is_personal and any(
        may_meet(ours.path, theirs.path) for ours in settings.sources for theirs in other.sources
    )


def _place_of_error(column: str) -> pl.Expr:
    """The file and line of a delivery's error. The rest may quote a cell, or a row that was taken for the header."""
    line = pl.col(column).str.strip_prefix(pl.col("path")).str.extract(r"^(, line \d+)")
    return pl.when(pl.col(column).is_not_null()).then(pl.col("path") + line.fill_null(""))
