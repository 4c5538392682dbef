"""Putting the settings on record, and what must follow when they change."""

import json
import uuid

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import SettingsError
from ..settings import DatasetSettings
from ..settings.cells import CellOptions
from ..tables.catalog import wanted
from ..tables.names import renamed_by
from ..tables.storage.dataset_file import describe
from .schema_changes import incompatibilities, next_version, withdraw_old_days
from .window_moves import rewindow


def adopt(dataset: Dataset, by: str | None = None, reason: str | None = None) -> bool:
    """Commits the file's settings, whole, unless they are the ones in force. Says whether it did."""
    new = dataset.resolve(dataset.settings)

    def decide(snapshot: Snapshot, change: Change) -> bool:
        record = snapshot.settings_record
        if is_in_force(snapshot, new):
            return False
        if record:
            if problems := refusals(snapshot, new):
                raise SettingsError("\n".join(problems))
            _queue_rereading(snapshot, change, new)
            withdraw_old_days(snapshot, change, new)
        schema_id = record.get("schema_id") or str(uuid.uuid4())
        version = next_version(record["schema_version"], snapshot.settings, new) if record else "1.0.0"
        schema = {"schema_id": schema_id, "schema_version": version}
        change.add("settings", [{"settings": json.dumps(new.stored()), "digests": _digests(new), **schema}])
        if record:
            rewindow(snapshot, change, dataset.rows_per_fold)
        return True

    adopted = dataset.transact("settings", decide, by, reason)
    describe(dataset)
    return adopted


def refusals(snapshot: Snapshot, new: DatasetSettings) -> list[str]:
    """Why these settings can't be put in force."""
    problems = () if is_in_force(snapshot, new) else incompatibilities(snapshot, new)
    return [f"sensorlake.yaml, datasets.{snapshot.dataset_name}: {problem}" for problem in problems]


def is_in_force(snapshot: Snapshot, settings: DatasetSettings) -> bool:
    """Whether the ledger has these very settings, and this version's algorithms."""
    is_same = snapshot.settings.stored() == settings.stored()
    return is_same and snapshot.settings_record.get("digests") == _digests(settings)


def _digests(settings: DatasetSettings) -> str:
    return json.dumps({table.name: table.digest(settings) for table in wanted(settings)})


def _queue_rereading(snapshot: Snapshot, change: Change, new: DatasetSettings) -> None:
    """Kept bytes fill a new channel or word, and rows that lay out of bounds get another try."""
    old, waiting, names = snapshot.settings, snapshot.table("retries"), renamed_by(snapshot, new)
    is_wider = new.start < old.start or (old.end and (new.end is None or new.end > old.end))
    if _feeds(new) - {(names.get(name, name), feed) for name, feed in _feeds(old)}:
        taken = snapshot.table("deliveries").filter(pl.col("status") == "ingested").select("delivery")
        again = taken.join(waiting, on="delivery", how="left")
    elif is_wider or new.max_future > old.max_future or (new.future, new.snap) != (old.future, old.snap):
        again = waiting.filter(pl.col("outside") | pl.col("due").is_not_null())
    else:
        return
    change.add("retries", again.with_columns(due=pl.lit(change.now)))


def _feeds(settings: DatasetSettings) -> set[tuple[str, str]]:
    """All that could give a channel a value."""
    return {
        (name, feed)
        for name, channel in settings.read_channels.items()
        for feed in (
            *(channel.headers or [name]),
            *map(repr, channel.model_dump(include=set(CellOptions.model_fields), exclude_defaults=True).items()),
        )
    }
