"""Deleting files: objects whose removal has had its grace, and orphans, which an attempt wrote but never committed.

The mark `swept` is a time. Removals recorded by then are final, and an attempt begun before it can't commit any more.
It is committed before anything is deleted, so a sweep that is cut short is simply finished by the next.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.errors import DamagedError, FullError, MissingError
from ..model.time import EPOCH, HOUR, micros
from ..store.base import ZONES
from ..store.drafts import is_draft
from ..tables.storage import archives
from ..tables.storage.writer import manifest_key

# Only files that are named like ours are ever deleted: a hash, an attempt, and for an object its serial number.
_NAME = r"/([0-9a-f]{64}-([0-9a-f]{24})[0-9a-f]*)\.[^/]+$"
_FILES = pl.Schema({"key": pl.String, "size": pl.Int64, "mtime_ns": pl.Int64})


@dataclass(frozen=True)
class Rubbish:
    """`keys` has the files of `n_objects` removed objects, and `n_orphans` other files.

    `archived` has, by archive, the removed files in it, which count too.
    """

    keys: list[str]
    size: int
    n_objects: int
    n_orphans: int
    archived: dict[str, set[str]]

    def __bool__(self) -> bool:
        return bool(self.keys or self.archived)


def stored_files(dataset: Dataset) -> pl.DataFrame:
    """The dataset's files in the zones and the ledger, each with its object's `name` and `attempt` if it has them."""
    # What a lost commit added would pass for orphans.
    dataset.ledger.require_whole()
    folders = [*(f"{zone}/{dataset.project}/{dataset.name}" for zone in ZONES), dataset.ledger.prefix]
    entries = [(e.key, e.size, e.mtime_ns) for folder in folders for e in dataset.store.entries(folder)]
    return pl.DataFrame(entries, _FILES, orient="row").with_columns(name=_part(1), attempt=_part(2))


def record(snapshot: Snapshot, change: Change, stored: pl.DataFrame, horizon: datetime) -> Rubbish:
    """Moves the mark up to the horizon if that frees anything, and gives what may be deleted once it is committed."""
    after, before = snapshot.preview(change), snapshot.mark(marks.SWEPT) or EPOCH
    horizon = max(horizon, before)
    orphans, is_final = _orphans(after, stored, horizon), pl.col("recorded_ts").is_between(before, horizon, "right")
    if orphans.height > _orphans(after, stored, before).height or after.table("removals").filter(is_final).height:
        change.mark(marks.SWEPT, horizon)
    return overdue(after, stored, horizon, orphans)


def overdue(snapshot: Snapshot, stored: pl.DataFrame, horizon: datetime, *orphans: pl.DataFrame) -> Rubbish:
    """The objects whose removal was recorded by then, old drafts, and any orphans that the mark allows."""
    removed = _removed(snapshot, stored, horizon)
    files = pl.concat([removed, *orphans, _drafts(stored, snapshot.settings.grace)])
    archived, size = _archived(snapshot, stored, horizon)
    inside = pl.DataFrame({"key": list(chain.from_iterable(archived.values()))}, {"key": pl.String})
    n_objects = pl.concat([removed["name"], inside.select(name=_part(1))["name"]]).n_unique()
    size += int(files["size"].sum())
    return Rubbish(files["key"].to_list(), size, n_objects, files.height - removed.height, archived)


def delete(dataset: Dataset, rubbish: Rubbish) -> None:
    """What else an archive holds goes into a new one first. On a full disk, that waits for the next sweep."""
    store = dataset.store
    with ThreadPoolExecutor(8) as pool:
        for done, _ in enumerate(pool.map(store.delete, rubbish.keys), 1):
            dataset.progress("Deleting files", done, len(rubbish.keys))
    for key, removed in rubbish.archived.items():
        with suppress(MissingError, FullError):
            if rest := {name: data for name, data in archives.read(store, key).items() if name not in removed}:
                archives.write(store, key.rpartition("/")[0], rest)
            store.delete(key)


def _archived(snapshot: Snapshot, stored: pl.DataFrame, horizon: datetime) -> tuple[dict[str, set[str]], int]:
    """By archive, the files whose removal was recorded by then, and about how much of the archives they take."""
    present = stored.filter(pl.col("key").str.ends_with(archives.SUFFIX))
    final = _final(snapshot, horizon)["key"] if present.height else pl.Series(dtype=pl.String)
    gone, folders = {*final, *map(manifest_key, final)}, set(map(archives.folder_of, final))
    found, freed = {}, 0
    for key, size in present.select("key", "size").iter_rows():
        with suppress(MissingError, DamagedError):
            files = archives.read(snapshot.store, key) if key.rpartition("/")[0] in folders else {}
            if removed := files.keys() & gone:
                found[key] = removed
                freed += size * sum(len(files[name]) for name in removed) // sum(map(len, files.values()))
    return found, freed


def _final(snapshot: Snapshot, horizon: datetime) -> pl.DataFrame:
    return snapshot.table("removals").filter(pl.col("recorded_ts") <= horizon)


def _removed(snapshot: Snapshot, stored: pl.DataFrame, horizon: datetime) -> pl.DataFrame:
    return stored.join(_final(snapshot, horizon).select(name=_part(1)), "name", "semi")


def _orphans(snapshot: Snapshot, stored: pl.DataFrame, horizon: datetime) -> pl.DataFrame:
    """Files older than the first commit belong to some other ledger, perhaps a lost one, and stay."""
    commits = snapshot.table("commits")
    began = pl.col("attempt").str.head(14).str.to_integer(base=16)
    is_record = pl.col("key").str.starts_with(snapshot.history.prefix)
    old = stored.filter(
        began.is_between(micros(commits["ts"][0]), micros(horizon), closed="left"),
        ~(is_record & pl.col("attempt").is_in(commits["event_id"].implode())),
    )
    return old.join(snapshot.table("objects").select(name=_part(1)), "name", "anti")


def _drafts(stored: pl.DataFrame, grace: timedelta) -> pl.DataFrame:
    """A draft has no attempt in its name, so its age goes by the real clock."""
    limit = time.time_ns() - int(max(grace, HOUR).total_seconds()) * 10**9
    old = stored.filter(pl.col("key").str.ends_with(".tmp"), pl.col("mtime_ns") < limit)
    return old.filter(pl.Series([is_draft(key) for key in old["key"]], dtype=pl.Boolean))


def _part(group: int) -> pl.Expr:
    return pl.col("key").str.extract(_NAME, group)
