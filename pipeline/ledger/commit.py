"""One commit, and its bytes: a line of JSON, then a line that seals it."""

import hmac
import io
import json
import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from ..model.errors import DamagedError, SensorlakeError
from ..model.ids import sha256
from ..model.manifests import KEY_VARIABLE
from ..model.time import TIME
from ..model.version import FORMAT_VERSION, VERSION
from ..store import Store
from .records import INT, RECORDS

_INLINE_ROWS = 200
RESTORE = "Restore it from a backup, or run `sensorlake repair`."


@dataclass
class Commit:
    """`header` holds the facts of the `commits` table; `parts` holds each record table, inline or as a pointer."""

    number: int
    header: dict[str, Any]
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    hash: str = ""
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def ts(self) -> datetime:
        return datetime.fromisoformat(self.header["ts"])

    @property
    def tables(self) -> set[str]:
        return {"commits", *self.parts, *self.frames}

    def rows(self, table: str, store: Store) -> pl.DataFrame:
        """This commit's rows of a table that it has, without the `commit` column."""
        if table not in self.frames:
            self.frames[table] = RECORDS[table].conform(self._load(table, store))
        return self.frames[table]

    def _load(self, table: str, store: Store) -> pl.DataFrame | list[dict[str, Any]]:
        if table == "commits":
            return [{**self.header, "ts": self.ts}]
        part, types = self.parts[table], RECORDS[table].columns
        if "key" in part:
            return pl.read_parquet(read_verified(store, part["key"], part["sha256"]))
        schema = {name: INT if types[name] == TIME else types[name] for name in part["columns"] if name in types}
        return pl.DataFrame({name: part["columns"][name] for name in schema}, schema=schema)

    def seal(self, store: Store, prefix: str) -> bytes:
        """Stores the bulky records, and gives the commit's own bytes."""
        for table, rows in sorted(self.frames.items()):
            if rows.height <= _INLINE_ROWS:
                plain = rows.with_columns(pl.col(pl.Datetime).cast(INT))
                columns = {column.name: column.to_list() for column in plain if column.null_count() < rows.height}
                self.parts[table] = {"columns": columns}
            else:
                data = parquet_bytes(rows)
                digest = sha256(data)
                key = f"{prefix}/records/{digest}-{self.header['event_id']}.{table}.parquet"
                store.add(key, data)
                self.parts[table] = {"key": key, "sha256": digest}
        content = {"format": FORMAT_VERSION, "commit": self.number, **self.header, "records": self.parts}
        body = json.dumps(content, separators=(",", ":")).encode()
        self.hash = sha256(body)
        return body + b"\n" + _seal_line(self.hash, signature(body))

    @classmethod
    def decode(cls, data: bytes, number: int, place: str) -> "Commit":
        body, _, seal = data.partition(b"\n")
        content, digest = {}, sha256(body)
        try:
            content = dict(json.loads(body))
            intact = seal == _seal_line(digest, json.loads(seal)["hmac"]) and content["commit"] == number
        except (ValueError, KeyError, TypeError):
            intact = False
        # A newer format may seal its commits in another way.
        if isinstance(version := content.pop("format", None), int) and version > FORMAT_VERSION:
            raise (SensorlakeError if intact else DamagedError)(
                f"{place} has format version {version}, written by {content.get('producer')}. "
                f"sensorlake {VERSION} reads up to format version {FORMAT_VERSION}. Upgrade sensorlake"
                + ("." if intact else "; if no newer one has written here, the file is damaged.")
            )
        if not intact:
            raise DamagedError(f"{place} is damaged: it doesn't match its own hash. {RESTORE}")
        return cls(content.pop("commit"), content, content.pop("records"), digest)


def commit_key(prefix: str, number: int) -> str:
    return f"{prefix}/commits/{number:010d}.jsonl"


def last_listed(store: Store, prefix: str) -> int:
    """The highest number among the stored commits, or 0. This lists them all, so ordinary work doesn't ask."""
    matches = (re.search(r"/(\d{10})\.jsonl$", entry.key) for entry in store.entries(f"{prefix}/commits"))
    return max((int(match[1]) for match in matches if match), default=0)


def signature(body: bytes) -> str | None:
    """The HMAC of a commit's first line, if the environment has a key."""
    key = os.environ.get(KEY_VARIABLE)
    return hmac.new(key.encode(), body, "sha256").hexdigest() if key else None


def _seal_line(digest: str, signed: str | None) -> bytes:
    # `check` covers the HMAC, so that damage to it shows without the key.
    seal = {"sha256": digest, "hmac": signed, "check": sha256(f"{digest}{signed}".encode())[:16]}
    return json.dumps(seal, separators=(",", ":")).encode() + b"\n"


def parquet_bytes(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


def read_verified(store: Store, key: str, digest: str) -> bytes:
    data = store.read(key)
    if sha256(data) != digest:
        raise DamagedError(f"{store.uri(key)} is damaged: it doesn't match its hash. {RESTORE}")
    return data
