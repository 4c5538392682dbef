"""Which files of the inbox are waiting."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from ..ledger import Snapshot
from ..model.ids import sha256
from ..model.version import VERSION
from ..settings import DatasetSettings
from ..store import Entry
from ..store.inbox import Inbox, Unlisted
from . import chunks
from .receipts import Taken


@dataclass(frozen=True, slots=True)
class Listed:
    """A file under one source. It is taken once for each `table` that the sources ask of it, which `key` adds."""

    entry: Entry
    source: int
    key: tuple[str, str]
    # The manifest that lies beside a chunk, and a text that changes with anything that could make a refused chunk pass.
    manifest: Entry | None = None
    seal: str = ""
    # Taking it has killed a process.
    is_deadly: bool = False


@dataclass(frozen=True)
class Inventory:
    """The files of all sources, by modification time and path, and by folder why it could not be listed."""

    files: list[Listed]
    unlisted: Unlisted


def listing(inbox: Inbox, settings: DatasetSettings) -> Inventory:
    """The first source that matches a file reads it."""
    found: dict[tuple[str, str], Listed] = {}
    unlisted: Unlisted = {}
    for number, source in enumerate(settings.sources):
        for entry, manifest, seal in chunks.listed(inbox, source, unlisted):
            key = (entry.key, source.table or "")
            found.setdefault(key, Listed(entry, number, key, manifest, seal))
    return Inventory(sorted(found.values(), key=lambda listed: (listed.entry.mtime_ns, listed.key)), unlisted)


def taken_files(snapshot: Snapshot, files: Iterable[Listed]) -> dict[tuple[str, str], Taken]:
    """What is on record of these files, under any table."""
    records = snapshot.table("files", [listed.key[0] for listed in files])
    return {(row["path"], row["table"]): Taken(**row) for row in records.iter_rows(named=True)}


def waiting(snapshot: Snapshot, files: list[Listed]) -> list[Listed]:
    """Those that are new or changed, or were refused under other settings, but for dropped ones.

    None is opened to find out.
    """
    # Most files are on record as they are, and were never refused.
    facts = [(*listed.key, listed.entry.size, listed.entry.mtime_ns, None) for listed in files]
    lacking = snapshot.lacks("files", facts)
    files = [listed for listed, fact in zip(files, facts, strict=True) if fact in lacking]
    taken, digest = taken_files(snapshot, files), reading_digest(snapshot.settings)
    serials_at = _serials_changed(snapshot)

    def is_waiting(listed: Listed) -> bool:
        record = taken.get(listed.key)
        if record is None or (record.size, record.mtime_ns) != (listed.entry.size, listed.entry.mtime_ns):
            return listed.entry.size > 0
        if record.quarantined and record.commit < serials_at:
            return True
        return record.tried not in (None, digest + listed.seal)

    found = [listed for listed in files if is_waiting(listed)]
    if found and (dropped := _dropped(snapshot)):
        return [listed for listed in found if (*listed.key, listed.entry.size, listed.entry.mtime_ns) not in dropped]
    return found


def _serials_changed(snapshot: Snapshot) -> int:
    """The last commit that could have given a file's serial number its device, if any source goes by those."""
    if not any(source.sid and source.sid.serial for source in snapshot.settings.sources):
        return 0
    return int(snapshot.table("events").select(pl.col("commit").max()).item() or 0)


def _dropped(snapshot: Snapshot) -> set[tuple[str, str, int, int]]:
    """A drop holds for the file as it was. One that has changed since is offered again, with all that it holds."""
    records = snapshot.table("overflow").filter(pl.col("status") == "dropped")
    return set(records.select("path", "table", "size", "mtime_ns").iter_rows())


def reading_digest(settings: DatasetSettings) -> str:
    """Changes with anything that could make a refused file readable."""
    stored = settings.stored()
    channels = {
        name: [c[key] for key in ("from", "unit", "source_unit", "kind")] for name, c in stored["channels"].items()
    }
    return sha256(json.dumps([VERSION, stored["sources"], channels]).encode())[:16]
