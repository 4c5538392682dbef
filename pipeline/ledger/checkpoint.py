"""Caches of the record tables, split so that an hour's work reads and writes only the recent ones.

Each file vouches for itself. One that is missing, damaged or too old is rebuilt from the commits.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..model.ids import sha256
from ..model.version import FORMAT_VERSION
from ..store import Store
from .commit import parquet_bytes
from .records import RECORDS


@dataclass(frozen=True)
class Checkpoint:
    """Stands for commits 1 to `number`. `shards` gives, by table and shard, the last commit that added to it."""

    number: int = 0
    hash: str = ""
    origin: str = ""
    shards: dict[str, dict[int, int]] = field(default_factory=dict)


class Checkpoints:
    """The checkpoint files of one ledger. `origin` is the hash of its first commit."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix = store, f"{prefix}/checkpoints"

    def read_root(self) -> Checkpoint | None:
        if (found := self._read("root")) is None:
            return None
        root = found[0]
        shards = {table: {int(shard): last for shard, last in each.items()} for table, each in root["shards"].items()}
        return Checkpoint(root["number"], root["hash"], root["origin"], shards)

    def write_root(self, checkpoint: Checkpoint) -> None:
        self._write("root", vars(checkpoint), b"")

    def read_shard(self, checkpoint: Checkpoint, table: str, shard: int) -> pl.DataFrame | None:
        """The shard's rows up to the checkpoint. Another writer may have written a newer file, which serves as well."""
        found = self._read(f"{table}/{shard}")
        if found is None or found[0]["origin"] != checkpoint.origin:
            return None
        through, records = found[0]["through"], RECORDS[table]
        if through < checkpoint.shards[table][shard]:
            return None
        rows = pl.read_parquet(found[1])
        if rows.schema != records.schema:
            rows = records.conform(rows).with_columns(rows["commit"])
        return rows.filter(pl.col("commit") <= checkpoint.number) if through > checkpoint.number else rows

    def write_shard(self, checkpoint: Checkpoint, table: str, shard: int, rows: pl.DataFrame) -> None:
        self._write(
            f"{table}/{shard}", {"origin": checkpoint.origin, "through": checkpoint.number}, parquet_bytes(rows)
        )

    def _write(self, name: str, header: dict[str, Any], body: bytes) -> None:
        content = json.dumps({"format": FORMAT_VERSION, **header}).encode() + b"\n" + body
        self._store.replace(f"{self._prefix}/{name}", sha256(content).encode() + b"\n" + content)

    def _read(self, name: str) -> tuple[dict[str, Any], bytes] | None:
        data = self._store.find(f"{self._prefix}/{name}")
        return unpack(data) if data is not None and is_intact(data) else None


def unpack(data: bytes) -> tuple[dict[str, Any], bytes] | None:
    """The header and the body of an intact checkpoint file, unless it has a newer format."""
    _, line, body = data.split(b"\n", 2)
    header = json.loads(line)
    return (header, body) if header["format"] <= FORMAT_VERSION else None


def is_intact(data: bytes) -> bool:
    """Whether a checkpoint file matches the hash on its first line."""
    digest, _, content = data.partition(b"\n")
    return digest == sha256(content).encode()
