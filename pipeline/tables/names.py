"""What was stored or recorded under a channel's former name, under the name that the snapshot has for it."""

import json
from typing import Any

import polars as pl

from ..ledger import Snapshot
from ..model.flags import channel_of
from ..rules.renames import Renames, chained, renames
from ..settings import DatasetSettings


def renamed_since(snapshot: Snapshot, commit: int) -> Renames:
    """The channels that were renamed after a commit."""
    return chained(step for at, step in _steps(snapshot) if at > commit)


def renamed_by(snapshot: Snapshot, new: DatasetSettings) -> Renames:
    """The channels that these settings would rename."""
    *_, last = renames([*_history(snapshot), new.stored()["channels"]])
    return last


def former_names(snapshot: Snapshot) -> list[tuple[str, str]]:
    """Each rename on record."""
    return [pair for _, step in _steps(snapshot) for pair in step.items()]


def reviews_of(snapshot: Snapshot) -> pl.DataFrame:
    return named_records(snapshot, "reviews")


def events_of(snapshot: Snapshot) -> pl.DataFrame:
    return named_records(snapshot, "events")


def column_name(column: str, names: Renames) -> str:
    """A stored column's name today. Those of a channel's verdicts and stated unit begin with its own."""
    channel = channel_of(column.removesuffix("__unit"))[0]
    return names[channel] + column[len(channel) :] if channel in names else column


def with_names(rows: pl.DataFrame, names: Renames) -> pl.DataFrame:
    """Stored rows under today's names. Where both names were in use at once, the new one's values come first."""
    if not names:
        return rows
    if "channel" in rows.columns:
        return rows.with_columns(pl.col("channel").replace(names))
    sources: dict[str, list[str]] = {}
    for column in sorted(rows.columns, key=lambda column: column_name(column, names) != column):
        sources.setdefault(column_name(column, names), []).append(column)
    return rows.select(pl.coalesce(columns).alias(name) for name, columns in sources.items())


def _history(snapshot: Snapshot) -> list[Any]:
    return [json.loads(stored)["channels"] for stored in snapshot.log("settings")["settings"]]


def _steps(snapshot: Snapshot) -> list[tuple[int, Renames]]:
    def compute() -> list[tuple[int, Renames]]:
        each = zip(snapshot.log("settings")["commit"], renames(_history(snapshot)), strict=True)
        return [(commit, step) for commit, step in each if step]

    return snapshot.remember("renames", compute)


def named_records(snapshot: Snapshot, table: str) -> pl.DataFrame:
    """The rows that stand, of a record table with a `channel`."""

    def compute() -> pl.DataFrame:
        rows = snapshot.table(table)
        for commit, step in _steps(snapshot):
            earlier, later = rows.filter(pl.col("commit") < commit), rows.filter(pl.col("commit") >= commit)
            if "fields" in rows.columns:
                texts = {text: _fields(text, step) for text in earlier["fields"].drop_nulls().unique()}
                earlier = earlier.with_columns(pl.col("fields").replace(texts))
            rows = pl.concat([with_names(earlier, step), later])
        return rows

    return snapshot.remember(("named", table), compute)


def _fields(text: str, names: Renames) -> str:
    """An event's probes go by their channel, and so do the conditions that a channel is corrected for."""
    fields = json.loads(text)
    for key in fields.keys() & {"probes", "ref_cond"}:
        fields[key] = {names.get(name, name): value for name, value in fields[key].items()} | {
            name: value for name, value in fields[key].items() if name not in names
        }
    return json.dumps(fields, sort_keys=True)
