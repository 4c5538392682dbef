"""Which files of the inbox are waiting."""

import json
from dataclasses import dataclass
from typing import Any

from ..ledger import Snapshot
from ..ledger.commit import sha256
from ..model.version import VERSION
from ..settings import DatasetSettings
from ..store import Entry
from ..store.inbox import Inbox

Taken = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Listed:
    """A file under one source. It is taken once for each `table` that the sources ask of it, which `key` adds."""

    entry: Entry
    source: int
    key: tuple[str, str]


def listing(inbox: Inbox, settings: DatasetSettings) -> list[Listed]:
    """The files of all sources, by modification time and path. The first source that matches a file reads it."""
    found: dict[tuple[str, str], Listed] = {}
    for number, source in enumerate(settings.sources):
        for entry in inbox.entries(source.path, source.exclude):
            key = (entry.key, source.table or "")
            found.setdefault(key, Listed(entry, number, key))
    return sorted(found.values(), key=lambda listed: (listed.entry.mtime_ns, listed.key))


def taken_files(snapshot: Snapshot) -> dict[tuple[str, str], Taken]:
    return snapshot.remember(
        "files", lambda: {(row["path"], row["table"]): row for row in snapshot.table("files").iter_rows(named=True)}
    )


def waiting(snapshot: Snapshot, files: list[Listed]) -> list[Listed]:
    """Those that are new or changed, or were refused under other settings. None is opened to find out."""
    taken, digest = taken_files(snapshot), reading_digest(snapshot.settings)

    def is_waiting(listed: Listed) -> bool:
        record = taken.get(listed.key)
        if record is None or (record["size"], record["mtime_ns"]) != (listed.entry.size, listed.entry.mtime_ns):
            return listed.entry.size > 0
        return record["tried"] not in (None, digest)

    return [listed for listed in files if is_waiting(listed)]


def reading_digest(settings: DatasetSettings) -> str:
    """Changes with anything that could make a refused file readable."""
    stored = settings.stored()
    channels = {
        name: [c[key] for key in ("from", "unit", "source_unit", "kind")] for name, c in stored["channels"].items()
    }
    return sha256(json.dumps([VERSION, stored["sources"], channels]).encode())[:16]
