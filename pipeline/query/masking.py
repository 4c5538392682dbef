"""Hiding what is labelled `pii`. Everything that shows values to a person goes through here."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..ledger.snapshot import parse_settings
from ..settings import DatasetSettings
from ..settings.channel import Channel
from ..tables.names import former_names, renamed_by

_POSITION = ("lat", "lon", "latitude", "longitude", "position")
# In a table with a row per channel, these columns say nothing of the values. Any other is taken to.
_HARMLESS = {
    *("table", "sid", "channel", "group", "statistic", "cause", "commit", "cutoff", "completeness", "n", "qc"),
    *("unit", "delivery_id", "line", "path", "verdict", "by", "reason", "status"),
    *("frequency", "sided", "deconvolved", "band", "low", "high"),
}
_COUNTS = "^(n|n_.*|completeness|qc|qc_.*)$"
_WITHHELD = ": the cause is masked, as it may quote personal data. Query `deliveries` with --unmask to see it."


@dataclass(frozen=True)
class Mask:
    """What is hidden. Masked values are empty; times, counts and verdicts stay. An empty mask is false."""

    channels: frozenset[str] = frozenset()
    positions: bool = False

    def __bool__(self) -> bool:
        return bool(self.channels or self.positions)

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Any table of the lake, or a diff, with the same columns and types and without the hidden values."""
        if not self:
            return rows
        if {"delivery_id", "path", "error"} <= set(rows.columns) and "ts" not in rows.columns:
            return rows.with_columns(error=_place_of_error() + _WITHHELD)
        hidden: dict[str, pl.Expr] = {}
        if "channel" in rows.columns:
            is_theirs = pl.col("channel").is_in(self.channels)
            if "statistic" in rows.columns:
                is_theirs &= ~pl.col("statistic").str.contains(_COUNTS)
            if "state_id" not in rows.columns and "event_id" not in rows.columns:
                hidden = {name: is_theirs for name, dtype in rows.schema.items() if _may_tell(name, dtype)}
        is_wide = {"sid", "ts"} <= set(rows.columns) and "channel" not in rows.columns
        whole = [*(self.channels if is_wide else ()), *(_POSITION if self.positions else ())]
        # A rejected line holds the cells of every column.
        whole += ["text"] if "audit_error_code" in rows.columns else []
        hidden |= {name: pl.lit(True) for name in whole if name in rows.columns}
        return rows.with_columns(
            pl.when(where).then(None).otherwise(pl.col(name)).alias(name) for name, where in hidden.items()
        )

    def trace(self, trace: dict[str, Any]) -> dict[str, Any]:
        """What `explain` gives, without the hidden values. `masked` says whether its channel is among them."""
        channel, hidden = trace["channel"], set(_POSITION if self.positions else ())
        if channel in self.channels:
            hidden |= {channel, "raw", "value", "before", "after"}
            hidden |= {name for name, value in trace["number"].items() if _is_statistic(name, value)}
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


def mask_of(settings: DatasetSettings, head: Snapshot, unmask: bool = False) -> Mask:
    """Today's labels, from the settings file, so that a new one covers the past and needs no run first.

    A channel that has left the settings keeps the label that it last had, and one that is computed from a
    masked channel is masked too, as are its former names.
    """
    if unmask:
        return NO_MASK
    channels: dict[str, Channel] = {}
    for each in (*map(parse_settings, head.log("settings")["settings"]), settings):
        channels |= each.channels
    positions = settings.positions.pii
    hidden = {name for name, channel in channels.items() if channel.pii or (positions and name in _POSITION)}
    # Each pair is a channel and one that gives its values away.
    ties = [(source, name) for name, channel in channels.items() for source in channel.inputs]
    ties += [(new, old) for old, new in (*former_names(head), *renamed_by(head, settings).items())]
    while telling := {name for source, name in ties if source in hidden} - hidden:
        hidden |= telling
    return Mask(frozenset(hidden), positions)


def _place_of_error() -> pl.Expr:
    """The file and line of a delivery's error. The rest may quote a cell, or a row that was taken for the header."""
    line = pl.col("error").str.strip_prefix(pl.col("path")).str.extract(r"^(, line \d+)")
    return pl.when(pl.col("error").is_not_null()).then(pl.col("path") + line.fill_null(""))


def _may_tell(column: str, dtype: pl.DataType) -> bool:
    return not (column in _HARMLESS or column.startswith(("n_", "qc_", "_")) or dtype.is_temporal())


def _is_statistic(name: str, value: Any) -> bool:
    return isinstance(value, float) and _may_tell(name, pl.Float64())
