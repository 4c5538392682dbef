"""Trying other checks on a channel, before they are put in the settings."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ..checks import CHECKS
from ..derive.recompute import computed
from ..exports.batches import parts
from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..query.scope import Scope
from ..settings import DatasetSettings
from ..tables import objects
from ..tables.catalog import DERIVED
from .settings_file import SettingsFile

# By name, a check's new options, or None to remove it.
Edits = Mapping[str, dict[str, Any] | None]


def edit(file: SettingsFile, dataset: str, channel: str, edits: Edits) -> None:
    """Only checks of the catalog can be set, as any other names code to run."""
    keys = ("datasets", dataset, "channels", channel, "checks")
    for name, options in edits.items():
        if options is not None:
            if ":" in name or (kind := str(options.get("check", name))) not in CHECKS:
                hint = nearest(name, CHECKS)
                raise UsageError(f"`{name}` is no built-in check. {hint} Set one of your own in the settings file.")
            file.set((*keys, name), {key: value for key, value in options.items() if (key, kind) != ("check", name)})
    if gone := {name for name, options in edits.items() if options is None}:
        written = file.get(keys)[0]
        if not isinstance(written, dict) or gone - written.keys():
            raise UsageError(f"`{min(gone)}` isn't written under this channel itself. Remove it in the settings file.")
        file.set(keys, {name: options for name, options in written.items() if name not in gone})


def under(snapshot: Snapshot, settings: DatasetSettings, channel: str) -> Snapshot:
    """The snapshot, with the checks that these settings give one channel. It computes no others that it needn't."""
    stored, trial = snapshot.settings.channels, objects.Overlay(snapshot)
    checks: dict[str, Any] = {name: {} for name in stored if stored[channel].is_read}
    checks[channel] = settings.channels[channel].checks
    channels = stored | {name: stored[name].model_copy(update={"checks": own}) for name, own in checks.items()}
    trial.settings = snapshot.settings.model_copy(update={"channels": channels})
    return trial


def judged(snapshot: Snapshot, scope: Scope, max_rows: int) -> Iterator[pl.DataFrame]:
    """The scope's refined rows, computed anew, in batches that follow each other in time."""
    table = DERIVED["refined"]
    for part in parts(snapshot, scope):
        known = snapshot.table("derivations", part.hours).filter(pl.col("n_records") > 0, table=table.name)
        if known.height:
            yield part.narrow(computed(snapshot, table, known.sort("hour"), max_rows, list(scope.sids)), "ts")
